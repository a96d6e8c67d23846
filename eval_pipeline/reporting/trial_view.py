"""One trial in a terminal, with what was expected beside what happened."""

from collections.abc import Iterator
from typing import Any

from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.grading.grade import Status
from eval_pipeline.grading.state import describe_change
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline.reporting.console import STYLES, say, say_each, show_grid
from eval_pipeline.reporting.text import Grid
from eval_pipeline.transcript import Transcript, Turn, as_json, as_text

_WIDTH, _MOST_CHANGES = 600, 50


def _actual(turn: Turn, width: int) -> Iterator[str]:
    exchange = [] if turn.question is None else [f"asked: {turn.question}", f"user: {turn.answer}"]
    for number, call in enumerate(turn.tool_calls):
        yield from exchange if number == turn.calls_before_answer else ()
        yield f"call {number + 1}: {f'{call.agent}: ' if call.nested and call.agent else ''}{call}"
        yield f"  {'failed' if call.error else 'gave'}: {shorten(call.error or as_text(call.result), width)}"
    yield from exchange if turn.calls_before_answer == len(turn.tool_calls) else ()
    if not turn.tool_calls:
        yield "no tool calls" if turn.calls_observed else "tool calls could not be observed"
    yield from (f"said: {aside}" for aside in turn.asides)
    yield f"reply: {turn.output or '(empty)'}"
    yield from (f"state: {describe_change(change)}" for change in (turn.changes or [])[:_MOST_CHANGES])
    if more := len((turn.changes or [])[_MOST_CHANGES:]):
        yield f"state: {more:,} more changes"


def _expected(expect: Any) -> str:
    return dump_yaml(expect).rstrip() if expect else "nothing stated"


def _show_conversation(written: dict[str, Any], transcript: Transcript, width: int) -> None:
    scripted = written.get("turns", [])
    single = not scripted and len(transcript.turns) == 1
    for number, turn in enumerate(transcript.turns):
        own = scripted[number].get("expect") if scripted[number:] else None
        say(f"\nTurn {number + 1}: {turn.input}", "bold")
        cells = [_expected(written.get("expect") if single else own), "\n".join(_actual(turn, width))]
        show_grid(Grid(["Expected", "Actual"], [cells]))
    if not single and written.get("expect"):
        say("Of the whole conversation", "bold")
        say(_expected(written["expect"]) + "\n")


def _chosen_trial(statuses: list[Status], run: list[int], wanted: int | None, case_id: str) -> int:
    if not run:
        raise InputError(f"No trial of {case_id!r} was run in that evaluation.")
    if wanted is None:
        return min(run, key=lambda trial: (statuses[trial] is not Status.FAIL, statuses[trial] is not Status.ERROR))
    if wanted - 1 not in run:
        raise InputError(f"{case_id!r} has no trial {wanted}. It has {', '.join(str(each + 1) for each in run)}.")
    return wanted - 1


def show_trial(evaluation: Evaluation, case_id: str, wanted: int | None, whole: bool) -> None:
    """`wanted` counts from 1. Without it, the first trial that failed is shown."""
    evidence, checklist = evaluation.evidence, evaluation.checklists[case_id]
    statuses = evidence.case_statuses(case_id)
    run = [trial for trial in evidence.trials(case_id) if (case_id, trial) in evidence.grades]
    key = case_id, _chosen_trial(statuses, run, wanted, case_id)
    transcript = next(each for each in evaluation.transcripts() if each.key == key)
    written = next(each for each in evaluation.suite.cases if each["id"] == case_id)
    say(f"{case_id} ({checklist.category}), trial {key[1] + 1}: {statuses[key[1]]}", "bold")
    say(f"{evaluation.name}\nTrials: {', '.join(f'{trial + 1} {statuses[trial]}' for trial in run)}", "dim")
    facts = ("known_failure", "description", "context", "setup", "stubs", "persona", "goal")
    say_each(f"{name}: {as_text(written[name])}" for name in facts if name in written)
    say_each([f"environment: {as_json(transcript.context)}"] if transcript.context else [])
    _show_conversation(written, transcript, 10**9 if whole else _WIDTH)
    findings = evidence.findings_by_name(key)
    for name, finding in findings.items():
        if finding.status in (Status.FAIL, Status.ERROR):
            say(f"{finding.status}: {name}: {finding.reason}", STYLES[finding.status])
    say_each((f"not checked: {expectation}" for _, expectation in checklist.unchecked), STYLES["error"])
    if passed := [name for name, finding in findings.items() if finding.status is Status.PASS]:
        say(f"pass: {', '.join(passed)}", "dim")
