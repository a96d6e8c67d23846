"""One attempt at one case: a fresh session, and a timeout for each turn."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from eval_pipeline.calls.briefings import gather_briefings
from eval_pipeline.common.errors import AgentError, InputError, StoreError, describe, raised_at
from eval_pipeline.models.faults import causes, outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation, ProcessLostError

# Lets an adapter that can cancel its own work do so before its thread is given up.
_GRACE_S = 0.1
_CLOSING_CHARACTERS = 400
# Answering this would give a second try to an agent that only claimed to have finished.
_SIGN_OFF = re.compile(r"[^.!?\n]*\b(anything|something|what) else\b[^.!?\n]*[.!?]", re.I)
_ASKING = re.compile(
    r"[?\uff1f\u061f](?!\w+=)|\b(please|kindly|you can|to) confirm\b"
    r"|\blet me know (if you('d| would| want)|which|whether|how|what)"
    r"|\b(reply|say|type|respond)( with)? \W{0,3}yes\b|\bplease (provide|tell|give|share|send|specify)\b|\(yes/no\)"
    r"|\b(i|we)('ll| will| just)? need (your|you to)\b",
    re.I,
)


class Simulator(Protocol):
    def messages(self, case: Case, transcript: Transcript) -> Iterator[str]: ...


@dataclass(frozen=True)
class User:
    """The other side of the conversation, beyond a case's scripted messages."""

    wants_more: Callable[[Case, Transcript], bool]
    """Whether the latest turn's expectations are still unmet."""
    simulator: Simulator | None = None


def ends_on_a_question(reply: str) -> bool:
    """A question near its end, or a request to confirm that has no question mark."""
    return bool(_ASKING.search(_SIGN_OFF.sub("", reply[-_CLOSING_CHARACTERS:])))


class Trial:
    def __init__(self, adapter: Adapter, case: Case, number: int, user: User) -> None:
        self._adapter, self._case, self._user = adapter, case, user
        self.meter: Meter | None = None
        """Set while the agent's clock is running."""
        self.conversation: Conversation | None = None
        self.lost: ProcessLostError | None = None
        self.transcript = Transcript(case_id=case.id, trial=number, session_id=str(uuid.uuid4()))
        self._turns: list[list[Turn]] = []
        """Each turn's messages: one, or two if the agent's question was answered."""

    def _sync(self, transcript: Transcript) -> None:
        transcript.turns = [first.continued_by(rest[0]) if rest else first for first, *rest in self._turns]
        gather_briefings(transcript, self._adapter.briefing)

    def _messages(self) -> list[Turn]:
        return [message for turn in self._turns for message in turn]

    def _timed_out(self) -> str:
        return f"timed out after {self._adapter.config.timeout_s:g} s"

    def _send(self, conversation: Conversation, text: str, last: bool) -> None:
        history = self._messages()
        # Until the adapter has seen them, so that a crash or a timeout is not read as making no call.
        self._turns[-1].append(message := Turn(input=text, calls_observed=False))
        self.meter = meter = Meter()
        try:
            with meter.active():
                conversation.respond(message, history)
        finally:
            self.meter = None
            message.latency_s = meter.elapsed() if message.latency_s is None else message.latency_s
        if meter.abandoned or meter.elapsed() > self._adapter.config.timeout_s:
            raise AgentError(self._timed_out())
        self.transcript.error_after_last_turn = last
        message.changes = conversation.read_changes()
        self.transcript.error_after_last_turn = False
        self._sync(self.transcript)

    def _converse(self, conversation: Conversation) -> None:
        case, transcript, simulator = self._case, self.transcript, self._user.simulator
        conversation.set_up(transcript)
        transcript.started_at = time.time()
        try:
            for number, text in enumerate(
                simulator.messages(case, transcript) if case.goal and simulator else case.inputs
            ):
                self._turns.append([])
                answer, last = case.answer_if_asked(number), not case.goal and number == len(case.inputs) - 1
                self._send(conversation, text, last and not answer)
                if answer and ends_on_a_question(transcript.output) and self._user.wants_more(case, transcript):
                    self._send(conversation, answer, last)
        finally:
            conversation.finish(self._messages())

    def _note(self, error: Exception) -> None:
        """The first thing to go wrong is what the trial ended of."""
        transcript = self.transcript
        if ours := next((cause for cause in causes(error) if isinstance(cause, InputError | StoreError)), None):
            raise ours from None
        if transcript.failure or transcript.error:
            return
        where = f"turn {len(self._turns)}: " if self._turns else ""
        if outside := outside_cause(error):
            transcript.error = f"{where}{describe(outside)}"
        else:
            transcript.failure = f"{where}{describe(error)}{raised_at(error)}"
        self.lost = error if isinstance(error, ProcessLostError) else None

    def play(self, alone: bool) -> None:
        transcript = self.transcript
        self.conversation = conversation = self._adapter.open(self._case, transcript.session_id, alone)
        try:
            self._converse(conversation)
        except Exception as error:
            self._note(error)
        try:
            conversation.tear_down()
        except Exception as error:
            transcript.error_after_last_turn |= not (transcript.failure or transcript.error)
            self._note(error)
        self._sync(transcript)

    def give_up_if_late(self) -> Transcript | None:
        """For a remote agent, whose request cannot be cancelled. A worker times out its own trials."""
        meter = self.meter
        if meter is None or meter.elapsed() <= self._adapter.config.timeout_s + _GRACE_S:
            return None
        meter.abandoned = True
        self._sync(
            late := self.transcript.model_copy(update={"failure": f"turn {len(self._turns)}: {self._timed_out()}"})
        )
        # A copy, because the abandoned thread may still write to the original.
        late = late.model_copy(deep=True)
        late.turns[-1].latency_s = meter.elapsed()
        return late

    def release(self) -> None:
        if self.conversation:
            self.conversation.release()
