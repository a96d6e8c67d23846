"""The OpenAI Agents SDK, as OpenInference traces it."""

from typing import Any

from eval_pipeline.traces.dialects.openinference import OpenInference
from eval_pipeline.traces.span import Span
from eval_pipeline.traces.trace_records import Kind

RANK = 30


def _is_hand_over(span: Span) -> bool:
    return span.name.startswith("handoff") and "tool.name" not in span.attributes


class OpenAiAgentsByOpenInference(OpenInference):
    def recognises(self, span: Span) -> bool:
        return span.scope.endswith("openai_agents") and super().recognises(span)

    def kind(self, span: Span) -> Kind:
        kind = super().kind(span)
        is_a_part = kind == "agent" and span.attributes["openinference.span.kind"] == "CHAIN"
        return "step" if is_a_part or _is_hand_over(span) else kind

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        if "graph.node.id" in span.attributes:
            # Each agent of a run lies inside the run's own span.
            return {"parent_is_local": True}
        return super().links(span, kind) | {"hands_over": _is_hand_over(span)}


DIALECT = OpenAiAgentsByOpenInference()
