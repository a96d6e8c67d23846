"""Starts a worker: takes over its descriptors, imports the agent, and serves until the gate hangs up."""

import atexit
import gc
import os
import sys

from eval_pipeline.common.user_code import importing_from_source
from eval_pipeline.privacy.scrubbing import secrets_in_environment
from eval_pipeline.trials.worker.blame import ThreadTable, leave_last_words
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.environment import Environment
from eval_pipeline.trials.worker.file_use import FileWatcher
from eval_pipeline.trials.worker.guardian import start_guardian
from eval_pipeline.trials.worker.host import Host, check_callable, load
from eval_pipeline.trials.worker.ownership import follow_into_threads
from eval_pipeline.trials.worker.serving import Server, blame_for


def _host(settings: Message, channel: Channel, table: ThreadTable) -> Host:
    if settings["agent"].get("strands"):
        from eval_pipeline.trials.worker.strands_host import StrandsHost

        return StrandsHost(settings, channel)
    from eval_pipeline.trials.worker.python_host import PythonHost

    return PythonHost(settings, channel, table)


def _environment(settings: Message, host: Host) -> Environment | None:
    if (reference := settings["environment"]) is None:
        return None
    make = load(reference, settings)
    check_callable(make, f"environment {reference}", ["setup", "context"], {})
    return Environment(reference, make, host.channel, host.wait)


def _take_descriptors(requests: int, replies: int, lifeline: int) -> Channel:
    start_guardian(lifeline, [requests, replies, 0, 1, 2])
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)

    def let_go() -> None:
        """A forked child that kept the pipes would hide this process's death from the gate."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (requests, replies):
            os.dup2(nowhere, descriptor, inheritable=False)
        os.close(nowhere)

    os.register_at_fork(after_in_child=let_go)
    return Channel(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))


def _serve(settings: Message, channel: Channel, table: ThreadTable) -> None:
    try:
        host = _host(settings, channel, table)
        server = Server(host, _environment(settings, host), channel, table)
    except BaseException as error:
        channel.send(event="secrets", values=secrets_in_environment(settings["secrets"]))
        channel.send(event="started", **blame_for(error))
        return
    server.share_secrets()
    channel.send(event="started")
    server.serve()
    # Such as flushing spans. An ordinary exit would first wait for the agent's threads, perhaps for ever.
    atexit._run_exitfuncs()


def main(requests: int, replies: int, lifeline: int, threads: int) -> None:
    exit_now, channel = os._exit, _take_descriptors(requests, replies, lifeline)
    # Until now stderr has gone to the gate, to explain an interpreter that cannot get this far.
    leave_last_words(os.dup(2))
    os.dup2(1, 2)
    settings, table = next(iter(channel)), ThreadTable(threads)
    sys.path[:] = [settings["folder"], *(settings["path"] or filter(None, sys.path))]
    sys.argv = [settings["target"]]
    follow_into_threads(table)
    sys.addaudithook(FileWatcher(lambda path, written: channel.send(event="file", path=path, written=written)).audit)
    # Most of what is imported lives for good, and the collector would only walk it over and over.
    gc.set_threshold(100_000)
    with importing_from_source():
        _serve(settings, channel, table)
    exit_now(0)
