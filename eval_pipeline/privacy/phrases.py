"""Personal values that have no checksum or registry, and are known by their shape or by the words before them."""

import re
from collections.abc import Iterator

from eval_pipeline.privacy.personal_values import PersonalValue, follows_an_ordinary_label

_IS = r"[\"']?(?:\s{1,3}(?i:is|was|to)\b:?|'s|\s{0,3}[:=])\s{0,3}"
_PASSWORD = r"(?i:pass(?:word|code|phrase|wd|wort)|\bpwd?|\bpass(?=: )|contraseña|mot de passe)"
_KEY = r"(?i:secret|token|(?:api|access|secret|private)[ _-]?key)"
_SECRET_HINTS = "pass pw contrase secret token key"
_CODE = (
    r"\bpin|\bcv[vc]2?|\botp|(?:security|verification|one-time|2fa|door|gate|access|login) code|"
    r"\bcode(?= \w+ (?:texted|sent))"
)
_STATE = (
    r"(?i:not|no|the|an?|my|your|be|too|still|now|being|in|on|at|wrong|incorrect|invalid|expired|required|correct|"
    r"reset|changed|missing|weak|valid|locked|sent|log|sign|continue|something|none|null|true|false)(?![^\s.,!?])"
)
_UNQUOTED = r"(?:(?!&\w{1,30}=)[^\s\"']){0,500}[^\s\"'.,;)&]"
_DOCUMENT = (
    r"passport|driv(?:ing|er'?s?) licen[cs]e|licen[cs]e (?=n)|social security|\b(?:ssn|sin|nhs|nino|ni|dni|cpf|tfn|"
    r"bsn|pesel|nric|acct?|[as]/c)\b|"
    r"national (?:insurance|id)|\btax (?:id|file)|\bid card|aadhaa?r|medicare|sort code|bsb|routing|"
    r"\baccount|bank details|my social|\biban|steuer-?id"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\d{{1,4}}[/.-]\w{{1,3}}[/.-]\d{{1,4}}|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? \d{{4}})?|\d{{4,8}}"
_WORD = r"[^\W\d_][\w'\u2019.-]{0,24}"
_NOT_IN_A_STREET = (
    r"(?:a|an|the|of|on|in|to|at|by|for|from|and|or|is|are|my|your|per|with|off|miles?|km|min(?:ute)?s?|hours?|days?|"
    r"years?|wheel|door|seater|[gt]b|usb|hard|flash|test|inch|x)\b"
)
_STREET_NAME = rf"(?:(?i:(?!{_NOT_IN_A_STREET}))(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}"
_HOUSE = r"\d{1,5}[a-zA-Z]?(?:[/-]\d{1,4})?"
_STREET = (
    r"street|st|road|rd|avenue|ave|lane|ln|crescent|terrace|boulevard|blvd|parkway|pkwy|highway|hwy|tce|mews|gardens"
)
# Also everyday words, so they count only with a capital or after words that announce an address.
_MAYBE_STREET = (
    r"Drive|Dr|Close|Way|Court|Ct|Place|Pl|Square|Grove|Row|Hill|Park|Walk|Circle|Trail|Parade|Quay|Green|Rise|View|"
    r"Plaza|Loop|Marg|Nagar|Cres|Gdns|Ter|Cir|Yard|Wharf|Vale|Croft|Meadows?|Heights|Ridge|Pike|Alley|Cottages|"
    r"Chase|Mead|Fold|Brow|Bank|Approach|Circus|Villas|Crossing|Cove|Esplanade"
)
_STREET_FIRST = (
    r"rue|avenue|boulevard|chemin|allée|impasse|quai|calle|avenida|paseo|carrer|rua|viale|piazza|corso|ulica"
)
_FLAT = r"(?i:\b(?:flat|apt|apartment|unit|suite)\.? #?\d{1,4}[a-z]?\b)"
_NUMBERED = rf"(?:{_FLAT},? )?(?<![\w£$€.:-])(?<!\d,){_HOUSE},? "
_AFTER_STREET = rf"\b(?: [NS][EW]\b)?(?:\.?,? {_FLAT})?"
_TOWN_CODE = r"(?:, \d{4,5}(?: ?[A-Z]{2}\b)?(?= [^\W\d]))?"
# Where a pattern has a group named `value`, only that group is personal. Each is tried only on text that has one
# of its hints in lower case, where "0" stands for any digit.
_WRITTEN = [
    ("secret", "-----", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,40}-----)?"),
    (
        "secret",
        "0 _ - akia asia aiza eyj",
        r"(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:(?:[spr]k|gh[pousr]|xox[abp]|glpat|github_pat|hf)[-_]|AIza)"
        r"[\w-]{16,}|eyJ[\w-]{8,}\.[\w.-]{16,})",
    ),
    (
        "secret",
        "bearer basic",
        r"(?i:\bbearer\s{1,3}|authorization[\"']?[:=] ?[\"']?basic\s{1,3})(?P<value>[\w.~+/=-]{8,})",
    ),
    ("secret", "@", r"://(?P<value>[^\s/:@]{0,64}:[^\s/@]{1,128})@"),
    ("secret", _SECRET_HINTS, rf"(?:{_PASSWORD}|{_KEY})(?:{_IS}| )[\"'](?P<value>[^\"'\n]{{1,200}})[\"']"),
    (
        "secret",
        _SECRET_HINTS,
        rf"(?:{_PASSWORD}(?: for(?: \S{{1,40}}){{1,2}})?|{_KEY}){_IS}(?!{_STATE})(?P<value>{_UNQUOTED})",
    ),
    (
        "secret",
        _SECRET_HINTS,
        rf"{_PASSWORD} (?:[a-z]{{1,8}} ){{0,2}}(?P<value>(?=\S{{0,40}}[\d@#$%*_])(?=\S{{5}}){_UNQUOTED})",
    ),
    ("secret", "! $ % & *", r"(?<![\w/=?&])(?P<value>[A-Za-z]{4,40}[!$%&*]{1,3}\d{2,12})(?![\w=.,]\w)\b"),
    ("secret", "0", rf"(?i:{_CODE})(?: [a-z]{{1,8}}){{0,3}}(?:{_IS}| )[\"']?(?P<value>\d{{3}} \d{{3}}|\d{{3,8}})\b"),
    (
        "email",
        "@ %40",
        r"(?<![\w.+%-])[\w.+%-][\w.+%'-]{0,63}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[^\W\d]{2,24}",
    ),
    (
        "email",
        "dot at) at]",
        r"(?<![\w.])[\w.]{1,64}(?: dot \w{1,30}){0,3}"
        r"(?: at \w{1,30}(?= dot )| ?[\[(]at[\])] ?\w{1,30})(?:(?:\.| dot | ?[\[(]dot[\])] ?)\w{2,30}){1,3}",
    ),
    ("private", "@ linkedin", r"(?:(?<![\w@])@|linkedin\.com/in/)(?P<value>[a-zA-Z][\w.-]{1,40}\w)"),
    (
        "secret",
        "log cred",
        rf"(?i:\blog ?in|\bcred(?:ential)?s)(?: details)?(?:{_IS}| are | )(?P<value>\S{{2,64}} / {_UNQUOTED})",
    ),
    ("email", ".com .org .net", r"(?<![\w.])\w{1,30}[._]\w{1,30} at \w{1,30}\.(?:com|org|net)\b"),
    ("phone", "%2b", r"(?i)%2B\d{8,15}\b"),
    (
        "secret",
        "user login",
        rf"(?i:user(?: ?name)?|login):? (?P<value>\S{{2,64}},? (?:and )?{_PASSWORD} (?!is\b|{_STATE}){_UNQUOTED})",
    ),
    ("private", "name", rf"(?i:user ?name|maiden name){_IS}[\"']?(?!{_STATE})(?P<value>{_UNQUOTED})"),
    (
        "id",
        "0",
        rf"(?i:(?:{_DOCUMENT})(?:[ _]?(?:number|num|no\.?|#))?)(?:{_IS}| are | )[\"']?"
        r"(?P<value>(?=(?:[A-Za-z -]{0,9}\d){5})[A-Za-z]{0,9}\d[A-Za-z\d]{0,24}(?:[ .-]\d{1,12}){0,6})\b",
    ),
    ("id", "0", r"(?i)(?<![\w-])[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D](?![\w-])"),
    ("date", "0", rf"(?i)(?:\bborn|birth(?:day|date)?|\bd\.?o\.?b\b)[^\d\n]{{1,12}}?(?P<value>{_DATE})"),
    (
        "card",
        "0",
        r"(?i)(?:(?:card|visa|amex)[^\d\n]{1,20}end(?:ing|s)|last (?:4|four))[^\d\n]{1,30}(?P<value>\d{4})\b",
    ),
    ("address", "0", rf"{_NUMBERED}{_STREET_NAME}(?:(?i:{_STREET})|{_MAYBE_STREET}){_AFTER_STREET}"),
    (
        "address",
        "0",
        rf"(?i)\b(?:at|to|is|address:?) (?P<value>{_NUMBERED}{_STREET_NAME}(?:{_MAYBE_STREET}){_AFTER_STREET})",
    ),
    (
        "address",
        "0",
        rf"(?:\b{_HOUSE}(?: bis)?,? (?i:{_STREET_FIRST}) (?:(?:de|du|des|la) ){{0,2}}"
        rf"{_WORD}(?: [A-Z]{_WORD}){{0,2}}(?<!\.)"
        rf"|\b(?:(?i:{_STREET_FIRST})|Via|ul\.|Av\.)(?: (?:d[aeio][ils]?|degli|della|l[ao]s?)){{0,2}}"
        rf"(?: [A-ZÀ-Ý]{_WORD}| d[aeo]){{1,4}},? {_HOUSE}\b"
        rf"|(?<![\w-])(?:[A-Z]\w{{1,24}}er |[^\W\d][\w-]{{1,30}})(?i:stra(?:ss|ß)e|str\.|weg|platz|allee|gasse|straat|"
        rf"laan|gracht|gatan|vägen|vej|gade) {_HOUSE}\b){_TOWN_CODE}",
    ),
    (
        "address",
        "address live",
        r"(?i:(?<!mail )(?<!ip )(?<!web )(?<!mac )\baddress(?::| is)|\blives? (?:at|on)) "
        rf"(?P<value>(?:(?:{_HOUSE}|[A-Z][\w'\u2019-]{{1,24}}),? ){{1,6}}(?:(?i:{_STREET})|{_MAYBE_STREET}))\b",
    ),
    (
        "address",
        "0",
        rf"{_FLAT}(?:,? (?:[A-Z][a-z]{{1,24}}|\d{{1,3}}(?:st|nd|rd|th)?)){{1,6}} (?:(?i:{_STREET})|House)\b",
    ),
    # Whatever the street is called, it is one if a town and a postcode come next.
    (
        "address",
        "0",
        rf"{_NUMBERED}(?:[A-Z][a-z'\u2019]{{1,24}} ?){{1,3}}"
        r"(?=, [A-Z][a-zA-Z ]{2,24},? (?:[A-Z]{2} \d{5}|[A-Z]{1,2}\d\w? \d[A-Z]{2})\b)",
    ),
    ("address", "0", r"(?i)\bp\.? ?o\.? box \d{1,6}"),
    (
        "postcode",
        "0",
        r"(?i)(?<![\w-])(?!\w\d{1,2}(?:st|nd|rd|th)\b)(?:[A-PR-UWYZ][A-HK-Y]|[BEGLMNSW])\d[A-Z\d]? ?"
        r"(?![24]WD)\d[ABD-HJLNP-UW-Z]{2}(?![\w-])",
    ),
    ("postcode", "0", r"(?<![\w-])[A-Z]\d[A-Z] ?\d[A-Z]\d(?![\w-])"),
    (
        "postcode",
        "0",
        rf"(?:(?i:\bzip|post(?:al)? ?code|zip ?code)(?:{_IS}| )"
        r"|[a-z],? (?:NSW|VIC|QLD) |[a-z], (?!ID|PO|NO)[A-Z]{2} (?=\d{5}))"
        r"(?P<value>\d{4,6}(?:-\d{4})?)\b",
    ),
]
_PATTERNS = [(kind, hints.split(), re.compile(pattern)) for kind, hints, pattern in _WRITTEN]
_DIGIT = re.compile(r"\d")


def find_phrases(text: str) -> Iterator[PersonalValue]:
    plain = text.lower() + ("0" if _DIGIT.search(text) else "")
    for kind, hints, pattern in _PATTERNS:
        if any(map(plain.__contains__, hints)):
            for match in pattern.finditer(text):
                if kind not in ("id", "postcode") or not follows_an_ordinary_label(text, match.start()):
                    yield PersonalValue(*match.span(match.lastgroup or 0), kind)
