"""A number as a spreadsheet's cell shows it."""

import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

_TOKEN = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[A-Za-z]+\d*\]|(General|[#0?][#0?,]*(?:\.[#0?]*)?|\.[#0?]+)|(.)',
    re.I,
)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')


def _digits(number: Decimal, pattern: str) -> str:
    if pattern.lower() == "general":
        return f"{number:f}"
    whole, _, fraction = pattern.partition(".")
    with localcontext(prec=400, rounding=ROUND_HALF_UP):
        scaled = number / 1000 ** (len(whole) - len(whole.rstrip(",")))
        before, _, after = f"{scaled:{',' if ',' in whole.rstrip(',') else ''}.{len(fraction)}f}".partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.lstrip("0").zfill(whole.count("0")) + (after and f".{after}")


def as_shown(number: float, number_format: str) -> str:
    """For currencies, percentages, separators and padding. Raises ValueError for any other format."""
    if number_format in ("General", "@"):
        return str(number)
    sections = [found[0] for found in _SECTION.finditer(number_format) if found[0]] or ["General"]
    at = 1 if number < 0 and sections[1:] else 2 if number == 0 and sections[2:] else 0
    tokens = _TOKEN.findall(sections[at])
    loose = "".join(token[4] for token in tokens)
    if sum(bool(token[3]) for token in tokens) > 1 or "[" in loose:
        raise ValueError(f"its number format {number_format} cannot be read")
    size = abs(Decimal(repr(number))) * 100 ** loose.count("%")
    shown = "".join(_digits(size, token[3]) if token[3] else "".join(token) for token in tokens).strip()
    return f"-{shown}" if number < 0 and at == 0 else shown
