"""Two evaluations, case by case."""

from pydantic import BaseModel

from eval_pipeline.config.layers import LAYER_NAMES
from eval_pipeline.gate.breakage import SoundCase, count_varying, is_clean, is_sound
from eval_pipeline.gate.layer_changes import LayerChange, layer_changes
from eval_pipeline.gate.scorecard import Earlier, Fingerprint, Scorecard, decided


class Change(BaseModel):
    before: float
    after: float


class Comparison(BaseModel):
    before: str
    after: str
    paired: int
    newly_failing: list[str]
    """They passed every trial and now fail every one, or were sound and fail more than luck explains."""
    newly_vetoed: list[str]
    unsettled: list[str]
    """They passed before, and now have only errors or were not reached."""
    newly_flaky: list[str]
    newly_passing: list[str]
    flaky_to_failing: list[str]
    new: list[str]
    edited: list[str]
    removed: list[str]
    layers: dict[str, LayerChange]
    measures: dict[str, Change]
    warnings: list[str]

    @property
    def is_worse(self) -> bool:
        return bool(self.newly_failing or self.newly_vetoed) or any(change.is_worse for change in self.layers.values())


def _warnings(before: Scorecard, after: Scorecard, undecided: int) -> list[str]:
    differing = (part for part, value in after.settings.items() if value != before.settings.get(part))
    return [
        *([f"Cases that one side has no result for, and so are not paired: {undecided:,}."] if undecided else []),
        *(f"The two differ in their {part}, which may explain a change." for part in differing),
    ]


def _vetoed(scorecard: Scorecard) -> set[str]:
    return {case_id for case_id, card in scorecard.cases.items() if card.vetoed}


def compare(before: Scorecard, after: Scorecard) -> Comparison:
    counted = {case_id: card for case_id, card in after.cases.items() if not card.known_failure}
    fingerprints = {case_id: Fingerprint(card.digest, card.inputs) for case_id, card in counted.items()}
    earlier = Earlier.of(before, fingerprints, after.agent).paired
    pairs = {
        case_id: (decided(card.trials), now)
        for case_id, card in sorted(earlier.items())
        if (now := decided(counted[case_id].trials))
    }
    varying = count_varying(pairs.values())
    failing = {
        case_id: None
        for case_id, (old, now) in pairs.items()
        if (is_clean(old) and "p" not in now) or (is_sound(old) and SoundCase(old, varying, len(now)).is_broken(now))
    }
    new = sorted(counted.keys() - before.cases.keys())
    edited = sorted(
        case_id
        for case_id, card in counted.items()
        if (old := before.cases.get(case_id)) and (old.digest != card.digest or old.known_failure)
    )
    whole = not before.partial and not after.partial
    return Comparison(
        before=before.evaluation,
        after=after.evaluation,
        paired=len(pairs),
        newly_failing=list(failing),
        newly_vetoed=sorted(_vetoed(after) - _vetoed(before)),
        unsettled=sorted(
            each
            for each, card in earlier.items()
            if each not in pairs and "p" in card.trials and "e" in counted[each].trials
        ),
        newly_flaky=[
            each for each, (old, now) in pairs.items() if len(set(old)) < len(set(now)) and each not in failing
        ],
        newly_passing=[each for each, (old, now) in pairs.items() if "f" in old and is_clean(now)],
        flaky_to_failing=[
            each for each, (old, now) in pairs.items() if len(set(old)) == 2 and "p" not in now and each not in failing
        ],
        new=new,
        edited=edited,
        removed=[] if after.partial else sorted(before.cases.keys() - after.cases.keys()),
        layers=layer_changes(
            {case_id: earlier[case_id].layers for case_id in pairs},
            {case_id: counted[case_id].layers for case_id in pairs},
            LAYER_NAMES,
            {*before.judged_layers, *after.judged_layers},
        ),
        measures={
            name: Change(before=before.measures[name], after=value)
            for name, value in after.measures.items()
            if whole and name in before.measures
        },
        warnings=_warnings(before, after, len(counted.keys() - {*new, *edited, *pairs})),
    )
