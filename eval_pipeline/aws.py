"""Shared boto3 clients."""

import threading
from typing import Any

# boto3's default session is not safe to build clients from in several threads.
_lock = threading.Lock()


def aws_client(service: str, region: str | None = None, **settings: Any) -> Any:
    import boto3
    from botocore.config import Config

    defaults = {"retries": {"mode": "standard", "total_max_attempts": 8}, "max_pool_connections": 64}
    with _lock:
        return boto3.Session().client(service, region_name=region, config=Config(**defaults | settings))
