"""Runs trials concurrently, each with a fresh session and a timeout."""

import copy
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Protocol

from eval_pipeline.errors import InputError, describe, raised_at
from eval_pipeline.models.faults import causes, outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.models.usage import total_usage
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.adapters.base import Adapter

Job = tuple[Case, int]
_WATCH_EVERY_S = 0.05
# Lets an adapter that can cancel its own work do so before its thread is given up.
_GRACE_S = 0.1


class Simulator(Protocol):
    def messages(self, case: Case, transcript: Transcript) -> Iterator[str]: ...


@contextmanager
def silenced(active: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if active:
            sink = stack.enter_context(Path(os.devnull).open("w", errors="replace"))
            stack.enter_context(redirect_stdout(sink))
            stack.enter_context(redirect_stderr(sink))
        yield


class _Trial:
    def __init__(self, adapter: Adapter, case: Case, number: int) -> None:
        self._adapter = adapter
        self._case = case
        self.meter: Meter | None = None
        """Set while the agent's clock is running."""
        self.transcript = Transcript(
            case_id=case.id, trial=number, session_id=str(uuid.uuid4()), started_at=time.time()
        )

    def _stop_clock(self, turn: Turn, meter: Meter) -> None:
        turn.latency_s = meter.elapsed()
        turn.usage = turn.usage or (total_usage(meter.calls) if meter.calls else None)

    def _timeout_message(self) -> str:
        return f"turn {len(self.transcript.turns) or 1}: timed out after {self._adapter.config.timeout_s:g} s"

    def _converse(self, messages: Iterable[str]) -> None:
        turns = self.transcript.turns
        self.meter = meter = Meter()
        conversation = self._adapter.open(copy.deepcopy(self._case.context), self.transcript.session_id)
        self.meter = None
        try:
            for text in messages:
                if meter.abandoned:
                    return
                turns.append(turn := Turn(input=text))
                self.meter = meter = Meter()
                try:
                    with meter.active():
                        conversation.respond(turn, turns[:-1])
                finally:
                    self.meter = None
                    self._stop_clock(turn, meter)
                if (turn.latency_s or 0) > self._adapter.config.timeout_s:
                    self.transcript.failure = self._timeout_message()
                    return
        finally:
            conversation.finish(turns)

    def play(self, simulator: Simulator | None) -> None:
        case, transcript = self._case, self.transcript
        try:
            self._converse(simulator.messages(case, transcript) if case.goal and simulator else case.inputs)
        # An agent may call sys.exit or raise CancelledError, and neither may end the run.
        except BaseException as error:
            self.meter = None
            if mistake := next((cause for cause in causes(error) if isinstance(cause, InputError)), None):
                raise mistake from None
            where = f"turn {len(transcript.turns) or 1}"
            if outside := outside_cause(error):
                transcript.error = f"{where}: {describe(outside)}"
            else:
                transcript.failure = f"{where}: {describe(error)}{raised_at(error)}"

    def give_up_if_late(self) -> Transcript | None:
        meter = self.meter
        if meter is None or meter.elapsed() <= self._adapter.config.timeout_s + _GRACE_S:
            return None
        meter.abandoned = True
        # A copy, because the abandoned thread may still write to the original.
        transcript = self.transcript.model_copy(deep=True, update={"failure": self._timeout_message()})
        if transcript.turns:
            self._stop_clock(transcript.turns[-1], meter)
        return transcript


class TrialRunner:
    """Threads, because a hung agent cannot be cancelled: its thread is left behind and another takes over."""

    def __init__(self, adapter: Adapter, concurrency: int, simulator: Simulator | None = None) -> None:
        self._adapter = adapter
        self._concurrency = concurrency
        self._simulator = simulator

    def run(self, jobs: Iterable[Job], finished: Callable[[Transcript], None]) -> None:
        """Call `finished`, from any thread, once for each job taken. Jobs are taken as workers come free."""
        with silenced(not self._adapter.config.show_output):
            _Pool(self._adapter, self._simulator, iter(jobs), finished).run(self._concurrency)

    def collect(self, jobs: Iterable[Job]) -> list[Transcript]:
        transcripts: list[Transcript] = []
        self.run(jobs, transcripts.append)
        return transcripts


class _Pool:
    def __init__(
        self, adapter: Adapter, simulator: Simulator | None, jobs: Iterator[Job], finished: Callable[[Transcript], None]
    ) -> None:
        self._adapter, self._simulator, self._jobs, self._finished = adapter, simulator, jobs, finished
        self._taking = threading.Lock()
        self._state = threading.Lock()
        self._running: set[_Trial] = set()
        self._workers = 0
        self._over = threading.Event()
        self._broke: BaseException | None = None

    def _take(self) -> _Trial | None:
        with self._taking:
            job = None if self._over.is_set() else next(self._jobs, None)
        return job and _Trial(self._adapter, *job)

    def _claim(self, trial: _Trial) -> bool:
        """Only one of a trial's worker and the watchdog may report it."""
        with self._state:
            unclaimed = trial in self._running
            self._running.discard(trial)
            return unclaimed

    def _work(self, inherited: Transcript | None) -> None:
        try:
            if inherited:
                self._finished(inherited)
            while trial := self._take():
                with self._state:
                    self._running.add(trial)
                trial.play(self._simulator)
                if not self._claim(trial):
                    return
                self._finished(trial.transcript)
        except BaseException as error:
            self._broke = self._broke or error
            self._over.set()
        with self._state:
            self._workers -= 1
            if not self._workers:
                self._over.set()

    def _start_worker(self, inherited: Transcript | None = None) -> None:
        threading.Thread(target=self._work, args=[inherited], daemon=True).start()

    def _in_flight(self) -> list[_Trial]:
        with self._state:
            return list(self._running)

    def run(self, concurrency: int) -> None:
        self._workers = concurrency
        try:
            for _ in range(concurrency):
                self._start_worker()
            while not self._over.wait(_WATCH_EVERY_S):
                for trial in self._in_flight():
                    if (timed_out := trial.give_up_if_late()) and self._claim(trial):
                        self._start_worker(timed_out)
        finally:
            self._over.set()
            for trial in self._in_flight():
                if self._claim(trial) and (meter := trial.meter):
                    meter.abandoned = True
        if self._broke:
            raise self._broke
