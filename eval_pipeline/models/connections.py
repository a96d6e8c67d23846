"""Builds models through Strands' providers, sharing one client and one pacer per model."""

import threading
from importlib import import_module
from typing import Any

from strands.models import BedrockModel, Model

from eval_pipeline.config.models import ModelConfig, Price
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.structured import StandIns, StructuredModel

_AT_FIRST = 32


def model_id(model: Model) -> str:
    config = model.get_config()
    return str(config.get("model_id") if isinstance(config, dict) else type(model).__name__)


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
        provider, loop = import_module(f"eval_pipeline.models.providers.{config.provider}"), None
        if provider.IS_ASYNC:
            self._loop = loop = self._loop or SharedLoop()
        inner = provider.build(config, converses)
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
