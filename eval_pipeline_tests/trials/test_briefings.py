"""An agent's instructions and tools are recorded from every source, stored once, and reach the judge."""

import json
import subprocess
import sys

import pytest
from starlette.responses import JSONResponse

from eval_pipeline.calls.briefings import tools_in
from eval_pipeline.suite.case import Case
from eval_pipeline.traces.recordings import read_recording
from eval_pipeline.transcript import ToolDefinition
from eval_pipeline_tests.projects import SONNET, STRANDS_AGENT, order_cases
from eval_pipeline_tests.traces.telemetry import EXPORT_REAL_SPANS, sessions_in_files
from eval_pipeline_tests.trials.test_adapters import over_http, reply_to
from eval_pipeline_tests.trials.test_nested_agents import TEAM

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
NAMED = {"name": "get_order", "description": "Look up an order."}
GET_ORDER = ToolDefinition(**NAMED, parameters=SCHEMA)
OPENAI = {"type": "function", "function": NAMED | {"parameters": SCHEMA}}
PROMPTED = STRANDS_AGENT.replace("tools=", "system_prompt=f\"You serve {context.get('shop')}.\", tools=")
TWO_TURNS = {"id": "two", "turns": [{"input": "A1?"}, {"input": "And A2?", "expect": {"contains": ["A2"]}}]}


def had(project):
    return {(each.instructions, *(tool.name for tool in each.tools)) for each in project.last.true_transcripts()}


def test_a_strands_agents_own_prompt_and_tools_reach_every_judge(project, model):
    cases = [case | {"context": {"shop": shop}} for case, shop in zip(order_cases(2), ("Bath", "Hull"), strict=True)]
    project.strands_agent().write("agent.py", PROMPTED)
    assert project.configure(judge={"model": SONNET}, trials=1).cases(cases).evaluate().passed
    assert had(project) == {("You serve Bath.", "get_order"), ("You serve Hull.", "get_order")}
    assert next(project.last.true_transcripts()).tools[0].parameters["required"] == ["order_id"]
    judged = [asked for asked in model.asked if asked.role == "judge"]
    assert len(judged) == 8
    for asked in judged:
        system, shop = asked.body["system"][0]["text"], "Bath" if "A1000" in asked.prompt else "Hull"
        assert f'"You serve {shop}."' in system and "Look up an order." in system
        assert f'{{"shop": "{shop}"}}' in asked.prompt


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ("graph()", ("[first]\nI am first.\n\n[inner]\nI am inner.", "wipe")),
        ("swarm()", ("[first]\nI am first.\n\n[inner]\nI am inner.", "handoff_to_agent", "wipe")),
        # A nested agent's prompt may repeat what the outer one made up.
        ("Agent(name='top', model=Scripted('ask'), tools=[ask])", ("I am top.", "ask", "wipe")),
    ],
)
def test_each_member_of_a_team_is_recorded_as_its_model_was_called(project, root, expected):
    build = f"""
from strands.hooks import BeforeInvocationEvent
Plain = Agent

def Agent(**settings):
    agent = Plain(**settings)
    agent.hooks.add_callback(BeforeInvocationEvent, lambda _: setattr(agent, "system_prompt", f"I am {{agent.name}}."))
    return agent

@tool
def ask() -> str:
    "Ask a colleague."
    return str(inner()("go"))

def build(context):
    return {root}
"""
    project.write("agent.py", TEAM.partition("def in_thread")[0] + build)
    project.configure(agent={"strands": "agent:build"}, trials=1).cases(order_cases(1)).evaluate()
    assert had(project) == {expected}


@pytest.mark.parametrize(
    "listed",
    [
        OPENAI,
        NAMED | {"parameters": SCHEMA},
        NAMED | {"input_schema": SCHEMA},
        NAMED | {"inputSchema": SCHEMA},
        {"toolSpec": NAMED | {"inputSchema": {"json": SCHEMA}}},
    ],
)
def test_a_tool_may_be_written_as_any_provider_has_it(listed):
    found = tools_in(json.dumps([listed, "refund", {"type": "web_search"}, 7, "<function f>", {"name": 7}]))
    assert found == (GET_ORDER, ToolDefinition(name="refund"), ToolDefinition(name="web_search"))


@pytest.mark.parametrize(
    ("reply", "config", "expected"),
    [
        ({"instructions": "Real", "tools": [OPENAI]}, {}, ("Real", "get_order")),
        ({}, {"instructions": "Configured", "tools": ["refund"]}, ("Configured", "refund")),
        (
            {"instructions": "Real", "tools": [OPENAI]},
            {"instructions": "Configured", "tools": ["refund", "get_order"]},
            ("Real", "get_order", "refund"),
        ),
        ({"instructions": ["Unplug it"], "tools": {"used": 1}}, {}, ("",)),
    ],
)
def test_a_python_agent_says_what_it_had_or_its_config_does(project, reply, config, expected):
    project.configure(agent={"python": "agent:respond", **config}).agent(f"reply |= {reply!r}")
    assert project.evaluate().passed and had(project) == {expected}


def test_so_does_a_remote_one(project):
    async def handle(request):
        return JSONResponse(reply_to(await request.json()) | {"instructions": "Real", "tools": [OPENAI]})

    assert over_http(project, handle).passed
    assert {(each.instructions, *each.tools) == ("Real", GET_ORDER) for each in project.last.true_transcripts()} == {
        True
    }


def test_only_what_is_new_in_a_later_turns_instructions_is_added(project):
    project.agent("reply['instructions'] = f'Be kind.\\nSaid: {len(messages)}'").cases([TWO_TURNS]).evaluate()
    assert had(project) == {("Be kind.\nSaid: 1\n\n[New in turn 2]\nSaid: 3",)}


def test_an_id_from_the_configs_instructions_is_grounded_and_makes_a_new_candidate(project):
    project.agent("reply['tool_calls'][0]['args']['depot_id'] = 'DP-100'")
    assert project.evaluate().layers["reasoning"].verdict == "fail"
    blocked = project.last.plan.candidate
    assert project.configure(agent={"python": "agent:respond", "instructions": "Use DP-100."}).evaluate().passed
    assert project.last.plan.candidate != blocked


def test_a_strands_agent_takes_no_instructions_from_the_config(project):
    ran = project.configure(agent={"strands": "agent:build", "instructions": "Mine"}).cli("gate")
    assert ran.code == 2 and "`instructions` applies only to" in ran.text


def test_each_is_stored_once_is_left_out_of_the_report_and_survives_regrading(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "token-in-a-prompt-0123")
    project.agent(
        f"reply |= {{'instructions': f'Use {{os.environ[\"SHOP_TOKEN\"]}} for {{text}}', 'tools': [{OPENAI}]}}"
    )
    project.evaluate()
    first, expected = project.last, {(f"Use {token} for Where is A{n}?", "get_order") for n in (1000, 1001, 1002)}
    project.evaluate(regrade="latest")
    assert project.last.name != first.name and had(project) == expected
    stored = project.stored_text()
    assert (stored.count("Look up an order."), stored.count("Use [secret] for"), stored.count(token)) == (1, 3, 0)
    for bare, true in zip(project.last.transcripts(), project.last.true_transcripts(), strict=True):
        loaded = project.last.briefings.for_showing(bare)
        assert (bare.instructions, bare.tools, loaded.tools) == ("", [], [GET_ORDER])
        assert loaded.instructions == f"Use [secret] for {bare.turns[0].input}"
        assert bare.content_digest() == loaded.content_digest() == true.content_digest()


def recording(project, tools):
    messages = [{"role": role, "content": role} for role in ("system", "user", "assistant")]
    lines = [{"case_id": "order-0", "trial": n, "messages": messages, "tools": tools} for n in range(2)]
    return project.cases(order_cases(1)).write("trials.jsonl", "\n".join(map(json.dumps, lines)))


def test_a_recording_may_list_its_tools(project):
    project.evaluate(transcripts=str(recording(project, [OPENAI])))
    assert had(project) == {("system", "get_order")} and project.stored_text().count("Look up an order.") == 1
    ran = project.cli("grade", recording(project, [{"description": "No name"}]))
    assert ran.code == 2 and "trials.jsonl" in ran.text and "tools.0: " in ran.text


@pytest.mark.parametrize("convention", ["", ",gen_ai_latest_experimental"])
def test_graded_traces_have_them(model, tmp_path, monkeypatch, convention):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", f"gen_ai_tool_definitions{convention}")
    (path := tmp_path / "t.json").write_bytes(
        subprocess.check_output([sys.executable, "-c", PROMPTED + EXPORT_REAL_SPANS])
    )
    case = Case(id="c", turns=[{"input": "Where is A1?"}, {"input": "And A2?"}], expect={"refusal": False})
    [(_, graded)] = read_recording(path, [case])
    assert (graded.instructions, [tool.description for tool in graded.tools]) == (
        "You serve None.",
        ["Look up an order."],
    )


def test_the_split_layout_of_agentcore_has_the_instructions_too(shared_data):
    paths = (shared_data / "agentcore-telemetry").glob("split_*.json")
    found = {each.transcript.instructions[:27] for each in sessions_in_files(*paths)}
    assert found == {"You are a helpful assistant"}
