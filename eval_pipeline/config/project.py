"""eval.yaml as a whole, and where it lives."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PositiveFloat, model_validator

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import MAX_TRIALS
from eval_pipeline.config.agent import AgentConfig, Reference
from eval_pipeline.config.calls import ForbiddenList
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.config.layers import DEFAULT_REFUSAL_PHRASES, Layers, Rules, fill_layer_defaults
from eval_pipeline.config.models import JudgeConfig, ModelConfig
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.config.rollout import RolloutConfig
from eval_pipeline.config.tool_failures import FailureConvention
from eval_pipeline.privacy.scrubbing import remember_environment
from eval_pipeline.reading.validation import FilledText, Name, NameList, TextList, UserModel, validate
from eval_pipeline.reading.yaml_files import read_yaml

CONFIG_VARIABLE = "EVAL_PIPELINE_CONFIG"


def _none_means_no_judge(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and value.lower() == "none":
        return None
    raise ValueError("write `none`, or a model as {model: eu.anthropic.claude-sonnet-4-6}")


class ExecutionConfig(UserModel):
    executor: Literal["in_process", "multiprocess", "celery", "ecs", "k8s"] = "in_process"
    shards: int = Field(1, ge=1, le=1000)
    config: dict[str, JsonValue] = {}
    """The Dagster executor's own settings."""


class Config(UserModel):
    agent: AgentConfig | None = None
    environment: Reference | None = None
    """A context manager, called as (setup, context), that makes each trial's world and yields a reader of its state."""
    environment_timeout_s: PositiveFloat = 120
    """For each of its set-up, a read of its state, and its teardown."""
    may_change: NameList = []
    """Paths in the state that any case may change, such as "orders.*.updated_at"."""
    cases: FilledText
    baseline: FilledText | None = None
    """A file that `gate --json` wrote. The gate then asks whether the agent is no worse than it was there."""
    judge: Annotated[
        JudgeConfig | None, BeforeValidator(_none_means_no_judge, json_schema_input_type=Literal["none"] | JudgeConfig)
    ]
    simulator: ModelConfig | None = None
    """Plays the user in persona cases. The judge's model by default."""
    store: FilledText = ".eval-pipeline"
    trials: int = Field(5, ge=1, le=MAX_TRIALS, strict=True)
    forbidden_tools: ForbiddenList = []
    allow_tools: NameList = []
    refusal_phrases: TextList = DEFAULT_REFUSAL_PHRASES
    tool_failures: dict[Name, FailureConvention] = {}
    """By tool name, or "*" for all."""
    secrets: NameList = []
    """Environment variables to keep out of all output, besides those that are named like a secret."""
    layers: Annotated[Layers, BeforeValidator(fill_layer_defaults)] = Field({}, validate_default=True)
    budget_usd: PositiveFloat | None = None
    execution: ExecutionConfig = ExecutionConfig()
    inventory: Annotated[InventoryConfig | None, BeforeValidator(lambda value: value or {})] = None

    production: ProductionConfig | None = None
    rollout: RolloutConfig | None = None

    @model_validator(mode="after")
    def _rollout_fits(self) -> Self:
        if self.rollout:
            if not self.agent or not self.production:
                raise ValueError("`rollout` needs `agent`, and `production` for the real traffic of its later stages")
            endpoint = self.rollout.release.endpoint
            if endpoint and (not self.agent.agentcore or self.agent.endpoint == endpoint):
                raise ValueError(
                    "rollout.release.endpoint needs an `agentcore` agent that is evaluated on another endpoint"
                )
            staged = self.rollout.staging.agent or self.agent
            self.production.refuse_live(staged, "the staging agent")
            self.production.refuse_live(self.rollout.shadow.agent or staged, "the shadow agent")
        return self

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields})


@dataclass(frozen=True)
class Project:
    path: Path
    config: Config

    @property
    def folder(self) -> Path:
        return self.path.parent

    def resolve(self, relative: str) -> Path:
        return self.folder / Path(relative).expanduser()

    @property
    def store_location(self) -> str:
        store = self.config.store
        return store.rstrip("/") if store.startswith("s3://") else str(self.resolve(store))

    def agent(self, variant: str | None = None) -> AgentConfig:
        if self.config.agent is None:
            raise InputError(f"{self.path}: agent: this key is required. Add `agent: {{python: module:function}}`.")
        if variant and self.config.agent.adapter not in ("python", "strands"):
            raise InputError("--variant applies only to python and strands agents.")
        return self.config.agent.with_variant(variant)

    def production(self) -> ProductionConfig:
        if self.config.production is None:
            raise InputError(f"{self.path}: production: this key is required. Say where the agent's traces are.")
        return self.config.production

    def rollout(self) -> RolloutConfig:
        if self.config.rollout is None:
            raise InputError(f"{self.path}: rollout: this key is required. Say how a version is released.")
        return self.config.rollout


def find_config(path: str | Path | None = None) -> Path:
    return Path(path or os.environ.get(CONFIG_VARIABLE) or "eval.yaml").absolute()


def load_project(path: str | Path | None = None) -> Project:
    found = find_config(path)
    if not found.is_file():
        raise InputError(f"{found}: no such config file. Run `eval-pipeline init`, or pass --config.")
    document = read_yaml(found)
    config = validate(Config, document.value, document.place)
    remember_environment(config.secrets)
    return Project(found, config)
