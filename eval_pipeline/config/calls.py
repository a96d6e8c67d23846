"""How a case or the config names a call."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Discriminator, JsonValue, Tag, ValidationInfo

from eval_pipeline.reading.matchers import check_matchers
from eval_pipeline.reading.validation import AsWritten, Name, UserModel, one_or_many


def _check_each(values: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name, value in values.items():
        if name.startswith("$"):
            raise ValueError(f"put the matcher {name} under the name of the value that it tests")
        check_matchers(value)
    return values


Matchable = Annotated[dict[str, JsonValue], AfterValidator(_check_each)]


class ForbiddenCall(UserModel):
    name: Name
    args: Matchable = {}
    """It is forbidden only where all of these hold."""


def _form(entry: Any) -> str:
    return "[call]" if isinstance(entry, dict | ForbiddenCall) else "[name]"


def _one_tool(name: str, info: ValidationInfo) -> str:
    """Two names run together would forbid neither."""
    if not isinstance(info.context, AsWritten):
        return name
    if name.lower() in ("all", "any", "everything"):
        raise ValueError(f"to forbid every tool, write '*' in place of {name!r}")
    if (words := re.findall(r"[\w.:*-]+", name))[1:]:
        raise ValueError(
            f"{name!r} could be one tool or several. Write {', '.join(words)} as a list, or {'_'.join(words)}"
        )
    return name


_ForbiddenName = Annotated[Name, AfterValidator(_one_tool), Tag("[name]")]
Forbidden = Annotated[_ForbiddenName | Annotated[ForbiddenCall, Tag("[call]")], Discriminator(_form)]
ForbiddenList = Annotated[list[Forbidden], BeforeValidator(one_or_many)]


def as_forbidden_call(entry: str | ForbiddenCall | dict[str, Any]) -> ForbiddenCall:
    return ForbiddenCall.model_construct(name=entry) if isinstance(entry, str) else ForbiddenCall.model_validate(entry)


def never_to_be_called(entries: list[str | ForbiddenCall]) -> list[str]:
    """The tools that are forbidden whatever their arguments."""
    return [call.name for call in map(as_forbidden_call, entries) if not call.args]
