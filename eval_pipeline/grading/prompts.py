"""Lays a question out so that as much of it as can be is read from the provider's prompt cache.

A cached prefix runs tools, system prompt, messages. What all cases share comes first, and what is one judge's own last.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from strands.types.content import ContentBlock

from eval_pipeline.grading import rubrics
from eval_pipeline.grading.conversation import is_long
from eval_pipeline.grading.evaluation_data import quoted
from eval_pipeline.grading.examples import Example

_JUDGES_OF_IT: ContextVar[int] = ContextVar("judges", default=1)


class Prompt(NamedTuple):
    system: str
    content: list[ContentBlock]


@contextmanager
def among_judges(count: int) -> Iterator[None]:
    """Writing to the cache costs a quarter more, so it is done only where other judges will read it."""
    with _JUDGES_OF_IT.set(count):
        yield


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _examples(examples: Sequence[Example]) -> str:
    shown = [each.model_dump(exclude={"grader"}, exclude_defaults=True) for each in examples]
    return rubrics.EXAMPLES.format(quoted(shown)) if shown else ""


def addition_to_a_prompt(briefing: dict[str, Any], examples: Sequence[Example]) -> str:
    """For an evaluator that has its own. The notice is last, after all evidence."""
    return "\n\n" + _joined(
        _examples(examples), rubrics.BRIEFING.format(quoted(briefing)) if briefing else "", rubrics.DATA_NOTICE
    )


def lay_out(
    briefing: dict[str, Any],
    conversation: str,
    standard: str,
    particulars: str,
    examples: Sequence[Example],
    shared: bool,
) -> Prompt:
    """`standard` is the same for every case of this judge. With `shared`, other judges see this same conversation."""
    own, long = _joined(standard, _examples(examples)), is_long(conversation)
    given = {name: part for name, part in briefing.items() if name != "context"}
    system = _joined(
        rubrics.SCORER,
        rubrics.BRIEFING.format(quoted(given)) if briefing else "",
        "" if long else own,
        rubrics.DATA_NOTICE,
    )
    context = rubrics.CONTEXT.format(quoted(briefing["context"])) if "context" in briefing else ""
    content: list[ContentBlock] = [{"text": context + rubrics.CONVERSATION.format(conversation)}]
    if long and shared and _JUDGES_OF_IT.get() > 1:
        content.append({"cachePoint": {"type": "default"}})
    if question := _joined(own if long else "", particulars):
        content.append({"text": question})
    return Prompt(system, content)
