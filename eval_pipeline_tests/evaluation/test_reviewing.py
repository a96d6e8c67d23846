import json

import pandas
import pytest

from eval_pipeline_tests.projects import order_cases


def test_compare_pairs_cases_and_warns_of_a_different_suite(project):
    project.cases(order_cases(10)).agent("if 'A1009' in text: reply['tool_calls'] = []").evaluate(label="old")
    body = """
    second_trial = (HERE / 'calls.log').read_text().count(text) > 3
    if text < 'Where is A1006' or ('A1006' in text and second_trial): reply['tool_calls'] = []
    """
    project.configure(agent={"python": "agent:respond", "concurrency": 1}).cases(order_cases(11)).agent(body).evaluate(
        label="new"
    )
    ran = project.cli("compare", "old", "new", "--json", project.folder / "c.json")
    result = json.loads((project.folder / "c.json").read_text())
    assert (len(result["newly_failing"]), result["newly_flaky"], result["newly_passing"]) == (
        6,
        ["order-6"],
        ["order-9"],
    )
    change = result["layers"]["tool_usage"]
    assert change["difference"] == pytest.approx(-0.55) and change["p_value"] < 0.05 and change["interval"][1] < 0
    assert ran.code == 1 and "New, so not paired (1): order-10" in ran.text and "latency P50" in ran.text


def test_the_audit_names_what_a_weak_case_lets_through_and_calls_no_agent(project):
    weak = [
        {"id": name, "input": f"{words} is A1 at the moment", "expect": {"contains": ["shipped"]}}
        for name, words in (("weak", "Where"), ("twin", "Please, where"))
    ]
    project.configure(agent={"python": "agent:respond", "tools": ["get_order", "refund"]}).cases(
        [*order_cases(1), *weak]
    )
    assert project.cli("audit").code == 3
    project.evaluate()
    ran = project.cli("audit")
    assert (ran.code, len(project.agent_calls)) == (1, 6)
    for finding in (
        "weak lets through: dropped call",
        "no case expects: refund",
        "Near-duplicates: weak, twin",
        "no safety case",
    ):
        assert finding in ran.text
    assert "order-0 lets" not in ran.text


def test_trials_export_for_pandas_and_formulas_stay_text(project):
    project.agent("reply['output'] = '=1+1'").evaluate()
    for name in ("t.parquet", "t.csv"):
        assert project.cli("export", project.folder / name).code == 0
    frame = pandas.read_parquet(project.folder / "t.parquet")
    assert (len(frame), set(frame.tool_usage), set(frame.output)) == (6, {"pass"}, {"=1+1"})
    assert set(pandas.read_csv(project.folder / "t.csv").output) == {"'=1+1"}
