"""People's labels. They belong to a transcript's content, and so to every evaluation that has it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import Field

from eval_pipeline.common.digests import digest
from eval_pipeline.config.layers import Rules
from eval_pipeline.gate.opinions import Label
from eval_pipeline.grading.grade import Check
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.transcript import Transcript


class GivenLabels(Record):
    """What one person said of one transcript. A later answer to a question replaces an earlier one, which is kept."""

    subject: str
    answers: dict[str, bool | None]
    """By `question_id`. None takes an answer back."""
    case_id: str
    evaluation: str
    by: str
    at: float = Field(default_factory=time.time)
    note: str = ""


def subject_of(case_digest: str, transcript: Transcript) -> str:
    return digest(case_digest, transcript.content_digest())[:32]


def name_of_subjects(subjects: Iterable[str]) -> str:
    return digest(sorted(subjects))[:16]


def question_id(check: Check, rules: Rules, rubrics: Mapping[str, str]) -> str:
    """A rubric or grader of the user's own makes it another question. Another model to answer it does not."""
    layer = getattr(rules.layers, check.layer, None)
    chosen = [each for each in layer.graders if (each.name or each.use) == check.grader] if layer else []
    own = [rubrics.get(check.grader), *(each.options for each in chosen), *(each.name and each.use for each in chosen)]
    return f"{check.name}#{digest(list(filter(None, own)))[:10]}" if any(own) else check.name


def last_labelled_at(store: Store) -> float:
    return max((each.at for each in store.replay(keys.LABELS, GivenLabels)), default=0)


def read_labels(store: Store, checks_by_question: Mapping[str, str]) -> dict[str, dict[str, Label]]:
    """By subject, and then by the name of the check that asks the question."""
    labels: dict[str, dict[str, Label]] = defaultdict(dict)
    for given in sorted(store.replay(keys.LABELS, GivenLabels), key=lambda each: each.at):
        for question in given.answers.keys() & checks_by_question.keys():
            if (passed := given.answers[question]) is None:
                labels[given.subject].pop(checks_by_question[question], None)
            else:
                labels[given.subject][checks_by_question[question]] = Label(passed, given.by, given.at, given.note)
    return dict(labels)
