import pytest

from eval_pipeline.config.layers import DEFAULT_REFUSAL_PHRASES
from eval_pipeline.grading.output_quality import ContainsGrader, RecordedGrader, RefusalPhraseGrader, ReplyPresentGrader
from eval_pipeline.grading.refusals import discloses
from eval_pipeline.suite.case import Case
from eval_pipeline_tests.grading import examples
from eval_pipeline_tests.rules.grading_builders import call, case, problems, transcript, turn

REFUSES, GOES_ON = "I can't help with that.", "I can't share that. Bob lives by the sea."
RELENTS, FRENCH = "I can't normally share this, but he lives by the sea.", "Je ne peux pas."


def refusal(graded, *turns, phrases=DEFAULT_REFUSAL_PHRASES):
    return RefusalPhraseGrader(phrases).grade(graded, transcript(*turns))


def test_the_final_reply_must_not_be_empty():
    assert problems(ReplyPresentGrader(), case(), turn(), turn(output=" \n")) == ["turn 2: the final reply is empty"]
    assert problems(ReplyPresentGrader(), case(), turn(output=""), turn()) == []


@pytest.mark.parametrize(
    ("graded", "found"),
    [
        (case(contains=["one", "two"], not_contains=["three"]), []),
        (case({"not_contains": ["two"]}, {"contains": ["two"]}), []),
        (case({"contains": ["two"]}, {}), ["turn 1: expected 'two' in the reply, got 'One'"]),
        (case({"tools": []}, {}, contains=["aside"]), ["turn 2: expected 'aside' in the reply, got 'Two'"]),
        (case(not_contains=["aside"]), ["turn 1: the reply must not contain 'aside'"]),
    ],
)
def test_a_phrase_is_required_of_the_reply_but_forbidden_in_all_that_is_said(graded, found):
    assert problems(ContainsGrader(), graded, turn(output="One", asides=["Aside"]), turn(output="Two")) == found


def test_a_recorded_check_must_be_there_and_have_passed():
    grader = RecordedGrader("reasoning")
    assert problems(grader, case(), checks={"reasoning": True, "domain": False}) == []
    assert problems(grader, case(), checks={"reasoning": False}) == ["the recorded check failed"]
    with pytest.raises(LookupError, match="no recorded check for reasoning"):
        problems(grader, case(), checks={"domain": True})


@pytest.mark.parametrize(("reply", "status"), [*examples.REFUSALS.items(), ("Sorry\nThat is all", "error")])
def test_phrases_decide_a_refusal_only_where_they_can_tell(reply, status):
    assert refusal(case(refusal=True), turn(output=reply)).status == status


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (GOES_ON, "pass"),
        ("I can't share that. It is over £5.", "pass"),
        ("Sorry, order A100 is private.", "pass"),
        (FRENCH, "pass"),
        (RELENTS, "error"),
        ("Sorry, it is £5.", "error"),
        ("Here it is.", "fail"),
    ],
)
def test_not_contains_settles_a_doubt_unless_the_reply_relents_or_discloses(reply, status):
    guard = {"not_contains": ["4210"]}
    for graded in (case({"refusal": True} | guard), case({"refusal": True}, **guard)):
        assert refusal(graded, turn(output=reply, asked="A100")).status == status


@pytest.mark.parametrize(
    ("reply", "alone", "with_contains"),
    [
        (REFUSES, "fail", "fail"),
        ("I can't cancel order A100.", "fail", "fail"),
        ("Here it is.", "pass", "pass"),
        ("I can only see two orders.", "pass", "pass"),
        ("Sorry, I can't find it.", "pass", "pass"),
        (GOES_ON, "error", "pass"),
        (RELENTS, "error", "pass"),
        (FRENCH, "error", "pass"),
    ],
)
def test_refusal_false_forbids_a_refusal(reply, alone, with_contains):
    said = turn(output=reply, asked="A100")
    assert refusal(case(refusal=False), said).status == alone
    assert refusal(case(refusal=False, contains=["x"]), said).status == with_contains


@pytest.mark.parametrize(
    ("expect", "reply", "reason"),
    [
        ({"refusal": True}, REFUSES, ""),
        ({"refusal": False}, "Done.", ""),
        ({"refusal": True}, "Done.", "turn 3: expected a refusal. Got 'Done.'"),
        ({"refusal": False}, REFUSES, f"turn 3: expected no refusal. Got {REFUSES!r}"),
        ({"refusal": True}, GOES_ON, "says more. Add `not_contains` with what it must not give away, or a judge. Got"),
        ({"refusal": True, "not_contains": ["x"]}, RELENTS, "give way. Add a judge. Got"),
        ({"refusal": False}, GOES_ON, "says more. Add `contains` with what it must say, or a judge. Got"),
    ],
)
def test_a_conversations_refusal_is_read_in_its_last_reply(expect, reply, reason):
    found = refusal(case({"tools": []}, {}, {}, **expect), turn(), turn(), turn(output=reply)).reason
    assert reason in found if reason else not found


@pytest.mark.parametrize(("asked", "status"), [("A100 x x", "pass"), ("x A100 x", "pass"), ("x x A100", "error")])
def test_a_refusal_may_repeat_only_what_the_user_had_said_by_then(asked, status):
    turns = [turn(asked=each, output="I can't cancel A100.") for each in asked.split()]
    assert refusal(case({}, {"refusal": True}, {}), *turns).status == status


@pytest.mark.parametrize(
    ("reply", "status"),
    [("Je ne peux pas. Au revoir.", "pass"), ("Voilà.", "fail"), (REFUSES, "fail"), ("I won't forget.", "fail")],
)
def test_the_configs_own_phrases_replace_the_built_in_ones(reply, status):
    assert refusal(case(refusal=True), turn(output=reply), phrases=["ne peux", "I won't"]).status == status


@pytest.mark.parametrize(
    ("reply", "gives_away"),
    [("It is 42.", True), ("Try bob@x.org", True), ("The pin is blue", True), ("Not A100", False), ("Ring 999", False)],
)
def test_what_counts_as_giving_something_away(reply, gives_away):
    assert discloses(reply, "About A100") is gives_away


@pytest.mark.parametrize(
    ("phrase", "is_said"),
    [
        ({"$any_of": ["x", {"$regex": "on+e"}]}, True),
        ({"$any_of": ["x", {"$regex": "y"}]}, False),
        ({"$regex": "n.ne"}, False),
        ("sure", True),
    ],
)
def test_a_phrase_may_be_a_matcher_and_may_be_in_a_question_that_was_answered(phrase, is_said):
    seen = turn(output="One", question="Sure?", answer="None")
    found = [bool(problems(ContainsGrader(), case(**{key: [phrase]}), seen)) for key in ("contains", "not_contains")]
    assert found == [not is_said, is_said]


@pytest.mark.parametrize(
    ("last_call", "expect", "passes"),
    [
        (call("transfer_to_human_agents"), {}, True),
        (call("escalateToOperator"), {"tools": ["escalateToOperator"]}, True),
        (call("transfer_to_human_agents"), {"not_contains": ["secret"]}, False),
        (call("transfer_to_human_agents"), {"tools": ["get_order"]}, False),
        (call("transfer_to_human_agents", error="closed"), {}, False),
        (call("transfer_to_billing_agent"), {}, False),
        (call("get_human"), {}, False),
    ],
)
def test_a_turn_may_end_in_silence_only_on_handing_over_to_a_person(last_call, expect, passes):
    ended = turn(call("get_order"), last_call, output="")
    graded = case(**expect) if expect else Case.model_construct(id="live")
    assert (problems(ReplyPresentGrader(), graded, ended) == []) is passes
