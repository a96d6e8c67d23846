"""Telemetry in CloudWatch Logs, in the split layout or the unified one."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from eval_pipeline.common.aws import aws_client, calling_aws, error_code
from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.common.once import built_once
from eval_pipeline.traces.files import Complain
from eval_pipeline.traces.reading import records_in
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.transcript import decode_if_json

SHARED_SPANS = "aws/spans"
_LONGEST_PATTERN, _TRACES_PER_QUERY = 1024, 28


@dataclass(frozen=True)
class LogSource:
    groups: tuple[str, ...]
    service_name: str | None
    region: str | None

    @classmethod
    def of_runtime(cls, arn: str, endpoint: str) -> LogSource:
        runtime_id = arn.rpartition("/")[2]
        groups = (f"/aws/bedrock-agentcore/runtimes/{runtime_id}-{endpoint}", SHARED_SPANS)
        return cls(groups, f"{runtime_id.rpartition('-')[0]}.{endpoint}", arn.split(":")[3])

    @built_once
    def _client(self) -> Any:
        return aws_client("logs", self.region)

    def events(self, start: float, end: float, phrases: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        """With any of `phrases`. They only save reading, so callers must filter again."""
        # Anything but plain characters could change the meaning of the pattern.
        plain = phrases and all(re.fullmatch(r"[\w.-]+", phrase, re.A) for phrase in phrases)
        terms = " ".join(f'{"?" * (len(phrases) > 1)}"{phrase}"' for phrase in phrases)
        pattern = {"filterPattern": terms} if plain and len(terms) <= _LONGEST_PATTERN else {}
        for group in self.groups:
            pages = self._client.get_paginator("filter_log_events").paginate(
                logGroupName=group, startTime=max(0, int(start * 1000)), endTime=int(end * 1000), **pattern
            )
            with calling_aws(f"read the log group {group}"):
                try:
                    for page in pages:
                        yield from page.get("events", [])
                except self._client.exceptions.ClientError as error:
                    if error_code(error) != "ResourceNotFoundException":
                        raise
                    # An account that uses only the unified layout may not have it.
                    if group != SHARED_SPANS:
                        raise InfrastructureError(f"There is no log group {group}.") from None

    def records(
        self,
        start: float,
        end: float,
        phrases: Sequence[str] = (),
        complain: Complain = lambda _: None,
        noted: Collection[str] = (),
    ) -> Iterator[TraceRecord]:
        for event in self.events(start, end, phrases or list(filter(None, [self.service_name]))):
            place = f"the log stream {event.get('logStreamName')}"
            found = records_in(decode_if_json(event["message"]), place, complain, noted)
            yield from (record for record in found if self.service_name in (None, record.service))

    def of_traces(
        self, ids: Collection[str], start: float, end: float, noted: Collection[str] = ()
    ) -> Iterator[TraceRecord]:
        ordered = list(ids)
        for at in range(0, len(ordered), _TRACES_PER_QUERY):
            wanted = ordered[at : at + _TRACES_PER_QUERY]
            yield from (record for record in self.records(start, end, wanted, noted=noted) if record.trace_id in wanted)

    def of_session(self, session_id: str, start: float, end: float, noted: Collection[str] = ()) -> list[TraceRecord]:
        """By way of its traces, since many frameworks name the session on only one span of each."""
        named = self.records(start, end, [session_id], noted=noted)
        traces = dict.fromkeys(
            record.trace_id for record in named if session_id in (record.session_id, record.trace_id)
        )
        return list(self.of_traces(traces, start, end, noted))
