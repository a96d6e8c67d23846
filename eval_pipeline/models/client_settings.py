"""What the vendors' HTTP clients have in common."""

import os
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.models import ModelConfig


def _api_key(config: ModelConfig, variable: str) -> str:
    if config.api_key:
        return config.api_key.reveal(config.region)
    # A vendor's key is sent only to that vendor, never to whatever base_url names.
    if config.self_hosted:
        return "none"
    if not os.environ.get(variable):
        raise InputError(f"The model {config.model} needs a key. Set {variable}, or name one with `api_key`.")
    return os.environ[variable]


def client_settings(config: ModelConfig, key_variable: str) -> dict[str, Any]:
    key = _api_key(config, key_variable)
    return {"api_key": key, "base_url": config.base_url, "timeout": config.timeout_s, "max_retries": 0}


def sampling(config: ModelConfig) -> dict[str, Any]:
    return {} if config.temperature is None else {"temperature": config.temperature}
