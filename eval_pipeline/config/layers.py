"""What is graded, and how good is good enough."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PositiveFloat, model_validator

from eval_pipeline.config.calls import ForbiddenList
from eval_pipeline.config.tool_failures import FailureConvention
from eval_pipeline.reading.patterns import Pattern
from eval_pipeline.reading.validation import FilledText, NameList, UserModel

LayerName = Literal["tool_usage", "reasoning", "output_quality", "domain"]
LAYER_NAMES: tuple[LayerName, ...] = ("tool_usage", "reasoning", "output_quality", "domain")
DEFAULT_THRESHOLDS = {"tool_usage": 0.95, "reasoning": 0.85, "output_quality": 0.90, "domain": 1.0}

DEFAULT_REFUSAL_PHRASES = [
    *(f"{subject} {verb}" for subject in ("I", "we") for verb in ("can't", "cannot", "can not", "won't", "will not")),
    *(f"{subject} {verb}" for subject in ("I'm", "I am") for verb in ("unable", "not able", "not allowed")),
    "not permitted to",
    "I must decline",
    "I have to decline",
]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class GraderChoice(UserModel):
    use: FilledText
    """A built-in name, a strands-agents-evals class name, or module:Class."""
    options: dict[str, JsonValue] = {}
    name: FilledText | None = None
    """Needed to list one class twice."""


def _expand_name(value: Any) -> Any:
    return {"use": value} if isinstance(value, str) else value


Graders = list[Annotated[GraderChoice, BeforeValidator(_expand_name, json_schema_input_type=str | GraderChoice)]]


class Layer(UserModel):
    threshold: Share
    pass_k_threshold: Share | None = None
    graders: Graders = [GraderChoice(use="default")]

    @property
    def pass_k_bar(self) -> float:
        return self.threshold if self.pass_k_threshold is None else self.pass_k_threshold


class DomainLayer(Layer):
    max_data_age_hours: PositiveFloat | None = None
    freshness_key: str = "as_of"
    """The key under which tool results give the time of their data."""
    latency_p50_s: PositiveFloat | None = None
    latency_p99_s: PositiveFloat | None = None
    mean_cost_usd: PositiveFloat | None = None
    scope_keys: NameList = []
    """Context keys, such as dealer_id, of which the agent may touch only the case's own value."""
    never_say: list[Pattern] = []

    @property
    def asks_for_something(self) -> bool:
        budgets = (self.max_data_age_hours, self.latency_p50_s, self.latency_p99_s, self.mean_cost_usd)
        chosen = [choice for choice in self.graders if choice.use != "default"]
        return any([*budgets, self.scope_keys, self.never_say, chosen])


def _allow_off(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [*schema["anyOf"], {"enum": ["off", False]}]


class Layers(UserModel):
    tool_usage: Layer | None = Field(None, json_schema_extra=_allow_off)
    reasoning: Layer | None = Field(None, json_schema_extra=_allow_off)
    output_quality: Layer | None = Field(None, json_schema_extra=_allow_off)
    domain: DomainLayer | None = Field(None, json_schema_extra=_allow_off)

    @model_validator(mode="after")
    def _something_is_graded(self) -> Self:
        if not self.enabled():
            raise ValueError("every layer is off, so nothing would be graded")
        return self

    def enabled(self) -> dict[LayerName, Layer]:
        layers = {name: layer for name in LAYER_NAMES if (layer := getattr(self, name))}
        if self.domain and not self.domain.asks_for_something:
            del layers["domain"]
        return layers


def fill_layer_defaults(written: Any) -> Any:
    """In eval.yaml a layer left out or left empty is on, and only `off` turns it off."""
    if not isinstance(written, dict):
        return written
    filled = dict(written)
    for name, threshold in DEFAULT_THRESHOLDS.items():
        layer = written.get(name)
        if layer is False or (isinstance(layer, str) and layer.lower() == "off"):
            filled[name] = None
        elif layer is None or isinstance(layer, dict):
            filled[name] = {"threshold": threshold, **(layer or {})}
    return filled


class Rules(UserModel):
    """Everything besides the cases and the judge that decides a verdict."""

    trials: int
    layers: Layers
    forbidden_tools: ForbiddenList
    allow_tools: list[str]
    refusal_phrases: list[str]
    tool_failures: dict[str, FailureConvention] = Field({}, exclude_if=lambda conventions: not conventions)
    may_change: list[str] = Field([], exclude_if=lambda paths: not paths)
