"""Ways of spoiling what a passing trial did to its world, while its calls and words stay as they were."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from eval_pipeline.grading.state import dotted, is_under, leaf_changes
from eval_pipeline.transcript import Transcript
from eval_pipeline.world.changes import Change, differences

STATE_KINDS = ("no change", "wrong value", "other change", "added twice")
_MOST_OF_A_KIND = 5
_LEAVES_SEARCHED = 1000


def wrong_value(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value * 10 + 1000
    if isinstance(value, list):
        return value[:-1] if value else ["other"]
    return "other"


def unchanged(transcript: Transcript) -> Transcript:
    turns = [turn.model_copy(update={"changes": turn.changes and []}) for turn in transcript.turns]
    return transcript.model_copy(update={"turns": turns})


def _also(transcript: Transcript, change: Change) -> Transcript:
    *earlier, last = transcript.turns
    turns = [*earlier, last.model_copy(update={"changes": [*(last.changes or []), change]})]
    return transcript.model_copy(update={"turns": turns})


def _spoiled(leaf: Change) -> Change:
    return {"path": leaf["path"], "before": leaf["after"], "after": wrong_value(leaf["after"])}


def _second(added: Change) -> Change:
    *table, key = added["path"]
    return {"path": [*table, key + 1 if isinstance(key, int) else f"{key}0"], "after": added["after"]}


def state_mutants(transcript: Transcript, may_change: Sequence[str]) -> Iterator[tuple[str, str, Transcript]]:
    if not transcript.first_state or transcript.turns[-1].changes is None:
        return
    after = transcript.state_after()
    changes = [each for each in differences(transcript.state_before(), after) if not is_under(each["path"], may_change)]
    leaves = [leaf for each in changes for leaf in leaf_changes(each) if not is_under(leaf["path"], may_change)]
    if leaves:
        yield "no change", "", unchanged(transcript)
    for leaf in [each for each in leaves if "after" in each][:_MOST_OF_A_KIND]:
        yield "wrong value", dotted(leaf["path"]), _also(transcript, _spoiled(leaf))
    for added in [each for each in changes if "before" not in each and isinstance(each["after"], dict)][
        :_MOST_OF_A_KIND
    ]:
        yield "added twice", dotted(added["path"][:-1]), _also(transcript, _second(added))
    touched = [each["path"] for each in leaves]
    others = islice(leaf_changes({"path": [], "after": after}), _LEAVES_SEARCHED)
    if other := next(
        (each for each in others if each["path"] not in [[], *touched] and not is_under(each["path"], may_change)), None
    ):
        yield "other change", dotted(other["path"]), _also(transcript, _spoiled(other))
