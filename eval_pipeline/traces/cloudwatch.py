"""Telemetry in CloudWatch Logs, in the split layout or the unified one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eval_pipeline.aws import aws_client, calling_aws
from eval_pipeline.errors import InfrastructureError
from eval_pipeline.traces.pieces import Piece, piece_of
from eval_pipeline.transcript import decode_if_json

SHARED_SPANS = "aws/spans"


@dataclass(frozen=True)
class LogSource:
    groups: tuple[str, ...]
    service_name: str | None
    region: str | None

    @classmethod
    def of_runtime(cls, arn: str, endpoint: str) -> "LogSource":
        runtime_id = arn.rpartition("/")[2]
        groups = (f"/aws/bedrock-agentcore/runtimes/{runtime_id}-{endpoint}", SHARED_SPANS)
        return cls(groups, f"{runtime_id.rpartition('-')[0]}.{endpoint}", arn.split(":")[3])

    @cached_property
    def _client(self) -> Any:
        return aws_client("logs", self.region)

    def events(self, start: float, end: float, phrase: str | None = None) -> Iterator[dict[str, Any]]:
        """`phrase` only saves reading, so callers must filter again."""
        # Anything but plain characters could change the meaning of the pattern.
        pattern = {"filterPattern": f'"{phrase}"'} if phrase and re.fullmatch(r"[\w.-]+", phrase, re.A) else {}
        for group in self.groups:
            pages = self._client.get_paginator("filter_log_events").paginate(
                logGroupName=group, startTime=max(0, int(start * 1000)), endTime=int(end * 1000), **pattern
            )
            with calling_aws(f"read the log group {group}"):
                try:
                    for page in pages:
                        yield from page.get("events", [])
                except self._client.exceptions.ResourceNotFoundException:
                    # An account that uses only the unified layout may not have it.
                    if group != SHARED_SPANS:
                        raise InfrastructureError(f"There is no log group {group}.") from None

    def pieces(self, start: float, end: float, session_id: str | None = None) -> Iterator[Piece]:
        for event in self.events(start, end, session_id or self.service_name):
            piece = piece_of(decode_if_json(event["message"]))
            if piece and self.service_name in (None, piece.service) and session_id in (None, piece.session_id):
                yield piece
