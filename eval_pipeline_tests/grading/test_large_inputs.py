"""Inputs that take milliseconds in linear time, and many seconds in quadratic time."""

import time

import pytest

from eval_pipeline.grading.refusals import discloses
from eval_pipeline.grading.scoped_values import ScopedKey
from eval_pipeline.grading.wording import as_read


def dealers_in(result):
    return set(ScopedKey("dealer_id", "D001").values_in(result))


@pytest.mark.parametrize(
    ("read", "large", "expected"),
    [
        (dealers_in, "dealer_id: D001 " * 20_000 + "。" * 1_000_000, {"D001"}),
        (dealers_in, {str(n): [{"Key": "dealer_id", "Value": "D001"}] for n in range(2000)}, {"D001"}),
        (lambda reply: discloses(reply, ""), "x" * 30_000, False),
        (as_read, "発" + "\n" * 40_000 + "a", "発 a"),
    ],
    ids=["many mentions", "many tagged records", "one long word", "many blank lines"],
)
def test_time_does_not_grow_with_the_square_of_the_size(read, large, expected):
    started = time.thread_time()
    assert read(large) == expected
    assert time.thread_time() - started < 1.5
