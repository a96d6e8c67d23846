"""The versions behind an AgentCore runtime's endpoints."""

import time
from typing import Any

from eval_pipeline.common.aws import aws_client, calling_aws
from eval_pipeline.common.errors import InfrastructureError


class Runtime:
    def __init__(self, arn: str) -> None:
        self._id = arn.rpartition("/")[2]
        self._client = aws_client("bedrock-agentcore-control", arn.split(":")[3])

    def _endpoint(self, name: str) -> Any:
        with calling_aws(f"read the endpoint {name} of {self._id}"):
            return self._client.get_agent_runtime_endpoint(agentRuntimeId=self._id, endpointName=name)

    def live_version(self, endpoint: str, *, settled: bool = True) -> str:
        found = self._endpoint(endpoint)
        if "liveVersion" not in found or (settled and found["status"] != "READY"):
            raise InfrastructureError(f"The endpoint {endpoint} is {found['status']}. Try again once it is READY.")
        return str(found["liveVersion"])

    def move(self, endpoint: str, version: str, wait_s: float) -> None:
        """Returns only once that version is live."""
        found, deadline, pause = self._endpoint(endpoint), time.monotonic() + wait_s, 0.1
        if (found["status"], found.get("targetVersion")) != ("UPDATING", version):
            with calling_aws(f"move the endpoint {endpoint}"):
                self._client.update_agent_runtime_endpoint(
                    agentRuntimeId=self._id, endpointName=endpoint, agentRuntimeVersion=version
                )
        while ((found := self._endpoint(endpoint))["status"], found.get("liveVersion")) != ("READY", version):
            if found["status"] == "UPDATE_FAILED" or time.monotonic() > deadline:
                why = found.get("failureReason") or f"it is still {found['status']}"
                raise InfrastructureError(f"The endpoint {endpoint} did not move to version {version}: {why}.")
            time.sleep(pause := min(5, pause * 2))
