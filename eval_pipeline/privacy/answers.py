"""A bare answer is personal only by the question that came before it."""

import re

from eval_pipeline.privacy.personal_values import without_tokens

_ASKS = re.compile(r"(?i)\?|\b(?:please|enter|type|provide|confirm|need|tell|give|send)\b")
_ASKED_FOR = {
    "password": r"pass(?:word|code|phrase)|pin|cv[vc]|otp|(?:security|verification|one.time|\d.digit) (?:code|answer)"
    r"|memorable \w+|maiden name",
    "dob": r"date of birth|birth ?(?:date|day)|dob|born",
    "address": r"(?<!mail )address",
    "passport": r"(?:passport|licen[cs]e|account|insurance|security) number",
}
_FIELDS = [(field, re.compile(rf"(?i)\b(?:{words})\b")) for field, words in _ASKED_FOR.items()]
_NO_ANSWER = re.compile(
    r"(?i)\W*(?:yes|yeah|no|nope|ok|okay|sure|why|what|thanks|thank you|i (?:don't|do not|forgot))\b"
)
_CLOSING_CHARACTERS, _MOST_WORDS = 300, 12


def _may_be_a_value(word: str) -> bool:
    return bool(re.search(r"\d|\w[^\w\s'\u2019-]\w", without_tokens(word)))


def field_asked_for(reply: str) -> str | None:
    """The name of a field whose values are personal, if the reply ends by asking for one."""
    sentences = (each for each in re.split(r"(?<=[.!?\n])\s+", reply[-_CLOSING_CHARACTERS:]) if _ASKS.search(each))
    return next((field for each in sentences for field, words in _FIELDS if words.search(each)), None)


def values_in(answer: str) -> list[str]:
    """The words that may be what was asked for."""
    return [word.strip(".,;:\"'") for word in answer.split() if _may_be_a_value(word)]


def is_only_the_value(answer: str) -> bool:
    words = answer.split()
    return len(words) <= _MOST_WORDS and bool(values_in(answer) or (len(words) <= 4 and not _NO_ANSWER.match(answer)))
