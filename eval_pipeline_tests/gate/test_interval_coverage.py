import random

import pytest

from eval_pipeline.gate import statistics


@pytest.mark.parametrize(("rate", "cases"), [(0.5, 50), (0.9, 60), (0.97, 20)])
def test_the_interval_covers_the_true_rate(rate, cases):
    rng = random.Random(1)
    intervals = [statistics.case_interval(float(rng.random() < rate) for _ in range(cases)) for _ in range(300)]
    assert sum(low <= rate <= high for low, high in intervals) >= 0.92 * 300
