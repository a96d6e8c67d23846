"""What `eval-pipeline grade` reads: recorded trials, or telemetry matched to cases."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.suite.case import Case
from eval_pipeline.traces.files import documents, refuse, telemetry_files
from eval_pipeline.traces.reading import records_in, spans_in
from eval_pipeline.traces.recorded import read_recorded_trials
from eval_pipeline.traces.sessions import Session, group_by_session, rebuild
from eval_pipeline.traces.span import Span, as_list, as_mapping
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.traces.turns import NO_TURN
from eval_pipeline.transcript import Transcript

_ADVICE = "Check that the instrumentation records messages. For the split layout, pass a folder with both files."


def _holds_trials(path: Path) -> bool:
    """Going by its first entry."""
    with suppress(InputError):
        first = next((entry for each in documents(path, lambda _: None) for entry in as_list(each.value)), None)
        return isinstance(first, dict) and not first.keys().isdisjoint({"messages", "case_id"})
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


def _records(files: list[Path]) -> Iterator[TraceRecord]:
    for path in files:
        for document in documents(path):
            yield from records_in(document.value, document.place, refuse)


def _what_it_holds(files: list[Path]) -> str:
    """For files with no conversation in them."""
    if not files:
        return "it has no .json, .jsonl or .ndjson file"
    scopes: Counter[str] = Counter()
    keys: list[str] | None = None
    logs = 0
    for value in (each.value for path in files for each in documents(path) if each.value is not None):
        keys = keys or list(as_mapping(next(iter(as_list(value)), None))) or ["none"]
        spans = [each for each in spans_in(value) if isinstance(each, Span)]
        logs += sum(each.is_log for each in spans)
        scopes.update(each.scope or "an unnamed library" for each in spans if not each.is_log)
    if scopes:
        return (
            f"it has {scopes.total():,} spans, from {shorten(', '.join(scopes), 200)}, but none of an agent, a model "
            "call or a tool call. See docs/traces.md for the instrumentations that are read"
        )
    if logs:
        return f"it has {logs:,} log records but no spans. For the split layout, pass a folder with both files"
    if not keys:
        return "it is empty"
    return (
        f"it is JSON (with the keys: {shorten(', '.join(keys), 200)}), but neither recorded trials, which have "
        "case_id, trial and messages on each line, nor spans in a container that docs/traces.md lists"
    )


def _from_telemetry(location: Path, files: list[Path], suite: Sequence[Case]) -> Iterator[tuple[str, Transcript]]:
    by_inputs: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in suite:
        by_inputs[tuple(text.strip() for text in case.inputs)].append(case)
    trials: Counter[str] = Counter()
    spanless = None
    for session_id, group in group_by_session(_records(files)):
        session, place = rebuild(session_id, group, settled=True), f"{location}: session {session_id}"
        if not session.transcript.turns:
            spanless = spanless or (any(record.kind != "other" for record in group) and place)
            continue
        try:
            case_id = _case_id(session, by_inputs, place)
        except InputError:
            if error := session.transcript.error:
                raise InputError(f"{place}: {error}. {_ADVICE}") from None
            raise
        yield place, session.transcript.model_copy(update={"case_id": case_id, "trial": trials[case_id]})
        trials[case_id] += 1
    if spanless and trials:
        raise InputError(f"{spanless}: {NO_TURN}.")


def read_recording(location: Path, suite: Sequence[Case]) -> Iterator[tuple[str, Transcript]]:
    files = telemetry_files(location)
    recorded = [path for path in files if _holds_trials(path)]
    telemetry = [path for path in files if path not in recorded]
    found = False
    for entry in chain(*map(read_recorded_trials, recorded), _from_telemetry(location, telemetry, suite)):
        found = True
        yield entry
    if not found:
        raise InputError(f"{location}: {_what_it_holds(files)}.")
