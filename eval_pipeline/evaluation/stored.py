"""An evaluation's records in the store."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.briefings import Briefings
from eval_pipeline.evaluation.labels import name_of_subjects, question_id, read_labels, subject_of
from eval_pipeline.evaluation.measurements import measured_layer, stored_measurements
from eval_pipeline.evaluation.plan import ComparedWith, DataSnapshot, FrozenSuite, Note, Plan
from eval_pipeline.evaluation.states import States
from eval_pipeline.gate.case_cards import case_cards, latency_and_cost
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.opinions import Reference
from eval_pipeline.gate.scorecard import Earlier, Fingerprint, Scorecard
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.grading.grade import SAFETY, Check, TrialGrades, merge_grades
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline.privacy.scrubbing import HIDDEN
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.loading import case_digest
from eval_pipeline.transcript import Transcript, TrialKey

NO_RUN = "none"


def with_data(case: Case, data: DataSnapshot | None) -> Case:
    return case.model_copy(update={"context": case.context | data.context}) if data else case


def judged_layers(checklists: Iterable[Checklist]) -> list[str]:
    return sorted({check.layer for each in checklists for check in each.checks if check.judge} - {SAFETY})


class Evaluation:
    def __init__(self, store: Store, plan: Plan, run: str = NO_RUN) -> None:
        self.store = store
        self.plan = plan
        self.run = run
        """The run that is working on it. An evaluation has several if it is resumed."""
        self.states = States(store)
        self.briefings = Briefings(store)
        self.runs_agent = not plan.recorded and plan.regraded_from is None
        """Whether that run may call the agent, as `gate --resume` may for a regrade too."""
        self.name = f"{plan.candidate}/{plan.id}"

    @classmethod
    def open(cls, store: Store, name: str, run: str = NO_RUN) -> Evaluation:
        return cls(store, store.get(keys.under(keys.EVALUATIONS, name, "plan.json"), Plan), run)

    def key(self, part: str) -> str:
        return keys.under(keys.EVALUATIONS, self.name, part)

    @cached_property
    def suite(self) -> FrozenSuite:
        return self.store.get(self.key("suite.json"), FrozenSuite)

    @cached_property
    def written_cases(self) -> list[Case]:
        suite = self.store.unscrubbed.get(self.key("suite.json"), FrozenSuite)
        return [Case.model_validate(written) for written in suite.cases]

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {case.id: with_data(case, self.plan.data) for case in self.written_cases}

    @cached_property
    def checklists(self) -> dict[str, Checklist]:
        suite = self.suite
        return {case["id"]: suite.checklists[at] for case, at in zip(suite.cases, suite.checklist_of_case, strict=True)}

    @property
    def is_of_some_cases(self) -> bool:
        return len(self.checklists) < (self.plan.suite_cases or 0) if self.plan.own_trials else self.plan.partial

    def read_grades(self) -> dict[TrialKey, TrialGrades]:
        known: dict[TrialKey, TrialGrades] = {}
        for record in self.store.replay(self.key("grades"), TrialGrades):
            merge_grades(known, record)
        return known

    @cached_property
    def grades(self) -> dict[TrialKey, TrialGrades]:
        return self.read_grades()

    @cached_property
    def case_digests(self) -> dict[str, str]:
        return {case.id: case_digest(case) for case in self.written_cases}

    @cached_property
    def fingerprints(self) -> dict[str, Fingerprint]:
        return {
            case.id: Fingerprint(self.case_digests[case.id][:16], case.inputs_digest[:8]) for case in self.written_cases
        }

    @cached_property
    def judged_layers(self) -> list[str]:
        return judged_layers(self.suite.checklists)

    def subject(self, transcript: Transcript) -> str:
        return subject_of(self.case_digests[transcript.case_id], transcript)

    @cached_property
    def subjects(self) -> dict[TrialKey, str]:
        return {each.key: self.subject(each) for each in self.transcripts()} if self.plan.judge else {}

    def question(self, check: Check) -> str:
        return question_id(check, self.plan.rules, self.plan.rubrics)

    def measurement_key(self, case_id: str, layer: str) -> str:
        """The same for as long as the layer's judges are asked the same of the same case."""
        asked = [self.question(each) for each in self.checklists[case_id].checks if each.judge and each.layer == layer]
        return digest(self.case_digests[case_id], asked)[:12]

    def reference(self, subjects: Mapping[TrialKey, str]) -> Reference:
        """For these transcripts of its cases. A measurement made on the very same ones is left to their labels."""
        if not self.plan.judge:
            return Reference()
        checks = {check for each in self.suite.checklists for check in each.checks if check.judge}
        labels = read_labels(self.store, {self.question(check): check.name for check in checks})
        own = name_of_subjects(subjects.values())
        others = [each for each in stored_measurements(self.store, self.plan.digests.judge) if each.of != own]
        measured = {
            layer: measured_layer(others, layer, {self.measurement_key(each, layer): each for each in self.checklists})
            for layer in (self.judged_layers if others else ())
        }
        return Reference(subjects, labels, measured)

    @cached_property
    def compared_with(self) -> ComparedWith:
        return self.store.find(self.key("compared-with.json"), ComparedWith) or ComparedWith()

    @property
    def scorecard(self) -> Scorecard:
        evidence, digests = self.evidence, self.plan.digests
        return Scorecard(
            evaluation=self.name,
            settings={"judge": digests.judge, "thresholds": digests.thresholds, "index": digests.index},
            checks=sorted({check.name for each in self.suite.checklists for check in each.checks}),
            judged_layers=self.judged_layers,
            measures=latency_and_cost(evidence),
            partial=self.is_of_some_cases,
            cases=case_cards(evidence, self.fingerprints),
            unfinished=bool(evidence.unsampled) or any(key not in evidence.grades for key in evidence.trial_keys()),
            agent=digests.agent,
        )

    @property
    def scorecard_as_decided(self) -> Scorecard:
        """The verdict's own, which spares reading every grade."""
        return verdict.scorecard if (verdict := self.verdict()) and verdict.scorecard else self.scorecard

    def evidence_from(self, grades: dict[TrialKey, TrialGrades], subjects: Mapping[TrialKey, str]) -> Evidence:
        plan, (baseline, release) = self.plan, (self.compared_with.baseline, self.compared_with.release)
        notes = self._notes_on_sampling()
        return Evidence(
            plan.rules,
            self.checklists,
            grades,
            plan.extra_trials,
            data_age_hours=(plan.created_at - plan.data.as_of) / 3600 if plan.data else None,
            unsampled={layer: frozenset(ids) for note in notes for layer, ids in note.unsampled.items()},
            by_rate_alone=frozenset(layer for note in notes for layer in note.by_rate_alone),
            reference=self.reference(subjects),
            baseline=Earlier.of(baseline, self.fingerprints, plan.digests.agent) if baseline else None,
            release=Earlier.of(release, self.fingerprints) if release else None,
            partial=plan.partial,
            recorded=plan.recorded,
        )

    @cached_property
    def evidence(self) -> Evidence:
        return self.evidence_from(self.grades, self.subjects)

    def reload_labels(self) -> None:
        vars(self).pop("evidence", None)

    def reload(self) -> None:
        for name in ("evidence", "grades", "subjects"):
            vars(self).pop(name, None)

    def every_transcript(self) -> Iterator[Transcript]:
        """Including attempts that an outside fault stopped and a resumed run replaced."""
        return self.store.replay(self.key("trials"), Transcript)

    def true_transcripts(self) -> Iterator[Transcript]:
        """Every attempt, for grading: with its state and briefing, and its secrets put back if they are known here."""
        for transcript in self.store.unscrubbed.replay(self.key("trials"), Transcript):
            self.states.load_into(transcript)
            transcript.scrubbed = HIDDEN in transcript.model_dump_json(include={"turns"})
            yield self.briefings.for_grading(transcript)

    def for_grading(self, keys: Collection[TrialKey]) -> dict[TrialKey, Transcript]:
        """The true transcripts that these trials' grades are of."""
        attempts = (each for each in self.true_transcripts() if each.key in keys)
        return {each.key: each for each in attempts if each.session_id == self.grades[each.key].session_id}

    def grades_that_cannot_be_made_again(self, graded_alike: Collection[str]) -> list[TrialGrades]:
        """The code grades of transcripts that have lost a secret: all for these cases, and for others the failures."""
        kept = []
        for transcript in self.true_transcripts():
            held = self.grades.get(transcript.key)
            if transcript.scrubbed and held and held.session_id == transcript.session_id:
                names = {check.name for check in self.checklists[held.case_id].checks if not check.judge}
                findings = {
                    name: each
                    for name, each in (held.findings if held.case_id in graded_alike else held.failures).items()
                    if name in names
                }
                kept.append(held.model_copy(update={"findings": findings, "judge_usage": None}))
        return kept

    def transcripts(self) -> Iterator[Transcript]:
        """Those that the grades are of. `briefings.for_showing` gives one its instructions and tools."""
        for transcript in self.every_transcript():
            if (held := self.grades.get(transcript.key)) and held.session_id == transcript.session_id:
                yield transcript

    def note(self, note: Note) -> None:
        self.store.push(self.key(f"notes/{self.run}"), note)

    def notes(self) -> list[Note]:
        return self.store.all(self.key(f"notes/{self.run}"), Note)

    def _notes_on_sampling(self) -> list[Note]:
        """Outside a run, those of the run that gave the verdict."""
        verdict = self.verdict() if self.run == NO_RUN and self.plan.judge else None
        return self.store.all(self.key(f"notes/{verdict.run if verdict and verdict.run else self.run}"), Note)

    def invalidate(self, reason: str) -> None:
        self.store.create(self.key("invalid.json"), Note(text=reason))

    def invalid_because(self) -> str | None:
        note = self.store.find(self.key("invalid.json"), Note)
        return note.text if note else None

    def required_verdict(self) -> Verdict:
        if verdict := self.verdict():
            return verdict
        raise InputError(f"{self.name} has no verdict. Finish it with `eval-pipeline gate --resume`.")

    def verdict(self) -> Verdict | None:
        return self.store.latest(self.key("verdicts"), Verdict)


def evaluations(store: Store, candidate: str | None = None) -> Iterator[Evaluation]:
    """Newest first. One with no plan was stopped while being set up, and holds no work."""
    candidates = [candidate] if candidate else store.children(keys.EVALUATIONS)
    found = [(id_, name) for name in candidates for id_ in store.children(keys.under(keys.EVALUATIONS, name))]
    for id_, name in sorted(found, reverse=True):
        if plan := store.find(keys.under(keys.EVALUATIONS, name, id_, "plan.json"), Plan):
            yield Evaluation(store, plan)


def newest_whole_evaluation(store: Store, candidate: str) -> Evaluation | None:
    return next((each for each in evaluations(store, candidate) if not each.plan.partial), None)


def standing_evaluation(store: Store, candidate: str) -> Evaluation | None:
    """The one that speaks for a candidate: its newest of the whole suite, or else its newest."""
    return newest_whole_evaluation(store, candidate) or next(evaluations(store, candidate), None)


def find_evaluation(store: Store, reference: str) -> Evaluation:
    """The newest evaluation with this label, candidate or id. `latest` is the newest of all."""
    labels = []
    for evaluation in evaluations(store):
        plan = evaluation.plan
        if reference in ("latest", plan.label, plan.candidate, plan.id, evaluation.name):
            return evaluation
        labels.append(plan.label)
    hint = suggestion(reference, sorted(set(labels))) if labels else "Run `eval-pipeline gate` first."
    raise InputError(f"The store has no evaluation {reference!r}. {hint}")


def find_evaluation_of_case(store: Store, case_id: str, reference: str | None) -> Evaluation:
    """The one that is named, or else the newest that ran the case."""
    newest = find_evaluation(store, reference or "latest")
    for evaluation in [newest] if reference else evaluations(store):
        if case_id in evaluation.checklists and (reference or (case_id, 0) in evaluation.grades):
            return evaluation
    hint = suggestion(case_id, list(newest.checklists))
    raise InputError(
        f"{f'{newest.name} did not run' if reference else 'No evaluation has run'} a case {case_id!r}. {hint}"
    )
