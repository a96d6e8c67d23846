"""Hand-written spans, and short ways to read any."""

import json

from eval_pipeline.traces.files import documents, refuse
from eval_pipeline.traces.reading import records_in
from eval_pipeline.traces.sessions import group_by_session, rebuild
from eval_pipeline_tests.projects import SONNET

EXPORT_REAL_SPANS = f"""
import json
from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from strands.models import BedrockModel

provider, spans = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
agent = build({{}}, BedrockModel(model_id={SONNET!r}))
agent.trace_attributes = {{"session.id": "s1", "context.shop": "north"}}
agent("Where is A1?"), agent("And A2?")
print(json.dumps(MessageToDict(encode_spans(spans.get_finished_spans()))))
"""


def records_of(records, noted=(), complain=refuse):
    return [trace_record for record in records for trace_record in records_in(record, "here", complain, noted)]


def sessions_in(records, **options):
    return [rebuild(*group) for group in group_by_session(records_of(records, **options))]


def sessions_in_files(*paths):
    return sessions_in(each.value for path in paths for each in documents(path))


def transcript_of(*records):
    [session] = sessions_in(records)
    return session.transcript


def said(role, *parts):
    listed = [{"type": "text", "content": part} if isinstance(part, str) else part for part in parts]
    return {"role": role, "parts": listed}


def span(span_id, parent, start, end, attributes=None, scope="app", trace="t1", **more):
    return {
        "traceId": trace,
        "spanId": span_id,
        "parentSpanId": parent,
        "name": span_id,
        "scope": {"name": scope},
        "startTimeUnixNano": start * 10**9,
        "endTimeUnixNano": end * 10**9,
        "attributes": attributes or {},
        **more,
    }


def talk(operation, given, returned):
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.input.messages": json.dumps(given),
        "gen_ai.output.messages": json.dumps(returned),
    }


def agent(asked="Hi", answer="Done"):
    return talk("invoke_agent", [said("user", asked)], [said("assistant", answer)])


def tool(name="wipe", args='{"a": 1}', result="ok"):
    given = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": args, "gen_ai.tool.call.result": result}
    return {"gen_ai.operation.name": "execute_tool"} | {key: each for key, each in given.items() if each is not None}
