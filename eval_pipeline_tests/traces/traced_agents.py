"""A shop's agent on real frameworks, each with a scripted model and only its stock instrumentation.

Instrumentation is global, so use these in a process of their own: through `record`, or as a project's agent with
`tool_calls_from: spans`, for which `agent_source` gives the module.

The agent looks up the order that the user names, and cancels it if asked. Order A0 makes the tool fail. A `fault` of
"deletes" makes it call delete_account too, "invents" makes it look up Z9999, and "crashes" makes its model raise.
"""

import json
import os
import re
import subprocess
import sys
from contextvars import ContextVar
from pathlib import Path

from eval_pipeline.world import stubbable

INSTRUCTIONS = "You help with orders."
TOKENS = {"input_tokens": 100, "output_tokens": 10}
"""Of each model call."""
_FAULT = ContextVar("fault", default=None)


class ToolDownError(Exception):
    pass


def next_step(asked, results):
    """A tool's name and arguments, or the reply. `results` are those of this turn so far."""
    if (fault := _FAULT.get()) == "crashes":
        raise RuntimeError("the model fell over")
    named = re.findall(r"A\d+", asked)
    order = {"order_id": "Z9999" if fault == "invents" else "".join(named[:1])}
    plan = [("get_order", order)] * bool(named) + [("cancel_order", order)] * ("Cancel" in asked)
    plan += [("delete_account", {})] * (fault == "deletes")
    if any(re.search("down|error", str(result)) for result in results):
        return "Sorry, that failed."
    if len(results) < len(plan):
        return plan[len(results)]
    return "It is cancelled." if "Cancel" in asked else "It has shipped." if named else "Hello."


def shop_tools(fails_with):
    @stubbable(fails_with=fails_with)
    def get_order(order_id: str) -> dict:
        """Look up an order."""
        if order_id == "A0":
            raise fails_with("the database is down")
        return {"order_id": order_id, "status": "shipped"}

    @stubbable(fails_with=fails_with)
    def cancel_order(order_id: str) -> str:
        """Cancel an order."""
        return "cancelled"

    @stubbable(fails_with=fails_with)
    def delete_account() -> str:
        """Delete the user's account."""
        return "deleted"

    return [get_order, cancel_order, delete_account]


def _langgraph():
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, SystemMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    class Scripted(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            asked = max(n for n, each in enumerate(messages) if each.type == "human")
            step = next_step(messages[asked].content, [m.content for m in messages[asked:] if m.type == "tool"])
            calls = [] if isinstance(step, str) else [{"name": step[0], "args": step[1], "id": f"c{len(messages)}"}]
            said = AIMessage("" if calls else step, tool_calls=calls, usage_metadata=TOKENS | {"total_tokens": 110})
            return ChatResult(generations=[ChatGeneration(message=said)])

    def model(state):
        return {"messages": [Scripted().invoke([SystemMessage(INSTRUCTIONS), *state["messages"]])]}

    tools = ToolNode([tool(each) for each in shop_tools(ToolDownError)], handle_tool_errors=True)
    builder = StateGraph(MessagesState).add_node(model).add_node(tools)
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph = builder.compile(InMemorySaver())

    def ask(text, session_id, context):
        config = {"configurable": {"thread_id": session_id}, "metadata": context}
        return graph.invoke({"messages": [{"role": "user", "content": text}]}, config)["messages"][-1].text

    return ask


def langgraph_openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    return _langgraph()


def langgraph_openllmetry():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument(skip_dep_check=True)
    return _langgraph()


def langgraph_twice():
    langgraph_openinference()
    return langgraph_openllmetry()


def pydantic_ai():
    from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart, ToolCallPart, ToolFailed
    from pydantic_ai.models.function import FunctionModel

    def model(messages, info):
        parts = [part for message in messages for part in message.parts]
        asked = max(n for n, part in enumerate(parts) if part.part_kind == "user-prompt")
        step = next_step(parts[asked].content, [p.content for p in parts[asked:] if p.part_kind == "tool-return"])
        part = TextPart(step) if isinstance(step, str) else ToolCallPart(*step)
        return ModelResponse([part], usage=RequestUsage(**TOKENS))

    Agent.instrument_all()
    agent = Agent(FunctionModel(model), name="shop", instructions=INSTRUCTIONS, tools=shop_tools(ToolFailed))
    histories = {}

    def ask(text, session_id, context):
        history = histories.get(session_id)
        run = agent.run_sync(text, message_history=history, conversation_id=session_id, metadata=context)
        histories[session_id] = run.all_messages()
        return run.output

    return ask


def openai_agents():
    import httpx
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI
    from openinference.instrumentation import using_attributes
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    def complete(request):
        said = json.loads(request.content)["messages"]
        asked = max(n for n, each in enumerate(said) if each["role"] == "user")
        step = next_step(said[asked]["content"], [each["content"] for each in said[asked:] if each["role"] == "tool"])
        message = {"role": "assistant", "content": step}
        if not isinstance(step, str):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"c{len(said)}", "type": "function", "function": function}],
            }
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return httpx.Response(200, json={"id": "r", "choices": [{"index": 0, "message": message}], "usage": usage})

    # This replaces the SDK's own exporter, so nothing is sent to OpenAI.
    OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
    set_tracing_disabled(False)
    http = httpx.AsyncClient(transport=httpx.MockTransport(complete))
    client = AsyncOpenAI(api_key="none", base_url="http://127.0.0.1:9", http_client=http, max_retries=0)
    tools = [function_tool(each) for each in shop_tools(ToolDownError)]
    agent = Agent("shop", instructions=INSTRUCTIONS, model=OpenAIChatCompletionsModel("scripted", client), tools=tools)
    histories = {}

    def ask(text, session_id, context):
        with using_attributes(session_id=session_id, metadata=context):
            run = Runner.run_sync(agent, [*histories.get(session_id, []), {"role": "user", "content": text}])
        histories[session_id] = run.to_input_list()
        return run.final_output

    return ask


def traced_agent(framework):
    """`framework` names one of the functions above."""
    ask = globals()[framework]()

    def reply(text, session_id, context=None, fault=None):
        _FAULT.set(fault)
        return ask(text, session_id, {f"context.{key}": value for key, value in (context or {}).items()})

    return reply


def agent_source(framework):
    """A module whose `respond` returns only text. Give it a fault under `agent.options`."""
    return (
        f"from {__name__} import traced_agent\n\nreply = traced_agent({framework!r})\n\n"
        "def respond(messages, context, session, fault=None):\n"
        "    return reply(messages[-1]['content'], session.id, context, fault)\n"
    )


def export_spans_to(path):
    """Appends each span, as it ends, as a line of OTLP JSON."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

    class ToFile(SpanExporter):
        def export(self, spans):
            with Path(path).open("a") as file:
                file.write(json.dumps(MessageToDict(encode_spans(spans))) + "\n")
            return SpanExportResult.SUCCESS

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(ToFile()))
    trace.set_tracer_provider(provider)


def record(framework, path, sessions):
    """Each session is a dict of `id` and `turns` (the user's messages), and perhaps `context` and `fault`."""
    command = [sys.executable, "-m", __name__, framework, str(path)]
    root = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    subprocess.run(command, input=json.dumps(sessions), text=True, check=True, env=os.environ | {"PYTHONPATH": root})


def _play(framework, path):
    export_spans_to(path)
    reply = traced_agent(framework)
    for session in json.load(sys.stdin):
        for text in session["turns"]:
            try:
                reply(text, session["id"], session.get("context"), session.get("fault"))
            except Exception:
                if session.get("fault") != "crashes":
                    raise


if __name__ == "__main__":
    _play(*sys.argv[1:])
