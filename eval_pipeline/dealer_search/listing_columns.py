"""Which of a file's columns gives each attribute."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.dealer_search.attributes import ATTRIBUTES, SUMMARY
from eval_pipeline.reading.tables import column_key
from eval_pipeline.reading.validation import suggestion

_OTHER_NAMES = {
    "reference": "id vehicleid",
    "price": "pricegbp askingprice",
    "make": "manufacturer brand marque",
    "year": "registrationyear yearofregistration regyear modelyear",
    "mileage": "mileagemiles miles odometermiles",
    "fuel_type": "fuel",
    "transmission": "gearbox",
    "body_type": "body bodystyle",
    "colour": "color",
    "road_tax": "tax",
    "engine_size": "engine enginesizel enginesizelitres",
    "emission_standard": "emissionclass",
}
ALIASES = {column: name for name, columns in _OTHER_NAMES.items() for column in columns.split()}
_UNITS = {
    "mileage": "mi|miles",
    "engine_size": "l|ltr|lit(re|er)s?|cc",
    "price": r"o\.?v?\.?n\.?o\.?",
    "year": r"\(\d\d\)",
    "insurance_group": "[a-z]",
    "co2_g_km": "g/km",
    "zero_to_62_s": "s|secs?|seconds",
    "wheel_inches": 'in|inch(es)?|"',
    "boot_litres": "l|lit(re|er)s",
}
# Any other is in the unit that ends its name, as `towing_kg` is.
_DECORATIONS = {
    name: re.compile(rf"(?<=\d)\s?({_UNITS.get(name, name.rpartition('_')[2])})$|[£\s]", re.I) for name in ATTRIBUTES
}
_TITLES = ("title", "name", "vehicle", "car", "makemodel", "makeandmodel")
_MAKES = (
    "Abarth, Alfa Romeo, Aston Martin, Audi, Bentley, BMW, BYD, Chevrolet, Chrysler, Citroen, Citroën, Cupra, Dacia, "
    "Daihatsu, DS, Ferrari, Fiat, Ford, Honda, Hyundai, Infiniti, Isuzu, Jaguar, Jeep, Kia, Land Rover, Lexus, Lotus, "
    "Maserati, Mazda, Mercedes-Benz, Mercedes, MG, MINI, Mitsubishi, Nissan, Opel, Peugeot, Polestar, Porsche, Proton, "
    "Renault, Rover, Saab, SEAT, Skoda, Škoda, Smart, SsangYong, Subaru, Suzuki, Tesla, Toyota, Vauxhall, "
    "Volkswagen, Volvo"
).split(", ")
_SPELLINGS = {make.lower(): make for make in _MAKES}
_TITLE = re.compile(rf"(?:(?:19|20)\d\d\s+)?({'|'.join(_MAKES)})\s+(\S.*)", re.I)
_SHORT_FORMS = {
    "make": {"vw": "Volkswagen", "merc": "Mercedes-Benz"},
    "fuel_type": {"dsl": "diesel", "pet": "petrol", "unleaded": "petrol", "ev": "electric", "bev": "electric"},
    "transmission": {"auto": "automatic", "man": "manual"},
    "body_type": {"hatch": "hatchback", "est": "estate", "sal": "saloon"},
}
_TELLTALES = {"make": "make", "year": "year", "mileage": "mile|odometer|km"}


def without_unit(name: str, text: str) -> str:
    bare = _DECORATIONS[name].sub("", text)
    return re.sub(r"(?<=\d)[kK]$", "e3", bare) if name in ("price", "mileage") else bare


def spelled_out(name: str, text: str) -> str:
    return _SHORT_FORMS.get(name, {}).get(text.lower(), text)


def choose_sources(path: Path, config: InventoryConfig, present: list[str]) -> dict[str, str]:
    for name in [*config.columns, *config.constants]:
        if name not in ATTRIBUTES:
            raise InputError(f"inventory: there is no attribute {name!r}. {suggestion(name, list(ATTRIBUTES))}")
    sources = {name: column for column, name in ALIASES.items() if column in present}
    sources |= {name: column_key(name) for name in ATTRIBUTES if column_key(name) in present}
    for name, column in config.columns.items():
        if column_key(column) not in present:
            raise InputError(f"{path}: there is no column {column!r}. {suggestion(column, sorted(present))}")
        sources["reference" if name == "vehicle_id" else name] = column_key(column)
    if "price" not in sources:
        raise InputError(f"{path}: no listing has a price. Name its column under inventory.columns.")
    sources.pop("vehicle_id", None)
    return sources


def from_title(row: dict[str, Any], sources: dict[str, str]) -> dict[str, Any]:
    """The make and model in a title such as `SKODA Fabia`, where no column gives them."""
    titles = (_TITLE.match(str(row[column]).strip()) for column in _TITLES if column in row)
    if "make" in sources or not (found := next(filter(None, titles), None)):
        return {}
    return {"make": _SPELLINGS.get(found[1].lower(), found[1])} | ({} if "model" in sources else {"model": found[2]})


def gaps(path: Path, vehicles: list[dict[str, Any]], sources: dict[str, str], present: list[str]) -> Iterator[str]:
    """Says what was not read. It is an error if that looks like something without which searches find nothing."""
    lacking = [name for name in SUMMARY if not any(name in vehicle for vehicle in vehicles)]
    titled = "make" not in sources and "make" not in lacking
    unread = [column for column in present if column not in sources.values() and not (titled and column in _TITLES)]
    advice = "Name its column under inventory.columns, or give one value under inventory.constants."
    for name, telltale in _TELLTALES.items():
        if name in lacking and (likely := next((column for column in unread if re.search(telltale, column)), None)):
            raise InputError(f"{path}: no listing has a {name}, and the column {likely!r} was not read. {advice}")
    if {"make", "model"} <= set(lacking):
        raise InputError(f"{path}: no listing has a make or a model. {advice}")
    if lacking:
        yield f"No listing has {', '.join(lacking)}, so a search by one of these finds nothing."
    if unread:
        yield f"Columns that were not read: {', '.join(unread[:30])}. To use one, name it under inventory.columns."
