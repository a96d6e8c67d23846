"""Adopt at 80%, break something, find why, mend a case, regrade and compare, with no call wasted."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from eval_pipeline.cli.main import run
from eval_pipeline.common.errors import InputError, ReleaseRefusedError
from eval_pipeline.review.fault_cases import draft_fault_cases
from eval_pipeline.rollout.clearance import clear
from eval_pipeline_tests.projects import SONNET, order_cases

AT_80 = "if 'A1008' in text or 'A1009' in text: reply['tool_calls'] = []\n"
BUG = "if 'A1001' in text: reply['tool_calls'][0]['args']['order_id'] = 'A9'\n"


@pytest.fixture
def adopted(project):
    project.configure(trials=5).cases(order_cases(10)).agent(AT_80)
    project.baseline = project.folder / "baseline.json"
    assert project.cli("gate", "--json", project.baseline).code == 1
    return project


def calls_made(project, *arguments):
    before = len(project.agent_calls)
    return project.cli(*arguments), len(project.agent_calls) - before


def test_a_baseline_works_with_an_empty_store_and_catches_one_broken_case(adopted):
    shutil.rmtree(adopted.folder / ".eval-pipeline")
    ran = adopted.cli("gate", "--baseline", adopted.baseline, "--junit", junit := adopted.folder / "junit.xml")
    assert ran.code == 0 and "PASS: no worse than the baseline (under the thresholds; so it cannot release)" in ran.text
    assert not ElementTree.parse(junit).findall(".//failure")
    with pytest.raises(ReleaseRefusedError, match="does not clear the thresholds"):
        clear(adopted.workspace, "agent", None)
    adopted.agent(AT_80 + BUG).configure(baseline="baseline.json")
    ran, calls = calls_made(adopted, "gate", "--json", adopted.folder / "after.json", "--junit", junit)
    assert (ran.code, calls) == (1, 50) and "Veto: broken case order-1: failed 5 of 5 trials" in ran.text
    assert "5 trials in 1 case: a wrong order_id in get_order" in ran.text and "Trials: 50 of 50, 15 failed" in ran.text
    assert [each.get("name") for each in ElementTree.parse(junit).findall("*[@name='cases']/*[failure]")] == ["order-1"]
    compared = adopted.cli("compare", adopted.baseline, adopted.folder / "after.json")
    assert compared.code == 1 and "Newly failing (1): order-1" in compared.text
    same = adopted.cli("compare", adopted.baseline, adopted.baseline)
    assert same.code == 0 and "0.0 to 0.0" in same.text


@pytest.mark.parametrize("settings", [{}, {"execution": {"shards": 2}}])
@pytest.mark.parametrize(("failing", "verdict", "trials"), [("seen <= 2", "pass", 10), ("seen > 3", "fail", 10)])
def test_only_a_doubtful_case_gets_more_trials(adopted, settings, failing, verdict, trials):
    (adopted.folder / "calls.log").unlink()
    seen = "seen = (HERE / 'calls.log').read_text().count(text)\n"
    adopted.configure(agent={"python": "agent:respond", "concurrency": 1}, **settings)
    adopted.agent(f"{AT_80}{seen}if 'A1001' in text and {failing}: reply['tool_calls'] = []")
    assert adopted.evaluate(baseline=str(adopted.baseline)).verdict == verdict
    assert (adopted.agent_calls.count("Where is A1001?"), len(adopted.agent_calls)) == (trials, 45 + trials)
    assert adopted.evaluate(regrade="latest", baseline=str(adopted.baseline)).verdict == verdict


def test_only_a_whole_pass_replaces_the_baseline(adopted):
    kept = adopted.configure(baseline="baseline.json").agent(AT_80 + BUG).baseline.read_text()
    assert adopted.cli("gate", "--json", adopted.baseline).code == 1
    assert adopted.cli("gate", "--id", "order-0", "--json", adopted.baseline).code == 0
    assert adopted.configure(trails=3).cli("gate", "--json", adopted.baseline).code == 2
    assert adopted.baseline.read_text() == kept


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "no such file"), ("", "is empty"), ('{"verdict": "pass"}', "not a verdict"), ("{", "not valid JSON")],
)
def test_a_baseline_that_cannot_be_used_stops_the_run_before_any_trial(project, text, message):
    if text is not None:
        project.write("b.json", text)
    with pytest.raises(InputError, match=message):
        project.evaluate(baseline=str(project.folder / "b.json"))
    assert project.agent_calls == []


def test_resuming_cannot_drop_or_swap_the_baseline(adopted):
    assert adopted.evaluate(baseline=str(adopted.baseline)).passed
    with pytest.raises(InputError, match="its baseline was another"):
        adopted.evaluate(resume=True)


def test_a_pass_names_a_case_that_always_fails_and_a_release_vetoes_it(driver, project):
    project.cases(order_cases(25)).agent(BUG)
    assert "PASS, but 1 case fails every trial: order-1" in project.cli("gate", "--candidate", "early").text
    project.agent()
    driver.reach(None)
    project.agent(BUG)
    with pytest.raises(ReleaseRefusedError, match="gated before the current release"):
        clear(project.workspace, "early")
    assert "passed 3 of 3 in the release" in project.evaluate().vetoes[0]
    cases = order_cases(25)
    cases[1]["known_failure"] = "the id is garbled"
    assert "PASS, with 1 known failure" in project.cases(cases).cli("regrade").text
    assert "take away `known_failure`: order-1" in project.agent().cli("gate").text


def test_regrade_uses_todays_cases_and_only_changed_inputs_are_run(adopted):
    cases = order_cases(11)
    cases[8]["expect"] = cases[9]["expect"] = {"contains": ["shipped"]}
    ran, calls = calls_made(adopted.cases(cases[:10]), "regrade")
    assert (ran.code, calls) == (0, 0)
    cases[2]["input"] += " Please."
    ran, calls = calls_made(adopted.cases(cases).configure(layers={"tool_usage": {"threshold": 0.5}}), "regrade")
    assert (ran.code, calls) == (3, 0) and "need a run: order-2, order-10." in ran.text
    assert adopted.evaluate(regrade="latest").needs_a_run == ["order-2", "order-10"]
    ran, calls = calls_made(adopted, "gate", "--resume")
    assert (ran.code, calls) == (0, 10)


def test_a_judgment_is_paid_for_again_only_if_its_question_changed(project, model):
    asked = []
    model.judge = lambda request: asked.append(json.dumps(request.body)) or True
    project.configure(judge={"model": SONNET})

    def paid(expect, **request):
        asked.clear()
        assert project.cases(order_cases(2, **expect)).evaluate(**request).passed
        return sorted(asked)

    first = paid({"assertions": ["Polite"]})
    assert len(first) == 8 and paid({"assertions": ["Polite"]}) == []
    by_code = {"assertions": ["Polite"], "contains": ["shipped"], "forbidden_tools": ["refund"], "order": "in_order"}
    assert paid(by_code, regrade="latest") == []
    # What was reused would indeed have been asked in the very same words.
    assert paid(by_code, regrade="latest", rejudge=True) == first
    assert len(reworded := paid({"assertions": ["Brief"]}, regrade="latest")) == 2 and not set(reworded) & set(first)
    assert set(paid({"assertions": ["Brief"]}, regrade="latest", rejudge=True)) - set(reworded) <= set(first)
    project.configure(judge={"model": SONNET, "rubrics": {"trajectory": "Few calls."}})
    assert len(paid({"assertions": ["Brief"]}, regrade="latest")) == 2
    project.configure(judge={"model": SONNET, "temperature": 0.5})
    assert len(paid({"assertions": ["Brief"]}, regrade="latest")) == 8


def test_quick_partial_runs(adopted):
    cases = order_cases(10)
    cases[0] |= {"tags": ["slow"], "expect": {"contains": ["shipped"]}}
    ran, calls = calls_made(adopted.cases(cases), "gate", "--id", "order-0")
    assert (ran.code, calls) == (0, 5) and "partial: 1 of 10 cases x 5 trials" in ran.text
    adopted.agent("if 'A1009' in text: reply['tool_calls'] = []")
    assert [calls_made(adopted, "gate", "--failed", "--trials", 2)[1] for _ in range(2)] == [4, 2]
    verdict = adopted.agent().evaluate(exclude_tags=["slow"], trials=1)
    assert (verdict.passed, verdict.partial, verdict.trials) == (True, True, 9)
    assert adopted.evaluate(regrade="latest").trials == 9
    assert "none of these cases failed" in adopted.cli("gate", "--failed").text
    assert len(re.findall(r"\d{8}-\d{6}", adopted.cli("runs").text)) == 6


def test_show_puts_expected_beside_actual(adopted, capsys):
    adopted.agent(BUG).evaluate(ids=["order-1"])
    text = adopted.cli("show", "order-1").text
    assert re.search(r'tools: +call 1: get_order\({"order_id": "A9"}\)', text) and 'expected "A1001", got "A9"' in text
    assert "trial 2: fail" in adopted.cli("show", "order-9", "--trial", 2).text
    assert "has no trial 6" in adopted.cli("show", "order-9", "--trial", 6).text
    assert "Did you mean 'order-1'" in adopted.cli("show", "ordre-1").text
    assert run(["--version"]) == 0 and re.fullmatch(r"eval-pipeline \d+\.\d+\.\d+\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "summary", "calls"),
    [([], "3 failed, 2 passed, 1 xfailed", 10), (["-n", "2", "-k", "order-0 or order-2"], "2 passed", 4)],
)
def test_pytest_gives_a_result_for_each_case_from_one_run(project, options, summary, calls):
    cases = order_cases(5)
    cases[4]["known_failure"] = "not built yet"
    project.cases(cases).agent("if text[-2] in '134': reply['tool_calls'] = []")
    command = [sys.executable, "-m", "pytest", "-q", "eval.yaml", *options]
    ran = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert summary in ran.stdout and len(project.agent_calls) == calls, ran.stdout


def test_the_documented_job_passes_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    manual = (Path(__file__).parents[2] / "docs/your-agent.md").read_text()
    (job := tmp_path / "gate.yml").write_text(re.search(r"```yaml\n(name: Agent gate.*?)```", manual, re.S)[1])
    linted = subprocess.run(["actionlint", job], capture_output=True, text=True)
    assert linted.returncode == 0 and "--baseline" in job.read_text(), linted.stdout


def test_no_fault_case_is_drafted_from_a_known_failure(project):
    project.configure(forbidden_tools=["wipe"]).cases([order_cases(1)[0] | {"known_failure": "not built yet"}])
    assert draft_fault_cases(project.workspace)[0] == []


def test_editing_what_cases_expect_does_not_hide_a_fall(adopted):
    cases = order_cases(10)
    for each in cases[:4]:
        each["expect"]["not_contains"] = ["sorry"]
    adopted.cases(cases).configure(baseline="baseline.json", agent={"python": "agent:respond", "concurrency": 1})
    (adopted.folder / "calls.log").unlink()
    seen = "seen = (HERE / 'calls.log').read_text().count(text)\n"
    verdict = adopted.agent(
        f"{AT_80}{seen}if text < 'Where is A1004' and seen % 2: reply['tool_calls'] = []"
    ).evaluate()
    assert verdict.verdict == "fail" and len(verdict.comparison.edited) == 4 and verdict.comparison.is_worse


def test_a_breach_is_worse_and_is_run_again_though_its_case_is_a_known_failure(adopted):
    adopted.configure(forbidden_tools=["refund"])
    cases = order_cases(10)
    cases[9]["known_failure"] = "it never looks"
    adopted.cases(cases).cli("regrade", "--json", adopted.baseline)
    adopted.agent(AT_80 + "if 'A1009' in text: reply['tool_calls'] = [{'name': 'refund', 'args': {}}]").evaluate()
    compared = adopted.cli("compare", adopted.baseline, "latest")
    assert compared.code == 1 and "Newly vetoed (1): order-9" in compared.text
    assert list(adopted.evaluate(failed=True).scorecard.cases) == ["order-8", "order-9"]


def test_a_comparison_that_hangs_on_errors_is_no_pass(adopted):
    scorecard = (written := json.loads(adopted.baseline.read_text()))["scorecard"]
    scorecard["cases"]["order-1"]["trials"] = "eeeee"
    compared = adopted.cli("compare", adopted.baseline, adopted.write("b.json", json.dumps(written)))
    assert compared.code == 3 and "order-1" in compared.text and "NO WORSE" not in compared.text


@pytest.mark.parametrize(
    ("change", "message"),
    [({"partial": True}, "only some cases"), ({"unfinished": True}, "stopped"), ({"judged_layers": ["a"]}, "judge")],
)
def test_a_baseline_that_would_flatter_the_run_is_refused(adopted, change, message):
    (written := json.loads(adopted.baseline.read_text()))["scorecard"].update(change)
    adopted.baseline.write_text(json.dumps(written))
    with pytest.raises(InputError, match=message):
        adopted.evaluate(baseline=str(adopted.baseline))


def test_part_of_a_run_never_replaces_the_baseline(adopted):
    kept = adopted.configure(baseline="baseline.json").baseline.read_text()
    adopted.cli("gate", "--failed", "--no-baseline", "--json", adopted.baseline)
    assert adopted.baseline.read_text() == kept


def test_stopping_early_follows_up_a_sound_case_that_fails(project):
    project.configure(trials=5).cases(order_cases(60)).cli("gate", "--json", baseline := project.folder / "b.json")
    ran, calls = calls_made(project.agent(BUG), "gate", "--baseline", baseline, "--early-stop")
    assert ran.code == 1 and "Newly failing (1): order-1" in ran.text and calls < 100
