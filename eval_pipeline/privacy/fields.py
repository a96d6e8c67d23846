"""What a field's name says about its value."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache

from eval_pipeline.privacy.personal_values import PersonalValue

THING = "thing"
"""A product or a place, which may be named like a person."""
ROLE = "role"
"""Such as `customer`, which holds a name or an id."""
REFERENCE = "reference"
"""An id or a quantity, which may look like a phone number."""

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|[\W_]+")
_PERSON = (
    r"(?:customer|client|contact|passenger|patient|user|person|people|guest|member|owner|holder|cardholder|employee|"
    r"recipient|sender|driver|buyer|travell?er|author|applicant|beneficiary|payee|attendee|tenant|student|profile|"
    r"billing|shipping|caller|requester|assignee|reporter|manager|doctor|spouse|kin)s?"
)
_NUMBER = r"(?: ?(?:number|num|no|nr))?"
_PERSONAL = {
    "name": rf"(?:first|last|full|given|family|middle|maiden|sur|fore|nick|legal|preferred|[fl]|{_PERSON}) ?name|"
    r"name on card|card ?holder|signed by|signature",
    "email": r"e ?mail(?: ?address)?",
    "phone": rf"(?:(?:tele|cell|mobile|home|work)?phone|mobile|cell|tel|fax|msisdn|whats ?app){_NUMBER}|contact number",
    "card": rf"(?:credit|debit)? ?card{_NUMBER}|cc{_NUMBER}|pan|last ?(?:4|four)",
    "iban": "iban",
    "ip": r"ip(?: ?addr(?:ess)?)?",
    "address": r"addr(?:ess)?(?: ?line)?|street(?: name)?|house number|^line(?= \d)|lat ?(?:lng|lon|long)|coordinates",
    "postcode": r"post(?:al)? ?code|zip(?: ?code)?",
    "date": r"dob|date ?of ?birth|birth ?(?:date|day)|born",
    "id": rf"(?:ssn|nino|passport|social security|national (?:id|insurance)|tax id|driv\w+ licen[cs]e|sort code|cpf|"
    rf"aadhaar){_NUMBER}|(?:account|routing|licen[cs]e|nhs|ni) ?(?:number|no)|bank account",
    "secret": r"pass(?:word|wd|code|phrase)(?: hash| hint)?|pwd|pin|cv[vc]|otp|secret|(?<!page )(?<!next )token(?!s)|"
    r"(?:api|access|private|secret) ?key|authorization|cookie|security (?:answer|code)",
}
PERSONAL_KINDS = frozenset(_PERSONAL)
# The last words decide: `billing_address` is an address, and `address_verified` is not.
_KINDS = [(kind, re.compile(rf"(?:^| )(?:{words})(?:e?s)?(?: \d\d?)?$")) for kind, words in _PERSONAL.items()]
_OF_A_PERSON = re.compile(rf"(?:^| ){_PERSON}(?: info| details| data)?$")
_ROLE = re.compile(rf"(?:^| )(?:(?!billing|shipping|profile|client){_PERSON}|by|assigned to)$")
_THING = re.compile(
    r"(?:^| )(?:make|model|brand|trim|variant|product|item|manufacturer|colou?r|category|city|town|country|state|"
    r"region|currency|origin|destination|carrier|airline|hotel|tool)s?(?: name| title| code)?$"
)
_REFERENCE = re.compile(
    r"(?:^| )(?:order|tracking|sku|ref|reference|invoice|ticket|booking|reservation|"
    r"serial|isbn|ean|upc|gtin|barcode|vin|version|"
    r"timestamp|at|ms|price|amount|total|bytes|^id|(?:item|part|product|transaction|shipment|listing) (?:id|number))s?"
    r"(?: id| number| no| code)?$"
)
_ABOUT_ITS_PARENT = re.compile(
    r"(?:^| )(?:type|kind|brand|country|state|province|status|label|verified|currency)(?: code)?$"
)
_PRINTED = re.compile(r"(?<![\w-])([A-Za-z][\w-]{1,40})[\"']? ?[:=] ?([\"'])(?P<value>(?:(?!\2).){1,200})\2")


@lru_cache(maxsize=8192)
def kind_of_field(field: str, parent: str, inherited: str | None) -> str | None:
    """A kind of personal value, THING, ROLE, REFERENCE or None. `inherited` is the parent's kind."""
    name, above = (_BETWEEN_WORDS.sub(" ", each[-80:]).strip().lower() for each in (field, parent))
    if own := next((kind for kind, words in _KINDS if words.search(name)), None):
        return own
    # A bare `name` could be a product's.
    if name in ("name", "display name") and (_OF_A_PERSON.search(above) or inherited in ("card", "address")):
        return "name"
    if inherited in _PERSONAL and not _ABOUT_ITS_PARENT.search(name):
        return inherited
    if _THING.search(name) or (name in ("name", "title") and inherited == THING):
        return THING
    if _ROLE.search(name):
        return ROLE
    return REFERENCE if _REFERENCE.search(name) else None


def kind_by_neighbours(field: str, record: Container[str]) -> str | None:
    """A bare `name` is a person's beside an email, and a product's beside a SKU."""
    if field == "name" and any(each in record for each in ("email", "dob", "date_of_birth", "passport", "age")):
        return "name"
    is_for_sale = field in ("name", "title") and any(each in record for each in ("sku", "gtin", "ean", "upc", "brand"))
    return THING if is_for_sale else None


def find_printed_fields(text: str) -> Iterator[PersonalValue]:
    """In what is nearly JSON, such as a Python object's repr or a result that was cut short."""
    for match in _PRINTED.finditer(text):
        if (kind := kind_of_field(match[1], "", None)) in _PERSONAL:
            yield PersonalValue(*match.span("value"), kind)
