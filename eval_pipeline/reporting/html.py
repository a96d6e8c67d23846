"""The report: one file that needs no network, and opens quickly however many trials it holds."""

import base64
import gzip
import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic_core import to_json

from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import figures
from eval_pipeline.reporting.text import printable

_PER_CHUNK = 200
_loader = PackageLoader("eval_pipeline.reporting")
_templates = Environment(loader=_loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def _packed(value: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(value, inf_nan_mode="strings"), 3, mtime=0)).decode()


def _chunks(items: Iterable[Any]) -> Iterator[str]:
    remaining = iter(items)
    while batch := list(islice(remaining, _PER_CHUNK)):
        yield _packed(batch)


def render_page(name: str, **values: Any) -> str:
    """A page with its script and style inside it. Every page draws transcripts with the same script."""

    def source(*files: str) -> str:
        return "\n".join(_loader.get_source(_templates, file)[0] for file in files)

    script = source("transcript.js", f"{name}.js")
    return _templates.get_template(f"{name}.html").render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=source("page.css", f"{name}.css"),
        **values,
    )


def curves_svg(verdict: Verdict) -> str:
    layers = {name: layer for name, layer in verdict.layers.items() if layer.pass_hat_k}
    return _templates.get_template("curves.svg").render(layers=layers, k=verdict.k)


def render_report(evaluation: Evaluation, verdict: Verdict, comparison: Comparison | None) -> str:
    evidence = evaluation.evidence
    positions = {case_id: [-1] * len(evidence.trials(case_id)) for case_id in evidence.checklists}

    def trials() -> Iterator[Any]:
        for position, transcript in enumerate(evaluation.transcripts()):
            positions[transcript.case_id][transcript.trial] = position
            yield transcript, evidence.findings_by_name(transcript.key)

    trial_chunks = list(_chunks(trials()))
    index = [
        [case_id, checklist.category, "".join(each[0] for each in evidence.case_statuses(case_id)), positions[case_id]]
        for case_id, checklist in evidence.checklists.items()
    ]
    return render_page(
        "report",
        verdict=verdict,
        plan=evaluation.plan,
        decided=f"{datetime.fromtimestamp(verdict.decided_at, UTC):%d %b %Y, %H:%M} UTC",
        comparison=comparison,
        figures=figures,
        printable=printable,
        curves=curves_svg(verdict),
        per_chunk=_PER_CHUNK,
        chunks={"index": [_packed(index)], "cases": _chunks(evaluation.suite.cases), "trials": trial_chunks},
    )
