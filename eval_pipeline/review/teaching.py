"""Turns overruled judgments into examples for the judge, and tries them on labels that were held out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import InputError
from eval_pipeline.common.files import write_whole
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.opinions import Label
from eval_pipeline.gate.statistics import sign_test
from eval_pipeline.grading.examples import Example
from eval_pipeline.grading.grade import Check, Status
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.reading.text import opening
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline.review.asking import Answers, Asking, ask_judge
from eval_pipeline.review.labelling import Labelling
from eval_pipeline.review.questions import readable

_MOST_OF_A_KIND, _LONGEST_EXAMPLE, _MOST_HELD_OUT = 3, 6000, 200
_SIGNIFICANT = 0.05
Outcome = Literal["helped", "no clear change", "more lenient", "made it worse"]


class Mistakes(BaseModel):
    failed_good: int = 0
    passed_bad: int = 0


class GraderTrial(BaseModel):
    examples: int
    held_out: int = 0
    before: Mistakes = Mistakes()
    after: Mistakes = Mistakes()


class Teaching(BaseModel):
    graders: dict[str, GraderTrial]
    mended: int
    broken: int
    """Held-out transcripts on which the examples made for fewer mistakes, and for more."""
    p_value: float
    outcome: Outcome
    usage: Usage


class _Labelled(NamedTuple):
    subject: str
    check: Check
    label: Label
    overruled: bool


def _halves(labelling: Labelling) -> tuple[list[_Labelled], list[_Labelled]]:
    """Split by case, since a case's other trials would be nearly the example itself."""
    by_case: dict[str, list[_Labelled]] = defaultdict(list)
    for subject, (case_id, _) in sorted(labelling.trials.items()):
        labels = labelling.evaluation.evidence.reference.labels.get(subject, {})
        by_case[case_id] += [
            _Labelled(subject, check, label, label.passed != (opinion.status is Status.PASS))
            for check, opinion in labelling.opinions(subject).items()
            if (label := labels.get(check.name))
        ]
    # Dealt in turn, so that each half has some of the cases on which the judge was overruled.
    cases = sorted(
        by_case, key=lambda case_id: (not any(each.overruled for each in by_case[case_id]), unit_hash(case_id))
    )
    taught, held_out = ([each for case_id in cases[start::2] for each in by_case[case_id]] for start in (0, 1))
    return taught, held_out


def _examples(labelling: Labelling, taught: list[_Labelled]) -> Iterator[Example]:
    """A few of each kind of mistake for each grader, those with a note first."""
    overruled = sorted((each for each in taught if each.overruled), key=lambda each: not each.label.note)
    transcripts, taken = labelling.transcripts({each.subject for each in overruled}), Counter[tuple[str, bool]]()
    for each in overruled:
        transcript, kind = transcripts[each.subject], (each.check.grader, each.label.passed)
        text = readable(labelling.evaluation.cases[transcript.case_id], transcript, {})
        if len(text) <= _LONGEST_EXAMPLE and taken[kind] < _MOST_OF_A_KIND:
            taken[kind] += 1
            yield Example(grader=kind[0], passed=each.label.passed, note=each.label.note, conversation=scrub(text))


def _ask_with(workspace: Workspace, examples: Path | None, askings: list[Asking]) -> Answers:
    judge = workspace.config.judge and workspace.config.judge.model_copy(
        update={"examples": examples and str(examples)}
    )
    project = replace(workspace.project, config=workspace.config.model_copy(update={"judge": judge}))
    return ask_judge(Participants(project, workspace.store), askings)


def _compare(tried: list[_Labelled], before: Answers, after: Answers, examples: list[Example]) -> Teaching:
    graders = {name: GraderTrial(examples=count) for name, count in Counter(each.grader for each in examples).items()}
    gain: Counter[str] = Counter()
    for each, old, new in zip(tried, before.passed, after.passed, strict=True):
        if each.check in old and each.check in new:
            trial = graders[each.check.grader]
            trial.held_out += 1
            for mistakes, passed in ((trial.before, old[each.check]), (trial.after, new[each.check])):
                mistakes.failed_good += each.label.passed and not passed
                mistakes.passed_bad += passed and not each.label.passed
            gain[each.subject] += (new[each.check] == each.label.passed) - (old[each.check] == each.label.passed)
    mended, broken = sum(each > 0 for each in gain.values()), sum(each < 0 for each in gain.values())
    p_value = sign_test(mended, broken)
    misses_more = any(each.after.passed_bad > each.before.passed_bad for each in graders.values())
    clear: Outcome = "made it worse" if broken > mended else "more lenient" if misses_more else "helped"
    return Teaching(
        graders=graders,
        mended=mended,
        broken=broken,
        p_value=p_value,
        outcome=clear if p_value <= _SIGNIFICANT else "no clear change",
        usage=total_usage([before.usage, after.usage]),
    )


def teach(workspace: Workspace, labelling: Labelling, path: Path) -> Teaching:
    """The judge is asked afresh without examples too, as labels favour its failures and luck would mend some."""
    evaluation = labelling.evaluation
    if path.exists():
        raise InputError(f"{path} already exists and may hold your edits. Choose another name.")
    taught, held_out = _halves(labelling)
    examples = list(_examples(labelling, taught))
    graders = {each.grader for each in examples}
    tried = sorted((each for each in held_out if each.check.grader in graders), key=lambda each: each.subject)
    if not (tried := tried[:_MOST_HELD_OUT]):
        raise InputError(
            f"In {evaluation.name}, people have not both overruled the judge and labelled another case to try that on. "
            "Label more with `eval-pipeline review`."
        )
    transcripts = evaluation.for_grading({labelling.trials[each.subject] for each in tried})
    askings = [
        Asking(evaluation.cases[key[0]], transcripts[key], [each.check])
        for each in tried
        for key in [labelling.trials[each.subject]]
    ]
    before = _ask_with(workspace, None, askings)
    with opening(path):
        write_whole(path, dump_yaml([each.model_dump(exclude_defaults=True) for each in examples]).encode())
    return _compare(tried, before, _ask_with(workspace, path.absolute(), askings), examples)
