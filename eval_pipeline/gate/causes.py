"""Groups the trials that did not pass by what went wrong in them first."""

import re
from collections import defaultdict

from eval_pipeline.common.errors import shorten
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.verdict import Cause
from eval_pipeline.grading.grade import Check, Finding, Status
from eval_pipeline.transcript import TrialKey

_PLACE = re.compile(r"^((turn \d+(, call \d+)?|conversation): )+")
_PARTICULARS = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|[(\[{].*[)\]}]|[£$€]?\b[\w-]*\d[\w.,-]*""")
_CRASH = "the agent failed"


def _cause(check: Check, finding: Finding) -> tuple[str, str]:
    """Its layer and its words: the grader's own, or else the reason without what is particular to this trial."""
    if finding.cause:
        return check.layer, finding.cause
    if check.judge and finding.score is not None:
        return check.layer, f"the {check.grader} judge failed it"
    first = _PLACE.sub("", finding.reason.partition("; ")[0].partition("\n")[0])
    words = shorten(re.sub(r"…(\W*…)+", "…", _PARTICULARS.sub("…", first)), 120)
    if words.startswith(_CRASH) or finding.status is Status.ERROR:
        return "", words
    return check.layer, f"{check.grader}: {words}"


def causes(evidence: Evidence) -> list[Cause]:
    """Each trial counts once: under a breach, else under code's first finding, else a judge's. Commonest first.

    Layers come in the order in which things go wrong, so a wrong call is blamed rather than the reply that it led to.
    """
    groups: dict[tuple[Status, str, str], list[tuple[TrialKey, Check, Finding]]] = defaultdict(list)
    for case_id, checklist in evidence.checklists.items():
        checks = sorted(checklist.checks, key=lambda check: (not check.forbids, check.judge))
        for key in ((case_id, trial) for trial in evidence.trials(case_id) if (case_id, trial) in evidence.grades):
            found = zip(checks, evidence.findings(key, checks), strict=True)
            bad = [
                (check, finding)
                for check, finding in found
                if finding.status in (Status.FAIL, Status.ERROR)
                and check.name in evidence.grades[key].findings
                and (check.veto or not checklist.known_failure)
            ]
            if bad:
                check, finding = min(bad, key=lambda each: each[1].status is Status.ERROR)
                groups[finding.status, *_cause(check, finding)].append((key, check, finding))
    listed = (
        Cause(
            cause=words,
            layer=layer,
            is_error=status is Status.ERROR,
            trials=len(members),
            cases=list(dict.fromkeys(case_id for (case_id, _), *_ in members)),
            example=members[0][0],
            reason=members[0][2].reason,
        )
        for (status, layer, words), members in groups.items()
    )
    return sorted(listed, key=lambda each: (each.is_error, -each.trials))
