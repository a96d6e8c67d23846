"""The order in which people label transcripts, and which of their labels are a random sample."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from typing import NamedTuple

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.gate.correction import Stratum
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import TrialKey


class JudgedTrial(NamedTuple):
    key: TrialKey
    subject: str
    by_judges: Mapping[str, bool]
    """Whether each layer's judges all passed it."""
    by_people: Mapping[str, bool]
    """Empty until each of its opinions has a label."""

    @property
    def passed_every_judge(self) -> bool:
        return all(self.by_judges.values())


def _by_layer(verdicts: Iterable[tuple[str, bool]]) -> dict[str, bool]:
    layers: dict[str, bool] = {}
    for layer, passed in verdicts:
        layers[layer] = layers.get(layer, True) and passed
    return layers


def _judged(evidence: Evidence, key: TrialKey) -> JudgedTrial:
    opinions, labels = evidence.opinions(key), evidence.reference.labels_of(key)
    labelled = opinions if all(check.name in labels for check in opinions) else {}
    return JudgedTrial(
        key,
        evidence.reference.subject(key),
        _by_layer((check.layer, opinion.status is Status.PASS) for check, opinion in opinions.items()),
        _by_layer((check.layer, labels[check.name].passed) for check in labelled),
    )


class Draw:
    """The judges' passes and their failures are each put in an order that depends on content alone.

    A stratum's sample is its run of labelled trials from the start of that order. So labels from earlier evaluations
    count in it where they happen to fall, and nobody can choose what it holds by skipping, or by drawing again.
    """

    def __init__(self, strata: list[list[JudgedTrial]]) -> None:
        self.strata = strata
        self.sample = {each.key for stratum in strata for each in takewhile(lambda each: each.by_people, stratum)}

    @classmethod
    def of(cls, evidence: Evidence) -> Draw:
        copies: Counter[str] = Counter()

        def place(trial: JudgedTrial) -> float:
            copies[trial.subject] += 1
            return unit_hash(trial.subject, str(copies[trial.subject]))

        judged = (case_id for case_id, each in evidence.checklists.items() if any(check.judge for check in each.checks))
        trials = (_judged(evidence, (case_id, trial)) for case_id in judged for trial in evidence.trials(case_id))
        ordered = sorted((each for each in trials if each.by_judges), key=place)
        return cls([[each for each in ordered if each.passed_every_judge is passed] for passed in (True, False)])

    @property
    def after_a_gap(self) -> int:
        labelled = [each for stratum in self.strata for each in stratum if each.by_people]
        return len({each.subject for each in labelled} - {each.subject for each in labelled if each.key in self.sample})

    def counts(self, trials: Iterable[JudgedTrial], layer: str) -> Stratum:
        seen = Counter((each.key in self.sample, each.by_people.get(layer)) for each in trials)
        return Stratum(
            size=seen.total(),
            sampled=seen[True, True] + seen[True, False],
            bad=seen[True, False],
            known_good=seen[False, True],
            known_bad=seen[False, False],
        )

    def queue(self, urgent: Collection[TrialKey] = ()) -> list[JudgedTrial]:
        """One trial of each subject that lacks a label, mixed so that its place does not give the judge's verdict away.

        A larger stratum gets more of the labels, but less than its share, since the judge's errors are to be measured
        in both. `urgent` trials come early, whatever their place in the draw.
        """
        places = []
        for stratum in self.strata:
            pace = math.sqrt(len(stratum) / max(map(len, self.strata))) if stratum else 1
            places += [((at + unit_hash("mix", each.subject)) / pace, each) for at, each in enumerate(stratum)]
        waiting = [each for _, each in sorted(places, key=lambda place: place[0]) if not each.by_people]
        early = [each for each in waiting if each.key in urgent]
        places = [(len(early) * unit_hash("urgent", each.subject), each) for each in early] + list(enumerate(waiting))
        first_of_subject: dict[str, JudgedTrial] = {}
        for _, each in sorted(places, key=lambda place: place[0]):
            first_of_subject.setdefault(each.subject, each)
        return list(first_of_subject.values())


def independence(trials: Collection[JudgedTrial]) -> float:
    """What each trial is worth as an observation of a judge, which sees identical transcripts only once (Kish)."""
    return len(trials) / sum(count**2 for count in Counter(each.subject for each in trials).values())
