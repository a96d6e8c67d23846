"""Tells the gate which files the agent reads and writes, since what it reads is part of what was evaluated."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import is_installed
from eval_pipeline.trials.worker.ownership import CURRENT_TRIAL

_WRITING = os.O_WRONLY | os.O_RDWR
_STARTS_A_PROCESS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
_WATCHED = frozenset(["open", "os.scandir", "os.listdir", "os.rename", "os.remove", *_STARTS_A_PROCESS])


class FileWatcher:
    def __init__(self, report: Callable[[str, bool], None]) -> None:
        """`report` is given each path before it is first used, and again if the agent goes on to write it."""
        self._report, self._worker, self._since = report, os.getpid(), time.time()
        self._written: dict[str, bool] = {}
        self._started_a_process = False

    def _saw(self, name: Any, written: bool) -> None:
        if not isinstance(name, str | bytes | os.PathLike) or os.getpid() != self._worker:
            return
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
        if self._written.get(path) in (True, written) or is_installed(path):
            return
        if not written and self._started_a_process:
            # What a child process writes cannot be seen from here.
            with suppress(OSError, ValueError):
                written = Path(path).stat().st_mtime > self._since
        self._report(path, written)
        # Only now, or another thread could read a key from it and reply before the gate knew to hide that key.
        self._written[path] = written or self._written.get(path, False)

    def _saw_command(self, words: Any, folder: Any = None) -> None:
        for each in words if isinstance(words, list | tuple) else [words]:
            for word in os.fsdecode(each).split() if isinstance(each, str | bytes | os.PathLike) else ():
                path = Path(os.fsdecode(folder or ""), word.strip("'\""))
                # Any other argument is as likely to be a file that the command writes.
                is_a_script = path.suffix in (".py", ".sh", ".js", ".mjs", ".ts") or os.access(path, os.X_OK)
                if is_a_script and os.path.isfile(path):  # noqa: PTH113
                    self._saw(path, written=False)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        if event == "open":
            self._saw(args[0], written=bool(args[2] & _WRITING))
        elif event in ("os.scandir", "os.listdir"):
            # Importing lists every folder on the search path.
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self._saw(args[0], written=False)
        elif event in ("os.rename", "os.remove"):
            for name in args[:2]:
                self._saw(name, written=True)
        else:
            if event in ("subprocess.Popen", "os.system"):
                self._saw_command(*(args[1:3] if event == "subprocess.Popen" else args))
            self._started_a_process = True
            if (trial := CURRENT_TRIAL.get()) and not trial.in_environment:
                trial.started_a_process = True
