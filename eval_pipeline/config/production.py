"""Where production traces come from, and what is done with them."""

from typing import Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, model_validator

from eval_pipeline.config.agent import AgentConfig, EndpointName, RuntimeArn
from eval_pipeline.config.models import Price, Url
from eval_pipeline.reading.patterns import Pattern
from eval_pipeline.reading.validation import FilledText, NameList, TextList, UserModel

QualityMetric = Literal["task_completion", "tool_selection", "helpfulness", "hallucination"]


class Bar(UserModel):
    target: NonNegativeFloat
    alert: NonNegativeFloat


class Bars(UserModel):
    task_completion: Bar = Bar(target=0.95, alert=0.80)
    tool_selection: Bar = Bar(target=0.95, alert=0.90)
    helpfulness: Bar = Bar(target=0.83, alert=0.58)
    hallucination: Bar = Bar(target=0.02, alert=0.05)
    latency_p50_s: Bar = Bar(target=2, alert=5)
    latency_p99_s: Bar = Bar(target=10, alert=15)
    cost_multiple: float = Field(2, gt=1)
    """Alert when a session costs this many times the baseline."""

    @model_validator(mode="after")
    def _shares(self) -> Self:
        for name in ("task_completion", "tool_selection", "helpfulness", "hallucination"):
            if max(dict(getattr(self, name)).values()) > 1:
                raise ValueError(f"write {name} as a share from 0 to 1, such as 0.95")
        return self


class CustomEvaluator(UserModel):
    """An LLM judge that AgentCore Evaluations runs. It answers pass or fail."""

    instructions: FilledText
    model: FilledText
    level: Literal["SESSION", "TRACE", "TOOL_CALL"] = "TRACE"
    metric: QualityMetric | None = None


class Outcome(UserModel):
    """The app's own word on how a session went, or its user's."""

    attribute: FilledText = "eval.outcome"
    good: list[JsonValue] = [True, 1, "true", "success", "resolved", "good", "up", "thumbs_up", "positive"]
    bad: list[JsonValue] = [False, 0, -1, "false", "failure", "unresolved", "bad", "down", "thumbs_down", "negative"]

    @model_validator(mode="before")
    @classmethod
    def _both_or_neither(cls, value: Any) -> Any:
        if isinstance(value, dict) and ("good" in value) != ("bad" in value):
            raise ValueError("give both `good` and `bad`, or neither")
        return value

    def went_well(self, value: Any) -> bool | None:
        """None for a value that is neither. Exporters write 1, 1.0 and "1" alike."""

        def plain(each: Any) -> str:
            return str(each).strip().lower().removesuffix(".0")

        return False if plain(value) in map(plain, self.bad) else plain(value) in map(plain, self.good) or None


class ProductionConfig(UserModel):
    agentcore: RuntimeArn | None = None
    endpoint: EndpointName = "production"
    log_groups: TextList = []
    service_name: str | None = None
    files: FilledText | None = None
    """A file or folder of traces, in place of CloudWatch Logs."""
    url: Url | None = None
    """The live agent's own URL, which replays and shadow traffic must never reach."""
    region: str | None = None
    schedule: str = "*/5 * * * *"
    idle_minutes: NonNegativeFloat = 10
    """A session is over once it has been quiet this long."""
    late_minutes: PositiveFloat = 10
    """How late an event may arrive and still be read."""
    silence_minutes: PositiveFloat | None = None
    """Alert after this long with no traffic. By default, only when traffic was to be expected."""
    keep_days: PositiveFloat = 30
    """How long the redacted text of failed, sampled and shadowed sessions is kept."""
    outcome: Outcome = Outcome()
    context: dict[str, JsonValue] = {}
    redact: list[Pattern] = []
    name_model: FilledText | None = None
    """A folder that holds the model which finds names, for a machine that cannot download it."""
    price: Price | None = None
    sample_rate: float = Field(0.02, ge=0, le=1)
    judged_by: Literal["local", "agentcore", "agentcore_online"] = "local"
    evaluators: NameList = [
        "Builtin.Helpfulness",
        "Builtin.GoalSuccessRate",
        "Builtin.ToolSelectionAccuracy",
        "Builtin.Correctness",
    ]
    custom_evaluators: dict[EndpointName, CustomEvaluator] = {}
    online_role_arn: str | None = None
    metrics: Bars = Bars()
    namespace: str | None = Field(None, pattern=r"^[\w./-]{1,100}$")
    """For CloudWatch metrics and alarm names. EvalPipeline by default; with `files`, nothing is published."""
    sns_topic_arn: str | None = None
    replay_agent: AgentConfig | None = None
    auto_approve: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.agentcore, self.log_groups, self.files))) != 1:
            raise ValueError("give exactly one of agentcore, log_groups and files")
        if self.judged_by == "agentcore_online" and not (self.agentcore or (self.log_groups and self.service_name)):
            raise ValueError("online evaluation needs `agentcore`, or `log_groups` and `service_name`")
        if self.replay_agent:
            self.refuse_live(self.replay_agent, "replay_agent")
        return self

    def refuse_live(self, agent: AgentConfig, key: str) -> None:
        on_runtime = agent.agentcore and (agent.agentcore, agent.endpoint) == (self.agentcore, self.endpoint)
        if on_runtime or (agent.http and self.url and agent.http.rstrip("/").lower() == self.url.rstrip("/").lower()):
            raise ValueError(f"{key} is the production endpoint. Name a separate one")

    @property
    def aws_region(self) -> str | None:
        return self.region or (self.agentcore.split(":")[3] if self.agentcore else None)

    @property
    def published_under(self) -> str | None:
        return self.namespace or (None if self.files else "EvalPipeline")
