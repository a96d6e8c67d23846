import csv
import json

import pytest

from eval_pipeline_tests.projects import SONNET, order_cases


def label(path, decide):
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"human": "Pass" if decide(row) else "fail"} for row in rows)
    return rows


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


def test_a_blind_sheet_decides_whether_the_judge_may_pass_a_gate(project, model):
    sheet = project.folder / "sheet.csv"
    project.configure(judge={"model": SONNET}, trials=1).cases(order_cases(6))
    project.agent("reply['output'] += ' MISTAKE' * (text < 'Where is A1002')").evaluate()
    assert project.cli("calibrate", sheet, "--export", "--size", 16).code == 0
    rows = label(sheet, lambda row: "MISTAKE" in row["conversation"])
    assert list(rows[0]) == ["item", "human", "question", "conversation"]
    assert sum("MISTAKE" in row["conversation"] for row in rows) == 8
    assert project.cli("calibrate", sheet).code == 1
    verdict = project.agent().evaluate()
    assert (verdict.verdict, verdict.calibration) == ("inconclusive", "failed")

    sheet.write_text(sheet.read_text().replace(";Pass;", ";no;").replace(";fail;", ";yes;"))
    assert project.cli("calibrate", sheet).code == 0
    assert (project.evaluate().verdict, project.last.plan.calibration) == ("pass", "calibrated")
    assert project.configure(judge={"model": "another"}).evaluate().calibration == "changed since calibration"
