"""Runs a program, and measures it from outside."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from eval_pipeline_tests.projects import Sandbox

CLI = str(Path(sys.executable).with_name("eval-pipeline"))
PEERS = Path(__file__).with_name("peers")
PEERS_PYTHON = Path(__file__).parents[1] / ".venv-peers/bin/python"


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    code: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(folder: Path, *command: object, allowed: tuple[int, ...] = (0,), **environment: str) -> Measured:
    with tempfile.TemporaryFile("w+") as output:
        started = time.monotonic()
        arguments = [str(part) for part in command]
        process = subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=output, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        result = Measured(time.monotonic() - started, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
        output.seek(0)
        if result.code not in allowed:
            raise RuntimeError(f"{arguments} exited {result.code}:\n{output.read()[-3000:]}")
    return result


@contextmanager
def scratch_project() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as folder:
        yield Sandbox(Path(folder))
