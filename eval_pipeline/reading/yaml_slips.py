"""YAML that is valid, and does not mean what its writer sees."""

import re

import yaml

from eval_pipeline.common.errors import InputError, shorten

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_CUT = re.compile(r" #([^\s#]| \d).*")
_THOUSANDS = re.compile(r"(?<=\d)(,\d{3})+(?!\d)")


def _slip(event: yaml.ScalarEvent, lines: list[str], line: int, column: int) -> str | None:
    """A real comment has a space after its mark, and a real list a space after its comma."""
    text, cut = event.value, _CUT.match(lines[line], column)
    is_words = any(map(str.isalpha, text)) and text not in ("true", "false")
    if cut and ((is_words and " " in text) or ((is_words or not text) and not cut[0].startswith(" # "))):
        return (
            f"drop {shorten(cut[0].strip(), 60)!r} as a comment. "
            "Put the whole text in quotes, or if it is a comment, two spaces before it"
        )
    if (rest := _THOUSANDS.match(lines[line], column)) and not re.search(r"\d{4}$", text):
        return f"split {text + rest[0]!r} at its comma. Put text in quotes, and a space between the items of a list"
    if event.start_mark and event.start_mark.line < line and lines[line].lstrip().startswith("- "):
        return "join this item to the one above. Indent the two alike"
    return None


def refuse_slips(text: str, place: str) -> None:
    """As when YAML reads the end of `input: Cancel order #1234` as a comment."""
    lines = [*_LINE_BREAK.split(text), ""]
    for event in yaml.parse(text, yaml.CSafeLoader):
        if not isinstance(event, yaml.ScalarEvent) or event.style or not (end := event.end_mark):
            continue
        if slip := _slip(event, lines, end.line, end.column):
            raise InputError(f"{place}:{end.line + 1}: YAML would {slip}.")
