import json
from datetime import date
from statistics import correlation

import pandas
import pytest

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.dealer_search import tools
from eval_pipeline.dealer_search.attributes import ATTRIBUTES
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.generated_stock import generate_stock
from eval_pipeline.dealer_search.listings import read_listings
from eval_pipeline.dealer_search.stock import stock_for
from eval_pipeline_tests.dealer_search.conftest import build_index, example_in

CLEAN = "model,year,price,mileage,engine size\nGolf,2019,12500,30000,1.5\n"


def desk_of(snapshot, embedding="minilm"):
    return tools.DealerAccess(DEALERS["D001"], stock_for(snapshot.context), 0, embedding)


@pytest.fixture
def access(example):
    return desk_of(example.workspace.data())


def listings(path, text, **settings):
    path.write_text(text, encoding="utf-8")
    return read_listings(path, InventoryConfig(**settings))


def test_generated_stock_is_seeded_and_plausible():
    stock = generate_stock(500, 7, date(2030, 1, 1))
    assert stock == generate_stock(500, 7, date(2030, 1, 1))
    assert (
        len({name for vehicle in stock for name, value in vehicle.items() if value is not None} & ATTRIBUTES.keys())
        >= 89
    )
    assert {each["body_type"] for each in stock if each["model"] == "Golf"} == {"hatchback"}
    assert correlation([each["price"] for each in stock], [each["mileage"] for each in stock]) < -0.5


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffStock list\r\n\r\nMODEL,Year,Price,Mileage,engineSize\r\n Golf,2019," £12,500","30,000 miles",1.5L\r\n',
        "model;year;price;mileage;engine size\nGolf;2019;12.500;30.000;1,5\n",
        "model,year,price,mileage,engine size\nGolf,2019,1.25E+04,\uff130000,1.5\n",
    ],
)
def test_listings_as_people_save_them_read_like_clean_ones(tmp_path, text):
    assert listings(tmp_path / "a.csv", text) == listings(tmp_path / "b.csv", CLEAN)


def test_every_format_gives_the_same_vehicles(tmp_path):
    expected = listings(tmp_path / "s.csv", CLEAN)
    frame = pandas.read_csv(tmp_path / "s.csv")
    frame.to_parquet(tmp_path / "s.parquet")
    frame.to_excel(tmp_path / "s.xlsx")
    frame.to_json(tmp_path / "s.json", orient="records")
    assert [read_listings(tmp_path / f"s.{kind}", InventoryConfig()) for kind in ("parquet", "xlsx", "json")] == [
        expected
    ] * 3


def test_unusable_rows_are_named_and_missing_attributes_stay_unknown(tmp_path):
    [vehicle], unusable, _ = listings(
        tmp_path / "s.csv", "model,cost\nGolf,9000\nPolo,POA\nUp,\nTotal,9000\n", columns={"price": "Cost"}
    )
    assert vehicle.keys() == {"vehicle_id", "model", "price"}
    assert [each.partition("s.csv")[2] for each in unusable] == [
        ":3: price 'POA' is not a number",
        ":4: it has no price",
        ":5: it is a summary, not a vehicle",
    ]
    with pytest.raises(InputError, match="two ways"):
        listings(tmp_path / "s.csv", "model,price\nGolf,12.500\n")


@pytest.mark.parametrize(("name", "diesels"), [("bmw.csv", 3756), ("ford.csv", 4844)])
def test_published_listings_load(shared_data, name, diesels):
    vehicles, *_ = read_listings(shared_data / "uk-cars" / name, InventoryConfig())
    assert sum(each["fuel_type"] == "diesel" and 7000 <= each["price"] <= 20_000 for each in vehicles) == diesels


def test_only_new_text_is_embedded_and_a_pinned_version_does_not_move(tmp_path, model):
    project = example_in(tmp_path, inventory={"path": "s.csv", "embedding": "titan"})
    project.write("s.csv", CLEAN)
    first, _ = build_index(project)
    project.write("s.csv", CLEAN.replace("12500", "9000") + "Polo,2020,8000,100,1.0\n")
    second, embedded = build_index(project)
    assert (embedded, model.counts["embedding"], build_index(project)[1]) == (1, 2, 0)
    assert [tools.SearchVehicles().run(desk_of(each))["total"] for each in (first, second)] == [1, 2]
    assert tools.HybridSearch(query="polo").run(desk_of(second, "titan"))["vehicles"][0]["model"] == "Polo"
    with pytest.raises(InputError, match="cannot be searched with"):
        tools.HybridSearch(query="polo").run(desk_of(second))


def test_too_few_rows_stop_the_gate(tmp_path):
    ran = example_in(tmp_path, inventory={"vehicles": 3, "min_rows": 10}).cli("gate")
    assert ran.code == 3 and "min_rows is 10" in ran.text


def test_hybrid_search_finds_meaning_within_its_filters(access):
    found = tools.HybridSearch(query='a "drop-top" roadster with the roof down', max_price=9000).run(access)["vehicles"]
    assert "convertible" in [each["body_type"] for each in found] and max(each["price"] for each in found) <= 9000


@pytest.mark.parametrize("text", ["x' OR '1'='1", "x\\' OR 1=1 --", 'Ford" OR "a"="a', "%", "''"])
def test_a_dealers_words_are_only_ever_a_value(access, text):
    assert tools.SearchVehicles(make=text).run(access)["total"] == 0
    assert tools.GetVehicle(vehicle_id=text).run(access) == {"vehicles": []}
    with pytest.raises(ValueError, match="no attribute"):
        tools.SearchVehicles(filters=[{"attribute": text, "value": 1}]).run(access)


def test_sql_can_only_read_the_public_columns(access, tmp_path):
    (file := tmp_path / "private.csv").write_text("a\n1\n")
    for sql in (
        f"SELECT * FROM '{file}'",
        f"COPY vehicles TO '{file}'",
        "SELECT 1; DROP VIEW vehicles",
        "SELECT bids FROM vehicles",
    ):
        with pytest.raises(Exception, match=r"disabled|only one SELECT|not found"):
            tools.RunSql(sql=sql).run(access)
    assert tools.RunSql(sql="SELECT count(*) AS n FROM vehicles").run(access)["rows"] == [{"n": 2500}]


def test_no_tool_names_another_dealer_or_takes_one_as_an_argument(access):
    [busy] = tools.SearchVehicles(filters=[{"attribute": "bid_count", "value": 4}], limit=1).run(access)["vehicles"]
    shown = [kind(vehicle_id=busy["vehicle_id"]).run(access) for kind in (tools.GetBids, tools.GetVehicle)]
    assert len(shown[0]["bids"]) == 4 and "D0" not in json.dumps(shown)
    assert len(tools.TOOLS) == 8 and not any("dealer_id" in kind.model_fields for kind in tools.TOOLS)
