"""What must follow from a turn, or from a whole conversation."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationInfo,
    model_validator,
)

from eval_pipeline.config.calls import ForbiddenList, Matchable, never_to_be_called
from eval_pipeline.reading.matchers import is_matcher, with_sound_matchers
from eval_pipeline.reading.patterns import Pattern
from eval_pipeline.reading.validation import FilledText, Name, NameList, TextList, UserModel, one_or_many


def as_keyword(value: Any) -> Any:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


class ExpectedCall(UserModel):
    name: Name
    args: Matchable = {}
    exact_args: bool = False
    optional: bool = False
    """It may be left out."""
    error: bool = False
    """It must have failed."""


def _expand_name(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class PhraseMatcher(UserModel):
    model_config = ConfigDict(serialize_by_alias=True)

    any_of: list[Phrase] | None = Field(None, alias="$any_of", min_length=1)
    regex: Pattern | None = Field(None, alias="$regex")

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_key(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict) and [key for key in value if value[key] is not None] not in (
            ["$any_of"],
            ["$regex"],
        ):
            raise ValueError("a phrase is text, {$any_of: [...]} or {$regex: ...}. Put text with a colon in quotes")
        return value

    def __repr__(self) -> str:
        return f"/{self.regex}/" if self.any_of is None else " or ".join(map(repr, self.any_of))


def _form(phrase: Any) -> str:
    return "[matcher]" if isinstance(phrase, dict | PhraseMatcher) else "[text]"


Phrase = Annotated[
    Annotated[FilledText, Tag("[text]")] | Annotated[PhraseMatcher, Tag("[matcher]")], Discriminator(_form)
]
Phrases = Annotated[list[Phrase], BeforeValidator(one_or_many)]
PhraseMatcher.model_rebuild()


def _merged(key: str, outer: Any, inner: Any) -> Any:
    if isinstance(outer, list) and isinstance(inner, list) and "." not in key:
        return [*outer, *inner]
    if isinstance(outer, dict) and isinstance(inner, dict) and not is_matcher(outer) and not is_matcher(inner):
        both = outer.keys() & inner.keys()
        return outer | inner | {name: _merged(f"{key}.{name}", outer[name], inner[name]) for name in both}
    if outer != inner:
        raise ValueError(
            f"`{key.lstrip('.')}` differs between `any_of` and the expectation around it. Give it in one place"
        )
    return outer


class Expect(UserModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[JsonValue, AfterValidator(with_sound_matchers)]] = Field(init=False)

    tools: (
        list[Annotated[ExpectedCall, BeforeValidator(_expand_name, json_schema_input_type=str | ExpectedCall)]] | None
    ) = None
    """The calls to make. [] means none; leave the key out to check nothing."""
    allow_tools: NameList = []
    forbidden_tools: ForbiddenList = []
    order: Annotated[Literal["any", "in_order"], BeforeValidator(as_keyword)] = "any"
    exact_args: bool = False
    state: Annotated[dict[str, JsonValue], AfterValidator(with_sound_matchers)] | None = None
    """What holds afterwards. Anything else that changed fails, so {} means that nothing changed."""
    may_change: NameList = []
    contains: Phrases = []
    not_contains: Phrases = []
    refusal: bool | None = None
    answer: FilledText | None = None
    assertions: TextList = []
    custom: JsonValue = None
    """For your own graders."""
    graders: NameList = []
    any_of: list[Expect] = []
    """At least one of these holds in full, together with the keys beside `any_of`."""

    @model_validator(mode="before")
    @classmethod
    def _no_blank_keys(cls, value: Any) -> Any:
        # A bare `tools:` could mean "call nothing" or "not checked".
        if isinstance(value, dict) and (blank := [key for key in value if value[key] is None]):
            raise ValueError(f"`{blank[0]}` has no value. Give one, or remove the key")
        if isinstance(value, dict) and value.get("any_of") == []:
            raise ValueError("`any_of` needs at least one alternative")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for alternative in self.any_of:
            if not alternative.stated:
                raise ValueError("an alternative under `any_of` expects nothing, so it would always hold")
            if alternative.any_of or alternative.graders:
                raise ValueError("`graders` and a further `any_of` go beside `any_of`, and not inside it")
        for each in self.alternatives:
            if each.tools is None and (each.order == "in_order" or each.exact_args):
                raise ValueError("`order` and `exact_args` need a `tools` list")
            if both := {call.name for call in each.tools or []}.intersection(never_to_be_called(each.forbidden_tools)):
                raise ValueError(f"{min(both)} is both expected and forbidden")
        return self

    @property
    def own(self) -> dict[str, JsonValue]:
        """The keys that graders add, by naming them in `reads`."""
        return self.model_extra or {}

    def _given(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.model_fields_set - {"any_of"}}

    @cached_property
    def _joined(self) -> list[Expect]:
        outer, inners = self._given(), [each._given() for each in self.any_of]
        # An alternative that is silent on the state must not be a way round it.
        if self.state is None and (states := [each["state"] for each in inners if "state" in each]):
            inners = [{"state": {"$any_of": [{}, *states]}} | each for each in inners]
        return [
            Expect.model_construct(
                **outer | inner | {key: _merged(key, outer[key], inner[key]) for key in outer.keys() & inner}
            )
            for inner in inners
        ]

    @property
    def alternatives(self) -> list[Expect]:
        """Each way of meeting it, as an expectation with no `any_of`."""
        return self._joined if self.any_of else [self]

    def prohibitions(self) -> Expect:
        return Expect(
            forbidden_tools=self.forbidden_tools, not_contains=self.not_contains, allow_tools=self.allow_tools
        )

    @cached_property
    def stated(self) -> frozenset[str]:
        """The keys that ask for something, in any alternative."""
        lists = ("forbidden_tools", "contains", "not_contains", "assertions", "graders")
        values = ("tools", "state", "refusal", "answer", "custom", *self.own)
        own = [key for key in lists if getattr(self, key)] + [key for key in values if getattr(self, key) is not None]
        return frozenset(own).union(*(each.stated for each in self.any_of))
