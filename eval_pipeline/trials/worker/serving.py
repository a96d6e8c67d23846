"""Plays the turns that the gate asks for, each trial on a thread of its own, and times them."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from functools import partial
from queue import SimpleQueue

from eval_pipeline.common.errors import InputError, raised_at, spelled_out
from eval_pipeline.models.faults import causes, outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.privacy.scrubbing import secrets_in_environment
from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.channel import HEARTBEAT_S, LAST_TEARDOWN_S, WORLD_REQUESTS, Channel, Message
from eval_pipeline.trials.worker.environment import Environment, World
from eval_pipeline.trials.worker.host import Host, HostedTrial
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


def _tear_down_quietly(world: World) -> None:
    """For a trial that is already over, and so has nobody to report to."""
    with suppress(Exception):
        world.tear_down()


class Server:
    def __init__(self, host: Host, environment: Environment | None, channel: Channel, table: ThreadTable) -> None:
        self._host, self._environment, self._channel, self._table = host, environment, channel, table
        self._inboxes: dict[int, SimpleQueue[Message]] = {}
        self._trials: dict[int, RunningTrial] = {}
        self._worlds: dict[int, World] = {}
        self._threads = ThreadPoolExecutor(2048)
        self._deciding = threading.Lock()
        self._giving_up = False
        self._variables: object = None

    def share_secrets(self) -> None:
        """An agent may load keys of its own, as python-dotenv does, and the gate must keep those out too."""
        # Copying the mapping itself would decode every entry, on every turn.
        if (now := getattr(os.environ, "_data", None) or dict(os.environ)) != self._variables:
            shared = dict(now)
            self._channel.send(event="secrets", values=secrets_in_environment(self._host.settings["secrets"]))
            # Only now, or another trial's reply could overtake them.
            self._variables = shared

    def _finish(self, trial: RunningTrial, meter: Meter, outcome: Message) -> None:
        self.share_secrets()
        usage = [each.model_dump() for each in meter.calls]
        self._channel.send(id=trial.id, event="done", latency_s=meter.elapsed(), usage=usage, **outcome)

    def _is_late(self, trial: RunningTrial, meter: Meter) -> bool:
        return meter.elapsed() - self._host.held_up_s(trial) > trial.limit_s

    def _timed(self, trial: RunningTrial, work: Callable[[], Message | None], report: bool = True) -> bool:
        """False if it raised or timed out. With `report` off, only that is reported."""
        trial.meter = meter = Meter()
        try:
            with meter.active():
                outcome = {"result": work()}
        # An agent may call sys.exit or raise CancelledError, and neither may end the worker.
        except BaseException as error:
            if trial.timed_out_at:
                trial.meter = None
                return False
            outcome = blame_for(error)
        # The watchdog cannot run while a thread holds the interpreter lock.
        self._time_out(trial)
        with self._deciding:
            trial.meter = None
            if trial.timed_out_at:
                return False
        if report or "blame" in outcome:
            self._finish(trial, meter, outcome)
        return "result" in outcome

    def _in_world(self, trial: RunningTrial, request: Message, opening: Message) -> Message:
        if request["do"] == "set up" and self._environment:
            self._worlds[trial.id] = world = World(self._environment)
            return world.set_up(request["setup"], opening["context"], request["for_remote_agent"])
        world = self._worlds[trial.id]
        return world.read_changes() if request["do"] == "read state" else world.tear_down()

    def _take_requests(self, trial: RunningTrial, inbox: SimpleQueue[Message]) -> None:
        hosted: HostedTrial | None = None
        opening = request = inbox.get()
        while request["do"] != "close" and not trial.timed_out_at:
            trial.limit_s, trial.in_environment = request["limit_s"], request["do"] in WORLD_REQUESTS
            if trial.in_environment:
                self._timed(trial, partial(self._in_world, trial, request, opening))
            elif request["do"] != "respond":
                self._timed(trial, partial(self._host.answer, request))
            else:
                is_built, hosted = hosted is not None, hosted or self._host.open(trial, opening)
                if "last_calls" in request:
                    hosted.note_last_calls(request["last_calls"])
                if is_built or self._timed(trial, hosted.build, report=False):
                    self._timed(trial, partial(hosted.respond, request["messages"]))
            request = request if trial.timed_out_at else inbox.get()
        if hosted:
            hosted.close()
        # Whatever threads the teardown uses are not the timed-out agent's.
        CURRENT_TRIAL.set(None)

    def _serve(self, trial: RunningTrial, inbox: SimpleQueue[Message]) -> None:
        CURRENT_TRIAL.set(trial)
        trial.thread = threading.get_ident()
        with self._table.listing(trial.id):
            try:
                self._take_requests(trial, inbox)
            finally:
                trial.meter = None
                if world := self._worlds.get(trial.id):
                    _tear_down_quietly(world)
                if not trial.timed_out_at:
                    del self._trials[trial.id]
                    self._worlds.pop(trial.id, None)

    def _time_out(self, trial: RunningTrial) -> None:
        with self._deciding:
            meter = trial.meter
            if not meter or not self._is_late(trial, meter):
                return
            trial.timed_out_at, meter.abandoned = time.monotonic(), True
        self._finish(trial, meter, {"blame": "timeout"})

    def _keep_stopped(self, trial: RunningTrial, since: float) -> None:
        """The other trials may finish in this process only if this one can do nothing more."""
        unwinding, overdue = self._host.cancel(trial), time.monotonic() - since > _TIME_TO_UNWIND_S
        world = self._worlds.get(trial.id)
        working = self._table.threads_of(trial.id) - self._host.shared_threads()
        # Those that begin once the teardown has are the environment's.
        if not world or world.is_standing:
            trial.to_stop |= working
        if not unwinding:
            # Not in the middle of a message.
            with self._channel.writing:
                for thread in working & trial.to_stop:
                    # Once its own thread has unwound, that is tearing the world down.
                    if trial.meter or thread != trial.thread:
                        stop_thread(thread)
        if overdue and world and world.is_standing:
            threading.Thread(target=_tear_down_quietly, args=[world], daemon=True).start()
        if (trial.started_a_process or (unwinding and overdue)) and not self._giving_up:
            self._giving_up = True
            threading.Thread(target=self._give_up, daemon=True).start()

    def _abandon_all(self) -> None:
        """Stops every agent, and waits a little for the worlds to be torn down."""
        with self._deciding:
            for trial in list(self._trials.values()):
                if trial.meter and not trial.in_environment:
                    trial.timed_out_at = trial.timed_out_at or time.monotonic()
        for inbox in list(self._inboxes.values()):
            inbox.put({"do": "close"})
        deadline = time.monotonic() + LAST_TEARDOWN_S

        def busy() -> bool:
            setting_up = any(
                each.in_environment and each.meter and not each.timed_out_at for each in [*self._trials.values()]
            )
            return setting_up or not all(world.torn_down.is_set() for world in [*self._worlds.values()])

        while busy() and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_S / 5)

    def _give_up(self) -> None:
        self._abandon_all()
        self._channel.send(event="unstoppable")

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
            elif not self._giving_up:
                if number not in self._inboxes:
                    self._inboxes[number], self._trials[number] = SimpleQueue(), RunningTrial(number)
                    # In an empty context, so that no variable of an earlier trial is left on a reused thread.
                    self._threads.submit(Context().run, self._serve, self._trials[number], self._inboxes[number])
                self._inboxes[number].put(message)
        self._abandon_all()
