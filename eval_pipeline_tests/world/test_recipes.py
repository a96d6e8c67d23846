"""The manual's recipes, as printed, on the real frameworks with a scripted model."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/frameworks.md").read_text()
RECIPES = dict(re.findall(r"^## ([^\n]+)\n.*?```python\n(.*?)```", PAGE, re.S | re.M))
# The order's id is only ever in a tool's result, so "Cancel it" needs the history of calls.
SCRIPT = """
import json, re
from contextlib import contextmanager
from eval_pipeline.world import stubbable

@contextmanager
def world(setup, context):
    context["orders"] = orders = {"A1002": "processing"}
    yield lambda: orders

def next_step(asked, results, answered):
    if not answered:
        return ("cancel", {"order_id": re.search(r"A\\d+", str(results))[0]}) if "Cancel" in asked else ("latest", {})
    return "Sorry, that failed." if re.search("down|error", str(results[-1])) else "Done."
"""
AGENTS = {
    "LangGraph": """
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

@tool
def latest(config: RunnableConfig) -> str:
    "The latest order."
    return max(config["configurable"]["orders"])

@tool
@stubbable
def cancel(order_id: str, config: RunnableConfig) -> str:
    "Cancel an order."
    config["configurable"]["orders"][order_id] = "cancelled"
    return "ok"

def model(state):
    said = state["messages"]
    asked = [m.content for m in said if m.type == "human"][-1]
    step = next_step(asked, [m.content for m in said if m.type == "tool"], said[-1].type == "tool")
    calls = [] if isinstance(step, str) else [{"name": step[0], "args": step[1], "id": f"c{len(said)}"}]
    return {"messages": [AIMessage("" if calls else step, tool_calls=calls)]}

builder = StateGraph(MessagesState).add_node(model).add_node(ToolNode([latest, cancel], handle_tool_errors=True))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile()
""",
    "pydantic-ai": """
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart, ToolFailed
from pydantic_ai.models.function import FunctionModel

def model(messages, info):
    parts = [part for message in messages for part in message.parts]
    asked = [p.content for p in parts if p.part_kind == "user-prompt"][-1]
    results = [p.content for p in parts if p.part_kind == "tool-return"]
    step = next_step(asked, results, parts[-1].part_kind != "user-prompt")
    return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step)])

agent = Agent(FunctionModel(model), deps_type=dict, system_prompt="Be kind.", instructions="Be brief.")

@agent.tool
def latest(ctx: RunContext[dict]) -> str:
    return max(ctx.deps["orders"])

@agent.tool
@stubbable(fails_with=ToolFailed)
async def cancel(ctx: RunContext[dict], order_id: str) -> str:
    ctx.deps["orders"][order_id] = "cancelled"
    return "ok"
""",
    "OpenAI Agents": """
from agents import Agent, Model, ModelResponse, RunContextWrapper, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

set_tracing_disabled(True)

@function_tool
def latest(ctx: RunContextWrapper[dict]) -> str:
    return max(ctx.context["orders"])

@function_tool
@stubbable
def cancel(ctx: RunContextWrapper[dict], order_id: str) -> str:
    ctx.context["orders"][order_id] = "cancelled"
    return "ok"

class Scripted(Model):
    def stream_response(self, *args, **kwargs): raise NotImplementedError
    async def get_response(self, system_instructions, input, *args, **kwargs):
        asked = [item["content"] for item in input if item.get("role") == "user"][-1]
        step = next_step(asked, [item["output"] for item in input if "output" in item], "output" in input[-1])
        if isinstance(step, str):
            content = [ResponseOutputText(text=step, annotations=[], type="output_text")]
            item = ResponseOutputMessage(
                id=f"m{len(input)}", content=content, role="assistant", status="completed", type="message"
            )
        else:
            item = ResponseFunctionToolCall(
                name=step[0], arguments=json.dumps(step[1]), call_id=f"c{len(input)}", type="function_call"
            )
        return ModelResponse([item], Usage(), None)

agent = Agent("shop", instructions="Be kind.", model=Scripted(), tools=[latest, cancel])
""",
}
GIVEN = {"LangGraph": ("",), "pydantic-ai": ("Be kind.\nBe brief.",), "OpenAI Agents": ("Be kind.", "latest", "cancel")}


def conversation(case_id, last_turn, **more):
    first = {"input": "What's my latest order?", "expect": {"tools": ["latest"], "state": {}}}
    return {"id": case_id, "turns": [first, {"input": "Cancel it", "expect": last_turn}], **more}


@pytest.mark.parametrize("framework", RECIPES)
def test_a_recipe_keeps_the_history_reaches_the_world_and_takes_stubs(project, framework):
    project.write("agent.py", SCRIPT + AGENTS[framework] + RECIPES[framework])
    cancel = {"name": "cancel", "args": {"order_id": "A1002"}}
    cases = [
        conversation("works", {"tools": [cancel], "state": {"A1002": "cancelled"}}),
        conversation("down", {"tools": [cancel | {"error": True}], "state": {}}, stubs={"cancel": {"error": "down"}}),
    ]
    verdict = project.cases(cases).configure(environment="agent:world").evaluate()
    assert (verdict.problems, verdict.verdict, verdict.trials) == ([], "pass", 4)
    had = {(each.instructions, *(tool.name for tool in each.tools)) for each in project.last.true_transcripts()}
    assert had == {GIVEN[framework]}
