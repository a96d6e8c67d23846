"""Evidence that is held to an earlier evaluation, from rows of letters."""

from dataclasses import replace

from eval_pipeline.gate.case_cards import case_cards
from eval_pipeline.gate.scorecard import Earlier, Fingerprint, Scorecard
from eval_pipeline_tests.rules.gate_builders import evidence_of


def scorecard_of(evidence):
    return Scorecard(
        evaluation="earlier",
        settings={},
        checks=sorted({check.name for each in evidence.checklists.values() for check in each.checks}),
        judged_layers=sorted(evidence.judged_layers),
        measures={},
        partial=False,
        cases=case_cards(evidence, dict.fromkeys(evidence.checklists, Fingerprint("same", "same"))),
    )


def held_to(before, now, role="baseline", edited=(), known=(), k=None, recorded=False, **settings):
    """A row of `now` may be longer than k, by rounds of further trials."""
    scorecard = before if isinstance(before, Scorecard) else scorecard_of(evidence_of(before, **settings))
    evidence = evidence_of(now, **settings)
    digests = {
        case_id: Fingerprint("other" if case_id in edited else "same", "same") for case_id in evidence.checklists
    }
    return replace(
        evidence,
        rules=evidence.rules.model_copy(update={"trials": k or min(map(len, now))}),
        checklists={
            case_id: replace(each, known_failure="a bug") if case_id in known else each
            for case_id, each in evidence.checklists.items()
        },
        recorded=recorded,
        **{role: Earlier.of(scorecard, digests)},
    )
