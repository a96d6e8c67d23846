"""What can be known about a vehicle. Anything may be unknown, except its id and price."""

import pyarrow as pa

EQUIPMENT = (
    "sat_nav bluetooth apple_carplay android_auto dab_radio air_conditioning climate_control cruise_control "
    "adaptive_cruise parking_sensors reversing_camera heated_seats heated_steering_wheel electric_seats sunroof "
    "alloy_wheels led_headlights keyless_entry lane_assist blind_spot_monitor tow_bar roof_rails isofix spare_wheel "
    "privacy_glass wireless_charging"
).split()
# Kept in lower case, so that "Diesel" and "DIESEL" are one value.
CATEGORIES = "body_type fuel_type transmission drivetrain colour upholstery service_history sale_type".split()
_TEXT = (
    "vehicle_id reference registration make model derivative emission_standard vat_status seller_type location "
    "region auction_start auction_end mot_expiry description"
).split()
_WHOLE = (
    "year mileage price condition_grade doors seats bhp torque_nm top_speed_mph co2_g_km insurance_group road_tax "
    "previous_owners keys gears boot_litres kerb_weight_kg towing_kg electric_range_miles wheel_inches ncap_stars "
    "lot_number trade_value retail_value buy_now_price service_count mot_advisories bid_count"
).split()
_DECIMAL = "engine_size mpg zero_to_62_s battery_kwh tyre_tread_mm latitude longitude".split()
_YES_NO = ["ulez_compliant", "v5c_present", "mileage_warranted", "imported", "ex_fleet", "is_runner", "vat_qualifying"]

ATTRIBUTES: dict[str, type] = {
    name: kind
    for kind, names in ((str, _TEXT + CATEGORIES), (int, _WHOLE), (float, _DECIMAL), (bool, _YES_NO + EQUIPMENT))
    for name in names
}
SUMMARY = "vehicle_id year make model body_type fuel_type transmission mileage price condition_grade location".split()
BIDS = "bids"
"""A JSON column that names dealers, so no tool shows it as it is."""

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
SCHEMA = pa.schema([*((name, _ARROW_TYPES[kind]) for name, kind in ATTRIBUTES.items()), (BIDS, pa.string())])
