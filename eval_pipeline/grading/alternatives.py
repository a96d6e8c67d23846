"""Chooses which alternative of each `any_of` a transcript is held to, so that all layers grade the same one."""

from collections.abc import Callable, Set
from itertools import product
from typing import NamedTuple

from eval_pipeline.common.errors import InputError
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.suite.case import Case, Scope


class Choice(NamedTuple):
    cases: list[Case]
    """The case with every `any_of` settled. There are several where code finds them equally good."""
    note: str = ""
    """For a failure, which alternative it is about."""


def refuse_unchecked_ways_round(case: Case, covered: Set[str]) -> None:
    """An expectation that no grader decides always seems to hold, so it must not stand in for one that is decided."""
    for scope in case.scopes:
        for number, alternative in enumerate(scope.expect.any_of, 1):
            waived = any((each.stated & covered) - alternative.stated for each in scope.expect.any_of)
            if waived and (unchecked := alternative.stated - covered):
                raise InputError(
                    f"Case {case.id!r}, {scope.label}: no grader checks `{min(unchecked)}` in alternative {number} of "
                    "`any_of`, so it would excuse the others. Add a judge or a grader, or remove that key."
                )


def _distance(findings: list[Finding]) -> tuple[int, bool, int]:
    """One that might hold is nearer than one that does not, so that a doubt ends as an error and not a failure."""
    failures = [each for each in findings if each.status is Status.FAIL]
    doubtful = any(each.status is Status.ERROR for each in findings)
    return len(failures), doubtful, sum(len(each.reason) for each in failures)


def choose(case: Case, findings_by_code: Callable[[Case], list[Finding]]) -> Choice:
    if not any(scope.expect.any_of for scope in case.scopes):
        return Choice([case])
    nearest: list[list[Scope]] = []
    notes = []
    for scope in case.scopes:
        options = [Scope(scope.turn, each) for each in scope.expect.alternatives]
        distances = (
            [_distance(findings_by_code(case.expecting([each]))) for each in options]
            if options[1:]
            else [(0, False, 0)]
        )
        least = min(distances)
        tied = [each for each, distance in zip(options, distances, strict=True) if distance == least]
        nearest.append(tied[:1] if least[0] else tied)
        if least[0]:
            notes.append(
                f"no alternative holds, and the nearest is number {distances.index(least) + 1} of {len(options)}"
            )
    return Choice([case.expecting(list(scopes)) for scopes in product(*nearest)], "; ".join(notes))
