"""The audit of a suite, as plain text."""

from eval_pipeline.reporting.figures import percent
from eval_pipeline.reporting.text import Grid
from eval_pipeline.review.audit import Audit

_MOST_LISTED = 25


def audit_grid(audit: Audit) -> Grid:
    rows = [[kind, str(count), str(audit.caught[kind])] for kind, count in audit.mutants.items() if count]
    return Grid(
        ["Mutant", "Made", "Caught"], [*rows, ["all", str(sum(audit.mutants.values())), percent(audit.catch_rate)]]
    )


def audit_lines(audit: Audit) -> list[str]:
    lists = {
        "Not audited, for want of a passing transcript (run the gate)": audit.unaudited_cases,
        "Tools that no case expects": audit.uncovered_tools,
        "Tools that no case rules out": audit.tools_without_negative_case,
    }
    leaks = list(audit.let_through.items())[:_MOST_LISTED]
    return [
        *(f"{case_id} lets through: {', '.join(kinds)}" for case_id, kinds in leaks),
        *(f"{title}: {', '.join(names[:_MOST_LISTED])}" for title, names in lists.items() if names),
        *audit.gaps,
        *(f"Near-duplicates: {', '.join(group[:_MOST_LISTED])}" for group in audit.near_duplicates[:_MOST_LISTED]),
    ]
