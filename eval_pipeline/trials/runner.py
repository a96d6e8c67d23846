"""Runs trials concurrently, and runs again those that another trial took down with it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.adapters.base import Adapter, Suspects
from eval_pipeline.trials.trial import Trial, User

Job = tuple[Case, int]
Keep = Callable[[Transcript], None]
_WATCH_EVERY_S = 0.05
# After these, a trial runs alone, so that an agent which crashes often cannot starve it.
_ATTEMPTS_IN_COMPANY = 2


@dataclass(frozen=True)
class TrialRunner:
    adapter: Adapter
    concurrency: int
    user: User

    def run(self, jobs: Iterable[Job], finished: Keep, interrupted: Keep) -> None:
        """Call `finished`, from any thread, once for each job taken. Jobs are taken as threads come free.

        An attempt that is cut short and made again goes to `interrupted` first: what it did wrong still counts.
        """
        _Pool(self, iter(jobs), finished, interrupted).run()

    def collect(self, jobs: Iterable[Job]) -> tuple[list[Transcript], list[Transcript]]:
        """The finished trials, and the interrupted attempts."""
        finished: list[Transcript] = []
        interrupted: list[Transcript] = []
        self.run(jobs, finished.append, interrupted.append)
        return finished, interrupted


class _GivenUp(Exception):
    """The watchdog has reported this thread's trial, and another thread has taken its place."""


class _Pool:
    def __init__(self, runner: TrialRunner, jobs: Iterator[Job], finished: Keep, interrupted: Keep) -> None:
        self._runner, self._jobs, self._finished, self._interrupted = runner, jobs, finished, interrupted
        self._taking = threading.Lock()
        self._state = threading.Lock()
        self._running: set[Trial] = set()
        self._threads = runner.concurrency
        self._over = threading.Event()
        self._broke: BaseException | None = None

    def _take(self) -> Job | None:
        with self._taking:
            return None if self._over.is_set() else next(self._jobs, None)

    def _claim(self, trial: Trial) -> bool:
        """Only one of a trial's thread and the watchdog may report it."""
        with self._state:
            unclaimed = trial in self._running
            self._running.discard(trial)
            return unclaimed

    def _attempt(self, job: Job, alone: bool) -> Trial:
        trial = Trial(self._runner.adapter, *job, self._runner.user)
        with self._state:
            self._running.add(trial)
        trial.play(alone)
        if not self._claim(trial):
            trial.release()
            raise _GivenUp
        return trial

    def _try_suspect(self, job: Job, suspects: Suspects, crash: str) -> None:
        """If the crash comes back for none of the suspects, they all stay errors: it is never simply forgotten."""
        trial = self._attempt(job, alone=True)
        transcript, culprit = trial.transcript, bool(trial.conversation and trial.conversation.ended_its_process)
        if failed := bool(transcript.failure):
            self._finished(transcript)
        trial.release()
        if not suspects.cleared(culprit) and not failed:
            transcript.error_after_last_turn |= not transcript.error
            transcript.error, transcript.suspected = crash, True
        if not failed:
            self._finished(transcript)

    def _see_through(self, job: Job) -> None:
        for attempt in range(_ATTEMPTS_IN_COMPANY + 1):
            trial = self._attempt(job, alone := attempt == _ATTEMPTS_IN_COMPANY)
            transcript, suspects = trial.transcript, trial.lost and trial.lost.suspects
            if suspects:
                transcript.error = f"{transcript.error}, and which trial caused that is not known"
                transcript.suspected = True
            done = alone or not trial.lost
            (self._finished if done else self._interrupted)(transcript)
            trial.release()
            if done:
                return
            if suspects:
                self._try_suspect(job, suspects, str(transcript.error))
                return

    def _work(self, inherited: Transcript | None) -> None:
        try:
            if inherited:
                self._finished(inherited)
            while job := self._take():
                self._see_through(job)
        except _GivenUp:
            return
        except BaseException as error:
            self._broke = self._broke or error
            self._over.set()
        with self._state:
            self._threads -= 1
            if not self._threads:
                self._over.set()

    def _start_thread(self, inherited: Transcript | None = None) -> None:
        threading.Thread(target=self._work, args=[inherited], daemon=True).start()

    def _in_flight(self) -> list[Trial]:
        with self._state:
            return list(self._running)

    def run(self) -> None:
        try:
            for _ in range(self._runner.concurrency):
                self._start_thread()
            while not self._over.wait(_WATCH_EVERY_S):
                for trial in self._in_flight():
                    if (timed_out := trial.give_up_if_late()) and self._claim(trial):
                        self._start_thread(timed_out)
        finally:
            self._over.set()
            for trial in self._in_flight():
                if self._claim(trial) and (meter := trial.meter):
                    meter.abandoned = True
        if self._broke:
            raise self._broke
