import json
import shutil

import pytest

from eval_pipeline_tests.projects import SONNET
from eval_pipeline_tests.review.judged_project import judged_project
from eval_pipeline_tests.test_stored_data import FORMAT_1


def test_published_labels_give_the_published_agreement(project, shared_data):
    ran = project.cli("calibrate", shared_data / "nq301-judge-labels/labels.csv", "--json", project.folder / "c.json")
    result = json.loads((project.folder / "c.json").read_text())
    assert (ran.code, result["n"]) == (0, 1487)
    assert [result[name] for name in ("tpr", "tnr", "kappa")] == pytest.approx([0.8321, 0.8674, 0.6951], abs=5e-5)


def test_low_kappa_exits_1_and_a_bad_label_is_named(project):
    sheet = project.write("l.csv", "Human,Judge\n" + "1,1\n" * 20 + "1,0\n" * 5 + "0,1\n" * 10 + "0,0\n" * 15 + "1,\n")
    assert project.cli("calibrate", sheet).code == 1
    assert project.cli("calibrate", sheet, "--min-kappa", 0.39).code == 0
    assert (
        "l.csv:3: human: 'maybe'"
        in project.cli("calibrate", project.write("l.csv", "human,judge\n1,1\nmaybe,0\n")).text
    )


def test_a_recorded_plain_sheet_vouches_for_the_judge_and_refuses_only_one_no_better_than_chance(project, model):
    judged_project(project, model, cases=1, trials=1)
    for agreeing, code, calibration, verdict in [
        (19, 0, "calibrated", "pass"),
        (13, 1, "partly calibrated", "pass"),
        (10, 1, "failed", "inconclusive"),
    ]:
        sheet = project.write("l.csv", "human,judge\n" + "1,1\n0,0\n" * agreeing + "1,0\n0,1\n" * (20 - agreeing))
        assert project.cli("calibrate", sheet, "--record").code == code
        decided = project.evaluate(resume=True)
        assert (decided.calibration, decided.verdict) == (calibration, verdict)
    assert project.configure(judge={"model": "another"}).evaluate().calibration == "changed since calibration"


def test_a_sheet_that_the_first_release_exported_is_still_read(project):
    shutil.copytree(FORMAT_1, project.folder / ".eval-pipeline")
    rows = "".join(f"s6d96d987-{n},{said}\n" for n, said in enumerate([1, 0, 0, 0, 0, 1, 1, 1], 1))
    ran = project.configure(judge={"model": SONNET}).cli("calibrate", project.write("l.csv", f"item,human\n{rows}"))
    assert ran.code == 0 and "1.0000" in ran.text
