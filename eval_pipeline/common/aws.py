"""Shared boto3 clients."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eval_pipeline.common.errors import InfrastructureError, describe

# boto3's default session is not safe to build clients from in several threads.
_lock = threading.Lock()


def aws_client(service: str, region: str | None = None, **settings: Any) -> Any:
    import boto3
    from botocore.config import Config

    defaults = {"retries": {"mode": "standard", "total_max_attempts": 8}, "max_pool_connections": 64}
    with _lock:
        session = boto3.Session()
        # Runtimes set AWS_REGION, which boto3 does not read.
        region = region or session.region_name or os.environ.get("AWS_REGION")
        return session.client(service, region_name=region, config=Config(**defaults | settings))


def error_code(error: BaseException) -> str | None:
    """Not its class: botocore makes those on first use, and two threads can each be given their own."""
    response = getattr(error, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None


@contextmanager
def calling_aws(action: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise InfrastructureError(f"Cannot {action}: {describe(error)}") from error
