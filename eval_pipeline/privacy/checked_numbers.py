"""Phone, card, bank and national numbers, judged by phonenumbers and python-stdnum, and IP addresses."""

import ipaddress
import re
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module

import phonenumbers
from stdnum import iban, luhn

from eval_pipeline.privacy.personal_values import PersonalValue, follows_an_ordinary_label

_RUN = re.compile(
    r"(?<![\w£$€#])(?<!\w[-/])(?<!\d[.:])(?!(?<=\d,)\d{1,3}(?![\d-]))"
    r"(?:\(?\+ ?|\()?\d+(?:(?:[ .\u00a0/-]| ?\(|\)[ -]?| - )\d+)*"
)
_GROUP = re.compile(r"(?:\(?\+ ?|\()?\d+")
_CONTINUES = re.compile(r"\w|-[A-Za-z]|:\d\d|(?<!\d{4}),\d\d")
_EXTENSION = re.compile(r"(?:x|ext)\d")
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d[./-][01]?\d[./-][0-3]?\d(?: |$)|[0-3]?\d[./-][0-3]?\d[./-](?:(?:19|20)\d\d|\d\d)(?: |$)|"
    r"\d+\.\d+$|\d+00 ?- ?\d+00$"
)
_NEAR = r"\b[^\d\n]{0,24}$"
_PHONE_WORD = re.compile(
    rf"(?i)(?:phone|\b(?:tel\w*|mob\w*|cell|call|ring|text|sms|fax|whatsapp|reach|contact|"
    rf"(?:my|his|her|new) number)){_NEAR}"
)
_ORDER_WORD = re.compile(rf"(?i)\b(?:order|confirmation|tracking|invoice|receipt|parcel|booking){_NEAR}")
_CARD_WORD = re.compile(rf"(?i)(?:card|\b(?:visa|amex|cc)){_NEAR}")
_ISSUED = re.compile(r"(?:4\d|5[0-8]|2[2-7]|6\d|35)\d{14}(?:\d{3})?|3[47]\d{13}|3[068]\d{12}")
_IN_FOURS = re.compile(r"[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?\(?[2-9]\d\d[ ).-]{1,2}\d{3}[ .-]\d{4}")
# Some number of any length is valid somewhere, so without a country code or a word such as "call" only these count.
_IN_GROUPS = ("US", "IN", "ES", "BR", "CN", "IT")
_NATIONAL = [
    (re.compile(rf"(?<![\w.-])(?:{shape})(?![\w-]| \d)"), import_module(f"stdnum.{country}.{name}"))
    for country, name, shape in [
        ("us", "ssn", r"\d{3}-\d\d-\d{4}"),
        ("ca", "sin", r"\d{3}[ -]\d{3}[ -]\d{3}"),
        ("gb", "nhs", r"\d{3} \d{3} \d{4}"),
        ("br", "cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
        ("es", "dni", r"\d{8}-?[A-Z]"),
        ("es", "nie", r"[XYZ]-?\d{7}-?[A-Z]"),
        ("it", "codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
        ("fr", "nir", r"[12] \d\d \d\d \d\w \d{3} \d{3} \d\d"),
        ("se", "personnummer", r"(?:19\d\d|200\d|\d\d)\d{4}-\d{4}"),
        ("in_", "pan", r"[A-Z]{5}\d{4}[A-Z]"),
        ("cn", "ric", r"\d{17}[\dX]"),
    ]
]
_IBAN = re.compile(r"(?i)\b[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}")
_IP = re.compile(r"(?i)(?<![\w.])(?:\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w)|(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}(?![\w:]))")
_MOST_GROUPS = 7


def _parsed(text: str, region: str | None) -> phonenumbers.PhoneNumber:
    try:
        return phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return phonenumbers.PhoneNumber()


def _could_be_dialled(text: str) -> bool:
    """Possible rather than valid, since people mistype and ranges are opened all the time."""
    number = _parsed(text, None)
    possible = phonenumbers.ValidationResult.IS_POSSIBLE
    return bool(number.country_code) and phonenumbers.is_possible_number_with_reason(number) == possible


@lru_cache(maxsize=4096)
def is_phone(text: str) -> bool:
    digits = re.sub(r"\D", "", text)
    if not 8 <= len(digits) <= 16:
        return False
    if "+" in text or digits.startswith("00"):
        return _could_be_dialled(f"+{digits.removeprefix('00')}") and not digits.startswith("000")
    if digits.startswith("0"):
        # Most countries dial nine or ten digits after a zero. Twelve in one piece are a barcode.
        return len(digits) in ((10, 11) if text.isdigit() else (9, 10, 11, 12))
    regions = ("US",) if text.isdigit() else _IN_GROUPS
    return bool(_NORTH_AMERICAN.fullmatch(text)) or (
        9 <= len(digits) <= 12 and any(phonenumbers.is_valid_number(_parsed(digits, each)) for each in regions)
    )


def is_card(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and bool(luhn.is_valid(digits))


def _is_a_card_in_fours(text: str) -> bool:
    return bool(_IN_FOURS.fullmatch(text)) and is_card(re.sub(r"\D", "", text))


def _kind_of_number(text: str, before: str, whole: bool) -> str | None:
    digits = re.sub(r"\D", "", text)
    if len(digits) < 7 or _DATE_OR_AMOUNT.match(text):
        return None
    if is_card(digits) or (whole and _IN_FOURS.fullmatch(text)):
        return "card"
    if whole and 12 <= len(digits) <= 19 and _CARD_WORD.search(before):
        return "card"
    if whole and len(digits) <= (12 if text.isdigit() else 15) and _PHONE_WORD.search(before):
        return "phone"
    if text.isdigit() and text[0] != "0" and _ORDER_WORD.search(before):
        return None
    # Part of a longer run must look like a phone number, and not merely be one.
    is_plain = whole or text[0] in "+(0" or text.isdigit() or _NORTH_AMERICAN.fullmatch(text)
    return "phone" if is_plain and is_phone(text) else None


def _in_run(text: str, run: re.Match[str]) -> Iterator[PersonalValue]:
    """A run of digits may be several numbers, such as a card's and then its expiry date."""
    groups = [each.span() for each in _GROUP.finditer(text, *run.span())]
    if _CONTINUES.match(text, run.end()) and not _EXTENSION.match(text, run.end()):
        groups.pop()
    before, done = text[max(run.start() - 40, 0) : run.start()], 0
    if follows_an_ordinary_label(text, run.start()) and "+" not in run[0] and not _is_a_card_in_fours(run[0]):
        return
    for at, (start, _) in enumerate(groups):
        if start < done or (at and text[start - 1] not in " /"):
            continue
        for _, end in reversed(groups[at : at + _MOST_GROUPS]):
            is_cut = end < run.end() and text[end] in "-."
            whole = at == 0 and end == groups[-1][1]
            if not is_cut and (kind := _kind_of_number(text[start:end], before, whole)):
                yield PersonalValue(start, done := end, kind)
                break


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    # With one digit in each part, it is far more often a version.
    return len(text) > len("1.2.3.4")


def find_numbers(text: str) -> Iterator[PersonalValue]:
    if sum(map(str.isdigit, text)) < 4:
        return
    for match in _IBAN.finditer(text):
        # The shape runs on into the next words, so the checksum says where it ends.
        ends = [word.end() for word in re.finditer(r"\w+", match[0])]
        if end := next((end for end in ends if end >= 15 and iban.is_valid(match[0][:end], check_country=False)), 0):
            yield PersonalValue(match.start(), match.start() + end, "iban")
    for shape, number in _NATIONAL:
        for match in shape.finditer(text):
            if number.is_valid(match[0]) and not follows_an_ordinary_label(text, match.start()):
                yield PersonalValue(*match.span(), "phone" if " " in match[0] and is_phone(match[0]) else "id")
    for match in _IP.finditer(text):
        if _is_ip(match[0]) and not follows_an_ordinary_label(text, match.start()):
            yield PersonalValue(*match.span(), "ip")
    for run in _RUN.finditer(text):
        if len(run[0]) >= 7:
            yield from _in_run(text, run)
