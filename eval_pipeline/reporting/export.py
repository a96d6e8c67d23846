"""One row to a trial, for pandas or a spreadsheet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.files import write_whole
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.grading.grade import Status
from eval_pipeline.reading.tables import write_csv
from eval_pipeline.reading.text import opening


def _rows(evaluation: Evaluation) -> Iterator[dict[str, Any]]:
    evidence = evaluation.evidence
    layers = {name: evidence.layer_statuses(name) for name in evidence.rules.layers.enabled()}
    said = {
        each.key: (each.output, " ".join(call.name for call in each.tool_calls)) for each in evaluation.transcripts()
    }
    for case_id, checklist in evidence.checklists.items():
        for trial, status in enumerate(evidence.case_statuses(case_id)):
            grades = evidence.grades.get((case_id, trial))
            measures = grades.measures if grades else None
            latencies = [each for each in measures.latencies_s if each is not None] if measures else []
            findings = zip(checklist.checks, evidence.findings((case_id, trial), checklist.checks), strict=True)
            output, tools = said.get((case_id, trial), (None, None))
            yield {
                "candidate": evaluation.plan.candidate,
                "case_id": case_id,
                "category": checklist.category,
                "trial": trial,
                "status": status.value,
                **{
                    name: dict(enumerate(map(str, table.get(case_id, [])))).get(trial) for name, table in layers.items()
                },
                "reasons": "; ".join(
                    f"{check.name}: {found.reason}"
                    for check, found in findings
                    if found.status in (Status.FAIL, Status.ERROR)
                ),
                "latency_s": sum(latencies) if latencies else None,
                "input_tokens": measures and measures.usage.input_tokens,
                "output_tokens": measures and measures.usage.output_tokens,
                "cost_usd": measures and measures.usage.cost_usd,
                "tools": tools,
                "output": output,
            }


def export_trials(evaluation: Evaluation, path: Path) -> int:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: name a .csv or a .parquet file.")
    rows = list(_rows(evaluation))
    if path.suffix.lower() == ".csv":
        write_csv(path, list(rows[0]), (list(row.values()) for row in rows))
    else:
        import pandas

        with opening(path):
            write_whole(path, pandas.DataFrame(rows).to_parquet())
    return len(rows)
