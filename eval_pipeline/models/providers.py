"""Builds models through Strands' providers, sharing one client and one pacer per model."""

import os
import threading
from typing import Any

from strands.models import BedrockModel, CacheConfig, Model

from eval_pipeline.config.models import ModelConfig, Price
from eval_pipeline.errors import InputError
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.structured import StandIns, StructuredModel

_AT_FIRST = 32
_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


def model_id(model: Model) -> str:
    config = model.get_config()
    return str(config.get("model_id") if isinstance(config, dict) else type(model).__name__)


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


def _bedrock(config: ModelConfig, cache: CacheConfig) -> Model:
    from botocore.config import Config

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


def _api_key(config: ModelConfig) -> str:
    if config.api_key:
        return config.api_key.reveal(config.region)
    variable = _KEY_VARIABLES[config.provider]
    # A vendor's key is sent only to that vendor, never to whatever base_url names.
    if config.self_hosted:
        return "none"
    if not os.environ.get(variable):
        raise InputError(f"The model {config.model} needs a key. Set {variable}, or name one with `api_key`.")
    return os.environ[variable]


def _over_http(config: ModelConfig, cache: CacheConfig, converses: bool) -> Model:
    client: dict[str, Any] = {
        "api_key": _api_key(config),
        "base_url": config.base_url,
        "timeout": config.timeout_s,
        "max_retries": 0,
    }
    params: dict[str, Any] = {} if config.temperature is None else {"temperature": config.temperature}
    if config.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from strands.models.anthropic import AnthropicModel

        if params:
            # From 2026-10-21 the API takes no sampling parameters.
            client["default_headers"] = {"anthropic-version": "2023-06-01"}
        return AnthropicModel(
            client=AsyncAnthropic(**client),
            model_id=config.model,
            max_tokens=config.max_tokens,
            params=params,
            cache_config=cache,
        )
    from openai import AsyncOpenAI

    from eval_pipeline.models.openai_chat import ChatModel
    from eval_pipeline.models.openai_schemas import SchemaModel

    params["max_tokens" if config.self_hosted else "max_completion_tokens"] = config.max_tokens
    model = (ChatModel if converses else SchemaModel)(
        client=AsyncOpenAI(**client), model_id=config.model, params=params
    )
    model.self_hosted = config.self_hosted
    return model


def _address_of(model: Model) -> str | None:
    """Of a local server, wherever Strands' providers for such servers keep it."""
    held = vars(model)
    client = held.get("_custom_client")
    places = [
        held.get("base_url"),
        held.get("host"),
        (held.get("client_args") or {}).get("base_url"),
        getattr(client, "base_url", None),
    ]
    return next(
        (address for each in places if (address := str(each).rstrip("/")).startswith("http://") and "@" not in address),
        None,
    )


def _no_retry(**_: Any) -> bool:
    return False


class Models:
    """The models of one run. An agent and a judge on the same model draw on one quota, so share a pacer."""

    def __init__(self, processes: int = 1) -> None:
        self._processes = processes
        self._lock = threading.Lock()
        self._pacers: dict[tuple[str | None, str], Pacer] = {}
        self._connected: dict[tuple[object, ...], ManagedModel] = {}
        self._loop: SharedLoop | None = None

    def pacer(self, config: ModelConfig) -> Pacer:
        ceiling = config.requests_per_second and config.requests_per_second / self._processes
        with self._lock:
            pacer = self._pacers.setdefault((config.base_url, config.model), Pacer(config.retry_for_s, _AT_FIRST))
        pacer.limit(ceiling)
        return pacer

    def connect(
        self, config: ModelConfig, *, converses: bool = False, stand_ins: StandIns | None = None
    ) -> ManagedModel:
        """`converses` is for agents. A judge's messages are never sent twice or trimmed, and its output is forced."""
        stand_ins = stand_ins or {}
        key = (config.model_dump_json(), converses, *stand_ins.items())
        if key not in self._connected:
            self._connected[key] = self._connect(config, converses, stand_ins)
        return self._connected[key]

    def _connect(self, config: ModelConfig, converses: bool, stand_ins: StandIns) -> ManagedModel:
        cache = CacheConfig(strategy="auto", messages_ttl=converses)
        if config.provider == "bedrock":
            inner, loop = _bedrock(config, cache), None
        else:
            self._loop = loop = self._loop or SharedLoop()
            inner = _over_http(config, cache, converses)
        if converses:
            return ManagedModel(inner, self.pacer(config), config, loop)
        return StructuredModel(inner, self.pacer(config), config, loop, stand_ins)

    def adopt(self, model: Model, price: Price | None) -> ManagedModel:
        """Manage a model that the user's own factory built."""
        if isinstance(model, ManagedModel):
            return model
        if isinstance(model, BedrockModel):
            # botocore's own retries would hide throttling inside the agent's latency.
            model.client.meta.events.register_first("needs-retry.bedrock-runtime", _no_retry, unique_id="no-retry")
        address = _address_of(model)
        config = ModelConfig(
            model=model_id(model), provider="openai" if address else "bedrock", base_url=address, price=price
        )
        return ManagedModel(model, self.pacer(config), config, is_ours=False)
