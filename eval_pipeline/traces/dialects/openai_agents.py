"""The OpenAI Agents SDK, as OpenTelemetry's own instrumentation and OpenLLMetry trace it."""

import ast
import re
from typing import Any

from eval_pipeline.traces.dialects.gen_ai import OPERATION
from eval_pipeline.traces.dialects.openllmetry import OpenLlmetry
from eval_pipeline.traces.messages import Message
from eval_pipeline.traces.span import Span
from eval_pipeline.traces.trace_records import CallRequest, Kind
from eval_pipeline.transcript import decode_if_json

RANK = 35
_PRINTED_CALL = re.compile(
    r"ResponseFunctionToolCall\(arguments=(?P<args>'.*'|\".*\"), call_id='(?P<id>[^']*)', name='(?P<name>[^']*)'", re.S
)


def _is_hand_over(span: Span) -> bool:
    return span.attributes.get(OPERATION) in ("agent_handoff", "handoff") or span.name.endswith(".handoff")


class OpenAiAgents(OpenLlmetry):
    def recognises(self, span: Span) -> bool:
        return "openai_agents" in span.scope

    def kind(self, span: Span) -> Kind:
        return "step" if _is_hand_over(span) or span.attributes.get(OPERATION) == "unknown" else super().kind(span)

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        if kind == "agent" and "gen_ai.agent.name" in span.attributes:
            # OpenLLMetry hangs an agent that a tool runs from the workflow, and not from that tool.
            return {"parent_is_local": True, "placed_by_time": "traceloop.span.kind" in span.attributes}
        return super().links(span, kind) | {"hands_over": _is_hand_over(span)}

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        given, returned = super().messages(span, kind)
        # Some versions write a model's calls and reasoning as the text of their Python objects.
        for message in returned:
            for call in filter(None, map(_PRINTED_CALL.match, message.texts)):
                args = decode_if_json(ast.literal_eval(call["args"]))
                message.requests.append(CallRequest(id=call["id"], name=call["name"], args=args))
            message.texts = [
                text
                for text in message.texts
                if not _PRINTED_CALL.match(text) and "ResponseReasoningItem(" not in text[:22]
            ]
        return given, returned


DIALECT = OpenAiAgents()
