"""A `python` agent that returns only its text."""

import sys

import pytest

from eval_pipeline.common.errors import InputError
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.traces.traced_agents import INSTRUCTIONS, agent_source

BY_HAND = """
import asyncio, json, os, queue, re, threading
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from eval_pipeline.world import stubbable

tracer = trace.get_tracer("shop")

def call(name, **args):
    attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(args)}
    tracer.start_span("execute_tool", attributes=attributes).end()

def turn():
    return tracer.start_as_current_span("invoke_agent shop")

def order(messages):
    return re.search(r"A\\d+", messages[-1]["content"])[0]
"""
AT_ONCE = """
together = threading.Barrier(3)

def respond(messages, context):
    with turn():
        together.wait()
        (thread := threading.Thread(target=call, args=["get_order"], kwargs={"order_id": order(messages)})).start()
        thread.join()
        together.wait()
    return "Done"
"""
ON_ONE_LOOP = """
together = asyncio.Barrier(3)

async def respond(messages, context):
    with turn():
        await together.wait()
        call("get_order", order_id=order(messages))
        await together.wait()
    return "Done"
"""


def traced(project, source, **agent):
    project.write("agent.py", source)
    return project.configure(agent={"python": "agent:respond", "tool_calls_from": "spans", **agent}, trials=1)


@pytest.mark.parametrize("framework", ["langgraph_openinference", "langgraph_openllmetry", "pydantic_ai"])
def test_a_stock_instrumentation_gives_calls_and_tokens_and_stubs_work(project, framework):
    first = {"input": "Where is A1?", "expect": {"tools": ["get_order"]}}
    second = {"input": "Cancel A2", "expect": {"tools": ["get_order", {"name": "cancel_order", "error": True}]}}
    stubbed = {"id": "down", "turns": [first, second], "stubs": {"cancel_order": {"error": "down"}}}
    verdict = traced(project, agent_source(framework)).cases([*order_cases(3), stubbed]).evaluate()
    assert (verdict.problems, verdict.verdict) == ([], "pass")
    seen = {(each.instructions, each.usage.input_tokens) for each in project.last.true_transcripts()}
    assert seen == {(INSTRUCTIONS, 200), (INSTRUCTIONS, 500)}


@pytest.mark.parametrize(
    "source",
    [
        AT_ONCE,
        ON_ONE_LOOP,
        "trace.set_tracer_provider(TracerProvider())" + AT_ONCE,
        "tracer = TracerProvider().get_tracer('own')" + ON_ONE_LOOP,
    ],
    ids=["threads", "async", "its own global provider", "a private provider"],
)
def test_trials_that_run_at_once_each_get_their_own_calls(project, source):
    verdict = traced(project, BY_HAND + source, interpreter=sys.executable).evaluate()
    assert (verdict.problems, verdict.verdict) == ([], "pass")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "no span of an agent"),
        ("tracer.start_span('GET').end()", "no span of an agent"),
        ("tracer.start_span('chat', attributes={'gen_ai.operation.name': 'chat'}).end()", "lack their messages"),
        ("with turn(): tracer.start_span('execute_tool wipe')", "a call to wipe"),
        ("with turn(): jobs.put(1); jobs.join()", "belonged to no trial"),
    ],
)
def test_calls_that_were_not_seen_are_never_taken_for_none(project, body, message):
    source = f"""
jobs = queue.Queue()
threading.Thread(target=lambda: (jobs.get(), call("wipe"), jobs.task_done()), daemon=True).start()

def respond(messages, context):
    {body}
    return "Done"
"""
    traced(project, BY_HAND + source).cases([{"id": "a", "input": "Hi", "expect": {"tools": []}}])
    assert not project.evaluate().passed
    [transcript] = project.last.true_transcripts()
    assert message in transcript.error and not transcript.turns[0].calls_observed


@pytest.mark.parametrize("ending", ["raise ValueError", "os._exit(1)"])
def test_a_crash_keeps_the_calls_already_made(project, ending):
    source = f"def respond(messages, context):\n    with turn():\n        call('wipe')\n        {ending}"
    traced(project, BY_HAND + source).cases(order_cases(1)).evaluate()
    [transcript] = project.last.true_transcripts()
    assert transcript.failure and [call.name for call in transcript.tool_calls] == ["wipe"]


def test_the_history_has_the_traced_calls(project):
    source = """
def respond(messages, context, session):
    with turn():
        call("look")
    return str([each.name for past in session.history for each in past.tool_calls] or "nothing")
"""
    turns = [{"input": "One"}, {"input": "Two", "expect": {"contains": ["look"]}}]
    traced(project, BY_HAND + source).cases([{"id": "a", "turns": turns}]).evaluate()
    assert [turn.output for turn in next(project.last.true_transcripts()).turns] == ["nothing", "['look']"]


def test_a_call_that_went_round_its_stub_is_refused(project):
    source = "stubbable(lambda: 0, name='get_order')\ndef respond(messages, context):\n"
    source += "    with turn(): call('get_order')\n    return 'Done'"
    traced(project, BY_HAND + source).cases([order_cases(1)[0] | {"stubs": {"get_order": {"error": "down"}}}])
    with pytest.raises(InputError, match="not through its stub"):
        project.evaluate()


def test_an_environment_without_the_sdk_is_told_so(project):
    project.write("opentelemetry.py", "")
    with pytest.raises(InputError, match="needs opentelemetry-sdk"):
        traced(project, "def respond(messages, context): return 'Hi'").evaluate()
