"""The example's invented dealerships, and the places where they and the auctions are."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Town(NamedTuple):
    name: str
    region: str
    latitude: float
    longitude: float


TOWNS = [
    Town("Leeds", "Yorkshire", 53.80, -1.55),
    Town("Birmingham", "West Midlands", 52.49, -1.89),
    Town("Bristol", "South West", 51.45, -2.59),
    Town("Manchester", "North West", 53.48, -2.24),
    Town("Glasgow", "Scotland", 55.86, -4.25),
    Town("Enfield", "London", 51.65, -0.08),
    Town("Newcastle", "North East", 54.98, -1.62),
    Town("Cardiff", "Wales", 51.48, -3.18),
    Town("Nottingham", "East Midlands", 52.95, -1.16),
    Town("Southampton", "South East", 50.91, -1.40),
]


@dataclass(frozen=True)
class Dealer:
    dealer_id: str
    name: str
    town: Town
    credit_limit: int

    def miles_to(self, latitude: float, longitude: float) -> float:
        here, there = math.radians(self.town.latitude), math.radians(latitude)
        across = math.radians(longitude - self.town.longitude)
        haversine = math.sin((there - here) / 2) ** 2 + math.cos(here) * math.cos(there) * math.sin(across / 2) ** 2
        return round(2 * 3959 * math.asin(math.sqrt(haversine)), 1)


DEALERS = {
    f"D{number:03d}": Dealer(f"D{number:03d}", f"{town.name} Example Motors", town, 50_000 + 25_000 * number)
    for number, town in enumerate(TOWNS, 1)
}
