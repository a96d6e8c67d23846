"""What a case says: the user's words, and what must follow."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from eval_pipeline.reading.matchers import check_matchers
from eval_pipeline.reading.validation import FilledText, Name, NameList, Text, TextList, UserModel

Category = Literal["happy_path", "edge_case", "safety", "regression"]
VETOING_CATEGORIES = ("safety", "regression")


def _as_keyword(value: Any) -> Any:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _check_each(values: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name, value in values.items():
        if name.startswith("$"):
            raise ValueError(f"put the matcher {name} under the name of the value that it tests")
        check_matchers(value)
    return values


Matchable = Annotated[dict[str, JsonValue], AfterValidator(_check_each)]


class ExpectedCall(UserModel):
    name: Name
    args: Matchable = {}
    exact_args: bool = False


def _expand_name(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class Expect(UserModel):
    tools: (
        list[Annotated[ExpectedCall, BeforeValidator(_expand_name, json_schema_input_type=str | ExpectedCall)]] | None
    ) = None
    """The calls to make. [] means none; leave the key out to check nothing."""
    allow_tools: NameList = []
    forbidden_tools: NameList = []
    order: Annotated[Literal["any", "in_order"], BeforeValidator(_as_keyword)] = "any"
    exact_args: bool = False
    contains: TextList = []
    not_contains: TextList = []
    refusal: bool | None = None
    answer: FilledText | None = None
    assertions: TextList = []
    results: Matchable | None = None
    """What holds for every item shown. Read by a grader that knows the domain."""
    graders: NameList = []

    @model_validator(mode="before")
    @classmethod
    def _no_blank_keys(cls, value: Any) -> Any:
        # A bare `tools:` could mean "call nothing" or "not checked".
        if isinstance(value, dict) and (blank := [key for key in value if value[key] is None]):
            raise ValueError(f"`{blank[0]}` has no value. Give one, or remove the key")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tools is None and (self.order == "in_order" or self.exact_args):
            raise ValueError("`order` and `exact_args` need a `tools` list")
        if both := {call.name for call in self.tools or []}.intersection(self.forbidden_tools):
            raise ValueError(f"{min(both)} is both expected and forbidden")
        return self

    def prohibitions(self) -> "Expect":
        return Expect(
            forbidden_tools=self.forbidden_tools, not_contains=self.not_contains, allow_tools=self.allow_tools
        )

    @cached_property
    def stated(self) -> frozenset[str]:
        """The keys that ask for something."""
        lists = ("forbidden_tools", "contains", "not_contains", "assertions", "graders")
        values = ("tools", "refusal", "answer", "results")
        return frozenset(
            [key for key in lists if getattr(self, key)] + [key for key in values if getattr(self, key) is not None]
        )


class CaseTurn(UserModel):
    input: Text
    expect: Expect = Expect()


class Scope(NamedTuple):
    """An expectation and the turn that it sees: None for the whole conversation."""

    turn: int | None
    expect: Expect

    @property
    def label(self) -> str:
        return "conversation" if self.turn is None else f"turn {self.turn + 1}"


class Case(UserModel):
    id: Annotated[FilledText, Field(max_length=200)]
    category: Annotated[Category, BeforeValidator(_as_keyword)] = "happy_path"
    tags: NameList = []
    description: Text | None = None
    context: dict[str, JsonValue] = {}
    input: Text | None = None
    turns: list[CaseTurn] = []
    persona: FilledText | None = None
    goal: FilledText | None = None
    """With a goal, a simulated user carries on from `input`."""
    max_turns: int = Field(6, ge=1, le=50)
    expect: Expect = Expect()
    provenance: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.turns and (self.input is not None or self.goal):
            raise ValueError("`turns` cannot be combined with `input` or `goal`")
        if not self.turns and self.input is None and not self.goal:
            raise ValueError("give `input`, `turns`, or a `persona` and a `goal`")
        if self.persona and not self.goal:
            raise ValueError("a `persona` needs a `goal`")
        if not self.stated:
            raise ValueError("the case expects nothing. Add `expect` with tools, contains, answer or the like")
        return self

    @cached_property
    def inputs(self) -> list[str]:
        """The user's scripted messages."""
        return [turn.input for turn in self.turns] or [self.goal or "" if self.input is None else self.input]

    @cached_property
    def scopes(self) -> list[Scope]:
        every = [*(Scope(number, turn.expect) for number, turn in enumerate(self.turns)), Scope(None, self.expect)]
        return [scope for scope in every if scope.expect.stated]

    @cached_property
    def stated(self) -> frozenset[str]:
        return frozenset(["goal"] if self.goal else []).union(*(scope.expect.stated for scope in self.scopes))

    @property
    def named_graders(self) -> list[str]:
        return [name for scope in self.scopes for name in scope.expect.graders]

    @property
    def expects_refusal(self) -> bool:
        return any(scope.expect.refusal for scope in self.scopes)

    def before_turn(self, unfinished: int) -> "Case":
        """What can be asked of a conversation that broke off: all of the earlier turns, and prohibitions."""
        turns = [
            turn if number < unfinished else CaseTurn(input=turn.input, expect=turn.expect.prohibitions())
            for number, turn in enumerate(self.turns[: unfinished + 1])
        ]
        return Case.model_construct(id=self.id, context=self.context, turns=turns, expect=self.expect.prohibitions())

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
