"""Runs a program, and measures it from outside."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from eval_pipeline_tests.projects import Sandbox

CLI = str(Path(sys.executable).with_name("eval-pipeline"))
PEERS = Path(__file__).with_name("peers")
PEERS_PYTHON = Path(__file__).parents[1] / ".venv-peers/bin/python"


# A child starts out with its parent's peak memory, so the parent must be a small one.
_WATCHER = """
import resource, subprocess, sys, time
started = time.monotonic()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print([time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, code])
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    code: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(folder: Path, *command: object, allowed: tuple[int, ...] = (0,), **environment: str) -> Measured:
    with tempfile.TemporaryFile("w+") as output:
        arguments = [str(part) for part in command]
        watcher = [sys.executable, "-S", "-c", _WATCHER, *arguments]
        result = Measured(
            *json.loads(subprocess.check_output(watcher, cwd=folder, stderr=output, env=os.environ | environment))
        )
        output.seek(0)
        if result.code not in allowed:
            raise RuntimeError(f"{arguments} exited {result.code}:\n{output.read()[-3000:]}")
    return result


@contextmanager
def scratch_project() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as folder:
        yield Sandbox(Path(folder))
