"""A personal value's place in a text, and the token that takes that place."""

import hashlib
import re
from typing import NamedTuple

TOKEN = re.compile(r"\[([a-z]{2,10})-([a-p]{8})\]|\[secret\]")
BLANK = "\ufffc"
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
_LONG_NUMBER = re.compile(r"[\d ().+-]{9,}")
_ORDINARY_LABEL = re.compile(
    r"(?i)(?:\b|_)(?:order|tracking|sku|ref|reference|invoice|ticket|booking|reservation|serial|isbn|ean|upc|barcode|"
    r"item|part|case|model|shipment|parcel|consignment|confirmation|transaction|receipt|awb|version|firmware|build|v|"
    r"rma|po|quote|run|job|request|fedex|ups|usps|dhl)s?"
    r"(?:[ _]?(?:number|num|no\.?|id|code|ref\.?))?(?: is| was)?[ :=#\"'*]{0,6}\Z"
)


class PersonalValue(NamedTuple):
    start: int
    end: int
    kind: str


def code(key: bytes, value: str) -> str:
    """Equal values get equal codes, and so does a phone number with and without its country code."""
    plain = re.sub(r"\D", "", value)[-9:] if _LONG_NUMBER.fullmatch(value) else value.casefold()
    return hashlib.blake2s(plain.encode(errors="replace"), key=key, digest_size=4).hexdigest().translate(_LETTERS)


def follows_an_ordinary_label(text: str, at: int) -> bool:
    """After `order` or `SKU`, a code is not personal for its shape alone."""
    return bool(_ORDINARY_LABEL.search(text[max(at - 40, 0) : at]))


def without_tokens(text: str) -> str:
    """The same length, so that what is found in it has the same place in the text."""
    return TOKEN.sub(lambda token: BLANK * len(token[0]), text)
