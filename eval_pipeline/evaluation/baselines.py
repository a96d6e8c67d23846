"""Reads the scorecard of an earlier evaluation, from a file that `--json` wrote or from the store."""

from pathlib import Path

from pydantic import ValidationError

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.project import Project
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.gate.scorecard import Scorecard, decided
from eval_pipeline.reading.text import parse_json, read_text

_ADVICE = "Write one with `eval-pipeline gate --no-baseline --json FILE`, or from the last run with `regrade`."


def read_scorecard(path: Path) -> Scorecard:
    if not path.exists():
        raise InputError(f"{path}: there is no such file. {_ADVICE}")
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: the file is empty, as it is left by a run that gave no verdict. {_ADVICE}")
    written = parse_json(text, str(path))
    if not isinstance(written, dict) or not written.get("scorecard"):
        raise InputError(f"{path}: this is not a verdict with each case's results. {_ADVICE}")
    try:
        scorecard = Scorecard.model_validate(written["scorecard"])
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: scorecard.{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    if not any(decided(card.trials) for card in scorecard.cases.values()):
        raise InputError(f"{path}: no trial of that run passed or failed. {_ADVICE}")
    return scorecard


def unfit_because(baseline: Scorecard, partial: bool, judged: bool) -> str | None:
    """Where a run of this kind could be worse and yet look no worse."""
    if baseline.unfinished:
        return "that run stopped before its end, so it is no baseline. Write one without --early-stop or a budget."
    if baseline.partial and not partial:
        return "that run was of only some cases, so it is no baseline for them all. Write one from a whole run."
    if baseline.judged_layers and not judged:
        return "that run had a judge and this one has none, so this would look better than it is. Keep one for each."
    return None


def baseline_path(project: Project, request: Request) -> Path | None:
    if request.baseline and request.no_baseline:
        raise InputError("Give --baseline or --no-baseline, and not both.")
    configured = None if request.no_baseline else project.config.baseline
    return Path(request.baseline) if request.baseline else project.resolve(configured) if configured else None


def names_a_file(reference: str) -> bool:
    return reference.lower().endswith(".json") or Path(reference).is_file()
