"""Drafts a case's expectations from what its trials did."""

from collections.abc import Collection, Sequence
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.grading.output_quality import says, standing_replies
from eval_pipeline.grading.wording import SUM_OF_MONEY, has_phrase
from eval_pipeline.reading.validation import suggestion, validate
from eval_pipeline.review.drafted_calls import draft_calls
from eval_pipeline.review.drafted_state import draft_state
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import draft_id
from eval_pipeline.suite.expectations import Expect
from eval_pipeline.transcript import Transcript, as_json

# What a trial cannot show, and so stays as it was written.
_KEPT = {"forbidden_tools", "not_contains", "refusal", "answer", "assertions", "custom", "graders"}
_MOST_AMOUNTS = 3


def accepted_trials(evaluation: Evaluation, case_id: str, numbers: Collection[int]) -> list[Transcript]:
    """The trials with these numbers, from 1. With none given, all that finished and did nothing forbidden."""
    if case_id not in evaluation.cases:
        raise InputError(f"{evaluation.name} has no case {case_id!r}. {suggestion(case_id, list(evaluation.cases))}")
    checks = evaluation.checklists[case_id].checks
    breaches = {check.name for check in checks if check.forbids}
    sound: dict[int, Transcript] = {}
    for transcript in evaluation.true_transcripts():
        held = evaluation.evidence.grades.get(transcript.key)
        if transcript.case_id == case_id and held and held.session_id == transcript.session_id:
            whole = not (transcript.failure or transcript.error) and all(
                turn.calls_observed for turn in transcript.turns
            )
            sound |= {transcript.trial + 1: transcript} if whole and breaches.isdisjoint(held.failures) else {}
    if not sound or not set(numbers) <= sound.keys():
        which = (
            f"Trial {min(set(numbers) - sound.keys())} of {case_id!r} is not"
            if numbers
            else f"No trial of {case_id!r} is"
        )
        raise InputError(f"{which} one to draft from: it must have run to its end, with its calls seen and no breach.")
    return [sound[number] for number in sorted(set(numbers) or sound)]


def _amounts_always_given(trials: list[Transcript], turn: int | None) -> list[str]:
    """The sums of money that every trial's last reply states, and that came from a tool."""
    last = [each.within(turn)[-1][1] for each in trials]
    results = as_json([call.result for call in last[0].tool_calls]).replace('"', " ").replace(", ", " ")
    amounts = dict.fromkeys(SUM_OF_MONEY.findall(last[0].output))
    given = [each for each in amounts if all(has_phrase(reply.output, each) for reply in last)]
    return [each for each in given if has_phrase(results, each[1:].removesuffix(".00"))][:_MOST_AMOUNTS]


def _kept(expect: Expect) -> dict[str, Any]:
    return expect.model_dump(mode="json", include={*_KEPT, *expect.own}, exclude_defaults=True)


def _drafted(
    trials: list[Transcript], turn: int | None, written: Expect, tools: Sequence[str], may_change: Sequence[str]
) -> dict[str, Any]:
    turns = [[each for _, each in trial.within(turn)] for trial in trials]
    drafted = _kept(written)
    drafted |= draft_calls([[call for each in own for call in each.tool_calls] for own in turns], tools)
    if all(trial.first_state and own[-1].changes is not None for trial, own in zip(trials, turns, strict=True)):
        drafted |= draft_state([(trial.state_before(turn), trial.state_after(turn)) for trial in trials], may_change)
    held = [
        phrase
        for phrase in written.contains
        if all(any(says(reply, phrase) for each in own for reply in standing_replies(each)) for own in turns)
    ]
    amounts = [each for each in _amounts_always_given(trials, turn) if not any(says(each, phrase) for phrase in held)]
    return drafted | {"contains": [*held, *amounts]}


def draft_from_trials(
    case: Case, trials: list[Transcript], tools: Sequence[str], origin: str, may_change: Sequence[str] = ()
) -> Case:
    written = case.as_written()
    if case.turns and all(len(each.turns) == len(case.turns) for each in trials):
        for number, turn in enumerate(written["turns"]):
            turn["expect"] = _drafted(trials, number, case.turns[number].expect, tools, may_change)
        written["expect"] = _kept(case.expect)
    else:
        written["expect"] = _drafted(trials, None, case.expect, tools, may_change)
    drafted = validate(Case, written, f"The draft of {case.id!r}", lambda: case.stated)
    provenance: dict[str, Any] = {
        "replaces": case.id,
        "evaluation": origin,
        "trials": [each.trial + 1 for each in trials],
    }
    return drafted.model_copy(update={"id": draft_id(drafted, "drafted"), "provenance": provenance})


def draft_from_run(evaluation: Evaluation, case_id: str, numbers: Collection[int]) -> Case:
    trials = accepted_trials(evaluation, case_id, numbers)
    tools = {*evaluation.plan.tools, *(call.name for each in evaluation.every_transcript() for call in each.tool_calls)}
    case = next(each for each in evaluation.written_cases if each.id == case_id)
    return draft_from_trials(case, trials, sorted(tools), evaluation.name, evaluation.evidence.rules.may_change)
