"""The tables and sentences that every format shares, as plain text."""

from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.statistics import Interval, clean_cases_needed, demonstrated_rate
from eval_pipeline.gate.verdict import CaseResult, Decision, JudgedResult, LayerResult, Verdict
from eval_pipeline.models.usage import Usage
from eval_pipeline.reporting.text import Grid

_MOST_CAUSES = 5
HEADLINES = {"pass": "PASS", "fail": "FAIL: do not ship", "inconclusive": "INCONCLUSIVE: no verdict"}
_AWAITING_PEOPLE = {"fail": "FAIL: do not ship (by judges alone)", "inconclusive": "INCONCLUSIVE: needs review"}


def headline(verdict: Verdict) -> str:
    if verdict.needs_review:
        return _AWAITING_PEOPLE[verdict.verdict]
    limits = [name for name in ("partial", "sampled") if getattr(verdict, name)]
    return HEADLINES[verdict.verdict] + (
        f" ({' and '.join(limits)}, so it cannot release)" if verdict.passed and limits else ""
    )


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def span(interval: Interval | None) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}" if interval else "-"


def _bounded(worst: float | None, best: float | None) -> str:
    return percent(worst) if worst is None or best is None or worst == best else span((worst, best))


def _bar(layer: LayerResult) -> str:
    bars = dict.fromkeys([layer.threshold, layer.pass_k_threshold])
    return " / ".join("100%" if bar == 1 else f"> {bar * 100:g}%" for bar in bars)


def _corrected(judged: JudgedResult) -> str:
    return f"{percent(judged.corrected_rate)} ({span(judged.corrected_interval)})"


def _figure_cells(layer: LayerResult, k: int) -> list[str]:
    if judged := layer.corrected:
        return [percent(judged.raw_rate), _corrected(judged), percent(judged.confirmed_pass_k[k]), "-"]
    all_k = _bounded(layer.pass_hat_k.get(k), layer.best_pass_k)
    return [_bounded(layer.pass_rate, layer.best_pass_rate), "-", all_k, span(layer.pass_k_interval)]


def layer_grid(verdict: Decision) -> Grid:
    columns = ["Layer", "Verdict", "Cases", "Rate", "Corrected", f"pass^{verdict.k}", "95% interval", "Needs", "Errors"]
    rows = [
        [name, layer.verdict, str(layer.cases), *_figure_cells(layer, verdict.k), _bar(layer), str(layer.errors)]
        for name, layer in verdict.layers.items()
    ]
    if not any(layer.corrected for layer in verdict.layers.values()):
        at = columns.index("Corrected")
        for cells in (columns, *rows):
            del cells[at]
    return Grid(columns, rows)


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
        if (judged := layer.judged) and (judged.labelled or judged.corrected_by or layer.awaits_labels)
    ]


def blockers(verdict: Verdict, most: int) -> list[str]:
    lines = [
        *(f"{name}: {layer.reason}" for name, layer in verdict.layers.items() if layer.reason),
        *(f"Veto: {veto}" for veto in verdict.vetoes),
        *(f"Possible veto: {veto}" for veto in verdict.possible_vetoes if verdict.verdict != "fail"),
    ]
    return [*lines[:most], f"And {len(lines) - most:,} more vetoes or limits."] if lines[most:] else lines


def standing(problem: CaseResult) -> str:
    kind = "error" if not problem.failures else "flaky" if problem.passes else "failing"
    return f"{kind}, passed {problem.passes} of {problem.passes + problem.failures + problem.errors}"


def shared_cause_lines(verdict: Verdict) -> list[str]:
    return [
        f"{each.trials:,} trials in {len(each.cases):,} cases failed on {each.cause} "
        f"({', '.join(each.cases[:3])}{', ...' if each.cases[3:] else ''}). If that is harmless, set {each.config}"
        for each in verdict.shared_causes[:_MOST_CAUSES]
    ]


def telling_problems(verdict: Verdict) -> list[CaseResult]:
    """Not the cases that a shared cause explains, nor those that a run which failed and stopped never got to."""
    stopped = verdict.verdict == "fail" and verdict.missing_trials
    explained = {case_id for cause in verdict.shared_causes[:_MOST_CAUSES] for case_id in cause.fully_explained}
    explained -= {case_id for cause in verdict.shared_causes[_MOST_CAUSES:] for case_id in cause.cases}
    return [each for each in verdict.problems if (each.failures or not stopped) and each.case_id not in explained]


def problem_grid(verdict: Verdict, most: int) -> Grid:
    problems = telling_problems(verdict)
    rows = [[each.case_id, standing(each), "; ".join(each.reasons[:1])] for each in problems[:most]]
    if len(problems) > most:
        rows.append([f"and {len(problems) - most:,} more", "", "See the report."])
    return Grid(["Case", "Trials", "Reason"], rows)


def strength(verdict: Verdict) -> list[str]:
    """What the suite shows about cases that are not in it."""
    lines = []
    for name, layer in verdict.layers.items():
        needed = clean_cases_needed(layer.pass_k_threshold)
        if layer.verdict == "pass" and layer.cases and needed and not layer.corrected:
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


def comparison_grid(comparison: Comparison) -> Grid:
    rows = [
        [
            name,
            percent(change.before),
            percent(change.after),
            f"{change.difference * 100:+.1f} points",
            f"{change.interval[0] * 100:+.1f} to {change.interval[1] * 100:+.1f}",
            f"{change.p_value:.3g}",
        ]
        for name, change in comparison.layers.items()
    ]
    rows += [
        [name, f"{change.before:.3g}", f"{change.after:.3g}", f"{change.after - change.before:+.3g}", "", ""]
        for name, change in comparison.measures.items()
        if change.before is not None and change.after is not None
    ]
    return Grid(["Measure", "Before", "After", "Change", "95% interval", "p (sign test)"], rows)


def comparison_lines(comparison: Comparison, most: int = 30) -> list[str]:
    groups = {"failing": comparison.newly_failing, "flaky": comparison.newly_flaky, "passing": comparison.newly_passing}
    return [
        *comparison.warnings,
        *(
            f"Newly {kind} ({len(ids)}): {', '.join(ids[:most])}{', ...' if ids[most:] else ''}"
            for kind, ids in groups.items()
            if ids
        ),
    ]
