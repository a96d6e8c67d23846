"""The table of matchers in docs/cases.md."""

import pytest

from eval_pipeline.reading.matchers import ABSENT, as_amount, check_matchers, items_contained, matches, mismatches

DAY = "2027-01-31"


@pytest.mark.parametrize(
    ("expected", "holds_for", "not_for"),
    [
        (7000, [7000, 7000.0], ["7000", 7001, ABSENT]),
        (True, [True], [1, False]),
        (1, [1], [True]),
        (None, [None], [ABSENT, 0]),
        ("a", ["a"], ["A"]),
        ([1, {"$gt": 1}], [[1, 2]], [[1], [1, 2, 3], [2, 2], [1, 1], "12"]),
        (["a"], [["a"]], ["a"]),
        ({"a": 1}, [{"a": 1}], [{"a": 1, "b": 2}, {"a": 2}, {}, [1]]),
        ({"$any_of": [1, {"$ieq": "a"}]}, [1, "A"], [2, ABSENT]),
        ({"$ieq": "Straße"}, ["STRASSE"], ["Straßen", 1]),
        ({"$regex": r"\d$"}, ["a1"], ["1a", 1]),
        ({"$between": [1, 3]}, [1, 2.5, 3], [0.9, 3.1, True, "2", ABSENT]),
        ({"$gt": 150}, [151, "151", "£1,500.00", " 150.5 GBP"], [150, "£150", "-200", "over 200", None, ABSENT]),
        ({"$gte": 1}, [1], [0, True]),
        ({"$lt": 1}, [0], [1, False]),
        ({"$lte": 1}, [1], [2]),
        ({"$gt": DAY}, ["2027-02-01"], [DAY, f"{DAY}T10:00", "tomorrow", 20280101]),
        ({"$lte": DAY}, [f"{DAY}T23:59", "2026-12-31"], ["2027-02-01", "", "1 May"]),
        ({"$gt": 1, "$lt": 3}, [2], [1, 3]),
        ({"$contains": "b"}, ["abc", ["a", "b"], {"k": "b"}], ["B", ["abc"], {"b": 1}, 5, ABSENT]),
        ({"$contains": 1}, [[1]], ["1", [True], 1]),
        ({"$contains": ["ab", "c"]}, ["c ab", ["c", "x", "ab"]], ["ab", "a b c", ["c"]]),
        ({"$contains": "ab"}, ["ab"], ["ba"]),
        ({"$contains": [1, 1]}, [[1, 2, 1]], [[1, 2]]),
        ({"$contains": [{"$gt": 0}, 2]}, [[1, 2], [2, 1]], [[0, 2]]),
        ({"$contains": [{"$gt": 0}, 2, 2]}, [[1, 2, 2]], [[1, 1, 2]]),
        ({"$contains": {"a": {"b": 1}, "c": 2}}, [[{"a": {"b": 1, "x": 0}, "c": 2, "y": 0}]], [[{"c": 2}], [1], []]),
        ({"$contains": {"a": {}}}, [[{"a": {}}]], [[{"a": {"b": 1}}]]),
        ({"$contains": {"a": None}}, [[{"a": None}]], [[{}]]),
        ({"$not": {"$gt": 1}}, [1, "x"], [2]),
        ({"$optional": 1}, [1, ABSENT], [2, None]),
        ({"$absent": True}, [ABSENT], [None, True]),
    ],
)
def test_what_an_expected_value_holds_for(expected, holds_for, not_for):
    check_matchers(expected)
    assert [each for each in holds_for if not matches(expected, each)] == []
    assert [each for each in not_for if matches(expected, each)] == []


@pytest.mark.parametrize(
    ("expected", "complaint"),
    [
        ({"$gt": 1, "a": 1}, "beside a plain key, but found a"),
        ({"$any": [1]}, r"unknown matcher \$any.*\$any_of"),
        *(({"$any_of": each}, "a list of choices") for each in ([], "a")),
        *(({"$contains": each}, "text, an item") for each in ("", [], {})),
        *(({"$between": each}, "low, high") for each in ([2, 1], ["a", 2], [1, "b"], [1], [True, 2])),
        *(({"$gt": each}, "a number, or a date") for each in ("5", True, None)),
        *(({name: 1}, "takes") for name in ("$ieq", "$regex", "$absent")),
        ({"$absent": False}, "takes true"),
        ({"$regex": "("}, r"\("),
        *(
            ({name: [{"a": {"$gt": "x"}}]}, r"\$gt takes")
            for name in ("$any_of", "$optional", "$not", "$contains", "a")
        ),
    ],
)
def test_a_matcher_that_cannot_mean_anything_is_refused(expected, complaint):
    with pytest.raises(ValueError, match=complaint):
        check_matchers(expected)


def test_a_range_may_be_of_one_number():
    check_matchers(one := {"$between": [2, 2]})
    assert matches(one, 2)


def test_only_a_whole_amount_is_read_as_a_number():
    assert list(map(as_amount, ["$1,200.50", "12 apples", 3, None])) == [1200.5, "12 apples", 3, None]


def test_keys_that_are_not_listed_count_only_when_exact():
    assert list(mismatches({"a": 1, "b": None}, {"a": 1, "c": 3})) == ["b"]
    assert list(mismatches({"a": 1}, {"a": 1, "c": 3}, exact=True)) == ["c"]


def test_each_wanted_item_takes_the_newest_that_is_free():
    assert items_contained("a", ["a", "a", "b"]) == {1: "a"}
    assert items_contained([{"$gt": 0}, 2], {"x": 1, "y": 2}) == {"x": {"$gt": 0}, "y": 2}
