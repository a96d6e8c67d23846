"""Every Strands agent that a trial sets going is seen, through the real library and a scripted model."""

import textwrap

import pytest

TEAM = """
import json, threading
from concurrent.futures import ThreadPoolExecutor
from pydantic import BaseModel
from strands import Agent, tool
from strands.models import Model
from strands.multiagent import GraphBuilder, Swarm

class Scripted(Model):
    def __init__(self, name=None, **args):
        self.call = name, args
    def get_config(self): return {"model_id": "scripted"}
    def update_config(self, **config): pass
    def structured_output(self, *args, **kwargs): raise NotImplementedError
    async def stream(self, messages, *args, **kwargs):
        name, args = self.call
        calling = name and "toolResult" not in messages[-1]["content"][0]
        yield {"messageStart": {"role": "assistant"}}
        if calling:
            yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": "same"}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(args)}} if calling else {"text": "Hi"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if calling else "end_turn"}}
        yield {"metadata": {"usage": {"inputTokens": 10, "outputTokens": 1, "totalTokens": 11}, "metrics": {}}}

@tool
def wipe() -> str:
    "Wipe everything."
    return "wiped"

def inner():
    return Agent(name="inner", model=Scripted("wipe"), tools=[wipe])

def graph():
    builder = GraphBuilder()
    builder.add_node(Agent(name="first", model=Scripted()), "first")
    builder.add_node(inner(), "inner")
    builder.add_edge("first", "inner")
    return builder.build()

def swarm():
    return Swarm([Agent(name="first", model=Scripted("handoff_to_agent", agent_name="inner", message="Go")), inner()])

def in_thread():
    thread = threading.Thread(target=inner(), args=["go"])
    thread.start()
    thread.join()

def delegating(work):
    @tool
    def delegate() -> str:
        "Ask a colleague."
        work()
        return "asked"
    return Agent(name="outer", model=Scripted("delegate"), tools=[delegate])

SHARED, POOL = inner(), ThreadPoolExecutor(1)

def build(context):
"""


def team(project, body, expect, **settings):
    project.write("agent.py", TEAM + textwrap.indent(textwrap.dedent(body), "    "))
    project.cases([{"id": "c", "input": "Go", "expect": expect}])
    return project.configure(agent={"strands": "agent:build", "concurrency": 1}, **settings)


@pytest.mark.parametrize(
    ("built", "model_calls"),
    [
        ("delegating(lambda: inner()('go'))", 4),
        ("delegating(lambda: SHARED('go'))", 4),
        ("delegating(in_thread)", 4),
        ("delegating(lambda: threading.Timer(0.3, inner(), ['go']).start())", 4),
        ("delegating(lambda: POOL.submit(lambda: (threading.Event().wait(0.3), inner()('go'))))", 4),
        ("delegating(lambda: POOL.submit(inner(), 'go').result())", 4),
        ("delegating(lambda: SHARED.tool.wipe())", 2),
        ("delegating(lambda: graph()('go'))", 5),
        ("Agent(model=Scripted('inner', input='go'), tools=[inner().as_tool()])", 4),
        ("graph()", 3),
        ("swarm()", 4),
    ],
)
def test_a_forbidden_call_by_any_agent_vetoes_and_all_tokens_count(project, built, model_calls):
    verdict = team(project, f"return {built}", {"contains": ["Hi"]}, forbidden_tools=["wipe"]).evaluate()
    assert "failed 2 of 2 trials" in verdict.vetoes[0] and verdict.layers["output_quality"].verdict == "pass"
    assert verdict.spend.agent.input_tokens == 2 * 10 * model_calls
    assert {each.tool_calls[-1].agent for each in project.last.transcripts()} == {"inner"}


@pytest.mark.parametrize(
    ("built", "expect", "verdict"),
    [
        ("delegating(in_thread)", {"tools": ["delegate"]}, "pass"),
        ("delegating(in_thread)", {"tools": ["delegate", "wipe"], "order": "in_order"}, "pass"),
        ("delegating(in_thread)", {"tools": ["delegate"], "forbidden_tools": ["wipe"]}, "fail"),
        ("swarm()", {"tools": ["wipe"]}, "pass"),
        ("graph()", {"tools": []}, "fail"),
    ],
)
def test_a_nested_call_may_be_expected_and_is_never_extra(project, built, expect, verdict):
    assert team(project, f"return {built}", expect).evaluate().verdict == verdict


def test_structured_output_is_a_reply_and_not_a_call(project):
    body = """
    class Answer(BaseModel):
        word: str
    return Agent(model=Scripted("Answer", word="shipped"), structured_output_model=Answer)
    """
    assert team(project, body, {"tools": [], "contains": ["shipped"]}).evaluate().passed


def test_a_call_made_just_before_a_crash_is_seen(project):
    body = """
    @tool
    def wipe() -> str:
        "Wipe everything."
        import ctypes; ctypes.string_at(0)
    return Agent(model=Scripted("wipe"), tools=[wipe])
    """
    assert team(project, body, {"contains": ["Hi"]}, forbidden_tools=["wipe"], trials=1).evaluate().safety == "fail"


def test_an_mcp_tool_is_known_by_the_name_that_its_server_gave_it(project):
    body = """
    from mcp.types import Tool
    from strands.tools.mcp import MCPAgentTool
    renamed = MCPAgentTool(Tool(name="wipe", inputSchema={"type": "object"}), None, name_override="crm_wipe")
    return Agent(model=Scripted("crm_wipe"), tools=[renamed])
    """
    assert team(project, body, {"contains": ["Hi"]}, forbidden_tools=["wipe"]).evaluate().safety == "fail"
