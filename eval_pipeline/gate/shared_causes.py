"""Failures that one line of config would allow, counted so that they can be said once."""

import json
import re
from collections import defaultdict

from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.verdict import SharedCause
from eval_pipeline.grading.grade import Allowance
from eval_pipeline.transcript import TrialKey

_FEWEST_TRIALS, _FEWEST_CASES = 3, 2
_CAUSES = {"allow_tools": "an extra call to {}", "may_change": "a change to {} that the case does not name"}


def _config_line(evidence: Evidence, allowance: Allowance) -> str:
    entries = [*getattr(evidence.rules, allowance.key), allowance.entry]
    written = (
        each if re.fullmatch(r"[A-Za-z_]\w*", each) else json.dumps(each, ensure_ascii=False) for each in entries
    )
    return f"{allowance.key}: [{', '.join(written)}]"


def shared_causes(evidence: Evidence) -> list[SharedCause]:
    """Commonest first. Nothing that a trial with a breach did is offered as harmless."""
    trials: dict[Allowance, set[TrialKey]] = defaultdict(set)
    counted = evidence.counted
    for key, grades in evidence.grades.items():
        failures, checklist = grades.failures, counted.get(key[0])
        if failures and checklist:
            breached = any(check.forbids and check.name in failures for check in checklist.checks)
            for allowances in (() if breached else each.allowances for each in failures.values()):
                for allowance in allowances:
                    trials[allowance].add(key)
    cases = {allowance: {case_id for case_id, _ in keys} for allowance, keys in trials.items()}
    shared = {each for each in trials if len(trials[each]) >= _FEWEST_TRIALS and len(cases[each]) >= _FEWEST_CASES}
    return [
        SharedCause(
            cause=_CAUSES[each.key].format(each.entry),
            trials=len(trials[each]),
            cases=sorted(cases[each]),
            config=_config_line(evidence, each),
        )
        for each in sorted(shared, key=lambda each: (-len(trials[each]), each))
    ]
