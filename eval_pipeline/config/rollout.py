"""The stages between the gate and customers."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from eval_pipeline.config.agent import AgentConfig, EndpointName, Reference
from eval_pipeline.config.layers import Share
from eval_pipeline.reading.validation import UserModel


class Staging(UserModel):
    agent: AgentConfig | None = None
    """The gate's own agent by default."""
    trials: PositiveInt = 1
    judged_by: Literal["local", "agentcore"] = "local"
    min_tool_selection: Share = 0.95
    min_task_completion: Share = 0.80


class Shadow(UserModel):
    tools: Literal["sandboxed", "read_only"] | None = None
    """Your word that the candidate's tools cannot affect customers. Nothing is sent without it."""
    agent: AgentConfig | None = None
    """The staging agent by default."""
    hours: NonNegativeFloat = 4
    min_sessions: int = Field(200, ge=20)
    max_sessions: PositiveInt = 5000
    max_days: PositiveFloat = 7
    max_drop: float = Field(0.02, gt=0, lt=0.5)


class AbTest(UserModel):
    share: float = Field(0.05, gt=0, le=0.5)
    max_drop: float = Field(0.02, gt=0, lt=0.5)
    max_judged_drop: float = Field(0.05, gt=0, lt=0.5)
    """Wider, because judges see fewer sessions and are noisier. Shadow holds them to the narrow margin."""
    max_days: PositiveFloat = 14
    settling_s: NonNegativeFloat = 120
    """How long routers take to see a new split. Sessions count only after it."""


class Release(UserModel):
    endpoint: EndpointName | None = None
    """The AgentCore endpoint to move."""
    hook: Reference | None = None
    """Called as hook(candidate, version). It must raise unless that version is then live."""
    wait_s: PositiveFloat = 600

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.endpoint) == bool(self.hook):
            raise ValueError("give exactly one of endpoint and hook")
        if self.endpoint == "DEFAULT":
            raise ValueError("DEFAULT follows every update by itself, so it cannot be gated. Use a named endpoint")
        return self


class RolloutConfig(UserModel):
    release: Release
    staging: Staging = Staging()
    shadow: Shadow = Shadow()
    ab_test: AbTest = AbTest()
    allow_code_graders_only: bool = False
    allow_sampled: bool = False
    """Let a pass from `--early-stop` release, with some cases unjudged. Safety and regression cases never are."""
    require_approval: bool = True
    auto_rollback_hours: NonNegativeFloat = 0
    """Roll back by itself if a regression starts within this long of a release."""
