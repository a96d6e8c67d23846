"""What people and planted faults have shown of a judge, as plain text."""

from pathlib import Path

from eval_pipeline.evaluation.measurements import (
    ENOUGH_BAD,
    ENOUGH_GOOD,
    Calibration,
    LayerRecord,
    LayerStanding,
    layer_record,
    stored_measurements,
)
from eval_pipeline.gate.agreement import Agreement
from eval_pipeline.gate.verdict import Decision
from eval_pipeline.reporting.figures import judged_lines, percent, spend_line
from eval_pipeline.reporting.text import Grid
from eval_pipeline.review.judge_audit import JudgeAudit
from eval_pipeline.review.labelling import Labelling
from eval_pipeline.review.teaching import Outcome, Teaching


def _with_interval(agreement: Agreement, name: str) -> str:
    if name not in agreement.intervals:
        return "-"
    low, high = agreement.intervals[name]
    return f"{getattr(agreement, name):.4f} ({low:.2f} to {high:.2f})"


def calibration_grid(calibration: Calibration) -> Grid:
    judges = calibration.judges | ({"all": calibration} if len(calibration.judges) > 1 else {})
    rows = [
        [
            name,
            *(f"{count:,}" for count in (each.n, each.tp, each.fn, each.fp, each.tn)),
            *(_with_interval(each, figure) for figure in ("tpr", "tnr", "kappa")),
        ]
        for name, each in judges.items()
    ]
    return Grid(["Judge", "n", "TP", "FN", "FP", "TN", "TPR", "TNR", "kappa"], rows)


def outlook(decision: Decision, needed: int) -> str:
    if decision.needs_review:
        return f"The verdict needs about {needed:,} more {'label' if needed == 1 else 'labels'}."
    return f"The verdict needs no more labels: {decision.verdict.upper()}."


def review_lines(labelling: Labelling) -> list[str]:
    (decision, queue), stored = labelling.standing(), labelling.evaluation.verdict()
    lines = [*judged_lines(decision), *judge_lines(labelling), outlook(decision, queue.needed)]
    if decision.needs_review and queue.after_a_gap:
        lines.append(f"Labels that follow a gap in the draw, and so count only for themselves: {queue.after_a_gap:,}.")
    if not stored or (stored.verdict, stored.needs_review) != (decision.verdict, decision.needs_review):
        lines.append("To decide again, repeat the command that made this evaluation with --resume.")
    return lines


_STANDINGS: dict[LayerStanding, str] = {
    "measured": "is measured",
    "measured by planted faults": (
        "is measured enough for a release. To pass later versions with no labels, also review one that has real faults"
    ),
    "no better than chance": "is no better than chance, so it cannot pass a gate",
    "too few good": f"is not yet measured: that takes {ENOUGH_GOOD} good transcripts in people's sample",
    "too few bad": (
        f"is partly measured: showing what it misses takes {ENOUGH_BAD} bad transcripts in people's sample, "
        "or `eval-pipeline audit --judge`"
    ),
}


def _record_line(layer: str, record: LayerRecord) -> str:
    shares = {"good": record.passes_good, "bad": record.passes_bad}
    known = " and ".join(f"{share:.0%} of {kind}" for kind, share in shares.items() if share is not None)
    return f"{layer}: the judge {_STANDINGS[record.standing]}." + f" It passes about {known} transcripts." * bool(known)


def judge_lines(labelling: Labelling) -> list[str]:
    evaluation, record = labelling.evaluation, labelling.record
    measurements = stored_measurements(evaluation.store, evaluation.plan.digests.judge)
    lines = [_record_line(layer, layer_record(measurements, layer)) for layer in evaluation.judged_layers]
    return [*lines, f"Its record is in {record.path}. Commit that, so that CI has it."] if measurements else lines


def judge_audit_grid(audit: JudgeAudit) -> Grid:
    rows = [
        [layer, kind, str(tally.judged), str(tally.caught), percent(tally.caught / tally.judged)]
        for layer, total in audit.layers.items()
        for kind, tally in (audit.faults.get(layer, {}) | {"all": total}).items()
        if tally.judged
    ]
    return Grid(["Layer", "Planted fault", "Judged", "Caught", "Share"], rows)


def judge_audit_lines(audit: JudgeAudit) -> list[str]:
    few = [layer for layer, tally in audit.layers.items() if tally.judged < ENOUGH_BAD]
    lines = [
        audit.without_verdict and f"{audit.without_verdict:,} got no verdict, through an error or the budget.",
        *(f"{layer}: under {ENOUGH_BAD} faults were judged, which is too few to count." for layer in few),
        *(_record_line(layer, record) for layer, record in audit.records.items()),
        spend_line("judge", audit.usage),
        "Planted faults are easier than real ones. They count towards a release, but never correct a rate.",
    ]
    return [line for line in lines if line]


def teaching_grid(teaching: Teaching) -> Grid:
    rows = [
        [
            name,
            str(each.examples),
            str(each.held_out),
            f"{each.before.failed_good} to {each.after.failed_good}",
            f"{each.before.passed_bad} to {each.after.passed_bad}",
        ]
        for name, each in teaching.graders.items()
    ]
    return Grid(["Judge", "Examples", "Held-out labels", "Good but failed", "Bad but passed"], rows)


_TAUGHT: dict[Outcome, str] = {
    "helped": "The examples helped.",
    "no clear change": "The examples made no clear change. More labels would tell.",
    "more lenient": "With the examples the judge makes fewer mistakes, but passes more bad transcripts.",
    "made it worse": "The examples made the judge worse.",
}


def teaching_lines(teaching: Teaching, path: Path) -> list[str]:
    return [
        spend_line("judge", teaching.usage),
        f"Of the held-out transcripts, {teaching.mended} were mended and {teaching.broken} broken "
        f"(p = {teaching.p_value:.3g}). {_TAUGHT[teaching.outcome]}",
        f"To use them, set judge.examples to {path}. That makes another judge: `regrade`, then `review` to measure it."
        if teaching.outcome == "helped"
        else f"They are in {path}, and are not in use.",
    ]
