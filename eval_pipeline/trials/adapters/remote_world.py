"""Gives an `http` or `agentcore` agent's trials their environment, which runs in a worker on this machine."""

from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation
from eval_pipeline.world.changes import Change


class RemoteInWorld(Adapter):
    def __init__(self, remote: Adapter, worlds: Adapter) -> None:
        super().__init__(remote.config)
        self._remote, self._worlds = remote, worlds

    def open(self, case: Case, session_id: str, alone: bool = False) -> Conversation:
        return _ConversationInWorld(self._remote, self._worlds.open(case, session_id, alone), case)

    def close(self) -> None:
        self._worlds.close()


class _ConversationInWorld(Conversation):
    _remote: Conversation | None = None

    def __init__(self, adapter: Adapter, world: Conversation, case: Case) -> None:
        self._adapter, self._world, self._case = adapter, world, case

    def set_up(self, transcript: Transcript) -> None:
        self._world.set_up(transcript)
        whole = transcript.context
        self._remote = self._adapter.open(self._case.model_copy(update={"context": whole}), transcript.session_id)
        transcript.context = {key: value for key, value in whole.items() if value != self._case.context.get(key)}

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        if self._remote:
            self._remote.respond(turn, history)

    def finish(self, turns: list[Turn]) -> None:
        if self._remote:
            self._remote.finish(turns)

    def read_changes(self) -> list[Change] | None:
        return self._world.read_changes()

    def tear_down(self) -> None:
        self._world.tear_down()

    def release(self) -> None:
        self._world.release()
