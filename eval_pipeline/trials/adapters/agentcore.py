"""An agent on AgentCore Runtime."""

import json
import time
from contextlib import closing, suppress
from typing import Any

from eval_pipeline.common.aws import aws_client, error_code
from eval_pipeline.common.errors import AgentError, InfrastructureError, describe, shorten
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.faults import Fault
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.suite.case import Case
from eval_pipeline.traces.cloudwatch import LogSource
from eval_pipeline.traces.sessions import group_by_session, rebuild
from eval_pipeline.transcript import Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation
from eval_pipeline.trials.adapters.http import parse_reply, read_bounded, throttling_only
from eval_pipeline.trials.adapters.reply import chat_messages, record_reply
from eval_pipeline.world.snapshot import snapshot_reply


def _never_reached_the_agent(error: BaseException) -> Fault | None:
    """So the request can safely be sent again."""
    return Fault.UNAVAILABLE if error_code(error) == "RetryableConflictException" else throttling_only(error)


def _from_stream(body: str) -> Any:
    """The last whole reply among the items, or else their text joined."""
    reply, text = None, ""
    for item in (parse_reply(line[5:]) for line in body.split("\n") if line.startswith("data:")):
        match item:
            # A crash in mid-stream is still HTTP 200.
            case {"error": error, "error_type": kind}:
                raise AgentError(f"{kind}: {error}")
            case {"output": _}:
                reply = item
            case str(more) | {"event": {"contentBlockDelta": {"delta": {"text": str(more)}}}}:
                text += more
    return reply or text


class AgentCoreAdapter(Adapter):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self.pacer = Pacer()
        self.logs = LogSource.of_runtime(config.target, config.endpoint)
        # boto3 would send a slow request again, and so run the agent twice.
        once = {"total_max_attempts": 1}
        self.client = aws_client("bedrock-agentcore", self.logs.region, retries=once, read_timeout=config.timeout_s + 5)

    def open(self, case: Case, session_id: str, alone: bool = False) -> Conversation:
        return _RuntimeSession(self, case.context, session_id)


class _RuntimeSession(Conversation):
    def __init__(self, adapter: AgentCoreAdapter, context: dict[str, Any], session_id: str) -> None:
        self._adapter, self._config, self._context, self._id = adapter, adapter.config, context, session_id
        self._address = {
            "agentRuntimeArn": self._config.target,
            "qualifier": self._config.endpoint,
            "runtimeSessionId": session_id,
        }
        self._opened_at = time.time()
        self._answered = 0

    async def _invoke(self, payload: bytes) -> Any:
        client = self._adapter.client
        try:
            reply = client.invoke_agent_runtime(**self._address, payload=payload, contentType="application/json")
        except client.exceptions.ClientError as error:
            if error_code(error) == "RuntimeClientError":
                raise AgentError(describe(error)) from error
            if _never_reached_the_agent(error):
                raise
            raise InfrastructureError(describe(error)) from error
        with closing(reply["response"]) as stream:
            body = read_bounded(stream.iter_chunks(65_536))
        return _from_stream(body) if "event-stream" in reply.get("contentType", "") else parse_reply(body)

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        request = {"messages": chat_messages(history, turn), "context": self._context, "session_id": self._id}
        payload = json.dumps(request | {"prompt": turn.input}).encode()
        returned = run_here(self._adapter.pacer.call(lambda: self._invoke(payload), _never_reached_the_agent))
        if isinstance(returned, dict) and "output" not in returned:
            returned = returned | {"output": returned.get("result", returned.get("response"))}
        record_reply(turn, snapshot_reply(returned), self._config.price)
        turn.calls_observed &= self._config.tool_calls_from == "reply"
        if isinstance(returned, dict) and returned.get("outage"):
            raise InfrastructureError(f"the agent reports an outage: {shorten(str(returned['outage']))}")
        self._answered += 1

    def _read_calls_from_spans(self, turns: list[Turn]) -> None:
        """Spans arrive in no set order, so they count only when whole and unchanged between two reads."""
        wait_s, seen = self._config.spans_wait_s, 0
        deadline = time.monotonic() + wait_s
        while time.monotonic() < deadline:
            time.sleep(wait_s / 20)
            pieces = self._adapter.logs.of_session(self._id, self._opened_at - 300, time.time() + 300)
            for _, group in group_by_session(pieces):
                traced = rebuild(self._id, group, self._config.price).transcript
                if len(group) == seen and not traced.error and len(traced.turns) == len(turns):
                    for turn, found in zip(turns, traced.turns, strict=True):
                        turn.tool_calls, turn.calls_observed, turn.usage = (
                            found.tool_calls,
                            True,
                            turn.usage or found.usage,
                        )
                    return
                seen = len(group)
        raise InfrastructureError(f"the session's spans did not all reach CloudWatch within {wait_s:g} s")

    def finish(self, turns: list[Turn]) -> None:
        try:
            if self._config.tool_calls_from == "spans" and self._answered == len(turns):
                self._read_calls_from_spans(turns)
        finally:
            # Only frees the session's machine sooner, and must wait until its spans have left it.
            with suppress(Exception):
                self._adapter.client.stop_runtime_session(**self._address)
