"""Puts a tool's result into words."""

from typing import Any


def _line(vehicle: dict[str, Any]) -> str:
    name = " ".join(str(vehicle[key]) for key in ("year", "make", "model") if key in vehicle)
    facts = [
        *(vehicle[key] for key in ("body_type", "fuel_type", "transmission") if key in vehicle),
        *([f"{vehicle['mileage']:,} miles"] if "mileage" in vehicle else []),
        *([f"{vehicle['distance_miles']:g} miles away"] if "distance_miles" in vehicle else []),
    ]
    return f"- {vehicle['vehicle_id']}: {', '.join(filter(None, [name, *facts]))}, £{vehicle['price']:,}"


def describe_result(result: dict[str, Any]) -> str:
    match result:
        case {"vehicles": []}:
            return "Nothing found: no vehicle in stock matches that."
        case {"vehicles": vehicles}:
            opening = f"Matching vehicles: {result['total']:,}." if "total" in result else "Here is what I found."
            return "\n".join([opening, *map(_line, vehicles)])
        case {"bids": []}:
            return f"There are no bids on {result['vehicle_id']} yet."
        case {"bids": bids}:
            amounts = [f"£{bid['amount']:,}{' (yours)' if bid['yours'] else ''}" for bid in bids]
            return f"Bids on {result['vehicle_id']}: {', '.join(amounts)}."
        case {"profile": profile}:
            return (
                f"You are {profile['name']} in {profile['town']}, with a credit limit of £{profile['credit_limit']:,}."
            )
        case {"attributes": attributes}:
            return f"You can search by: {', '.join(attributes)}."
        case {"rows": rows}:
            lines = [", ".join(f"{name} {value}" for name, value in row.items()) for row in rows]
            return "\n".join(["Here are the figures.", *lines])
    return "Done."
