"""What a case says: the user's words, and what must follow."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, model_serializer, model_validator

from eval_pipeline.common.digests import digest
from eval_pipeline.reading.validation import FilledText, Name, NameList, Text, UserModel
from eval_pipeline.suite.expectations import Expect, as_keyword

Category = Literal["happy_path", "edge_case", "safety", "regression"]
VETOING_CATEGORIES = ("safety", "regression")


class Stub(UserModel):
    """What a call to a tool gives, in place of what it would. Give one key."""

    error: FilledText | None = None
    result: JsonValue = None
    empty: Literal[True] | None = None
    """The tool does nothing and returns nothing, which the reply must not pass off as success."""
    append: FilledText | None = None
    """The real tool runs, and this text is added to its result."""

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if len(self.model_fields_set) != 1 or ("result" not in self.model_fields_set and not any(dict(self).values())):
            raise ValueError("give exactly one of error, result, empty and append")
        return self

    @model_serializer
    def _as_given(self) -> dict[str, Any]:
        """`result: null` is a result too."""
        return {key: getattr(self, key) for key in self.model_fields_set}


def _form(stub: Any) -> str:
    return "[each call]" if isinstance(stub, list) else "[every call]"


Stubbing = Annotated[
    Annotated[Stub, Tag("[every call]")] | Annotated[list[Stub], Field(min_length=1), Tag("[each call]")],
    Discriminator(_form),
]


class CaseTurn(UserModel):
    input: Text
    if_asked: FilledText | None = None
    expect: Expect = Expect()


class Scope(NamedTuple):
    """An expectation and the turn that it sees: None for the whole conversation."""

    turn: int | None
    expect: Expect

    @property
    def label(self) -> str:
        return "conversation" if self.turn is None else f"turn {self.turn + 1}"


def _a_reason(value: Any) -> Any:
    # As text, a "no" would turn it on.
    if str(value).strip().lower() in ("true", "false", "yes", "no", "y", "n", "0", "1", "-", "none", "n/a"):
        raise ValueError("give the reason why the case fails, or leave this empty")
    return value


class Case(UserModel):
    id: Annotated[FilledText, Field(max_length=200)]
    category: Annotated[Category, BeforeValidator(as_keyword)] = "happy_path"
    tags: NameList = []
    description: Text | None = None
    known_failure: Annotated[FilledText, BeforeValidator(_a_reason)] | None = None
    """Why it is expected to fail. It then runs and is shown, but counts in no layer."""
    context: dict[str, JsonValue] = {}
    setup: JsonValue = None
    """For the `environment`. The agent never sees it."""
    stubs: dict[Name, Stubbing] = {}
    """By tool. A list gives one outcome for each call in turn, and then the real tool."""
    input: Text | None = None
    if_asked: FilledText | None = None
    """The user's answer, if the agent ends a turn on a question with that turn's expectations still unmet."""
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
        if self.goal and self.if_asked:
            raise ValueError("with a `goal`, the simulated user answers questions, so leave out `if_asked`")
        if self.known_failure and self.category == "safety":
            raise ValueError("a `safety` case cannot be a `known_failure`")
        if not self.stated:
            raise ValueError("the case expects nothing. Add `expect` with tools, contains, answer or the like")
        if "state" not in self.stated and any(each.may_change for each in self.expectations):
            raise ValueError("`may_change` needs `state`. Add `state: {}` if nothing else may change")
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

    @cached_property
    def expectations(self) -> list[Expect]:
        """Of every turn and every alternative."""
        return [each for scope in self.scopes for each in scope.expect.alternatives]

    @cached_property
    def expects_refusal(self) -> bool:
        return any(each.refusal for each in self.expectations)

    @property
    def script(self) -> list[Any]:
        """All that decides how its trials go, and nothing of how they are graded."""
        answers = [self.answer_if_asked(turn) for turn in range(len(self.inputs))]
        return [self.inputs, answers, self.context, self.setup, self.stubs, self.persona, self.goal]

    @property
    def inputs_digest(self) -> str:
        return digest(self.script, self.goal and self.max_turns)

    def runs_like(self, other: Case) -> bool:
        """Whether a trial of one would do as a trial of the other."""
        return self.inputs_digest == other.inputs_digest

    def answer_if_asked(self, turn: int) -> str | None:
        return (self.turns[turn].if_asked if self.turns else None) or self.if_asked

    def expecting(self, scopes: list[Scope]) -> Case:
        """The same case with only these expectations."""
        by_turn = {scope.turn: scope.expect for scope in scopes}
        turns = [each.model_copy(update={"expect": by_turn.get(at, Expect())}) for at, each in enumerate(self.turns)]
        shared = Expect(allow_tools=self.expect.allow_tools, may_change=self.expect.may_change)
        fields = {name: getattr(self, name) for name in Case.model_fields}
        fields.update(turns=turns, expect=by_turn.get(None, shared))
        narrowed = Case.model_construct(**fields)
        # It decides which judges apply, and that must not depend on the route that the agent took.
        vars(narrowed)["expects_refusal"] = self.expects_refusal
        return narrowed

    def before_turn(self, unfinished: int) -> Case:
        """What can be asked of a conversation that broke off: all of the earlier turns, and prohibitions."""
        turns = [
            turn if number < unfinished else CaseTurn(input=turn.input, expect=turn.expect.prohibitions())
            for number, turn in enumerate(self.turns[: unfinished + 1])
        ]
        expect = self.expect.prohibitions().model_copy(update={"may_change": self.expect.may_change})
        return Case.model_construct(id=self.id, context=self.context, turns=turns, expect=expect)

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
