"""Takes personal data and credentials out of production text before anything is stored."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from eval_pipeline.digests import digest
from eval_pipeline.reading.patterns import substitute
from eval_pipeline.reading.tables import column_key
from eval_pipeline.secrets import scrub
from eval_pipeline.trials.telemetry.pieces import Content, Piece

_TOKEN = r"\[[a-z]+-[a-p]{4}\]"
_STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Close|Way|Court|Crescent|Place|Terrace|Gardens|Boulevard"
# Where a pattern has a group named after its kind, only that group is replaced.
_PATTERNS = [
    ("secret", r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"),
    (
        "secret",
        r"\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:sk|pk|rk|gh[pousr]|xox[abp])[-_][\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]{16,})",
    ),
    ("secret", r"(?i:\bbearer\s+)(?P<secret>[\w.~+/=-]{12,})"),
    ("secret", r"://(?P<secret>[^\s/:@]{1,64}:[^\s/@]{1,128})@"),
    (
        "secret",
        r"(?i:(?<![a-z])(?:password|passcode|passwd|pwd|pin|cvv|secret|token|(?:api|access)[ _-]?key)"
        r"[\"']?(?:\s+is\b:?|\s*[:=])\s*[\"']?)(?P<secret>[^\s\"']+)",
    ),
    ("email", r"(?<![\w.+%-])[\w.+%'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+"),
    ("iban", r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b"),
    ("card", r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,15}\b"),
    ("phone", r"(?<![\w.:£$-])(?:\+\d{1,3}[ .-]?(?:\(\d{1,3}\))?|\(?0(?=[1-9]))(?:[ .)-]{0,2}\d){7,11}\b"),
    ("phone", r"(?<![\w.-])\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}\b"),
    ("id", r"\b(?:\d{3}-\d{2}-\d{4}|[A-Z]{2} ?\d{2} ?\d{2} ?\d{2} ?[A-D])\b"),
    ("ip", r"\b(?:\d{1,3}\.){3}\d{1,3}\b"),
    ("address", rf"\b\d{{1,5}}[a-z]?,? (?:[A-Z][a-z]+ ){{1,3}}(?:{_STREET})\b"),
    ("postcode", r"\b[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}\b"),
    ("date", r"(?i:\b(?:born(?: on)?|date of birth|dob)(?: is|:)? )(?P<date>\d[\w/.-]*(?: \w+ \d{4})?)"),
    ("name", r"(?i:\bmy name(?: is|'s) )(?P<name>[^\W\d]+(?: [A-Z][\w'-]+){0,2})"),
    ("name", r"\b(?:Mrs?|Ms|Miss|Dr)\.? (?P<name>[A-Z][\w'-]+(?: [A-Z][\w'-]+)?)"),
]
_COMPILED = [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]
_PERSONAL_KEY = re.compile(
    r"((first|last|full|given|family|customer|contact|passenger|patient|user|sur)name|email|phone(number)?|mobile|"
    r"address\d?|street|postcode|zip(code)?|^dob|dateofbirth|birthdate|^ssn|passport(number)?|(card|account)number|"
    r"iban|password|secret|token|apikey|accesskey|authorization|cookie)$"
)
_SHORTEST_FOLLOWED = 3
_MOST_FOLLOWED = 200


def _token(kind: str, value: str) -> str:
    """Equal values get equal tokens, so graders can still follow them. Sixteen bits identify nobody."""
    if re.fullmatch(_TOKEN, value):
        return value
    plain = re.sub(r"\D", "", value)[-9:] if re.fullmatch(r"[\d ().+-]{9,}", value) else value.casefold()
    return f"[{kind}-{''.join(chr(97 + int(digit, 16)) for digit in digest(plain)[:4])}]"


def _replace(kind: str, match: Any) -> str:
    if kind not in match.re.groupindex:
        return _token(kind, match[0])
    before, after = match.string[match.start() : match.start(kind)], match.string[match.end(kind) : match.end()]
    return f"{before}{_token(kind, match[kind])}{after}"


@lru_cache(maxsize=4096)
def _is_personal(key: str) -> bool:
    return bool(_PERSONAL_KEY.search(column_key(key)))


def _personal_values(value: Any, personal: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _personal_values(child, personal or _is_personal(key))
    elif isinstance(value, list):
        for child in value:
            yield from _personal_values(child, personal)
    elif personal and isinstance(value, str) and len(value) >= _SHORTEST_FOLLOWED:
        yield value


def _by_pattern(text: str) -> str:
    for kind, pattern in _COMPILED:
        text = pattern.sub(partial(_replace, kind), text)
    return text


# Tool results repeat the same short keys and values over and over.
_short_by_pattern = lru_cache(maxsize=20_000)(_by_pattern)


class _Redactor:
    def __init__(self, pieces: list[Piece], extra: Sequence[str]) -> None:
        self._extra = extra
        contents = [piece.content for piece in pieces if piece.content]
        fields = [*(piece.context for piece in pieces), *([each.args, each.result] for each in contents)]
        introduced = (
            match["name"]
            for each in contents
            for kind, pattern in _COMPILED
            if kind == "name"
            for match in pattern.finditer(each.prompt or "")
        )
        # A name that a tool returned, or that the user gave, is also removed wherever else it appears.
        values = sorted({*_personal_values(fields), *introduced}, key=len, reverse=True)
        self._followed = [
            re.compile(rf"(?<![\w\[])(?:{'|'.join(map(re.escape, values[at : at + _MOST_FOLLOWED]))})(?![\w\]])", re.I)
            for at in range(0, len(values), _MOST_FOLLOWED)
        ]

    def text(self, text: str) -> str:
        for written in self._extra:
            text = substitute(written, partial(_replace, "private"), text)
        text = (_short_by_pattern if len(text) < 100 else _by_pattern)(scrub(text))
        for pattern in self._followed:
            text = pattern.sub(partial(_replace, "private"), text)
        return text

    def value(self, value: Any, personal: bool = False) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(child, personal or _is_personal(key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self.value(child, personal) for child in value]
        if personal and value not in (None, "", True, False):
            found = _by_pattern(str(value))
            return found if re.fullmatch(_TOKEN, found) else _token("private", str(value))
        return self.text(value) if isinstance(value, str) else value


def redact(pieces: list[Piece], extra: Sequence[str] = ()) -> None:
    """In place, and safe to repeat."""
    redactor = _Redactor(pieces, extra)
    for piece in pieces:
        context, piece.context = piece.context, redactor.value(piece.context)
        piece.error = redactor.value(piece.error)
        piece.redacted |= context != piece.context
        if (user := piece.labels.pop("user.id", None)) is not None:
            piece.labels["user"] = digest(user)[:12]
        if content := piece.content:
            piece.content = Content(**{name: redactor.value(value) for name, value in content})
            piece.redacted |= piece.content.prompt != content.prompt
