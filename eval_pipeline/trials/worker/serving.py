"""Plays the turns that the gate asks for, each trial on a thread of its own, and times them."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from eval_pipeline.errors import InputError, raised_at, spelled_out
from eval_pipeline.models.faults import causes, outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.privacy.scrubbing import secrets_in_environment
from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.channel import HEARTBEAT_S, Channel, Message
from eval_pipeline.trials.worker.host import Host
from eval_pipeline.trials.worker.ownership import CURRENT_TRIAL, RunningTrial, stop_thread

# The gate shortens it further, once it has scrubbed it.
_LONGEST_MESSAGE = 20_000
_TIME_TO_UNWIND_S = 0.2


def blame_for(error: BaseException) -> Message:
    mistake = next((cause for cause in causes(error) if isinstance(cause, InputError)), None)
    outside = outside_cause(error)
    return {
        "blame": "config" if mistake else "outside" if outside else "agent",
        "message": spelled_out(mistake or outside or error)[:_LONGEST_MESSAGE],
        "place": raised_at(error),
    }


class Server:
    def __init__(self, host: Host, channel: Channel, table: ThreadTable, timeout_s: float) -> None:
        self._host, self._channel, self._table, self._timeout_s = host, channel, table, timeout_s
        self._inboxes: dict[int, SimpleQueue[Message]] = {}
        self._trials: dict[int, RunningTrial] = {}
        self._threads = ThreadPoolExecutor(2048)
        self._deciding = threading.Lock()
        self._environment: object = None

    def share_secrets(self) -> None:
        """An agent may load keys of its own, as python-dotenv does, and the gate must keep those out too."""
        # Copying the mapping itself would decode every entry, on every turn.
        if (now := getattr(os.environ, "_data", None) or dict(os.environ)) != self._environment:
            self._environment = dict(now)
            self._channel.send(event="secrets", values=secrets_in_environment(self._host.settings["secrets"]))

    def _finish(self, trial: RunningTrial, meter: Meter, outcome: Message) -> None:
        self.share_secrets()
        usage = [each.model_dump() for each in meter.calls]
        self._channel.send(id=trial.id, event="done", latency_s=meter.elapsed(), usage=usage, **outcome)

    def _timed(self, trial: RunningTrial, work: Callable[[], Message | None], report: bool = True) -> bool:
        """False if it raised or timed out. With `report` off, only that is reported."""
        trial.meter = meter = Meter()
        try:
            with meter.active():
                outcome = {"result": work()}
        # An agent may call sys.exit or raise CancelledError, and neither may end the worker.
        except BaseException as error:
            outcome = blame_for(error)
        with self._deciding:
            if trial.timed_out_at:
                return False
            trial.meter = None
        if report or "blame" in outcome:
            self._finish(trial, meter, outcome)
        return "result" in outcome

    def _converse(self, trial: RunningTrial, inbox: SimpleQueue[Message], request: Message) -> None:
        hosted = self._host.open(trial, request["context"], request["session_id"])
        going = self._timed(trial, hosted.build, report=False)
        while going and request["do"] == "respond":
            going = self._timed(trial, partial(hosted.respond, request["messages"]))
            request = inbox.get()
        hosted.close()

    def _serve(self, trial: RunningTrial, inbox: SimpleQueue[Message]) -> None:
        token = CURRENT_TRIAL.set(trial)
        try:
            with self._table.listing(trial.id):
                if (request := inbox.get())["do"] == "respond":
                    self._converse(trial, inbox, request)
                else:
                    self._timed(trial, partial(self._host.answer, request))
        finally:
            CURRENT_TRIAL.reset(token)
            if not trial.timed_out_at:
                del self._trials[trial.id]

    def _time_out(self, trial: RunningTrial) -> None:
        with self._deciding:
            meter = trial.meter
            if not meter or meter.elapsed() <= self._timeout_s or self._host.holds_up(trial):
                return
            trial.timed_out_at, meter.abandoned = time.monotonic(), True
        self._finish(trial, meter, {"blame": "timeout"})

    def _keep_stopped(self, trial: RunningTrial, since: float) -> None:
        """The other trials may finish in this process only if this one can do nothing more."""
        unwinding = self._host.cancel(trial)
        if trial.started_a_process or (unwinding and time.monotonic() - since > _TIME_TO_UNWIND_S):
            self._channel.send(event="unstoppable")
        elif not unwinding:
            # Not in the middle of a message.
            with self._channel.writing:
                for thread in self._table.threads_of(trial.id):
                    stop_thread(thread)

    def _watch(self) -> None:
        while True:
            time.sleep(HEARTBEAT_S)
            for trial in list(self._trials.values()):
                if not trial.timed_out_at:
                    self._time_out(trial)
                if trial.timed_out_at:
                    self._keep_stopped(trial, trial.timed_out_at)
            self._channel.send(event="heartbeat")

    def serve(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        for message in self._channel:
            if (number := message.get("id")) is None:
                self._host.notice(message)
            elif message["do"] == "close":
                if inbox := self._inboxes.pop(number, None):
                    inbox.put(message)
            else:
                if number not in self._inboxes:
                    self._inboxes[number], self._trials[number] = SimpleQueue(), RunningTrial(number)
                    self._threads.submit(self._serve, self._trials[number], self._inboxes[number])
                self._inboxes[number].put(message)
