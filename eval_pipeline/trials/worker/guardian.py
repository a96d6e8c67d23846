"""A small process that ends the worker and all that it started, however the gate itself ends."""

import os
import signal
from contextlib import suppress
from pathlib import Path

MARK = "EVAL_PIPELINE_WORKER"
"""An environment variable, by which a descendant is known even after it leaves the process group."""


def _kill_marked(mark: bytes) -> None:
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(path.name) != os.getpid() and mark in (path / "environ").read_bytes().split(b"\0"):
                os.kill(int(path.name), signal.SIGKILL)


def start_guardian(lifeline: int, shared: list[int]) -> None:
    """The guardian acts when the gate's end of `lifeline` closes. It keeps none of the `shared` descriptors."""
    if os.fork():
        os.close(lifeline)
        return
    try:
        for descriptor in shared:
            os.close(descriptor)
        # An agent may signal its own process group.
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(ending, signal.SIG_IGN)
        os.read(lifeline, 1)
        _kill_marked(f"{MARK}={os.environ[MARK]}".encode())
    finally:
        os.killpg(0, signal.SIGKILL)
