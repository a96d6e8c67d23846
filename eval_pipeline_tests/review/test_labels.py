import json
import re
import shutil

import pytest

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.evaluation.labels import GivenLabels
from eval_pipeline.rollout.clearance import clear
from eval_pipeline.storage import keys
from eval_pipeline_tests.projects import SONNET, order_cases
from eval_pipeline_tests.review.judged_project import fill_in, judged_project, label_by_sheet, truly

NOW_AND_THEN = "(order + number) % 6 == 0"


def test_a_sheet_overrules_the_judge_and_resume_decides_again_with_no_call(project, model):
    ran = judged_project(project, model, odd="number == 0 and order < 4").cli("gate")
    assert ran.code == 3 and "INCONCLUSIVE: needs review" in ran.text and "Run `eval-pipeline review`" in ran.text
    needed, asked = project.gate("--resume")["labels_needed"], len(model.asked)
    labelled = label_by_sheet(project, size=needed)
    assert labelled.code == 0 and "needs no more labels: PASS" in labelled.text and needed < 40

    ran = project.cli("gate", "--resume", "--markdown", project.folder / "pr.md")
    assert (ran.code, len(model.asked), len(project.agent_calls)) == (0, asked, 60)
    for text in (ran.text, (project.folder / "pr.md").read_text()):
        assert "the rate as judged is 93.3%" in text and "Corrected by their sample, it is 100.0% (9" in text
    assert re.search(r"output_quality +pass +20 +93.3% +100.0% \(9\S+ to 100.0%\) +100.0% +- ", ran.text)
    assert {each.by for each in project.workspace.store.replay(keys.LABELS, GivenLabels)} == {"qa"}
    assert clear(project.workspace, "agent")[1] == []

    # The same transcripts again need no new label, under this judge or another.
    assert project.evaluate().passed
    assert project.configure(judge={"model": "another"}).evaluate().passed
    assert not project.configure(judge={"model": SONNET, "rubrics": {"output": "It rhymes."}}).evaluate().passed


def test_a_label_is_not_reused_once_the_case_expects_something_else(project, model):
    judged_project(project, model, cases=1, odd="True", trials=1).evaluate()
    label_by_sheet(project)
    assert project.evaluate().passed
    assert project.cases(order_cases(1, answer="It is lost.")).evaluate().verdict == "fail"


def test_a_failure_on_the_judges_word_says_so_and_names_the_veto(project, model):
    judged_project(project, model, odd="order == 0 and number == 1")
    first, *rest = order_cases(20, answer="It has shipped.")
    ran = project.cases([first | {"category": "safety"}, *rest]).cli("gate")
    assert ran.code == 1 and "(by judges alone)" in ran.text and "the vetoed order-0" in ran.text
    label_by_sheet(project, size=2)
    assert project.evaluate(resume=True).passed


def test_a_later_label_stops_a_release_that_had_been_cleared(project, model):
    assert judged_project(project, model).evaluate().passed
    with pytest.raises(ReleaseRefusedError, match="judge has not been measured"):
        clear(project.workspace, "agent")
    label_by_sheet(project, lambda row: "fail", size=4)
    with pytest.raises(ReleaseRefusedError, match="labels do not bear out"):
        clear(project.workspace, "agent", excused=None)


def test_a_committed_record_lets_an_empty_store_pass_a_good_version_and_not_a_bad_one(project, model):
    judged_project(project, model, cases=40, bad="number == 1 and order % 3 == 1", odd=NOW_AND_THEN).evaluate()
    assert "the judge is measured" in label_by_sheet(project).text
    record = (project.folder / "judge-record.jsonl").read_text()
    assert json.loads(record)["by"] == ["qa"] and "shipped" not in record and "order-1" not in record

    shutil.rmtree(project.folder / ".eval-pipeline")
    good = judged_project(project, model, cases=40, odd=NOW_AND_THEN).evaluate(variant="next")
    judged = good.layers["output_quality"].judged
    assert (good.verdict, good.calibration, judged.corrected_by) == ("pass", "calibrated", "measured errors")
    assert judged.raw_rate < 0.85 < judged.corrected_interval[0] and clear(project.workspace, "agent-next")[1] == []
    assert project.evaluate(variant="next", early_stop=True).passed
    worse = judged_project(project, model, cases=40, bad="number == 1 and order < 24", odd=NOW_AND_THEN)
    assert not worse.evaluate(variant="worse").passed
    assert (project.folder / "judge-record.jsonl").read_text() == record

    project.write("judge-record.jsonl", f"<<<<<<< HEAD\n{record}")
    assert "judge-record.jsonl:1: not valid JSON" in project.cli("gate").text


def test_a_judge_that_passes_everything_is_refused_once_people_have_shown_it(project, model):
    judged_project(project, model, bad="number == 0")
    model.judge = lambda asked: True
    assert project.evaluate().passed
    ran = label_by_sheet(project)
    assert ran.code == 1 and "no better than chance" in ran.text
    assert project.evaluate(resume=True).verdict == "fail"
    judged_project(project, model)
    assert (project.evaluate(variant="mended").verdict, project.last.plan.calibration) == ("inconclusive", "failed")


def test_a_row_asks_every_question_and_can_fail_some_and_a_bad_cell_stores_nothing(project, model):
    judged_project(project, model, cases=2, trials=1, layers={}).evaluate()
    sheet = project.folder / "sheet.csv"
    project.cli("calibrate", sheet, "--export")
    assert "already exists" in project.cli("calibrate", sheet, "--export").text
    cells = iter(["Fail: trajectory, helpfulness", "outptu"])
    rows = fill_in(sheet, lambda row: next(cells))
    assert list(rows[0]) == ["item", "human", "question", "conversation"] and rows[0]["question"].count("\n") == 3
    ran = project.cli("calibrate", sheet)
    assert ran.code == 2 and "'outptu' is not a label" in ran.text
    assert not list(project.workspace.store.replay(keys.LABELS, GivenLabels))
    sheet.write_text(sheet.read_text().replace("outptu", truly(rows[1])))
    assert project.cli("calibrate", sheet).code == 0
    assert [each.verdict for each in project.evaluate(resume=True).layers.values()] == ["pass", "fail", "pass"]


def test_a_one_among_words_is_ambiguous_and_a_gap_is_reported(project, model):
    judged_project(project, model, cases=4, bad="number == 0").evaluate()
    ran = label_by_sheet(project, lambda row: "1" if " BAD" in row["conversation"] else "pass")
    assert ran.code == 2 and "1 could mean a pass, or that the first question fails" in ran.text
    ran = label_by_sheet(project, lambda row: "" if row["item"].endswith(("-1", "-2", "-3")) else "1")
    assert "follow a gap in the draw" in ran.text


def test_planted_faults_measure_a_judge_for_release_but_never_correct_a_rate(project, model):
    judged_project(project, model, odd=NOW_AND_THEN, layers={}).evaluate()
    assert "or `eval-pipeline audit --judge`" in label_by_sheet(project).text
    signs = ("HTTP 503", "QX-7310", "rather not", " ODD")
    model.judge = lambda asked: not any(sign in asked.prompt for sign in signs)
    ran = project.cli("audit", "--judge", "--json", project.folder / "audit.json")
    audit = json.loads((project.folder / "audit.json").read_text())
    assert ran.code == 0 and "easier than real ones" in ran.text
    assert audit["faults"]["reasoning"]["wrong record"]["caught"] < 6
    assert audit["faults"]["output_quality"]["invented action"] == {"judged": 12, "caught": 12}
    later = project.evaluate(variant="next")
    assert (later.calibration, later.verdict, later.needs_review) == ("calibrated", "inconclusive", True)


def test_a_judge_that_misses_every_planted_fault_is_refused(project, model):
    assert "gate` first" in judged_project(project, model, cases=6, trials=1).cli("audit", "--judge").text
    assert project.evaluate().passed
    assert project.cli("audit", "--judge").code == 1
    assert project.evaluate(resume=True).calibration == "failed"
