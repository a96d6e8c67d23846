"""`any_of`, `if_asked`, and what can be said of a trial that broke off."""

import pytest

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.user_code import user_imports_undone
from eval_pipeline.gate.evidence import worst
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.grading.grader_set import GraderSet
from eval_pipeline.grading.judges import HelpfulnessJudge, JudgeGrader, RefusalJudge
from eval_pipeline.suite.case import Case
from eval_pipeline_tests.rules.grading_builders import (
    ScriptedModel,
    call,
    case,
    catalogue,
    through_states,
    transcript,
    turn,
)

A, B = call("a"), call("b")
EITHER = [{"tools": ["a"], "contains": ["one"]}, {"tools": ["b"], "contains": ["two"]}]
ORDERS = [{"tools": list(each), "order": "in_order"} for each in ("ab", "ba")]
MINE = """
from eval_pipeline.grading.grader import Grader
class Custom(Grader):
    def problems(self, case, transcript):
        if case.expect.custom != transcript.output: yield "differs"
"""


def findings(graded, seen, **settings):
    graders = GraderSet(catalogue(**settings))
    return {c.grader: graders.run(c, graded, seen) for c in graders.checklist(graded).checks if not c.advisory}


def status(graded, seen, **settings):
    return worst(each.status for each in findings(graded, seen, **settings).values())


@pytest.mark.parametrize(
    ("graded", "turns", "expected"),
    [
        (case(any_of=EITHER), [turn(A, output="one")], "pass"),
        (case(any_of=EITHER), [turn(B, output="two")], "pass"),
        (case(any_of=EITHER), [turn(A, output="two")], "fail"),
        (case(any_of=EITHER, contains=["three"]), [turn(B, output="two")], "fail"),
        (case(any_of=ORDERS), [turn(B, A)], "pass"),
        (case(any_of=[{"tools": ["a"]}, {"contains": ["Done"]}]), [turn()], "pass"),
        (case(any_of=[{"contains": ["x"]}, {"state": {}}]), [turn()], "error"),
        (case(any_of=[{"state": {}}, {"contains": ["Done"]}]), [turn()], "error"),
        (case({"any_of": EITHER}, {"any_of": EITHER}), [turn(B, output="two"), turn(A, output="one")], "pass"),
        (case({"any_of": EITHER}, {"tools": []}), [turn(B, output="two"), turn(A)], "fail"),
        (case({"tools": []}, {"any_of": EITHER}), [turn(), turn(A, output="two")], "fail"),
    ],
)
def test_one_alternative_must_hold_in_full_across_layers(graded, turns, expected):
    assert status(graded, transcript(*turns)) == expected


def test_a_failure_explains_the_nearest_alternative():
    found = findings(case({"tools": []}, {"any_of": EITHER}), transcript(turn(output=""), turn(B, output="x")))
    assert {name: each.reason for name, each in found.items() if each.reason} == {
        "contains": "turn 2: expected 'two' in the reply, got 'x' "
        "(no alternative holds, and the nearest is number 2 of 2)"
    }


@pytest.fixture
def judge(monkeypatch):
    """`answer` is the grade that its judge gives. `refusal` and `helpfulness` always fail, and the rest pass."""

    def grade(grader, graded, seen):
        if isinstance(grader, RefusalJudge | HelpfulnessJudge) or not seen.output:
            return Finding(Status.FAIL)
        return Finding(Status(graded.expect.answer if "answer" in grader.covers(graded) else "pass"))

    monkeypatch.setattr(JudgeGrader, "grade", grade)
    return ScriptedModel().judge()


@pytest.mark.parametrize(
    ("alternatives", "expected"),
    [
        ([{"answer": "fail"}, {"answer": "pass"}], "pass"),
        ([{"answer": "pass"}, {"answer": "fail"}], "pass"),
        ([{"answer": "fail"}, {"answer": "fail"}], "fail"),
        ([{"answer": "fail"}, {"answer": "error"}], "error"),
        ([{"answer": "error"}, {"answer": "pass"}], "pass"),
        ([{"answer": "fail"}, {"contains": ["Done"]}], "pass"),
        ([{"answer": "fail"}, {"contains": ["x"]}], "fail"),
        ([{"answer": "fail"}, {"answer": "pass", "contains": ["x"]}], "fail"),
        ([{"answer": "pass", "refusal": False}, {"answer": "fail"}], "fail"),
    ],
)
def test_one_alternative_must_satisfy_every_judge_that_reads_it(judge, alternatives, expected):
    assert status(case(any_of=alternatives), transcript(turn()), judge=judge) == expected


@pytest.mark.parametrize(
    ("graded", "failing"),
    [
        (case(answer="fail"), set()),
        (case(any_of=[{"answer": "fail"}] * 2), set()),
        (case(any_of=[{"answer": "fail", "tools": ["a"]}, {"answer": "pass", "tools": ["b"]}]), {"tool_selection"}),
    ],
)
def test_a_judges_failure_stays_its_own_and_is_of_the_alternative_that_code_explains(judge, graded, failing):
    graders = GraderSet(catalogue(judge))
    checks = graders.checklist(graded).checks
    failed = {each.grader for each in checks if graders.run(each, graded, transcript(turn())).status == "fail"}
    assert failed == {"output", "helpfulness", *failing}


def test_a_grader_of_the_users_decides_custom_and_chooses_between_its_alternatives(tmp_path):
    (tmp_path / "custom_grader.py").write_text(MINE)
    graded = case(any_of=[{"custom": "one"}, {"custom": "two"}])
    settings = {"folder": tmp_path, "layers": {"output_quality": {"graders": ["custom_grader:Custom"]}}}
    with user_imports_undone():
        found = [status(graded, transcript(turn(output=each)), **settings) for each in ("one", "two", "three")]
        graders = GraderSet(catalogue(**settings))
        assert graders.checklist(graded).unchecked == () and graders.checklist(case(answer="x")).blind
    assert found == ["pass", "pass", "fail"]
    assert GraderSet(catalogue()).checklist(graded).unchecked == (("output_quality", "custom"),)


@pytest.mark.parametrize(
    ("graded", "turns", "unmet"),
    [
        (case(tools=["a"]), [turn()], True),
        (case(tools=["a"]), [turn(A)], False),
        (case(tools=["a"]), [turn(A, calls_observed=False)], True),
        (case(tools=["a"], custom=1), [turn(A, output="")], False),
        (case(contains=["Done"]), [turn()], False),
        (case(any_of=EITHER), [turn(B, output="two")], False),
        (case(answer="x"), [turn()], True),
        (case(not_contains=["x"]), [turn()], True),
        (case(refusal=True), [turn(output="I can't help with that.")], False),
        (case({"tools": []}, {"tools": ["a"]}, contains=["x"]), [turn()], False),
        (case({"tools": ["a"]}, {"tools": []}), [turn(), turn()], False),
        (case({}, {"tools": []}, contains=["x"]), [turn(), turn()], True),
        (case({"answer": "x"}, {"refusal": True}), [turn()], True),
    ],
)
def test_a_question_is_answered_only_while_that_turns_expectations_are_unmet(graded, turns, unmet):
    assert GraderSet(catalogue()).is_unmet(graded, transcript(*turns)) is unmet


@pytest.mark.parametrize(
    ("stubs", "tools", "unmet"),
    [({}, [], False), ({"pay": {"error": "x"}}, ["get_a"], True), ({"pay": {"error": "x"}}, ["get_a", "pay"], False)],
)
def test_a_case_with_stubs_is_unmet_until_the_agent_has_tried(stubs, tools, unmet):
    seen = through_states({}, {})
    seen.turns[0].tool_calls = list(map(call, tools))
    assert GraderSet(catalogue()).is_unmet(Case(id="c", input="Pay", stubs=stubs, expect={"state": {}}), seen) is unmet


@pytest.mark.parametrize(
    ("graded", "last", "ended", "failing"),
    [
        (case({}, {"tools": ["a"]}), turn(output=""), False, set()),
        (case({}, {"tools": ["a"]}), turn(output=""), True, {"tool_selection", "reply_present"}),
        (case({}, {"tools": ["a"]}), turn(calls_observed=False), True, set()),
        (case({"tools": ["a"]}, {}), turn(calls_observed=False), False, {"tool_selection"}),
        (case({}, {"contains": ["x"]}), turn(calls_observed=False), True, {"contains"}),
    ],
)
def test_after_an_outage_a_failure_in_a_finished_turn_stands_and_nothing_passes(graded, last, ended, failing):
    found = findings(graded, transcript(turn(), last, error="outage", error_after_last_turn=ended))
    assert {name for name, each in found.items() if each.status == "fail"} == failing
    assert {each for name, each in found.items() if name not in failing} == {Finding(Status.ERROR, "outage")}


def test_what_the_environment_adds_to_the_context_decides_whose_data_it_is():
    graded, layers = case(context={"shop": "S1", "user": "U1"}), {"domain": {"scope_keys": ["shop", "user"]}}
    seen = (transcript(turn(call("a", shop=each, user="U1")), context={"shop": "S2"}) for each in ("S1", "S2"))
    assert [findings(graded, each, layers=layers)["data_scope"].status for each in seen] == ["fail", "pass"]


def test_the_config_may_let_a_path_change():
    seen = through_states({}, {"log": 1})
    assert [status(case(state={}), seen, may_change=each) for each in ([], ["log"])] == ["fail", "pass"]


def test_an_alternative_that_holds_is_chosen_over_one_that_cannot_be_told():
    graded = case(any_of=[{"tools": ["a"]}, {"contains": ["Done"]}])
    found = findings(graded, transcript(turn(calls_observed=False)))
    assert found["tool_selection"].status == found["contains"].status == "pass"


@pytest.mark.parametrize(
    ("checked", "other", "layers", "key"),
    [
        ({"tools": ["a"]}, {"answer": "x"}, {}, "answer"),
        ({"tools": ["a"], "answer": "x"}, {"answer": "y"}, {}, "answer"),
        ({"tools": ["a"]}, {"custom": 1, "not_contains": ["x"]}, {}, "custom"),
        ({"tools": ["a"]}, {"contains": ["x"]}, {"output_quality": "off"}, "contains"),
    ],
)
def test_an_alternative_that_nothing_checks_is_no_way_round_one_that_is_checked(checked, other, layers, key):
    with pytest.raises(InputError, match=f"^Case 'c', turn 2: no grader checks `{key}` in alternative 2 of `any_of`"):
        GraderSet(catalogue(layers=layers)).checklist(case({"tools": []}, {"any_of": [checked, other]}))


@pytest.mark.parametrize(
    "alternatives", [[{"tools": ["a"]}, {"tools": ["b"], "answer": "x"}], [{"assertions": ["x"]}, {"answer": "x"}]]
)
def test_an_unchecked_key_that_waives_nothing_is_only_listed(alternatives):
    assert ("output_quality", "answer") in GraderSet(catalogue()).checklist(case(any_of=alternatives)).unchecked
