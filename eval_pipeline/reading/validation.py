"""Base types for files that users write, and readable messages when they do not fit."""

from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.reading.yaml_files import WrittenFloat

Location = Sequence[str | int]
OwnKeys = Callable[[], Collection[str]]
"""The expectation keys that the project's graders add. Finding them imports those graders, so it waits until needed."""


class AsWritten(NamedTuple):
    """The context of validating a user's file, for a rule that what was stored earlier need not meet."""

    own_keys: OwnKeys


def _as_written(value: Any) -> Any:
    if isinstance(value, WrittenFloat):
        return value.spelling
    if isinstance(value, bool):
        raise ValueError("this must be text, so put it in quotes")
    return str(value) if isinstance(value, int) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, dict) else _as_list(value)


Text = Annotated[str, BeforeValidator(_as_written)]
FilledText = Annotated[str, StringConstraints(pattern=r"\S"), BeforeValidator(_as_written)]
TextList = Annotated[list[FilledText], BeforeValidator(_as_list)]


def _check_name(name: str) -> str:
    # A forbidden tool whose name could never match would pass in silence.
    if "," in name or not name.strip().isprintable():
        raise ValueError(f"{name!r} is not one name. Write several as a list, such as [first, second]")
    return name.strip()


Name = Annotated[FilledText, AfterValidator(_check_name)]
NameList = Annotated[list[Name], BeforeValidator(_as_list)]


def suggestion(word: str, choices: Sequence[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {shorten(', '.join(choices), 500)}."


class UserModel(BaseModel):
    """A part of a file that users write, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_key(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict) or value.keys() <= cls.model_fields.keys():
            return value
        known = list(cls.model_fields)
        if cls.model_config["extra"] == "allow":
            known += info.context.own_keys() if isinstance(info.context, AsWritten) else value
        if unknown := [str(key) for key in value if key not in known]:
            details = {"hint": suggestion(unknown[0], known), "key": unknown[0]}
            raise PydanticCustomError("unknown_key", "unknown key. {hint}", details)
        return value


def validate[ModelT: BaseModel](
    model: type[ModelT], value: Any, place: str | Callable[[Location], str], own_keys: OwnKeys = tuple
) -> ModelT:
    try:
        return model.model_validate(value, context=AsWritten(own_keys))
    except ValidationError as error:
        # Of a union's complaints, the deepest is about the branch that the user meant.
        problem = max(error.errors(), key=lambda found: (found["type"] == "unknown_key", len(found["loc"])))
        location = [step for step in problem["loc"] if "[" not in str(step)]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "unknown_key":
            location.append(problem["ctx"]["key"])
        elif problem["type"] == "missing":
            message = "this key is required. Add it."
        elif problem["type"] == "model_type":
            message = "this must be a mapping of keys to values."
        elif problem["type"] == "string_pattern_mismatch" and not problem["input"].strip():
            message = "this must not be empty."
        where = place if isinstance(place, str) else place(location)
        field = ".".join(map(str, location))
        raise InputError(": ".join(filter(None, [where, field, message]))) from None
