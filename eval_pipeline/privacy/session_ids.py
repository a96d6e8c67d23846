"""Which session ids are plainly harmless. Every session is asked about, so this never needs the model."""

import re

_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_ULID = r"[0-7][\dA-HJKMNP-TV-Z]{25}"
_DATE = r"20[2-9]\d-?[01]\d-?[0-3]\d"
_TIME = rf"{_DATE}(?:[T_-]?[0-2]\d[:-]?[0-5]\d(?:[:-]?[0-5]\d(?:\.\d{{1,9}})?)?(?:Z|[+-]\d\d:\d\d)?)?"
# Seconds from 2017 to 2033, or a thousandth, millionth or billionth of one.
_EPOCH = r"1[5-9]\d{8}(?:\.\d{1,9}|(?:\d{3}){0,3})"
_MADE_BY_A_MACHINE = re.compile(
    rf"(?<![a-z\d])(?:{_UUID}|{_ULID}|{_TIME}|{_EPOCH}|(?=\d*[a-f])[\da-f]{{8,}})(?![a-z\d])", re.I
)
_SAFE = re.compile(r"[A-Za-z\d][\w.:+-]{0,127}", re.A)
_PARTS = re.compile(r"[^\W_]+")
_LONG_NUMBER = re.compile(r"\d(?:[_.:-]?\d){6,}")
_COUNTER = re.compile(r"000\d*|\d{7,8}")
_LETTER_AND_NUMBER = re.compile(r"(?<![a-z\d])(?<!-[\da-f]{4}-)[a-f]\d{10,19}(?![a-z\d])", re.I)
_RANDOM = re.compile(r"(?:[A-Za-z]*\d+(?=[A-Za-z])){2}")
_NEUTRAL = frozenset(
    "session sess sid chat conv conversation thread run trace trial task case test req request call job turn agent bot "
    "user web app api cli prod production staging dev demo eval live canary shadow id good bad ok old new late".split()
)
_LABEL = re.compile(r"(?!(?:mrs?|ms|miss|dr|tel|phone|sms|whatsapp|dob)$|mrs?[a-z])[a-z]+|[A-Z]{2,3}")


def is_harmless(text: str) -> bool:
    if not _SAFE.fullmatch(text) or _LETTER_AND_NUMBER.search(text):
        return False
    rest = _MADE_BY_A_MACHINE.sub("/", text)
    if "+" in rest or any(not _COUNTER.fullmatch(number) for number in _LONG_NUMBER.findall(rest)):
        return False
    parts = [part for part in _PARTS.findall(rest) if not (len(part) >= 16 and _RANDOM.match(part))]
    words = [word for part in parts for word in re.findall(r"[A-Za-z]{2,}", part) if word.lower() not in _NEUTRAL]
    # One word in lower case is a label such as `checkout`. Two words, or a capital, could be a name.
    return not words or (len(words) == 1 and bool(_LABEL.fullmatch(words[0])))
