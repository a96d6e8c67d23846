"""What went wrong, by cause and by case, as plain text."""

from typing import Literal, NamedTuple

from eval_pipeline.gate.verdict import CaseResult, Cause, Verdict
from eval_pipeline.reporting.text import Grid, counted, listed

_MOST_SHARED_CAUSES = 5


def cause_line(cause: Cause) -> str:
    where = "error" if cause.is_error else cause.layer
    extent = f"{counted(cause.trials, 'trial')} in {counted(len(cause.cases), 'case')}"
    return f"{extent}: {cause.cause}{where and f' ({where})'}"


def example_line(cause: Cause) -> str:
    case_id, trial = cause.example
    return f"{case_id}, trial {trial + 1}: {cause.reason}"


def shared_cause_lines(verdict: Verdict) -> list[str]:
    return [
        f"{each.trials:,} trials in {len(each.cases):,} cases failed on {each.cause} "
        f"({listed(each.cases, 3)}). If that is harmless, set {each.config}"
        for each in verdict.shared_causes[:_MOST_SHARED_CAUSES]
    ]


def veto_lines(verdict: Verdict) -> dict[str, str]:
    """By the veto's own text. Those that are only possible are no news once the gate has failed."""
    possible = verdict.possible_vetoes if verdict.verdict != "fail" else []
    return {each: f"Veto: {each}" for each in verdict.vetoes} | {each: f"Possible veto: {each}" for each in possible}


def first_vetoes(verdict: Verdict, most: int) -> list[str]:
    lines = list(veto_lines(verdict).values())
    return [*lines[:most], f"The report has {len(lines) - most:,} more vetoes."] if lines[most:] else lines


def standing(problem: CaseResult) -> str:
    run = problem.passes + problem.failures + problem.errors - problem.not_run
    if not run:
        return "not run"
    kind = "flaky" if problem.failures and problem.passes else "failing" if problem.failures else "error"
    if not problem.failures and problem.errors == problem.not_run:
        kind = "unfinished"
    rest = f", {problem.not_run} not run" if problem.not_run else ""
    return f"{'known failure' if problem.known_failure else kind}, passed {problem.passes} of {run}{rest}"


def known_failure_lines(verdict: Verdict) -> list[str]:
    passing = verdict.known_failures_that_pass
    failing = [case_id for case_id in verdict.known_failures if case_id not in passing]
    lines = {
        f"Known failures, which count in no layer: {listed(failing, 10)}": failing,
        f"Now passing every trial, so take away `known_failure`: {listed(passing, 10)}": passing,
    }
    return [line for line, ids in lines.items() if ids]


def _vetoed(verdict: Verdict) -> set[str]:
    return {verdict.veto_trials[veto][0] for veto in verdict.vetoes if veto in verdict.veto_trials}


def changed_for_the_worse(verdict: Verdict) -> set[str]:
    change = verdict.comparison
    return (
        {*change.newly_failing, *change.newly_flaky, *change.flaky_to_failing, *change.new, *change.edited}
        if change
        else set()
    )


def telling_causes(verdict: Verdict) -> list[Cause]:
    """Those of a veto, and then those of a case that changed, come before what was failing anyway."""
    vetoed, changed = _vetoed(verdict), changed_for_the_worse(verdict)
    return sorted(verdict.causes, key=lambda each: (vetoed.isdisjoint(each.cases), changed.isdisjoint(each.cases)))


def telling_problems(verdict: Verdict) -> list[CaseResult]:
    """Those that changed come first. Known failures are left out, as are cases that a failed run never got to."""
    stopped, changed = verdict.verdict == "fail" and verdict.missing_trials, changed_for_the_worse(verdict)
    vetoed = _vetoed(verdict)
    telling = (each for each in verdict.problems if (each.failures or not stopped) and not each.known_failure)
    return sorted(telling, key=lambda each: (each.case_id not in vetoed, each.case_id not in changed))


def problem_grid(verdict: Verdict, most: int) -> Grid:
    problems = telling_problems(verdict)
    rows = [[each.case_id, standing(each), "; ".join(each.reasons[:1])] for each in problems[:most]]
    if len(problems) > most:
        rows.append([f"and {len(problems) - most:,} more", "", "See the report."])
    return Grid(["Case", "Trials", "Reason"], rows)


class CaseOutcome(NamedTuple):
    kind: Literal["tolerated", "failure", "error"]
    message: str


def case_outcomes(verdict: Verdict) -> dict[str, CaseOutcome]:
    """For test runners, and only of cases with a problem. None fails or errs if the gate passed."""
    blamed = _vetoed(verdict)
    changed, outcomes = changed_for_the_worse(verdict), {}
    for problem in verdict.problems:
        message = "\n".join([standing(problem), *problem.reasons])
        if problem.case_id in blamed:
            excuse = None
        elif problem.known_failure or verdict.passed:
            excuse = problem.known_failure or f"within {'the baseline' if verdict.baseline else 'the thresholds'}"
        else:
            as_before = verdict.baseline and problem.failures and problem.case_id not in changed
            excuse = "it failed in the baseline too" if as_before else None
        kind: Literal["failure", "error"] = "failure" if problem.failures else "error"
        outcomes[problem.case_id] = (
            CaseOutcome("tolerated", f"{excuse}: {message}") if excuse else CaseOutcome(kind, message)
        )
    return outcomes
