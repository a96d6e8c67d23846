"""The report: one file that needs no network, and opens quickly however many trials it holds."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import batched, count
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json

from eval_pipeline.common.errors import shorten
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import changes, figures, headlines, problems
from eval_pipeline.reporting.report_index import case_rows
from eval_pipeline.reporting.text import printable
from eval_pipeline.transcript import Transcript

_PER_CHUNK = 200
_loader = PackageLoader("eval_pipeline.reporting")
_templates = Environment(loader=_loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(value, inf_nan_mode="strings"), 3, mtime=0)).decode()


def _chunks(items: Iterable[Any]) -> Iterator[str]:
    return map(_packed, batched(items, _PER_CHUNK, strict=False))


def render_page(name: str, scripts: Iterable[str] = (), **values: Any) -> str:
    """A page with its script and style inside it. Every page draws transcripts with the same script."""

    def source(*files: str) -> str:
        return "\n".join(_loader.get_source(_templates, file)[0] for file in files)

    script = source("transcript.js", *scripts, f"{name}.js")
    return _templates.get_template(f"{name}.html").render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=source("page.css", f"{name}.css"),
        **values,
    )


def curves_svg(verdict: Verdict) -> str:
    layers = {name: layer for name, layer in verdict.layers.items() if layer.held_pass_k}
    return _templates.get_template("curves.svg").render(layers=layers, k=verdict.k)


def _passes_from_before(evaluation: Evaluation, verdict: Verdict) -> Iterator[Transcript]:
    """For each case that no longer passes at all, a trial that did, if the earlier evaluation is in this store."""
    change, store = verdict.comparison, evaluation.store
    wanted = {*change.newly_failing, *change.flaky_to_failing} if change else set()
    earlier = (
        next((each for each in evaluations(store) if each.name == change.before), None) if change and wanted else None
    )
    for transcript in earlier.transcripts() if earlier else ():
        if (
            earlier
            and transcript.case_id in wanted
            and not (held := earlier.grades[transcript.key]).failures
            and not held.stopped
        ):
            wanted.remove(transcript.case_id)
            yield transcript


def render_report(evaluation: Evaluation, verdict: Verdict) -> str:
    evidence = evaluation.evidence
    rows = {row["id"]: row | {"positions": [-1] * len(row["marks"])} for row in case_rows(evaluation, verdict)}

    def trials() -> Iterator[Any]:
        positions = count()
        for transcript in evaluation.transcripts():
            if transcript.trial < len(own := rows[transcript.case_id]["positions"]):
                own[transcript.trial] = next(positions)
                yield transcript, evidence.findings_by_name(transcript.key)
        for transcript in _passes_from_before(evaluation, verdict):
            rows[transcript.case_id]["earlier"] = next(positions)
            yield transcript, {}

    trial_chunks = list(_chunks(trials()))
    return render_page(
        "report",
        ["trial.js"],
        verdict=verdict,
        plan=evaluation.plan,
        decided=f"{datetime.fromtimestamp(verdict.decided_at, UTC):%d %b %Y, %H:%M} UTC",
        vetoes=problems.veto_lines(verdict),
        figures=figures,
        changes=changes,
        headlines=headlines,
        problems=problems,
        printable=printable,
        shorten=shorten,
        curves=curves_svg(verdict),
        per_chunk=_PER_CHUNK,
        chunks={"index": [_packed([*rows.values()])], "cases": _chunks(evaluation.suite.cases), "trials": trial_chunks},
    )
