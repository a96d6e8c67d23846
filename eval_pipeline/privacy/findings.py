"""A personal value's place in a text, and the token that takes that place."""

import hashlib
import re
from typing import NamedTuple

TOKEN = re.compile(r"\[([a-z]{2,10})-([a-p]{8})\]|\[secret\]")
BLANK = "\ufffc"
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
_LONG_NUMBER = re.compile(r"[\d ().+-]{9,}")


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


def code(key: bytes, value: str) -> str:
    """Equal values get equal codes, and so does a phone number with and without its country code."""
    plain = re.sub(r"\D", "", value)[-9:] if _LONG_NUMBER.fullmatch(value) else value.casefold()
    return hashlib.blake2s(plain.encode(errors="replace"), key=key, digest_size=4).hexdigest().translate(_LETTERS)


def without_tokens(text: str) -> str:
    """The same length, so that what is found in it has the same place in the text."""
    return TOKEN.sub(lambda token: BLANK * len(token[0]), text)
