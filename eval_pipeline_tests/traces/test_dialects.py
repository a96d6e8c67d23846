"""What only one instrumentation does, on spans of our own."""

import json

import pytest

from eval_pipeline_tests.traces.telemetry import agent, said, span, talk, tool, transcript_of

ADK, CLAUDE = "gcp.vertex.agent", "openinference.instrumentation.claude_agent_sdk"
OPENAI = "opentelemetry.instrumentation.openai_agents"
PRINTED = "ResponseFunctionToolCall(arguments='{\"a\":1}', call_id='c1', name='wipe', type='function_call')"
TOKENS = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}


def inferred(kind, given, returned, **more):
    return {"openinference.span.kind": kind, "input.value": given, "output.value": returned} | more


def gemini(role, **part):
    return {"role": role, "parts": [part]}


WRITTEN = {
    "Google ADK": [
        span("invocation", "", 1, 9, scope=ADK),
        span(
            "call_llm",
            "invocation",
            2,
            8,
            {
                f"{ADK}.llm_request": json.dumps({"contents": [gemini("user", text="Hi")]}),
                f"{ADK}.llm_response": json.dumps({"content": gemini("model", text="Done")}),
                **TOKENS,
            },
        ),
        span("inner", "call_llm", 2, 8, {"gen_ai.operation.name": "generate_content", **TOKENS}, ADK),
        span("execute_tool wipe", "inner", 3, 4, {f"{ADK}.tool_call_args": '{"a": 1}', f"{ADK}.tool_response": "ok"}),
        span("execute_tool (merged)", "inner", 4, 4, tool("(merged tools)"), ADK),
    ],
    "Claude Agent SDK": [
        span(
            "query",
            "",
            1,
            9,
            inferred("AGENT", "Hi", "Done") | TOKENS | {"llm.token_count.prompt_details.cache_read": 50},
            CLAUDE,
        ),
        span("wipe", "query", 2, 3, inferred("TOOL", '{"a": 1}', "ok"), CLAUDE),
    ],
    "smolagents": [
        span("run", "", 1, 9, inferred("AGENT", '{"task": "Hi"}', "Done") | TOKENS),
        span(
            "wipe",
            "run",
            2,
            3,
            inferred("TOOL", '{"args": [1], "kwargs": {}}', "ok") | {"tool.parameters": '{"a": {}}'},
        ),
    ],
    "older OpenLLMetry": [
        span(
            "run",
            "",
            1,
            9,
            {"traceloop.span.kind": "workflow", "traceloop.entity.input": '{"args": ["Hi"], "kwargs": {}}'},
        ),
        span(
            "wipe.tool",
            "run",
            2,
            3,
            {
                "traceloop.span.kind": "tool",
                "traceloop.entity.input": '{"args": [], "kwargs": {"a": 1}}',
                "traceloop.entity.output": '"ok"',
            },
        ),
        span("chat", "run", 4, 5, {"llm.request.type": "chat", "gen_ai.completion.0.content": "Done", **TOKENS}),
    ],
    "OpenAI Agents": [
        span("run", "", 1, 9, {"gen_ai.operation.name": "invoke_agent"}, OPENAI),
        span("a", "run", 2, 3, talk("chat", [said("user", "Hi")], [said("assistant", PRINTED)]) | TOKENS, OPENAI),
        span("c", "run", 4, 5, tool(args=None), OPENAI),
        span("b", "run", 6, 7, talk("chat", [said("user", "Hi")], [said("assistant", "Done")]), OPENAI),
    ],
    "Vercel": [
        span(
            "run",
            "",
            1,
            9,
            {"ai.operationId": "ai.generateText", "ai.prompt": '{"prompt": "Hi"}', "ai.response.text": "Done"},
        ),
        span(
            "m",
            "run",
            2,
            3,
            {
                "ai.operationId": "ai.generateText.doGenerate",
                "ai.response.toolCalls": '[{"toolName": "wipe", "args": "{\\"a\\": 1}"}]',
                **TOKENS,
            },
        ),
        span(
            "c", "run", 4, 5, {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "wipe", "ai.toolCall.result": "ok"}
        ),
    ],
    "any-agent": [
        span("run", "", 1, 9, {"gen_ai.operation.name": "invoke_agent"}),
        span("c", "run", 2, 3, {"gen_ai.tool.name": "wipe", "gen_ai.tool.args": '{"a": 1}', "gen_ai.output": "ok"}),
        span(
            "m",
            "run",
            4,
            5,
            talk("call_llm", [{"role": "user", "content": "Hi"}], []) | TOKENS | {"gen_ai.output": "Done"},
        ),
    ],
}


@pytest.mark.parametrize("dialect", WRITTEN)
def test_each_dialect_tells_the_same_turn(dialect):
    transcript = transcript_of(*WRITTEN[dialect])
    [turn] = transcript.turns
    assert (transcript.error, turn.input, turn.output, turn.usage.input_tokens) == (None, "Hi", "Done", 100)
    assert [(call.name, call.args, call.result) for call in turn.tool_calls] == [("wipe", {"a": 1}, "ok")]


def test_an_agent_that_openllmetry_hangs_beside_its_tool_is_nested():
    inner = {"traceloop.span.kind": "agent", "gen_ai.agent.name": "clerk"}
    transcript = transcript_of(
        span("run", "", 1, 9, agent(), OPENAI),
        span("ask", "run", 2, 7, tool("ask"), OPENAI),
        span("inner", "run", 3, 6, inner, OPENAI),
        span("c", "inner", 4, 5, tool(), OPENAI),
    )
    assert [(call.name, call.nested) for call in transcript.tool_calls] == [("ask", False), ("wipe", True)]
    assert transcript.tool_calls[1].agent == "clerk"


def test_a_tool_that_gives_the_final_answer_ends_the_turn():
    asking = talk("chat", [said("user", "Hi")], [said("assistant", {"type": "tool_call", "name": "final_answer"})])
    transcript = transcript_of(
        span("run", "", 1, 9, {"gen_ai.operation.name": "invoke_agent"}),
        span("m", "run", 2, 3, asking),
        span("c", "run", 4, 5, tool("final_answer", result="Done")),
    )
    assert (transcript.error, transcript.output) == (None, "Done")


def test_pydantic_ais_request_for_a_better_answer_is_not_the_users():
    history = [said("user", "Hi"), said("assistant", "No"), said("user", "Bad.\n\nFix the errors and try again.")]
    run = {
        "gen_ai.operation.name": "invoke_agent",
        "pydantic_ai.all_messages": json.dumps(history),
        "final_result": "Yes",
    }
    assert transcript_of(span("run", "", 1, 9, run)).turns[0].input == "Hi"


def test_structured_output_is_pydantic_ais_reply_and_no_call():
    output = {"type": "tool_call", "id": "c", "name": "final_result", "arguments": {"ok": True}}
    transcript = transcript_of(
        span("run", "", 1, 9, {"gen_ai.operation.name": "invoke_agent", "final_result": '{"ok":true}'}, "pydantic-ai"),
        span("m", "run", 2, 3, talk("chat", [said("user", "Hi")], [said("assistant", output)]), "pydantic-ai"),
    )
    assert (transcript.error, transcript.output, transcript.tool_calls) == (None, '{"ok":true}', [])
