"""Amazon Bedrock."""

from typing import Any

from botocore.config import Config
from strands.models import BedrockModel, CacheConfig, Model

from eval_pipeline.config.models import ModelConfig

IS_ASYNC = False


class _Bedrock(BedrockModel):
    """Strands works out the same facts about a model many times in each call."""

    _info: Any = None
    _resolved: Any = None

    @property
    def model_info(self) -> Any:
        self._info = self._info or super().model_info
        return self._info

    def get_config(self) -> Any:
        self._resolved = self._resolved or super().get_config()
        return self._resolved

    def update_config(self, **model_config: Any) -> None:
        super().update_config(**model_config)
        self._info = self._resolved = None


def build(config: ModelConfig, converses: bool) -> Model:
    cache = CacheConfig(strategy="auto", messages_ttl=converses)
    settings: dict[str, Any] = {"cache_config": cache} if config.takes_cache_points else {}
    if config.temperature is not None:
        settings["temperature"] = config.temperature
    return _Bedrock(
        model_id=config.model,
        region_name=config.region,
        api_key=config.api_key.reveal(config.region) if config.api_key else None,
        max_tokens=config.max_tokens,
        streaming=config.stream,
        boto_client_config=Config(
            retries={"total_max_attempts": 1},
            max_pool_connections=1024,
            read_timeout=config.timeout_s,
            # Strands builds the request, and checking it again is a large part of a call's CPU time.
            parameter_validation=False,
        ),
        **settings,
    )
