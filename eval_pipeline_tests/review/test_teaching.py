import json

import pytest

from eval_pipeline.grading.examples import read_examples
from eval_pipeline_tests.projects import SONNET
from eval_pipeline_tests.review.judged_project import judged_project, label_by_sheet


def taught(asked):
    return "found that it had been made wrongly" in json.dumps(asked.body["system"])


JUDGES = {
    "helped": lambda asked: " BAD" not in asked.prompt and (taught(asked) or " ODD" not in asked.prompt),
    "no clear change": lambda asked: " BAD" not in asked.prompt,
    "more lenient": lambda asked: taught(asked),
    "made it worse": lambda asked: not taught(asked) and " BAD" not in asked.prompt,
}


def test_examples_are_tried_on_other_cases_against_a_fresh_asking(project, model):
    judged_project(project, model, cases=16, trials=3, odd="number == 0", bad="number == 1 and order < 9").evaluate()
    assert "Label more" in project.cli("teach", project.folder / "none.yaml").text
    label_by_sheet(project)
    for (outcome, model.judge), code in zip(JUDGES.items(), [0, 3, 3, 1], strict=True):
        model.asked.clear()
        ran = project.cli("teach", path := project.folder / f"{outcome}.yaml", "--json", project.folder / "t.json")
        result = json.loads((project.folder / "t.json").read_text())
        assert (ran.code, result["outcome"], result["graders"]["output"]["held_out"]) == (code, outcome, 24)
    examples = read_examples(path)
    assert [(each.grader, each.passed) for each in examples] == [("output", True)] * 3
    assert not any(each.conversation.split()[3] in asked.prompt for each in examples for asked in model.asked)
    assert "already exists" in project.cli("teach", path).text

    model.judge = JUDGES["helped"]
    regraded = project.configure(judge={"model": SONNET, "examples": path.name}).evaluate(regrade="latest")
    assert (regraded.layers["output_quality"].judged.raw_rate, regraded.calibration) == (
        39 / 48,
        "changed since calibration",
    )


@pytest.mark.parametrize(
    ("text", "problem"), [("- {grader: output, conversation: Hi}", "e.yaml:1: 0.passed"), (None, "No such file")]
)
def test_a_bad_file_of_examples_is_named(project, text, problem):
    if text:
        project.write("e.yaml", text)
    ran = project.configure(judge={"model": SONNET, "examples": "e.yaml"}).cli("gate")
    assert ran.code == 2 and problem in ran.text
