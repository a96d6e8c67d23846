"""Anthropic's own API."""

from anthropic import AsyncAnthropic
from strands.models import CacheConfig, Model
from strands.models.anthropic import AnthropicModel

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.client_settings import client_settings, sampling

IS_ASYNC = True


def build(config: ModelConfig, converses: bool) -> Model:
    client = client_settings(config, "ANTHROPIC_API_KEY")
    if params := sampling(config):
        # From 2026-10-21 the API takes no sampling parameters.
        client["default_headers"] = {"anthropic-version": "2023-06-01"}
    return AnthropicModel(
        client=AsyncAnthropic(**client),
        model_id=config.model,
        max_tokens=config.max_tokens,
        params=params,
        cache_config=CacheConfig(strategy="auto", messages_ttl=converses),
    )
