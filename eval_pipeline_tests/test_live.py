"""Costs a few cents. Run it with `make test-live` and your own AWS credentials."""

import os
from unittest.mock import patch

import pytest

from eval_pipeline.dealer_search.embedding import embed
from eval_pipeline_tests.conftest import REAL_ENVIRONMENT
from eval_pipeline_tests.projects import SONNET, order_cases

pytestmark = pytest.mark.live
MODEL = {"model": REAL_ENVIRONMENT.get("LIVE_MODEL", SONNET), "region": REAL_ENVIRONMENT.get("AWS_REGION", "eu-west-1")}


@pytest.fixture(autouse=True)
def real_account():
    with patch.dict(os.environ, REAL_ENVIRONMENT, clear=True):
        yield


def test_a_real_judge_passes_a_real_agent_and_fails_a_false_answer(project):
    project.strands_agent(**MODEL).configure(judge=MODEL, trials=1, budget_usd=0.5)
    assert project.cases(order_cases(1, answer="The order has shipped.")).gate()["verdict"] == "pass"
    wrong = project.cases(order_cases(1, answer="The order was cancelled and refunded.")).gate()
    assert wrong["layers"]["output_quality"]["verdict"] == "fail"


def test_titan_puts_like_texts_together():
    car, vehicle, soup = embed(["a small car", "a compact vehicle", "tomato soup"], "titan", MODEL["region"])
    assert car @ vehicle > car @ soup
