"""Reads search filters out of a dealer's words."""

import re
from typing import Any

from eval_pipeline.dealer_search.attributes import EQUIPMENT
from eval_pipeline.dealer_search.generated_stock import RANGES

_OTHER_MAKES = ("Ferrari", "Lamborghini", "Porsche", "Honda", "Peugeot", "Renault", "Volvo", "Hyundai", "Jaguar")
_WORDS: dict[str, dict[str, str]] = {
    "make": {make.lower(): make for make in [*(each.make for each in RANGES), *_OTHER_MAKES]}
    | {
        "vw": "Volkswagen",
        "beemer": "BMW",
        "merc": "Mercedes-Benz",
        "mercedes": "Mercedes-Benz",
        "landy": "Land Rover",
    },
    "model": {each.model.lower(): each.model for each in RANGES if not each.model.isdigit()},
    "body_type": {each.body_type: each.body_type for each in RANGES}
    | {"hatch": "hatchback", "4x4": "suv", "soft top": "convertible", "people carrier": "mpv", "wagon": "estate"},
    "fuel_type": {fuel: fuel for fuel in ("petrol", "diesel", "hybrid", "electric")}
    | {"derv": "diesel", "ev": "electric"},
    "transmission": {"automatic": "automatic", "auto": "automatic", "manual": "manual"},
}
_PATTERNS = {name: re.compile(rf"\b({'|'.join(map(re.escape, words))})(?:e?s)?\b") for name, words in _WORDS.items()}
_AMOUNT = r"£?(\d[\d,]*(?:\.\d+)?)\s*(k\b|grand\b)?"
_AT_MOST = r"(?:under|below|up to|less than|no more than|max|within)"


def _amount(digits: str, thousands: str | None) -> int:
    return round(float(digits.replace(",", "")) * (1000 if thousands else 1))


def _numbers(text: str) -> dict[str, Any]:
    found: dict[str, Any] = {}

    def take(pattern: str) -> re.Match[str] | None:
        """Each phrase is read once, so that "under 30k miles" is not also a price."""
        nonlocal text
        match = re.search(pattern, text)
        text = text.replace(match[0], " ") if match else text
        return match

    if match := take(r"(\d+)\s*(?:-|to|and)\s*(\d+) years"):
        found |= {"min_age_years": int(match[1]), "max_age_years": int(match[2])}
    elif match := take(rf"{_AT_MOST} (\d+) years"):
        found["max_age_years"] = int(match[1])
    elif match := take(r"(?:over|at least|more than) (\d+) years"):
        found["min_age_years"] = int(match[1])
    elif take(r"\bolder\b"):
        found["min_age_years"] = 7
    elif take(r"nearly new"):
        found["max_age_years"] = 2
    if match := take(r"within (\d+) miles"):
        found["max_miles"] = int(match[1])
    if match := take(rf"{_AT_MOST} {_AMOUNT}\s*(?:miles|on the clock)"):
        found["max_mileage"] = _amount(*match.groups())
    if match := take(r"grade (\d)"):
        found["condition_grade"] = int(match[1])
    if match := take(rf"(?:from|between) {_AMOUNT}\s*(?:to|and|-) {_AMOUNT}"):
        found |= {"min_price": _amount(match[1], match[2]), "max_price": _amount(match[3], match[4])}
    if match := take(rf"{_AT_MOST} {_AMOUNT}"):
        found["max_price"] = _amount(*match.groups())
    if match := take(rf"(?:over|above|at least) {_AMOUNT}"):
        found["min_price"] = _amount(*match.groups())
    return found


def read_criteria(text: str) -> dict[str, Any]:
    text = text.lower()
    found = _numbers(text)
    for name, pattern in _PATTERNS.items():
        if values := list(dict.fromkeys(_WORDS[name][word] for word in pattern.findall(text))):
            found[name] = values if name == "fuel_type" and len(values) > 1 else values[0]
    filters: list[dict[str, Any]] = [
        {"attribute": name, "value": True} for name in EQUIPMENT if name.replace("_", " ") in text
    ]
    if colour := re.search(r"\b(black|white|grey|silver|blue|red|green)\b", text):
        filters.append({"attribute": "colour", "value": colour[1]})
    return found | ({"filters": filters} if filters else {})
