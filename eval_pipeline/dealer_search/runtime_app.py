"""The example agent as an AgentCore Runtime app. infra/ deploys it."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from typing import Any

from bedrock_agentcore.runtime import BedrockAgentCoreApp, RequestContext
from strands import Agent

from eval_pipeline.common.errors import InfrastructureError, StoreError, describe
from eval_pipeline.config.models import ModelConfig
from eval_pipeline.dealer_search.agent import build_agent
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.stock import stock_for
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.models.connections import Models
from eval_pipeline.models.faults import outside_cause
from eval_pipeline.models.meter import Meter
from eval_pipeline.models.usage import total_usage
from eval_pipeline.storage import keys
from eval_pipeline.storage.backends import backend_at
from eval_pipeline.storage.store import Store
from eval_pipeline.transcript import Turn, as_json, decode_if_json
from eval_pipeline.trials.strands_calls import CallRecorder, record_calls_of

_APOLOGY = "Sorry, the search is not available just now. Please try again shortly."
_models = Models()


@cache
def _store(location: str) -> Store:
    return Store(backend_at(location))


def _index() -> dict[str, Any]:
    try:
        snapshot = _store(os.environ["EVAL_STORE"]).latest(keys.SNAPSHOTS, DataSnapshot)
    except StoreError as error:
        raise InfrastructureError(str(error)) from error
    if snapshot is None:
        raise InfrastructureError("the store has no index yet; run the refresh_stock job")
    return snapshot.context


def _build(context: dict[str, Any]) -> Agent:
    model_id = os.environ.get("MODEL_ID")
    # A caller cannot wait for as long as a quota may take to clear.
    model = _models.connect(ModelConfig(model=model_id, retry_for_s=20), converses=True) if model_id else None
    # The index comes last, so that a caller cannot point the agent at other data.
    return build_agent(context | _index(), model, os.environ.get("VARIANT"))


@asynccontextmanager
async def _warmed_up(_: Any) -> AsyncIterator[None]:
    """Each session has a new machine, which should not make its first request wait for clients, index and embedder."""
    try:
        _build({"dealer_id": next(iter(DEALERS))})
        stock = stock_for(_index())
        stock.most_like("car", None, 1, stock.pinned.embedding)
    except Exception as error:
        # It must start all the same: at the first deployment there is no index.
        logging.getLogger(__name__).warning("Not warmed up: %s", describe(error))
    yield


app = BedrockAgentCoreApp(lifespan=_warmed_up)


@lru_cache(maxsize=64)
def _agent(session_id: str, context: str) -> Agent:
    agent = _build(decode_if_json(context))
    agent.trace_attributes["session.id"] = session_id
    record_calls_of(agent)
    return agent


@app.entrypoint
async def invoke(payload: dict[str, Any], context: RequestContext) -> dict[str, Any]:
    """The caller is trusted to say which dealer has signed in."""
    if not context.session_id:
        raise ValueError("a request needs a session id")
    turn, meter = Turn(input=payload["prompt"]), Meter()
    try:
        agent = _agent(context.session_id, as_json(payload.get("context", {})))
        with meter.active():
            await CallRecorder().play_turn(agent, turn)
    except Exception as error:
        if (cause := outside_cause(error)) is None:
            raise
        # AgentCore turns any error status into a 424 with no body, which would read as the agent's own failure.
        return turn.model_dump(include={"tool_calls"}) | {"output": _APOLOGY, "outage": describe(cause)}
    return turn.model_dump(include={"output", "tool_calls"}) | {
        "usage": total_usage(meter.calls).model_dump(),
        "instructions": agent.system_prompt,
        "tools": agent.tool_registry.get_all_tool_specs(),
    }


if __name__ == "__main__":
    app.run()
