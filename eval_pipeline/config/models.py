"""How to reach a model."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from eval_pipeline.privacy import secrets
from eval_pipeline.reading.validation import FilledText, UserModel

DEFAULT_MAX_TOKENS = 2048


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("this must be a URL that starts with http:// or https://")
    if parts.username or parts.password:
        raise ValueError("take the credentials out of the URL, and name them with {env: NAME} or {ssm: /path}")
    return url


Url = Annotated[str, AfterValidator(_check_url)]


class Secret(UserModel):
    """Where a secret is kept. The value itself never goes in the config."""

    env: str | None = None
    ssm: str | None = None
    prefix: str = ""
    """Put before the value, such as "Bearer "."""

    @model_validator(mode="before")
    @classmethod
    def _one_source(cls, value: Any) -> Any:
        if not isinstance(value, dict) or bool(value.get("env")) == bool(value.get("ssm")):
            raise ValueError("name where the secret is kept, as {env: NAME} or {ssm: /path}")
        return value

    def reveal(self, region: str | None = None) -> str:
        if self.env:
            return self.prefix + secrets.from_environment(self.env)
        return self.prefix + secrets.from_parameter_store(str(self.ssm), region)


class Price(UserModel):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelConfig(UserModel):
    model: FilledText
    provider: Literal["bedrock", "anthropic", "openai"] = "bedrock"
    base_url: Url | None = None
    region: str | None = None
    api_key: Secret | None = None
    max_tokens: PositiveInt = DEFAULT_MAX_TOKENS
    temperature: NonNegativeFloat | None = None
    stream: bool = False
    """Bedrock only: use ConverseStream in place of Converse."""
    price: Price | None = None
    timeout_s: PositiveFloat = 120
    retry_for_s: PositiveFloat = 90
    """How long a model may refuse every request before it counts as down."""
    requests_per_second: PositiveFloat | None = None
    """A ceiling. Without one the rate follows the provider's throttling."""

    @model_validator(mode="after")
    def _bedrock_has_no_base_url(self) -> Self:
        if self.provider == "bedrock" and self.base_url:
            raise ValueError("base_url needs `provider: openai` or `provider: anthropic`")
        return self

    @property
    def self_hosted(self) -> bool:
        return self.base_url is not None

    @property
    def takes_cache_points(self) -> bool:
        return self.provider == "anthropic" or (self.provider == "bedrock" and "anthropic" in self.model)

    def identity(self) -> dict[str, Any]:
        """The settings that can change what the model says."""
        return self.model_dump(include={"model", "provider", "base_url", "max_tokens", "temperature"})


class JudgeConfig(ModelConfig):
    rubrics: dict[
        Literal["helpfulness", "trajectory", "context_retention", "output", "goal_success", "refusal"], FilledText
    ] = {}
    examples: FilledText | None = None
    """A file of judgments that people overruled, as `eval-pipeline teach` writes it."""
    max_input_chars: PositiveInt = 600_000
    record: FilledText = "judge-record.jsonl"
    """Where its measured errors are written, to be committed."""
    min_kappa: float = Field(0.6, ge=0, le=1)
    concurrency: int | None = Field(None, ge=1, le=1024)
    """Judgments at once: 256 by default, or 8 with a base_url."""

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"rubrics": self.rubrics}
