"""The layers' figures and the sentences about them that every format shares, as plain text."""

from eval_pipeline.gate.statistics import Interval, clean_cases_needed, demonstrated_rate
from eval_pipeline.gate.verdict import Decision, JudgedResult, LayerResult, Verdict
from eval_pipeline.models.usage import Usage
from eval_pipeline.reporting.text import Grid, counted


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def span(interval: Interval | None) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}" if interval else "-"


def _bar(layer: LayerResult) -> str:
    bars = dict.fromkeys([layer.threshold, layer.pass_k_threshold])
    return " / ".join("100%" if bar == 1 else f"> {bar * 100:g}%" for bar in bars)


def _corrected(judged: JudgedResult) -> str:
    return f"{percent(judged.corrected_rate)} ({span(judged.corrected_interval)})"


def _layer_cells(name: str, layer: LayerResult, k: int) -> dict[str, str | None]:
    """The figures are of the trials that passed or failed. A cell that is None says nothing worth a column."""
    judged, graded = layer.corrected, layer.graded
    not_run = graded.not_run if graded else 0
    return {
        "Layer": name,
        "Verdict": layer.verdict,
        "Thresholds": layer.by_thresholds and {"pass": "met", "fail": "missed"}.get(layer.by_thresholds, "unknown"),
        "Cases": str(layer.cases),
        "Graded": f"{graded.trials:,} of {graded.trials + layer.errors:,}" if graded else None,
        "Rate": percent(judged.raw_rate if judged else layer.held_pass_k.get(1)),
        "Corrected": _corrected(judged) if judged else None,
        f"pass^{k}": percent(layer.held_pass_k.get(k)),
        "95% interval": span(None if judged or graded else layer.pass_k_interval),
        "Needs": _bar(layer),
        "Errors": f"{layer.errors - not_run:,}",
        "Not run": f"{not_run:,}" if not_run else None,
    }


def layer_grid(verdict: Decision) -> Grid:
    rows = [_layer_cells(name, layer, verdict.k) for name, layer in verdict.layers.items()]
    columns = [column for column in (rows[0] if rows else ()) if any(row[column] for row in rows)]
    return Grid(columns, [[row[column] or "-" for column in columns] for row in rows])


def _missed_bar(layer: LayerResult, k: int) -> str:
    bars = [
        ("the pass rate", layer.best_pass_rate, layer.threshold),
        (f"pass^{k}", layer.best_pass_k, layer.pass_k_threshold),
    ]
    for what, figure, bar in bars:
        if figure is not None and figure < 1 and figure <= bar:
            at_best = " at best, whatever the other trials do" if layer.errors else ""
            return f"{what} is {figure:.1%}{at_best}, and must {'be' if bar == 1 else 'beat'} {bar * 100:g}%"
    return ""


def _why_not(layer: LayerResult, decision: Decision) -> str:
    if layer.verdict == "pass" or layer.corrected:
        return ""
    if layer.verdict == "fail":
        missed = "" if layer.by_thresholds else _missed_bar(layer, decision.k)
        return missed or ("" if layer.reason or not layer.by_thresholds else "it is worse than the baseline")
    if not layer.errors or decision.verdict == "fail":
        return ""
    bounds = f"{percent(layer.pass_rate)} to {percent(layer.best_pass_rate)}"
    return f"with {counted(layer.errors, 'trial')} unknown, its pass rate could be anything from {bounds}"


def layer_reasons(decision: Decision) -> list[str]:
    reasons = {name: filter(None, [_why_not(layer, decision), layer.reason]) for name, layer in decision.layers.items()}
    return [f"{name}: {words}" for name, each in reasons.items() if (words := "; ".join(each))]


def _judged_line(name: str, judged: JudgedResult, k: int) -> str:
    sentences = [f"{name}: the rate as judged is {percent(judged.raw_rate)}"]
    if judged.labelled:
        sentences.append(f"People labelled {judged.labelled:,} and overruled {judged.overruled:,}")
    if judged.corrected_by:
        by = "their sample" if judged.corrected_by == "labels" else "the judge's measured errors"
        sentences.append(f"Corrected by {by}, it is {_corrected(judged)}")
    if judged.corrected_by == "measured errors" and judged.corrected_interval == (0, 1):
        sentences.append("To narrow that, measure what the judge misses: review a version that has real faults")
    sentences.append(f"Over the failures that code or people found, pass^{k} is {percent(judged.confirmed_pass_k[k])}")
    return ". ".join(sentences) + "."


def judged_lines(verdict: Decision) -> list[str]:
    """For each layer whose verdict is not simply what its figures say."""
    return [
        _judged_line(name, judged, verdict.k)
        for name, layer in verdict.layers.items()
        if (judged := layer.judged)
        and not (layer.graded and layer.graded.not_run)
        and (judged.labelled or judged.corrected_by or layer.awaits_labels)
    ]


def strength(verdict: Verdict) -> list[str]:
    """What the suite shows about cases that are not in it."""
    lines = []
    for name, layer in verdict.layers.items():
        needed = clean_cases_needed(layer.pass_k_threshold)
        if (
            layer.verdict == "pass"
            and layer.cases
            and needed
            and not layer.corrected
            and not layer.by_thresholds
            and not verdict.partial
        ):
            shown = demonstrated_rate(layer.clean_cases, layer.cases)
            if shown <= layer.pass_k_threshold:
                lines.append(
                    f"{name}: {layer.clean_cases} clean cases of {layer.cases} show a rate above {shown:.1%} with 95% "
                    f"confidence. Showing {layer.pass_k_threshold * 100:g}% takes {needed} cases, all clean."
                )
    return lines


def spend_line(role: str, usage: Usage) -> str:
    cost = "price unknown" if usage.cost_usd is None else f"${usage.cost_usd:,.2f}"
    calls = f"{usage.calls:,} calls, " if usage.calls else ""
    return f"{role}: {calls}{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}"


def measurements(verdict: Verdict) -> list[str]:
    budgets = [budget for layer in verdict.layers.values() for budget in layer.budgets if budget.value is not None]
    spent = [(role, each) for role, each in verdict.spend if each.input_tokens or each.output_tokens or each.cost_usd]
    return [
        *(f"{budget.name}: {budget.value:.3g}, limit {budget.limit:g}" for budget in budgets),
        *(spend_line(role, usage) for role, usage in spent),
    ]
