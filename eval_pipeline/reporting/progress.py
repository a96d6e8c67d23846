"""Shows how far the trials have got: a bar in a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from eval_pipeline.evaluation.execution import Progress

_LINES, _LONGEST_SILENCE_S = 5, 30


class TrialCount(Progress):
    def __init__(self, total: int) -> None:
        self.total, self.done, self.failed = total, 0, 0
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def add(self, trials: int) -> None:
        self.total += trials

    def advance(self, failed: bool) -> None:
        with self._lock:
            self.done, self.failed = self.done + 1, self.failed + failed
            self.changed()

    def changed(self) -> None:
        if self.done * _LINES // self.total > (self.done - 1) * _LINES // self.total:
            self.log()

    def log(self) -> None:
        seconds = time.monotonic() - self._started
        line = f"Trials: {self.done:,} of {self.total:,}, {self.failed:,} failed so far ({seconds:.0f} s)"
        print(line if self.total else f"Grading ({seconds:.0f} s)", file=sys.stderr, flush=True)


class _Bar(TrialCount):
    def __init__(self, total: int, bar: progress.Progress) -> None:
        super().__init__(total)
        self._bar, self._task = bar, bar.add_task("Trials", total=total)

    def changed(self) -> None:
        self._bar.update(self._task, completed=self.done, total=self.total, description=f"{self.failed:,} failed")


@contextmanager
def trial_progress(total: int) -> Iterator[TrialCount]:
    console = Console(file=sys.stderr)
    # Not the console's own test, which FORCE_COLOR satisfies in a CI log.
    if sys.stderr.isatty() and not console.is_dumb_terminal:
        columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
        bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
        with bar:
            yield _Bar(total, bar)
        return
    count, ended = TrialCount(total), threading.Event()

    def keep_logging() -> None:
        while not ended.wait(_LONGEST_SILENCE_S):
            count.log()

    threading.Thread(target=keep_logging, daemon=True).start()
    try:
        yield count
    finally:
        ended.set()
