"""How a tool says in its result that it failed, where the built-in rule would not know."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, JsonValue

from eval_pipeline.reading.matchers import with_sound_matchers
from eval_pipeline.reading.validation import UserModel


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


ResultPatterns = Annotated[
    list[JsonValue], BeforeValidator(_as_list, json_schema_input_type=JsonValue), AfterValidator(with_sound_matchers)
]


class FailureConvention(UserModel):
    when: ResultPatterns = []
    """A result that fits one of these is a failure. A mapping need name only some of the result's keys."""
    unless: ResultPatterns = []
    """A result that fits one of these is not. {} fits every result."""
