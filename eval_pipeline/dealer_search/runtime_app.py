"""The example agent as an AgentCore Runtime app. infra/ deploys it."""

import os
from functools import lru_cache
from typing import Any

from bedrock_agentcore.runtime import BedrockAgentCoreApp, RequestContext
from strands import Agent

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.dealer_search.agent import build_agent
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.evaluation.stored import SNAPSHOTS
from eval_pipeline.models.meter import Meter
from eval_pipeline.models.providers import Models
from eval_pipeline.models.usage import total_usage
from eval_pipeline.storage.backends import backend_at
from eval_pipeline.storage.store import Store
from eval_pipeline.transcript import Turn, as_json, decode_if_json
from eval_pipeline.trials.strands_calls import CallRecorder, record_calls_of

app = BedrockAgentCoreApp()


@lru_cache(maxsize=64)
def _agent(session_id: str, context: str) -> Agent:
    snapshot = Store(backend_at(os.environ["EVAL_STORE"])).latest(SNAPSHOTS, DataSnapshot)
    if snapshot is None:
        raise LookupError("the store has no index yet; run the refresh_stock job")
    model_id = os.environ.get("MODEL_ID")
    model = Models().connect(ModelConfig(model=model_id), converses=True) if model_id else None
    # The index comes last, so that a caller cannot point the agent at other data.
    agent = build_agent(decode_if_json(context) | snapshot.context, model, os.environ.get("VARIANT"))
    agent.trace_attributes["session.id"] = session_id
    record_calls_of(agent)
    return agent


@app.entrypoint
async def invoke(payload: dict[str, Any], context: RequestContext) -> dict[str, Any]:
    """The caller is trusted to say which dealer has signed in."""
    if not context.session_id:
        raise ValueError("a request needs a session id")
    turn = Turn(input=payload["prompt"])
    agent, meter = _agent(context.session_id, as_json(payload.get("context", {}))), Meter()
    with meter.active():
        await CallRecorder().play_turn(agent, turn)
    return turn.model_dump(include={"output", "tool_calls"}) | {
        "usage": total_usage(meter.calls).model_dump(),
        "instructions": agent.system_prompt,
        "tools": agent.tool_registry.get_all_tool_specs(),
    }


if __name__ == "__main__":
    app.run()
