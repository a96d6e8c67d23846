"""The gate's end of the line to one worker: passes messages on, and says whose fault it is when the worker ends."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from eval_pipeline.common.errors import InfrastructureError, InputError, PipelineError, describe
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.models.connections import Models
from eval_pipeline.privacy.scrubbing import named_variables, remember
from eval_pipeline.privacy.secrets import remember_if_env_file
from eval_pipeline.trials.adapters.base import Suspects
from eval_pipeline.trials.adapters.worker_process import WorkerProcess
from eval_pipeline.trials.adapters.worker_quota import WorkerQuota
from eval_pipeline.trials.worker.channel import LAST_TEARDOWN_S, Message
from eval_pipeline.world.changes import Base

_LOOK_EVERY_S = 0.1
# A worker that is silent with no thread to blame may only be short of CPU.
_PATIENCE_S = 5
_EXIT_S = 3


class WorkerLink:
    def __init__(
        self, config: AgentConfig, project: Project, models: Models, saw_file: Callable[[str, bool], None]
    ) -> None:
        folder, self._environment = project.folder, project.config.environment
        self._config, self._folder, self._saw_file = config, folder, saw_file
        self.bases: dict[str, Base] = {}
        self.inboxes: dict[int, SimpleQueue[Message]] = {}
        self.at_work: dict[int, float] = {}
        """The trials that are waiting for an answer, and how long each may take."""
        self.retired = False
        """It takes no new trial: it has ended, or a trial in it has timed out."""
        self._started: SimpleQueue[Message] = SimpleQueue()
        self._grants: SimpleQueue[int | None] = SimpleQueue()
        self._quota = WorkerQuota(models, self._grants.put)
        self._start_outcome: Message | None = None
        self._starting, self._ending = threading.Lock(), threading.Lock()
        self._heard_at = time.monotonic()
        self._hung: Message | None = None
        self._loss: Message | None = None
        self._ended = threading.Event()
        self._process = WorkerProcess(config.interpreter_in(folder), config.show_output)
        self.send(
            target=config.target,
            folder=str(folder),
            path=None if config.interpreter else [str(Path(each).absolute()) for each in sys.path],
            agent=config.model_dump(mode="json", exclude_none=True),
            environment=self._environment,
            secrets=named_variables(),
        )
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._send_grants, daemon=True).start()

    def _send_grants(self) -> None:
        """Apart from the listener and the pacer, which a frozen worker's full pipe must not hold up."""
        for ticket in iter(self._grants.get, None):
            self.send(ticket=ticket)

    def send(self, **message: Any) -> None:
        # The listener reports a worker that has gone.
        with suppress(OSError, ValueError):
            self._process.channel.send(**message)

    def end_trial(self, number: int) -> None:
        with suppress(OSError, ValueError):
            self._process.channel.send_with_next(id=number, do="close")

    def wait_until_started(self) -> None:
        with self._starting:
            if self._start_outcome is None:
                limit = self._config.import_limit_s
                try:
                    self._start_outcome = self._started.get(timeout=limit)
                except Empty:
                    why = f"it was still loading after {limit:g} s. If it needs longer, set agent.import_timeout_s"
                    self._start_outcome = self._cannot_import(why)
                    self._process.kill()
                else:
                    threading.Thread(target=self._watch_for_silence, daemon=True).start()
        if "blame" in self._start_outcome:
            kind = InfrastructureError if self._start_outcome["blame"] == "outside" else InputError
            raise kind(describe(PipelineError(self._start_outcome["message"])))

    def _cannot_import(self, why: str) -> Message:
        what = self._environment if self._config.is_remote else self._config.target
        with_what = f" with agent.interpreter {self._config.interpreter}" if self._config.interpreter else ""
        return {"blame": "config", "message": f"Cannot import {what} from {self._folder}{with_what}: {why}."}

    def _hear(self, message: Message) -> None:
        match message["event"]:
            case _ if "id" in message:
                if message["event"] == "done":
                    self.at_work.pop(message["id"], None)
                    self.retired |= message.get("blame") == "timeout"
                if inbox := self.inboxes.get(message["id"]):
                    inbox.put(message)
            case "started":
                self._started.put(message)
            case "secrets":
                for value in message["values"]:
                    remember(value)
            case "base state":
                self.bases[message["base"][0]] = Base(*message["base"])
            case "file":
                remember_if_env_file(Path(message["path"]))
                self._saw_file(message["path"], message["written"])
            case "quota":
                self._quota.hear(message)
            case "stray call":
                for number in list(self.at_work):
                    self.inboxes[number].put(message)
            case "unstoppable":
                self._kill({"culprit": 0, "how": "was ended to stop another trial, which had timed out"})

    def _kill(self, because: Message) -> None:
        self._hung = self._hung or because
        self._process.kill()

    def _watch_for_silence(self) -> None:
        """A worker times its own trials out, unless one of them holds its interpreter lock."""
        while not self._ended.wait(_LOOK_EVERY_S):
            heard_at, limits = self._heard_at, self.at_work.copy()
            if limits and (silent_s := time.monotonic() - heard_at) > min(limits.values()):
                culprit = self._process.trial_hogging_it()
                limit = limits.get(culprit or 0, max(limits.values()) + (0 if culprit else _PATIENCE_S))
                if heard_at == self._heard_at and silent_s > limit:
                    self._kill({"culprit": culprit, "how": "stopped answering", "timed_out": True})

    def _listen(self) -> None:
        broke: Message | None = None
        try:
            for message in self._process.channel:
                self._hear(message)
                self._heard_at = time.monotonic()
        except Exception as error:
            broke = {"event": "broke", "error": error}
            self._process.kill()
        self.retired = True
        ending = {"how": self._process.wait(), "culprit": self._process.trial_that_ended_it()} | (self._hung or {})
        self._started.put(self._cannot_import(f"its process {ending['how']}{self._process.why_it_did_not_start()}"))
        self._announce(ending, broke)
        self._quota.free_all()
        self._grants.put(None)
        self._process.clean_up()
        self._ended.set()

    def _announce(self, ending: Message, broke: Message | None) -> None:
        """The culprit is the trial that left a trace, or the only one at work. Otherwise all at work are suspects."""
        with self._ending:
            at_work, culprit = set(self.at_work), ending["culprit"]
            if culprit is None and len(at_work) == 1:
                [culprit] = at_work
            known = culprit == 0 or culprit in at_work
            suspects = Suspects(len(at_work)) if at_work and not known else None
            self._loss = broke or ending | {"event": "lost", "culprit": culprit}
            for number in at_work:
                self.inboxes[number].put(self._loss | {"suspects": suspects})

    def ask(self, number: int, **request: Any) -> None:
        """The answer comes to the trial's inbox, as does news of the worker's end."""
        with self._ending:
            if self._loss:
                self.inboxes[number].put(self._loss)
                return
            self.at_work[number] = request["limit_s"]
        self.send(id=number, **request)

    def close(self) -> None:
        self._hung = self._hung or {"culprit": 0, "how": "was ended with the run"}
        if self._start_outcome is None or ((self.at_work or self.retired) and not self._environment):
            self._process.kill()
        else:
            self._process.hang_up()
        if not self._ended.wait(_EXIT_S + (LAST_TEARDOWN_S if self._environment else 0)):
            self._process.kill()
            self._ended.wait(_EXIT_S)
