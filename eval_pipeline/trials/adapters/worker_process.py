"""Starts and ends the operating system's process for a worker, and reads the traces that it leaves."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from typing import IO

import psutil

import eval_pipeline
from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.trials.worker import blame
from eval_pipeline.trials.worker.channel import Channel
from eval_pipeline.trials.worker.guardian import MARK

# Finds this package by its own path, so that the packages installed beside it stay out of the agent's sight.
_START = """
import importlib.util, sys
if sys.version_info < (3, 10): sys.exit("it needs Python 3.10 or later")
sys.path[:] = filter(None, sys.path)
spec = importlib.util.spec_from_file_location("eval_pipeline", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
from eval_pipeline.trials.worker.main import main
main(*map(int, sys.argv[2:]))
"""
_SAMPLE_S = 0.2


def _show(printed: IO[bytes]) -> None:
    with printed:
        for line in printed:
            sys.stderr.write(scrub(line.decode(errors="replace")))


class WorkerProcess:
    def __init__(self, interpreter: str, show_output: bool) -> None:
        self._threads, self._last_words = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._threads.truncate(blame.TABLE_BYTES)
        (requests, to_worker), (from_worker, replies), (lifeline, holding) = os.pipe(), os.pipe(), os.pipe()
        self._requests, self._replies = os.fdopen(to_worker, "wb"), os.fdopen(from_worker, "rb")
        self._lifeline = os.fdopen(holding, "wb")
        self.channel = Channel(self._replies, self._requests)
        passed = [requests, replies, lifeline, self._threads.fileno()]
        try:
            self._process = subprocess.Popen(
                [interpreter, "-u", "-c", _START, eval_pipeline.__file__, *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if show_output else subprocess.DEVNULL,
                stderr=self._last_words,
                pass_fds=passed,
                env=os.environ | {MARK: uuid.uuid4().hex},
                start_new_session=True,
            )
        except OSError as error:
            self.clean_up()
            raise InputError(f"agent.interpreter: cannot run {interpreter}: {error.strerror}.") from None
        finally:
            for descriptor in passed[:3]:
                os.close(descriptor)
        self._shown = threading.Thread(target=_show, args=[self._process.stdout], daemon=True)
        if show_output:
            self._shown.start()

    def hang_up(self) -> None:
        """Asks it to exit."""
        with self.channel.writing, suppress(OSError):
            self._requests.close()

    def kill(self) -> None:
        self._process.kill()

    def _read(self, file: IO[bytes]) -> bytes:
        return os.pread(file.fileno(), blame.TABLE_BYTES * 10, 0)

    def last_words(self) -> str:
        return self._read(self._last_words).decode(errors="replace")

    def trial_that_ended_it(self) -> int | None:
        thread = blame.thread_that_ended_it(self.last_words())
        return next((row.trial for row in blame.read_rows(self._read(self._threads)) if row.thread == thread), None)

    def trial_hogging_it(self) -> int | None:
        """The trial whose thread is busy while the others stand still, as when C code holds the interpreter lock."""
        with suppress(psutil.Error, ValueError, OSError):
            process = psutil.Process(self._process.pid)
            before = {each.id: each.user_time + each.system_time for each in process.threads()}
            time.sleep(_SAMPLE_S)
            used = {each.id: each.user_time + each.system_time - before.get(each.id, 0) for each in process.threads()}
            busiest, rows = max(used, key=used.__getitem__), blame.read_rows(self._read(self._threads))
            if used[busiest] > _SAMPLE_S / 10:
                return next((row.trial for row in rows if row.native_id == busiest), None)
        return None

    def wait(self) -> str:
        """Once its pipe has closed: ends it and its descendants, and says how it went."""
        try:
            code = self._process.wait(timeout=2)
        except subprocess.TimeoutExpired:
            self.kill()
            code = self._process.wait()
        self._lifeline.close()
        # The guardian is last to go, and takes the process group with it.
        with suppress(psutil.Error, OSError):
            for _ in range(400):
                if not any(map(_is_running, self._group())):
                    break
                time.sleep(0.005)
        if self._shown.is_alive():
            self._shown.join(timeout=1)
        return f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"

    def _group(self) -> list[int]:
        members = []
        for pid in psutil.pids():
            with suppress(OSError):
                members += [pid] if os.getpgid(pid) == self._process.pid else []
        return members

    def why_it_did_not_start(self) -> str:
        lines = [line for line in self.last_words().splitlines() if line.strip()]
        return "" if not lines or "Current thread" in self.last_words() else f": {shorten(lines[-1])}"

    def clean_up(self) -> None:
        self.hang_up()
        for file in (self._threads, self._last_words, self._replies, self._lifeline):
            file.close()


def _is_running(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return False
