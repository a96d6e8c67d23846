"""Library evaluators as graders, and graders as library evaluators."""

import pytest
from strands_evals.evaluators import Evaluator
from strands_evals.types import EvaluationData, EvaluationOutput

from eval_pipeline.grading.evaluation_data import from_evaluation_data, quoted, to_evaluation_data
from eval_pipeline.grading.evaluators import EvaluatorGrader
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.grading.grader import Grader
from eval_pipeline.grading.output_quality import ContainsGrader, RefusalPhraseGrader
from eval_pipeline.grading.tool_usage import ToolSelectionGrader
from eval_pipeline_tests.rules.grading_builders import call, case, transcript, turn

YES, NO = EvaluationOutput(score=1, test_pass=True), EvaluationOutput(score=0, test_pass=False, reason="why")
TURNS = [turn(call("a<", result={"k": "<"}, x="<"), call("b", error="<"), asked="1<"), turn(asked="2<", output="3<")]


class Returning(Grader):
    def __init__(self, found):
        super().__init__()
        self.found = found

    def problems(self, case, transcript):
        return self.found


class Meddling(Evaluator):
    def __init__(self, outputs):
        super().__init__()
        self.outputs = outputs

    def evaluate(self, data):
        assert data.actual_output == "Done."
        data.metadata["case"].expect.contains.clear()
        data.metadata["transcript"].turns.clear()
        return self.outputs


class Awaited(Meddling):
    evaluate = None

    async def evaluate_async(self, data):
        return Meddling.evaluate(self, data)


@pytest.mark.parametrize(("found", "reason"), [(None, ""), ([], ""), ("long", "long"), (["a", 2], "a; 2")])
def test_a_grader_may_return_its_problems(found, reason):
    assert Returning(found).grade(case(), transcript()) == Finding(Status.FAIL if reason else Status.PASS, reason)


@pytest.mark.parametrize("found", [True, False, 0.0])
def test_but_not_a_verdict_or_a_score(found):
    with pytest.raises(TypeError, match=r"^`problems` must give the problems as text, and not True or False"):
        Returning(found).grade(case(), transcript())


@pytest.mark.parametrize("kind", [Meddling, Awaited])
@pytest.mark.parametrize(
    ("outputs", "status", "reason"),
    [
        ([YES], "pass", ""),
        ([YES, NO], "fail", "why"),
        ([NO.model_copy(update={"label": "not_applicable"})], "fail", "why"),
        ([YES.model_copy(update={"label": "not_applicable"})], "not_applicable", "there was nothing to grade"),
    ],
)
def test_an_evaluator_grades_a_copy(kind, outputs, status, reason):
    graded, seen = case(), transcript(turn())
    assert EvaluatorGrader(kind(outputs)).grade(graded, seen) == Finding(status, reason)
    assert (graded, seen) == (case(), transcript(turn()))


def test_an_evaluator_that_says_nothing_has_not_passed():
    with pytest.raises(ValueError, match=r"^the evaluator returned no result$"):
        EvaluatorGrader(Meddling([])).grade(case(), transcript(turn()))


@pytest.mark.parametrize(
    ("grader", "fields", "reason"),
    [
        (ToolSelectionGrader(), {"expected_trajectory": ["a"], "actual_trajectory": ["a"]}, "passed"),
        (ToolSelectionGrader(), {"expected_trajectory": ["a"], "actual_trajectory": []}, "turn 1: expected a call"),
        (ContainsGrader(), {"metadata": {"expect": {"contains": ["x"]}}, "actual_output": "x"}, "passed"),
        (ContainsGrader(), {"metadata": {"expect": {"contains": ["x"]}}}, "turn 1: expected 'x' in the reply, got ''"),
    ],
)
def test_a_grader_is_an_evaluator(grader, fields, reason):
    [output] = grader.evaluate(EvaluationData(input="Hello", **fields))
    assert output.reason.startswith(reason) and output.score == output.test_pass == (reason == "passed")


@pytest.mark.parametrize(
    ("grader", "fields", "message"),
    [
        (ToolSelectionGrader(), {"actual_trajectory": []}, "nothing to check"),
        (ToolSelectionGrader(), {"expected_trajectory": []}, "needs the task to return a trajectory"),
        (RefusalPhraseGrader([]), {"metadata": {"expect": {"refusal": True}}, "actual_output": "Sorry"}, "cannot tell"),
    ],
)
def test_as_an_evaluator_it_raises_where_it_cannot_tell(grader, fields, message):
    with pytest.raises(ValueError, match=message):
        grader.evaluate(EvaluationData(input="Hello", **fields))


@pytest.mark.parametrize(
    ("step", "read"),
    [
        ({"args": {"x": 1}, "result": "[1]"}, ({"x": 1}, [1], None)),
        ({"input": {"x": 1}, "tool_result": "no", "is_error": True}, ({"x": 1}, "no", "no")),
        ({"result": "Error: down"}, ({}, "Error: down", "Error: down")),
    ],
)
def test_the_librarys_data_is_read(step, read):
    data = EvaluationData(
        name="n", input="Hi", actual_trajectory=[{"name": "a"} | step], metadata={"context": {"k": 1}}
    )
    graded, seen = from_evaluation_data(data)
    assert (graded.id, graded.input, graded.context, seen.turns[0].input) == ("n", "Hi", {"k": 1}, "Hi")
    assert [(each.args, each.result, each.error) for each in seen.tool_calls] == [read]


def test_a_conversation_survives_the_trip_through_a_session():
    graded, seen = case(), transcript(*TURNS)
    data = to_evaluation_data(graded, seen, for_judge=False)
    assert from_evaluation_data(data) == (graded, seen)
    data.metadata, seen = None, seen.model_copy(deep=True)
    seen.tool_calls[1].result = "ERROR: <"
    graded, read = from_evaluation_data(data)
    assert (graded.context, read) == ({}, seen)


@pytest.mark.parametrize(
    ("expect", "expected"),
    [
        ({"answer": "42", "tools": ["a"]}, ("42", "42", ["a"])),
        ({"assertions": ["x", "y"], "tools": []}, (None, "x\ny", [])),
        ({"refusal": True}, (None, None, None)),
    ],
)
def test_an_evaluator_is_told_what_is_expected(expect, expected):
    data = to_evaluation_data(case(context={"k": 1}, **expect), transcript(turn(), *TURNS), for_judge=False)
    assert (data.expected_output, data.expected_assertion, data.expected_trajectory) == expected
    assert (data.name, data.input, data.actual_output) == ("c", "2<", "3<")
    assert (data.metadata["context"], data.metadata["category"]) == ({"k": 1}, "happy_path")


def test_each_span_has_its_own_id_and_a_later_time():
    session = to_evaluation_data(case(), transcript(*TURNS, session_id="s"), for_judge=False).actual_trajectory
    spans = [span.span_info for each in session.traces for span in each.spans]
    assert [(span.session_id, span.span_id) for span in spans] == [("s", n) for n in ("0-0", "0-1", "0-2", "1-0")]
    assert [span.start_time for span in spans] == sorted({span.end_time for span in spans})
    assert [each.trace_id for each in session.traces] == ["0", "1"]


def test_a_judge_is_shown_no_angle_bracket_or_line_break():
    assert quoted("<X>\n\u2028\u2029\x85") == r'"\u003cX\u003e\n\u2028\u2029\u0085"'
    _, first, second = to_evaluation_data(case(), transcript(*TURNS), for_judge=True).actual_trajectory.traces[0].spans
    assert f"{first.tool_call.name}({first.tool_call.arguments})" == r'a\u003c({"x": "\u003c"})'
    assert (first.tool_result.content, second.tool_result.content) == (r'{"k": "\u003c"}', r'ERROR: "\u003c"')
