"""One attempt at one case: a fresh session, and a timeout for each turn."""

import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Protocol

from eval_pipeline.errors import InputError, StoreError, describe, raised_at
from eval_pipeline.models.faults import causes, outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation, ProcessLostError

# Lets an adapter that can cancel its own work do so before its thread is given up.
_GRACE_S = 0.1


class Simulator(Protocol):
    def messages(self, case: Case, transcript: Transcript) -> Iterator[str]: ...


class Trial:
    def __init__(self, adapter: Adapter, case: Case, number: int) -> None:
        self._adapter = adapter
        self._case = case
        self.meter: Meter | None = None
        """Set while the agent's clock is running."""
        self.conversation: Conversation | None = None
        self.lost: ProcessLostError | None = None
        self.transcript = Transcript(case_id=case.id, trial=number, session_id=str(uuid.uuid4()))

    def _timeout_message(self) -> str:
        return f"turn {len(self.transcript.turns)}: timed out after {self._adapter.config.timeout_s:g} s"

    def _converse(self, conversation: Conversation, messages: Iterable[str]) -> None:
        turns = self.transcript.turns
        try:
            for text in messages:
                # Until the adapter has seen them, so that a crash or a timeout is not read as making no call.
                turns.append(turn := Turn(input=text, calls_observed=False))
                self.meter = meter = Meter()
                try:
                    with meter.active():
                        conversation.respond(turn, turns[:-1])
                finally:
                    self.meter = None
                    turn.latency_s = meter.elapsed() if turn.latency_s is None else turn.latency_s
                if meter.abandoned or turn.latency_s > self._adapter.config.timeout_s:
                    self.transcript.failure = self._timeout_message()
                    return
        finally:
            conversation.finish(turns)

    def play(self, simulator: Simulator | None, alone: bool) -> None:
        case, transcript = self._case, self.transcript
        self.conversation = self._adapter.open(case.context, transcript.session_id, alone)
        transcript.started_at = time.time()
        try:
            self._converse(
                self.conversation, simulator.messages(case, transcript) if case.goal and simulator else case.inputs
            )
        except Exception as error:
            if ours := next((cause for cause in causes(error) if isinstance(cause, InputError | StoreError)), None):
                raise ours from None
            where = f"turn {len(transcript.turns) or 1}"
            if outside := outside_cause(error):
                transcript.error = f"{where}: {describe(outside)}"
            else:
                transcript.failure = f"{where}: {describe(error)}{raised_at(error)}"
            self.lost = error if isinstance(error, ProcessLostError) else None

    def give_up_if_late(self) -> Transcript | None:
        """For a remote agent, whose request cannot be cancelled. A worker times out its own trials."""
        meter = self.meter
        if meter is None or meter.elapsed() <= self._adapter.config.timeout_s + _GRACE_S:
            return None
        meter.abandoned = True
        # A copy, because the abandoned thread may still write to the original.
        transcript = self.transcript.model_copy(deep=True, update={"failure": self._timeout_message()})
        transcript.turns[-1].latency_s = meter.elapsed()
        return transcript

    def release(self) -> None:
        if self.conversation:
            self.conversation.release()
