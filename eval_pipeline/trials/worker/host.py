"""What the worker needs of a kind of agent."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Coroutine
from pkgutil import resolve_name
from typing import Any

from eval_pipeline.common.errors import InputError, raised_at, spelled_out
from eval_pipeline.common.user_code import signature_of
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.ownership import RunningTrial
from eval_pipeline.world.stubs import Stubs

STUB_ADVICE = "Check its name, and wrap its function in eval_pipeline.world.stubbable."


def load(reference: str, settings: Message) -> Any:
    try:
        return resolve_name(reference)
    except BaseException as error:
        why = f"{spelled_out(error)}{raised_at(error)}"
        raise InputError(f"Cannot import {reference} from {settings['folder']}: {why}") from None


def check_callable(target: Any, described: str, parameters: list[str], keywords: dict[str, Any]) -> None:
    try:
        signature_of(target).bind(*parameters, **keywords)
    except TypeError as error:
        wanted = ", ".join([*parameters, *(f"{name}=..." for name in keywords)])
        raise InputError(f"The {described} must be callable as ({wanted}): {error}.") from None


def refuse_unknown_stubs(stubs: Stubs, known: Collection[str], settings: Message, advice: str) -> None:
    """A stub that could never take effect must not look like one that the agent coped with."""
    for name in stubs.by_tool:
        if not stubs.calls[name] and name not in known and name not in settings["agent"]["tools"]:
            raise InputError(f"stubs: {name} cannot be stubbed. {advice}")


def refuse_bypassed_stubs(unused: Collection[str], succeeded: Collection[str]) -> None:
    """`unused` names the stubs that no call has reached, and `succeeded` the tools that ran well."""
    own_names = {name.rpartition("__")[2] for name in succeeded}
    if bypassed := [name for name in unused if name in own_names]:
        raise InputError(f"stubs: the agent called {bypassed[0]}, but not through its stub. {STUB_ADVICE}")


class HostedTrial(ABC):
    """One trial's agent. All of its methods are called on one thread."""

    @abstractmethod
    def respond(self, messages: list[dict[str, str]]) -> Message: ...

    def build(self) -> None:  # noqa: B027
        """Called before the first turn. It can time out, but adds nothing to latency."""

    def note_last_calls(self, calls: list[Message]) -> None:  # noqa: B027
        """Those of the turn before, where the gate read them from spans."""

    def close(self) -> None:  # noqa: B027
        """Called after the last turn."""


class Host(ABC):
    def __init__(self, settings: Message, channel: Channel) -> None:
        self.settings, self.channel = settings, channel

    @abstractmethod
    def open(self, trial: RunningTrial, opening: Message) -> HostedTrial:
        """`opening` has the trial's `context`, `session_id` and `stubs`."""

    @abstractmethod
    def wait(self, pending: Coroutine[Any, Any, Any]) -> Any:
        """Run some of the environment's async code, on the loop that the agent uses."""

    def answer(self, request: Message) -> Message:
        """A request of the gate's that is no part of a trial."""
        raise NotImplementedError(request["do"])

    def notice(self, message: Message) -> None:
        """A message that needs no answer."""
        raise NotImplementedError(message)

    def held_up_s(self, trial: RunningTrial) -> float:
        """Time on the trial's clock that other trials may have cost it, and that must not time it out."""
        return 0

    def shared_threads(self) -> set[int]:
        """Those that serve every trial in turn, and so are never stopped."""
        return set()

    def cancel(self, trial: RunningTrial) -> bool:
        """Stop what the trial has running besides threads. False once there is nothing."""
        return False
