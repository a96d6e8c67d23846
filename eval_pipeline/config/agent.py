"""The agent under test."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, PositiveFloat, model_validator

from eval_pipeline.config.models import ModelConfig, Price, Secret, Url
from eval_pipeline.reading.validation import FilledText, NameList, TextList, UserModel

AdapterName = Literal["python", "strands", "http", "agentcore"]
_ADAPTERS: tuple[AdapterName, ...] = ("python", "strands", "http", "agentcore")
_LEAST_IMPORT_S = 20


def _check_reference(reference: str) -> str:
    module, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), name]) or module.endswith(".py"):
        raise ValueError(f"write {reference!r} as module:name, such as my_agent:respond")
    return reference


Reference = Annotated[str, AfterValidator(_check_reference)]
EndpointName = Annotated[str, Field(pattern=r"^[a-zA-Z][a-zA-Z0-9_]{0,47}$")]
RuntimeArn = Annotated[str, Field(pattern=r"^arn:aws[a-z-]*:bedrock-agentcore:[a-z0-9-]+:\d{12}:runtime/[\w-]+$")]


class AgentConfig(UserModel):
    python: Reference | None = None
    strands: Reference | None = None
    http: Url | None = None
    agentcore: RuntimeArn | None = None

    name: str = "agent"
    """The candidate's label, unless --candidate gives one."""
    timeout_s: PositiveFloat = 120
    """Per turn. Waiting on a throttled model does not count."""
    concurrency: int | None = Field(None, ge=1, le=1024)
    """Trials at once: 8 by default, or 96 for a Strands agent on a hosted model."""
    processes: int = Field(1, ge=1, le=256)
    """Worker processes for a local agent. They share `concurrency` and each model's quota."""
    interpreter: FilledText | None = None
    """The Python, or the virtual environment, that runs a `python` agent."""
    import_timeout_s: PositiveFloat | None = None
    """For importing a local agent: `timeout_s` by default, but at least 20."""
    sources: TextList = []
    """Files, folders or patterns that identify a local agent, besides those that it is seen to use."""
    ignore: TextList = []
    """Files, folders or patterns that do not identify it, even if it reads them."""
    options: dict[str, JsonValue] = {}
    """Keyword arguments for the function or factory."""
    model: ModelConfig | None = None
    """Passed to a Strands factory as `model=`."""
    price: Price | None = None
    """For token counts that the agent reports itself."""
    version: FilledText | None = None
    headers: dict[str, Secret] = {}
    endpoint: EndpointName = "DEFAULT"
    tool_calls_from: Literal["reply", "spans"] = "reply"
    spans_wait_s: PositiveFloat = 420
    instructions: FilledText | None = None
    """The agent's system prompt, for graders and judges, where its replies do not give it."""
    tools: NameList = []
    """The agent's tool names, where they cannot be read from it."""
    show_output: bool = False

    @model_validator(mode="after")
    def _one_adapter(self) -> Self:
        if sum(getattr(self, name) is not None for name in _ADAPTERS) != 1:
            raise ValueError("give exactly one of python, strands, http and agentcore")
        for key, adapters in {
            "model": ["strands"],
            "options": ["python", "strands"],
            "sources": ["python", "strands"],
            "ignore": ["python", "strands"],
            "processes": ["python", "strands"],
            "import_timeout_s": ["python", "strands"],
            "interpreter": ["python"],
            "headers": ["http"],
            "instructions": ["python", "http", "agentcore"],
        }.items():
            if getattr(self, key) != type(self).model_fields[key].default and self.adapter not in adapters:
                raise ValueError(f"`{key}` applies only to {' and '.join(adapters)} agents")
        return self

    @property
    def adapter(self) -> AdapterName:
        return next(name for name in _ADAPTERS if getattr(self, name) is not None)

    @property
    def target(self) -> str:
        return str(getattr(self, self.adapter))

    @property
    def is_remote(self) -> bool:
        return self.adapter in ("http", "agentcore")

    @property
    def import_limit_s(self) -> float:
        return self.import_timeout_s or max(self.timeout_s, _LEAST_IMPORT_S)

    def interpreter_in(self, folder: Path) -> str:
        """A bare name is looked up on PATH, and a folder is taken for a virtual environment."""
        if self.interpreter is None:
            return sys.executable
        # Not resolved: a virtual environment's python is a link to the interpreter that it was made from.
        path = folder / Path(self.interpreter).expanduser()
        return (
            str(path / "bin" / "python")
            if path.is_dir()
            else str(path)
            if "/" in self.interpreter
            else self.interpreter
        )

    def with_variant(self, variant: str | None) -> Self:
        if variant is None:
            return self
        return self.model_copy(update={"options": {**self.options, "variant": variant}})

    def identity(self) -> dict[str, Any]:
        """The settings that make this a different agent."""
        model = self.model.identity() if self.model else None
        if_given = self.model_dump(include={"interpreter", "instructions"}, exclude_none=True)
        return self.model_dump(include={*_ADAPTERS, "options", "version"}) | {"model": model} | if_given
