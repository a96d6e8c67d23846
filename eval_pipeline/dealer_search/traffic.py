"""Simulated dealers, whose sessions leave real OpenTelemetry spans in CloudWatch Logs."""

import json
import random
import uuid
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from eval_pipeline.common.aws import aws_client
from eval_pipeline.dealer_search.agent import build_agent
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.generated_stock import RANGES
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.models.loops import run_here
from eval_pipeline.suite.case import Case, CaseTurn

_PLAIN = ["{make} {body}s under £{price},000", "Any {fuel} {body}s nearby?", "Show me {make}s up to {years} years old"]
_TRADE_TALK = ["Got a punter after a {fuel} {body}", "Need a few cheap {body}s for the forecourt"]
_EVENTS_PER_CALL = 40


def cloudwatch_record(span: ReadableSpan, service: str) -> dict[str, Any]:
    """A span in the unified layout."""
    return {
        "resource": {"attributes": {"service.name": service}},
        "scope": {"name": span.instrumentation_scope.name if span.instrumentation_scope else ""},
        "traceId": f"{span.context.trace_id:032x}",
        "spanId": f"{span.context.span_id:016x}",
        "name": span.name,
        "startTimeUnixNano": span.start_time or 0,
        "endTimeUnixNano": span.end_time or 0,
        "attributes": dict(span.attributes or {}),
        "status": {"code": span.status.status_code.name, "message": span.status.description},
        "events": [{"name": event.name, "attributes": dict(event.attributes or {})} for event in span.events],
    }


class Traffic:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._config = workspace, workspace.project.production()
        self._rng, self._users = random.Random(1), 0
        self._spans, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self._spans))
        trace.set_tracer_provider(provider)
        self._logs = aws_client("logs", self._config.region)
        self._stream = {"logGroupName": self._config.log_groups[0], "logStreamName": "spans"}
        self._logs.create_log_group(logGroupName=self._config.log_groups[0])
        self._logs.create_log_stream(**self._stream)

    def _visit(self, arm_of: Callable[[str], str]) -> Case:
        rng, kind = self._rng, self._rng.choice(RANGES)
        self._users += 1
        user = f"buyer-{self._users}"
        words = rng.choice(_TRADE_TALK if rng.random() < 0.25 else _PLAIN).format(
            make=kind.make, body=kind.body_type, fuel=kind.fuels[0], price=rng.randint(5, 25), years=rng.randint(3, 9)
        )
        context: dict[str, Any] = {
            "dealer_id": rng.choice(list(DEALERS)),
            "trace": {"user.id": user, "rollout.arm": arm_of(user)},
        }
        return Case.model_construct(id=user, turns=[CaseTurn(input=words)], context=context)

    def send(self, sessions: int, variant: str | None = None, arm_of: Callable[[str], str] = lambda _: "live") -> None:
        data = self._workspace.data()
        cases = [with_data(self._visit(arm_of), data) for _ in range(sessions)]
        self._spans.clear()
        for case in cases:
            agent = build_agent(case.context, variant=variant)
            agent.trace_attributes["session.id"] = str(uuid.uuid4())
            run_here(agent.invoke_async(case.inputs[0]))
        spans = sorted(self._spans.get_finished_spans(), key=lambda span: span.end_time or 0)
        records = [cloudwatch_record(span, str(self._config.service_name)) for span in spans]
        events = [{"timestamp": each["endTimeUnixNano"] // 1_000_000, "message": json.dumps(each)} for each in records]
        for start in range(0, len(events), _EVENTS_PER_CALL):
            self._logs.put_log_events(**self._stream, logEvents=events[start : start + _EVENTS_PER_CALL])
