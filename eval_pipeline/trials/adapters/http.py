"""An agent behind a URL."""

from collections.abc import Iterable
from http.cookiejar import DefaultCookiePolicy
from typing import Any

import httpx

from eval_pipeline.common.errors import AgentError, InfrastructureError, InputError, describe, shorten
from eval_pipeline.common.limits import MAX_REPLY_BYTES, MB
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.faults import Fault, classify
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.reading.text import parse_json
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation
from eval_pipeline.trials.adapters.reply import chat_messages, record_reply
from eval_pipeline.world.snapshot import TOO_LARGE, snapshot_reply


def read_bounded(chunks: Iterable[bytes]) -> str:
    body, meter = bytearray(), current_meter()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES or meter.abandoned:
            raise AgentError(TOO_LARGE)
    return body.decode(errors="replace")


def parse_reply(text: str) -> Any:
    try:
        return parse_json(text, "the reply")
    except InputError as error:
        problem = f"{error} It began {shorten(text, 80)!r}"
    # Raised out here, since an InputError among its causes would stop the run as the user's mistake.
    raise AgentError(problem)


def throttling_only(error: BaseException) -> Fault | None:
    """Nothing else is sent again, since the agent may already have acted on it."""
    return Fault.THROTTLED if classify(error) is Fault.THROTTLED else None


def _why_refused(response: httpx.Response) -> str:
    try:
        return shorten(next(response.iter_text(MB), ""), 200)
    except httpx.HTTPError:
        # The status alone says whose fault it is.
        return ""


class HttpAdapter(Adapter):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._pacer = Pacer()
        self._client = httpx.Client(
            headers={name: secret.reveal() for name, secret in config.headers.items()},
            timeout=httpx.Timeout(config.timeout_s + 1, connect=min(10, config.timeout_s / 2)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=1024, keepalive_expiry=1),
        )
        # A shared cookie jar would join every trial into one session.
        self._client.cookies.jar.set_policy(DefaultCookiePolicy(allowed_domains=[]))

    def open(self, case: Case, session_id: str, alone: bool = False) -> Conversation:
        return _HttpConversation(self, {"context": case.context, "session_id": session_id})

    async def _send(self, payload: dict[str, Any]) -> str:
        with self._client.stream("POST", self.config.target, json=payload) as response:
            if response.is_redirect or response.status_code in (404, 405):
                raise InfrastructureError(f"HTTP {response.status_code} from {self.config.target}. Check the URL")
            if response.status_code in (401, 403):
                raise InfrastructureError(f"HTTP {response.status_code}: check agent.headers")
            if response.status_code >= 400:
                message = f"HTTP {response.status_code}: {_why_refused(response)}".rstrip(": ")
                raise httpx.HTTPStatusError(message, request=response.request, response=response)
            return read_bounded(response.iter_bytes())

    def post(self, payload: dict[str, Any]) -> Any:
        try:
            return parse_reply(run_here(self._pacer.call(lambda: self._send(payload), throttling_only)))
        except httpx.ProxyError as error:
            raise InfrastructureError(describe(error)) from error


class _HttpConversation(Conversation):
    def __init__(self, adapter: HttpAdapter, session: dict[str, Any]) -> None:
        self._adapter = adapter
        self._session = session

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        returned = self._adapter.post({"messages": chat_messages(history, turn), **self._session})
        record_reply(turn, snapshot_reply(returned), self._adapter.config.price)
