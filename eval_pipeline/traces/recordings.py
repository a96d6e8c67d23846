"""What `eval-pipeline grade` reads: recorded trials, or telemetry matched to cases."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from eval_pipeline.errors import InputError, shorten
from eval_pipeline.reading.text import json_files
from eval_pipeline.suite.case import Case
from eval_pipeline.traces.containers import read_records
from eval_pipeline.traces.pieces import piece_of
from eval_pipeline.traces.recorded import read_recorded_trials
from eval_pipeline.traces.sessions import Session, group_by_session, rebuild
from eval_pipeline.transcript import Transcript


def _is_telemetry(path: Path) -> bool:
    with suppress(InputError):
        first = next(read_records(path), None)
        return isinstance(first, dict) and "messages" not in first and "case_id" not in first
    return False


def _case_id(session: Session, by_inputs: dict[tuple[str, ...], list[Case]], place: str) -> str:
    if named := session.labels.get("eval.case_id"):
        return named
    inputs = tuple(turn.input.strip() for turn in session.transcript.turns)
    fits = [
        case
        for case in by_inputs.get(inputs, [])
        if all(case.context.get(key, value) == value for key, value in session.context.items())
    ]
    if len(fits) != 1:
        raise InputError(
            f"{place}: {len(fits) or 'no'} cases have its user messages ({shorten(repr(list(inputs)), 200)}). "
            "Add the case, or set the span attribute eval.case_id."
        )
    return fits[0].id


def _from_telemetry(location: Path, files: list[Path], suite: Sequence[Case]) -> Iterator[tuple[str, Transcript]]:
    by_inputs: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in suite:
        by_inputs[tuple(text.strip() for text in case.inputs)].append(case)
    trials: Counter[str] = Counter()
    pieces = filter(None, (piece_of(record, briefed=True) for path in files for record in read_records(path)))
    for session_id, group in group_by_session(pieces):
        session, place = rebuild(session_id, group), f"{location}: session {session_id}"
        if session.transcript.error and "eval.case_id" not in session.labels:
            raise InputError(
                f"{place}: {session.transcript.error}. For the split layout, pass a folder with both files."
            )
        case_id = _case_id(session, by_inputs, place)
        yield place, session.transcript.model_copy(update={"case_id": case_id, "trial": trials[case_id]})
        trials[case_id] += 1


def read_recording(location: Path, suite: Sequence[Case]) -> Iterator[tuple[str, Transcript]]:
    files = json_files(location)
    telemetry = [path for path in files if _is_telemetry(path)]
    for path in files:
        if path not in telemetry:
            yield from read_recorded_trials(path)
    yield from _from_telemetry(location, telemetry, suite) if telemetry else ()
