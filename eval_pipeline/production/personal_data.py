"""What personal data and credentials look like, in text and as field names."""

import re
from functools import lru_cache

from eval_pipeline.reading.tables import column_key

_STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Close|Way|Court|Crescent|Place|Terrace|Gardens|Boulevard"
_SECRET_WORD = r"(?i:password|passcode|passwd|\bpwd|\bpin|\bcvv|secret|token|(?:api|access|secret|private)[ _-]?key)"
_IS = r"[\"']?(?:\s+is\b:?|\s*[:=])\s*"
_PERSON_FIELD = r"(?i:(?:first|last|full|given|family|customer|user|sur)_?name|passport\w{0,8}|dob|address)"
_NAME = r"(?!(?:and|but|i|so|from|not|on|please|can)\b)[^\W\d][\w'-]*"
# Where a pattern has a group named after its kind, only that group is replaced.
_WRITTEN = [
    ("secret", r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"),
    (
        "secret",
        r"\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:sk|pk|rk|gh[pousr]|xox[abp])[-_][\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]{16,})",
    ),
    ("secret", r"(?i:\bbearer\s+|authorization[\"']?[:=] ?[\"']?basic\s+)(?P<secret>[\w.~+/=-]{8,})"),
    ("secret", r"://(?P<secret>[^\s/:@]{1,64}:[^\s/@]{1,128})@"),
    ("secret", rf"{_SECRET_WORD}{_IS}[\"']?(?P<secret>(?<=[\"'])[^\"'\n]{{1,200}}|[^\s\"']+)"),
    ("email", r"(?<![\w.+%-])[\w.+%-][\w.+%'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63})+"),
    ("iban", r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b"),
    ("card", r"(?<![\w-])(?<!\d\.)[2-6]\d{3}(?:[ -]?\d){9,15}\b"),
    ("phone", r"(?<![\w£$])(?<!\d[.:,-])(?:\+\d{1,3}[ .-]?(?:\(\d{1,3}\))?|\(?0(?=[1-9]))(?:[ .)-]{0,2}\d){8,11}\b"),
    ("phone", r"(?<![\w.-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b"),
    ("id", r"\b(?:\d{3}-\d{2}-\d{4}|[A-Z]{2} ?\d{2} ?\d{2} ?\d{2} ?[A-D])\b"),
    ("ip", r"\b(?:\d{1,3}\.){3}\d{1,3}\b"),
    ("address", rf"\b\d{{1,5}}[a-z]?,? (?:[A-Z][a-z]+ ){{1,3}}(?:{_STREET})\b"),
    ("postcode", r"(?i)\b[A-Z]{1,2}\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}\b"),
    ("date", r"(?i:\b(?:born(?: on)?|date of birth|dob)(?: is|:)? )(?P<date>\d[\w/.-]*(?: \w+ \d{4})?)"),
    # A field of something printed that is not JSON.
    ("private", rf"{_PERSON_FIELD}[\"']? ?[:=] ?[\"'](?P<private>[^\"'\n]{{1,200}})"),
    ("name", rf"(?i:\bmy name(?: is|'s) (?P<name>{_NAME}(?: {_NAME})?(?-i: [A-Z][a-z][\w'-]*)?))"),
    ("name", r"\b(?:Mrs?|Ms|Miss|Dr)\.? (?P<name>[A-Z][\w'-]+(?: [A-Z][\w'-]+)?)"),
]
PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _WRITTEN]
_PERSON = "customer|contact|passenger|patient|user|person|guest|member|owner|holder|employee|recipient"
_FIELD = re.compile(
    rf"(first|last|full|given|family|middle|sur|{_PERSON})name|email|^(tele|mobile|home|work|cell|{_PERSON})?phone|"
    r"mobile(number)?$|address|street|postcode|zip(code)?$|^dob$|dateofbirth|birthdate|^ssn$|passport|iban$|"
    r"(card|account)number|password|secret|token$|(api|access|private)key|authorization|cookie"
)


@lru_cache(maxsize=4096)
def is_personal(field: str, parent: str) -> bool:
    """A bare `name` could be a product's, so it counts only under something like `customer`."""
    name = column_key(field)
    return bool(re.search(_PERSON, parent.lower()) if name == "name" else _FIELD.search(name))
