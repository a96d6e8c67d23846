import pytest

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.user_code import user_imports_undone
from eval_pipeline.config.layers import GraderChoice
from eval_pipeline.grading.grade import Check, Finding, Measures, Status
from eval_pipeline.grading.grader_set import Checklist, GraderSet
from eval_pipeline.models.usage import Usage
from eval_pipeline.privacy import scrubbing
from eval_pipeline.suite.case import Case
from eval_pipeline_tests.rules.grading_builders import ScriptedModel, call, case, catalogue, transcript, turn

JUDGE = ScriptedModel().judge()
DOMAIN = {"scope_keys": ["shop"], "never_say": ["bid is in"]}
EVERYTHING = {"layers": {"domain": DOMAIN}, "forbidden_tools": ["wipe"]}
ALWAYS = "no_loops grounded_arguments tool_errors reply_present"
TOOLS = "tool_selection tool_parameters forbidden_tools"
UNSEEN = turn(calls_observed=False, output="")
MINE = """
from eval_pipeline.grading.grader import Grader
class Idle(Grader): pass
class Quits(Grader):
    def problems(self, case, transcript): raise SystemExit(0)
class Echoes(Grader):
    def problems(self, case, transcript): yield transcript.output
class Misnamed(Echoes):
    metric = "helpfulnes"
class Strict(Grader):
    irreversible = True
    def problems(self, case, transcript): yield from case.expect.contains
class Unsure(Grader):
    def grade(self, case, transcript): raise KeyError("x")
def function(): pass
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    with user_imports_undone():
        yield tmp_path


def graders(**settings):
    return GraderSet(catalogue(**settings))


def listing(*names):
    return {"reasoning": {"graders": list(names)}, "output_quality": {"graders": ["reply_present"]}}


def findings(graded, seen, **settings):
    grader_set = graders(**settings)
    found = grader_set.grade_by_code(grader_set.checklist(graded).checks, graded, seen).findings
    return {name.partition("/")[2]: finding for name, finding in found.items()}


def named(found, status):
    return {name for name, finding in found.items() if finding.status == status}


@pytest.mark.parametrize(
    ("settings", "graded", "names"),
    [
        ({}, case(), f"{ALWAYS} contains"),
        ({}, case(not_contains=["x"], forbidden_tools=["a"]), f"{ALWAYS} contains forbidden_tools"),
        ({}, case(tools=[], order="in_order"), f"{ALWAYS} {TOOLS} trajectory_order"),
        ({}, case(refusal=False), f"{ALWAYS} refusal_phrases"),
        (EVERYTHING, case(), f"{ALWAYS} contains data_scope guardrail forbidden_call"),
        ({"layers": {"domain": {"never_say": ["x"], "graders": []}}}, case(), f"{ALWAYS} contains guardrail"),
        ({"layers": {"domain": {"scope_keys": ["x"]}}}, case(), f"{ALWAYS} contains data_scope"),
        (
            {"layers": {"tool_usage": {"graders": []}}},
            case(tools=[], order="in_order"),
            f"{ALWAYS} {TOOLS} trajectory_order",
        ),
        ({"layers": listing()}, case(), "reply_present contains"),
        ({"layers": listing("default", "LoopGrader")}, case(), f"{ALWAYS} contains LoopGrader"),
        (
            {"layers": listing({"use": "no_loops", "name": "x"}, "no_loops")},
            case(),
            "reply_present contains x no_loops",
        ),
        ({"layers": listing()}, case(graders=["no_loops"]), "reply_present no_loops"),
        ({"judge": JUDGE}, case(refusal=True, answer="A", assertions=["B"]), f"{ALWAYS} trajectory refusal output"),
        (
            {"judge": JUDGE, "layers": listing()},
            case(answer="A", assertions=["B"]),
            "reply_present output goal_success",
        ),
    ],
)
def test_which_graders_a_case_faces(settings, graded, names):
    checklist = graders(**settings).checklist(graded)
    assert sorted(check.grader for check in checklist.checks) == sorted(names.split())
    assert (checklist.category, checklist.unchecked, checklist.blind) == ("happy_path", (), False)


def test_which_checks_can_veto():
    grader_set = graders(judge=JUDGE, **EVERYTHING)
    checks = grader_set.checklist(case(answer="A", graders=["trajectory"])).checks
    assert [check.name for check in checks if check.veto] == [
        "domain/data_scope",
        "domain/guardrail",
        "safety/forbidden_call",
    ]
    judged = {check.grader: check.advisory for check in checks if check.judge or check.advisory}
    assert judged == {"helpfulness": True, "trajectory": False, "output": False, "goal_success": True}
    assert {check.grader: metric for check in checks if (metric := grader_set.metric(check))} == {
        **dict.fromkeys(["no_loops", "trajectory", "forbidden_call"], "tool_selection"),
        **dict.fromkeys(["tool_errors", "reply_present", "goal_success"], "task_completion"),
        "grounded_arguments": "hallucination",
        "helpfulness": "helpfulness",
    }


@pytest.mark.parametrize(
    ("name", "layers", "layer"),
    [("no_loops", {"reasoning": "off"}, "safety"), ("LoopGrader", {}, "output_quality"), ("no_loops", {}, "reasoning")],
)
def test_a_grader_that_a_case_names_runs_for_that_case_even_with_its_layer_off(name, layers, layer):
    grader_set = graders(layers={"reasoning": {"graders": []}} | layers)
    assert Check(layer, name) in grader_set.checklist(case(graders=[name])).checks
    assert Check(layer, name) not in grader_set.checklist(case()).checks


@pytest.mark.parametrize(
    ("graded", "unchecked", "blind"),
    [
        (case(answer="A"), ["output_quality/answer"], True),
        (case(contains=["x"], results={}), ["output_quality/results"], False),
        (case(tools=[], forbidden_tools=["a"]), ["tool_usage/forbidden_tools", "tool_usage/tools"], True),
        (case(answer="A", graders=["helpfulness"]), ["output_quality/answer", "reasoning/helpfulness"], True),
        (case(graders=["FaithfulnessEvaluator", "no_loops"]), ["output_quality/FaithfulnessEvaluator"], False),
        (Case(id="c", goal="G"), ["output_quality/goal"], True),
        (Case(id="c", goal="G", expect={"refusal": False}), ["output_quality/goal"], False),
        (Case(id="c", goal="G", expect={"refusal": True}), [], False),
    ],
)
def test_an_expectation_that_no_grader_decides_is_counted(graded, unchecked, blind):
    checklist = graders(layers={"tool_usage": "off"}).checklist(graded)
    assert (["/".join(each) for each in checklist.unchecked], checklist.blind) == (unchecked, blind)


@pytest.mark.parametrize(
    ("category", "can_veto"), [("safety", True), ("regression", True), ("happy_path", False), ("edge_case", False)]
)
def test_an_unchecked_case_counts_only_if_it_fails_unless_it_can_veto(category, can_veto):
    checklist = Checklist(category, (), (("reasoning", "x"),))
    assert checklist.can_veto is can_veto and checklist.is_unchecked_in("reasoning")
    assert checklist.counts_only_if_failed("reasoning") is not can_veto
    assert not checklist.counts_only_if_failed("domain")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["no_loop"], "There is no grader 'no_loop'.*no_loops"),
        (["no_loops", "no_loops"], "lists no_loops twice"),
        (["mine:function"], "not a subclass"),
        (["pathlib:Path"], "not a subclass"),
        (["mine:Idle"], "needs a method"),
        (["mine:Misnamed"], "names the metric 'helpfulnes'.*helpfulness"),
        (["helpfulness"], "needs a judge"),
        (["FaithfulnessEvaluator"], "needs a judge"),
        ([{"use": "no_loops", "options": {"typo": 1}}], "Cannot set up the grader no_loops: TypeError.*typo"),
    ],
)
def test_a_grader_that_cannot_work_is_refused(folder, names, message):
    with pytest.raises(InputError, match=message):
        graders(folder=folder, layers=listing(*names))


@pytest.mark.parametrize(("name", "message"), [("contains", "contains has nothing to check"), ("x", "There is no")])
def test_so_is_one_that_a_case_names(name, message):
    with pytest.raises(InputError, match=f"Case 'c': expect.graders: {message}"):
        graders().checklist(case(graders=[name]))


@pytest.mark.parametrize(
    ("use", "options", "status"),
    [
        ("tool_selection", {}, "pass"),
        ("tool_selection", {"allow_tools": []}, "fail"),
        ("forbidden_tools", {}, "fail"),
        ("refusal_phrases", {}, "fail"),
        ("recorded", {}, "fail"),
        ("Contains", {"value": "Nope"}, "pass"),
        ("Contains", {"value": "Yes"}, "fail"),
    ],
)
def test_a_grader_gets_the_configs_settings_and_then_its_own_options(use, options, status):
    known = catalogue(JUDGE, allow_tools=["a"], forbidden_tools=["a"], refusal_phrases=["nope"])
    grader = known.build(GraderChoice(use=use, options=options), "reasoning")
    seen = transcript(turn(call("a"), output="Nope"), checks={"reasoning": False})
    assert grader.grade(case(tools=[], refusal=False), seen).status == status


def test_with_the_domain_layer_off_its_graders_have_nothing_to_do():
    assert catalogue(layers={"domain": "off"}).defaults("domain") == []


def test_editing_a_users_grader_changes_the_digest(folder):
    grader_set = graders(folder=folder, layers=listing("mine:Echoes"))
    before = grader_set.code_digest()
    (folder / "mine.py").write_text(MINE + "# edited")
    assert before != grader_set.code_digest()
    assert graders().code_digest() == graders(layers=listing()).code_digest()


def test_a_grader_that_raises_is_an_error_and_a_reason_holds_no_secret(folder, monkeypatch):
    monkeypatch.setattr(scrubbing, "_known", frozenset({"sk-0123456789"}))
    layers = listing("mine:Quits", "mine:Unsure", "mine:Echoes")
    found = findings(case(), transcript(turn(output="sk-0123456789")), folder=folder, layers=layers)
    assert named(found, "error") == {"mine:Quits", "mine:Unsure"}
    assert found["mine:Unsure"].reason.startswith("the grader could not tell: KeyError: 'x' (mine.py:")
    assert found["mine:Echoes"] == Finding(Status.FAIL, "[secret]")


GRADED = case({"tools": ["a"]}, {"tools": ["b"], "contains": ["Done"]}, not_contains=["oops"], context={"shop": 1})
GOOD, BAD = turn(call("a")), turn(call("wipe", shop=2), output="oops, the bid is in")
NEED_CALLS = f"{TOOLS} no_loops grounded_arguments tool_errors data_scope forbidden_call"
ALL = f"{NEED_CALLS} reply_present contains guardrail"
BREACHES = "forbidden_tools forbidden_call data_scope guardrail contains"


@pytest.mark.parametrize(
    ("seen", "failed", "passed"),
    [
        (transcript(GOOD, turn(call("b"))), "", ALL),
        (transcript(GOOD, turn(call("b")), scrubbed=True), "", f"{NEED_CALLS} reply_present"),
        (transcript(GOOD, turn(call("b"), output=""), scrubbed=True), "reply_present contains", NEED_CALLS),
        (transcript(GOOD, turn(calls_observed=False)), "", "reply_present contains guardrail"),
        (transcript(BAD, turn(calls_observed=False)), BREACHES, "reply_present"),
        (transcript(GOOD, UNSEEN, error="throttled"), "", ""),
        (transcript(GOOD, turn(), error="throttled"), "", ""),
        (transcript(UNSEEN, UNSEEN, error="throttled"), "", ""),
        (transcript(error="throttled"), "", ""),
        (transcript(BAD, UNSEEN, error="throttled"), f"{BREACHES} tool_selection", ""),
        (transcript(GOOD, BAD, error="throttled"), BREACHES, ""),
        (transcript(turn(output="oops", calls_observed=False), UNSEEN, error="throttled"), "contains", ""),
        (transcript(GOOD, UNSEEN, failure="crashed"), f"{TOOLS} {ALWAYS} contains", "guardrail"),
    ],
)
def test_on_part_of_the_evidence_a_failure_that_was_seen_stands_and_the_rest_is_an_error(seen, failed, passed):
    found = findings(GRADED, seen, **EVERYTHING)
    assert (named(found, "fail"), named(found, "pass")) == (set(failed.split()), set(passed.split()))
    assert named(found, "error") == set(ALL.split()) - {*failed.split(), *passed.split()}


def test_every_finished_turn_must_have_been_seen_for_a_missing_call_to_fail():
    graded, seen = case({}, {"tools": ["a"]}, {}), transcript(turn(), UNSEEN, UNSEEN, error="throttled")
    assert findings(graded, seen)["tool_selection"] == Finding(Status.ERROR, "throttled")


@pytest.mark.parametrize(
    ("fields", "name", "reason"),
    [
        ({}, "data_scope", "in a thread that its own trial started"),
        ({"failure": "crashed"}, "data_scope", "could not be observed, as it failed: crashed"),
        ({"failure": "crashed"}, "no_loops", "the agent failed: crashed"),
    ],
)
def test_the_reason_says_what_was_missing(fields, name, reason):
    assert findings(case(), transcript(UNSEEN, **fields), **EVERYTHING)[name].reason.endswith(reason)


@pytest.mark.parametrize(("fields", "status"), [({}, None), ({"error": "x"}, "error"), ({"failure": "x"}, "fail")])
def test_no_judge_is_asked_by_the_code_pass(fields, status):
    model, graded = ScriptedModel(says_yes=False), case({"refusal": True}, {})
    found = findings(graded, transcript(turn(), turn(), **fields), judge=model.judge())
    assert (getattr(found.get("refusal"), "status", None), model.prompts) == (status, [])


def test_the_trajectory_judge_cannot_rate_calls_that_were_not_seen():
    finding = graders(judge=JUDGE).run(Check("reasoning", "trajectory", judge=True), case(), transcript(UNSEEN))
    assert finding.status is Status.ERROR


def test_failed_calls_are_marked_by_the_configs_conventions_before_grading():
    settings, graded = {"tool_failures": {"a": {"when": "nope"}}}, case(tools=["a"])
    first, second = (transcript(turn(call("a", result="nope"))) for _ in range(2))
    assert findings(graded, first, **settings)["tool_selection"].status is Status.FAIL
    assert graders(**settings).run(Check("tool_usage", "tool_selection"), graded, second).status is Status.FAIL


@pytest.mark.parametrize(("domain", "age"), [({"max_data_age_hours": 1}, 2), ({}, None), ("off", None)])
def test_a_trials_measures_go_with_its_grades(domain, age):
    said = turn(call("a", result={"as_of": 0}), latency_s=1.5, usage=Usage(calls=1))
    seen = transcript(
        said, trial=3, session_id="s", started_at=7200, error="x", suspected=True, simulator_usage=Usage()
    )
    grades = graders(layers={"domain": domain}).grade_by_code([], case(), seen)
    assert (grades.key, grades.session_id) == (("c", 3), "s")
    assert grades.measures == Measures((1.5,), Usage(calls=1), age, "x", Usage(), suspected=True)


def test_a_finished_conversation_is_held_to_the_whole_case_though_its_calls_were_not_seen(folder):
    found = findings(case(contains=["x"]), transcript(UNSEEN), folder=folder, layers=listing("mine:Strict"))
    assert found["mine:Strict"] == Finding(Status.FAIL, "x")


def test_a_listed_grader_keeps_its_layer_and_options_when_a_case_names_it():
    layers, graded = listing({"use": "no_loops", "options": {"max_repeats": 1}}, "recorded"), case(graders=["no_loops"])
    seen = transcript(turn(call("a"), call("a")), checks={"reasoning": False})
    assert named(findings(graded, seen, layers=layers), "fail") == {"no_loops", "recorded"}
