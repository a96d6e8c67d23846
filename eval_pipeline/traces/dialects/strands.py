"""Strands Agents, with its Graphs and Swarms."""

from typing import Any

from eval_pipeline.models.usage import Usage
from eval_pipeline.traces.dialects.gen_ai import OPERATION, GenAi
from eval_pipeline.traces.span import Span, first_of
from eval_pipeline.traces.trace_records import Kind

RANK = 10
STRANDS_SCOPE = "strands.telemetry.tracer"
_KINDS: dict[str, Kind] = {"invoke_graph": "agent", "invoke_swarm": "agent", "execute_event_loop_cycle": "step"}


class Strands(GenAi):
    def recognises(self, span: Span) -> bool:
        return (
            span.scope == STRANDS_SCOPE
            or first_of(span.attributes, "gen_ai.system", "gen_ai.provider.name") == "strands-agents"
        ) and "openinference.span.kind" not in span.attributes

    def kind(self, span: Span) -> Kind:
        return _KINDS.get(str(span.attributes.get(OPERATION, span.name))) or super().kind(span)

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        links = super().links(span, kind)
        return links | {"hands_over": True} if span.attributes.get("gen_ai.tool.name") == "handoff_to_agent" else links

    def usage(self, span: Span, kind: Kind) -> Usage | None:
        # An agent's own figure adds up over all the turns that it has had.
        return super().usage(span, kind) if kind == "chat" else None


DIALECT = Strands()
