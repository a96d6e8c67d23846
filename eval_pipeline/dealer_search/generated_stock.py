"""Seeded, plausible auction stock."""

import json
import random
import string
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from eval_pipeline.dealer_search.attributes import BIDS, EQUIPMENT
from eval_pipeline.dealer_search.dealers import DEALERS, TOWNS


class Range(NamedTuple):
    make: str
    model: str
    body_type: str
    new_price: int
    bhp: int
    fuels: list[str]


_FUELS = {"p": "petrol", "d": "diesel", "h": "hybrid", "e": "electric"}
# Model, body, price when new in thousands, power, and the initials of its fuels.
_CATALOGUE = {
    "Volkswagen": "Golf hatchback 27 130 ppdd; Polo hatchback 20 95 p; Tiguan suv 34 150 pdd; Passat estate 35 150 pd",
    "Ford": "Fiesta hatchback 19 100 ppd; Focus hatchback 25 125 ppd; Kuga suv 32 150 pddh; Galaxy mpv 38 150 d",
    "Vauxhall": "Corsa hatchback 18 85 ppd; Astra hatchback 24 120 pd; Insignia saloon 28 140 pd",
    "BMW": "320 saloon 39 184 pdd; 520 estate 48 190 pdd; X3 suv 48 190 pdd; Z4 convertible 46 258 p",
    "Audi": "A3 hatchback 30 150 pd; A4 estate 40 170 pdd; Q5 suv 49 204 pdd; TT coupe 38 245 p",
    "Mercedes-Benz": "A-Class hatchback 32 136 pd; C-Class saloon 43 190 pdh; GLC suv 52 197 dd",
    "Toyota": "Yaris hatchback 22 114 phh; Corolla estate 30 138 h; RAV4 suv 38 218 h; Hilux pickup 36 150 d",
    "Nissan": "Qashqai suv 28 140 ppd; Juke suv 22 114 p; Leaf hatchback 29 150 e",
    "Suzuki": "Swift hatchback 17 83 ph; Vitara suv 25 129 ph; Ignis hatchback 16 83 ph",
    "Kia": "Sportage suv 30 148 pdh; Picanto hatchback 14 66 p; Niro suv 31 139 he",
    "Skoda": "Octavia estate 28 150 pdd; Kodiaq suv 37 150 pdd",
    "Land Rover": "Discovery suv 62 249 d",
    "Mazda": "MX-5 convertible 28 184 p",
    "Tesla": "Model-3 saloon 43 283 e",
}
RANGES = [
    Range(make, model.replace("Model-", "Model "), body, int(price) * 1000, int(bhp), [_FUELS[f] for f in fuels])
    for make, line in _CATALOGUE.items()
    for model, body, price, bhp, fuels in map(str.split, line.split(";"))
]
# Doors, seats, boot litres, kerb weight, and how a listing describes the body.
_BODIES = {
    "hatchback": (5, 5, 350, 1200, "compact and easy to park, a good first car or city runabout"),
    "saloon": (4, 5, 480, 1550, "a comfortable executive motorway cruiser"),
    "estate": (5, 5, 600, 1500, "a practical family car with a big boot for dogs and luggage"),
    "suv": (5, 5, 520, 1650, "a roomy family car with a high driving position"),
    "mpv": (5, 7, 700, 1800, "a spacious seven-seat family people carrier"),
    "coupe": (2, 4, 300, 1350, "sleek and sporty"),
    "convertible": (2, 2, 200, 1250, "fun and sporty open-top motoring"),
    "pickup": (4, 5, 1000, 2100, "a rugged workhorse for towing"),
}


def _mechanics(rng: random.Random, kind: Range, fuel: str, year: int) -> dict[str, Any]:
    doors, seats, boot, weight, _ = _BODIES[kind.body_type]
    bhp, electric = round(kind.bhp * rng.uniform(0.9, 1.25)), fuel == "electric"
    mpg = None if electric else round({"petrol": 46, "diesel": 58, "hybrid": 64}[fuel] * (1400 / weight) ** 0.7, 1)
    automatic = fuel in ("electric", "hybrid") or rng.random() < kind.new_price / 60_000
    return {
        "doors": doors,
        "seats": seats,
        "boot_litres": boot + rng.randint(-30, 30),
        "kerb_weight_kg": weight + rng.randint(-80, 80),
        "towing_kg": 0 if seats < 5 or electric else weight,
        "transmission": "automatic" if automatic else "manual",
        "gears": 1 if electric else 7 if automatic else 6,
        "drivetrain": "4wd" if weight > 1600 and kind.new_price > 35_000 else "rwd" if kind.make == "BMW" else "fwd",
        "bhp": bhp,
        "torque_nm": round(bhp * (2.2 if fuel == "diesel" else 1.6)),
        "top_speed_mph": min(155, 85 + bhp // 4),
        "zero_to_62_s": round(0.9 * weight / bhp + 1, 1),
        "engine_size": None if electric else round(max(1.0, bhp / 95), 1),
        "mpg": mpg,
        "co2_g_km": round(6800 / mpg) if mpg else 0,
        "battery_kwh": float(rng.choice([40, 58, 64])) if electric else None,
        "electric_range_miles": rng.randint(170, 300) if electric else None,
        "emission_standard": None if electric else "Euro 6" if year >= 2016 else "Euro 5",
        "ulez_compliant": fuel != "diesel" or year >= 2016,
        "road_tax": 195 if year >= 2017 else rng.choice([20, 35, 165]),
        "insurance_group": min(50, bhp // 7),
        "ncap_stars": rng.choice([4, 5, 5]),
        "wheel_inches": min(20, 14 + kind.new_price // 11_000),
    }


def _history(rng: random.Random, age: int, today: date) -> dict[str, Any]:
    qualifying = age < 5 and rng.random() < 0.4
    return {
        "previous_owners": 1 + rng.randint(0, age // 3),
        "keys": rng.choice([1, 2, 2]),
        "service_history": rng.choice(["full", "full", "partial", "none"] if age > 3 else ["full"]),
        "service_count": rng.randint(age // 2, age),
        "mot_expiry": (today + timedelta(days=rng.randint(10, 360))).isoformat(),
        "mot_advisories": rng.randint(0, age // 3),
        "tyre_tread_mm": round(rng.uniform(2, 7), 1),
        "vat_qualifying": qualifying,
        "vat_status": "qualifying" if qualifying else "margin",
        "ex_fleet": qualifying,
        "seller_type": "fleet" if qualifying else rng.choice(["dealer part-exchange", "finance house"]),
        "v5c_present": rng.random() < 0.93,
        "mileage_warranted": rng.random() < 0.96,
        "imported": rng.random() < 0.02,
        "is_runner": rng.random() < 0.99,
    }


def _sale(rng: random.Random, price: int, today: date) -> dict[str, Any]:
    town = rng.choice(TOWNS)
    start = datetime.combine(today + timedelta(days=rng.randint(0, 6)), time(rng.randint(9, 15)))
    bidders = rng.sample(list(DEALERS), rng.randint(0, 4))
    bids = [{"dealer_id": who, "amount": round(price * (0.8 + 0.04 * n) / 25) * 25} for n, who in enumerate(bidders)]
    return {
        "location": town.name,
        "region": town.region,
        "latitude": town.latitude,
        "longitude": town.longitude,
        "sale_type": rng.choice(["online", "physical", "timed"]),
        "auction_start": start.isoformat(),
        "auction_end": (start + timedelta(hours=24)).isoformat(),
        "trade_value": round(price * 1.03),
        "retail_value": round(price * 1.2),
        "buy_now_price": round(price * 1.1 / 25) * 25,
        "bid_count": len(bids),
        BIDS: json.dumps(bids),
    }


def _vehicle(rng: random.Random, number: int, today: date) -> dict[str, Any]:
    kind = rng.choice(RANGES)
    fuel = rng.choice(kind.fuels)
    age = rng.randint(1, 7 if fuel == "electric" else 14)
    year, mileage = today.year - age, round(age * rng.uniform(4500, 13_000))
    grade = min(5, max(1, round(rng.gauss(1.2 + age / 5, 0.8))))
    price = round(kind.new_price * 0.88**age * (1 - mileage / 500_000) * (1.04 - 0.04 * grade) / 25) * 25
    trim, letters = rng.choice(["S", "SE", "Sport", "Luxury"]), "".join(rng.choices(string.ascii_uppercase[9:], k=5))
    fitted = 0.75 - 0.035 * age + (0.2 if trim == "Luxury" else 0)
    return {
        "vehicle_id": f"V{number:05d}",
        "lot_number": number,
        "registration": f"{letters[:2]}{year % 100:02d} {letters[2:]}",
        "make": kind.make,
        "model": kind.model,
        "derivative": trim,
        "body_type": kind.body_type,
        "fuel_type": fuel,
        "year": year,
        "mileage": mileage,
        "condition_grade": grade,
        "price": price,
        "colour": rng.choice(["black", "white", "grey", "silver", "blue", "red", "green"]),
        "upholstery": "leather" if trim == "Luxury" else "cloth",
        "description": f"{trim} trim, {_BODIES[kind.body_type][4]}.",
        **{name: rng.random() < fitted for name in EQUIPMENT},
        **_mechanics(rng, kind, fuel, year),
        **_history(rng, age, today),
        **_sale(rng, price, today),
    }


def generate_stock(count: int, seed: int, today: date) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    return [_vehicle(rng, number, today) for number in range(1, count + 1)]
