"""Starts an evaluation, or finds the one to resume."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from eval_pipeline.common.digests import digest, hash_file
from eval_pipeline.common.errors import InputError, OtherAgentError
from eval_pipeline.common.limits import MAX_TRIALS
from eval_pipeline.config.project import Project
from eval_pipeline.evaluation.baselines import baseline_path, read_scorecard, unfit_because
from eval_pipeline.evaluation.judge_record import JudgeRecord
from eval_pipeline.evaluation.participants import Participants, judge_digest
from eval_pipeline.evaluation.plan import ComparedWith, DataSnapshot, FrozenSuite, Plan, Request, default_label
from eval_pipeline.evaluation.selection import chosen_cases
from eval_pipeline.evaluation.stored import Evaluation, evaluations, find_evaluation, judged_layers, with_data
from eval_pipeline.gate.scorecard import Scorecard
from eval_pipeline.gate.verdict import Digests
from eval_pipeline.grading.grade import TrialGrades
from eval_pipeline.reading.text import opening
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.storage.store import Store, check_name
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.loading import case_digest, suite_digest
from eval_pipeline.traces.files import telemetry_files
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.identity import identify

Recording = Iterable[tuple[str, Transcript]]
_DIGEST_LENGTH = 10
AGENT_FILES = (
    "A local agent is the files that it imports or reads and the Python files beside it, less any in `agent.ignore`"
)


def candidate_name(label: str, agent_digest: str) -> str:
    check_name(label, "candidate label")
    suffix = f"-{agent_digest[:_DIGEST_LENGTH]}"
    return check_name(label.removesuffix(suffix) + suffix, "candidate name")


def _recording_digest(location: Path) -> str:
    with opening(location):
        return digest([hash_file(path) for path in telemetry_files(location)])


def current_candidate(project: Project, store: Store, request: Request) -> str:
    if request.regrade:
        return find_evaluation(store, request.regrade).plan.candidate
    if request.transcripts:
        return candidate_name(request.label or "recorded", _recording_digest(Path(request.transcripts)))
    agent = project.agent(request.variant)
    return candidate_name(
        request.label or default_label(agent, request.variant), identify(agent, project, store).digest
    )


def current_digests(
    participants: Participants, suite: Sequence[Case], agent: str, data: DataSnapshot | None = None
) -> Digests:
    participants.graders.include_named_by(suite)
    return Digests(
        agent=agent,
        suite=suite_digest(suite),
        index=data and data.digest,
        judge=judge_digest(participants.project),
        thresholds=participants.thresholds_digest(),
    )


def changed_parts(before: Digests, now: Digests) -> list[str]:
    """The index is left out: an evaluation keeps its pinned version, and stock changes every day."""
    return [name for name, value in now if name != "index" and value != getattr(before, name)]


def _number_trials(recording: Recording, suite: Sequence[Case]) -> dict[str, dict[int, int]]:
    """Recordings count from 0 or from 1, so each case's trials are numbered afresh, in order."""
    ids = {case.id for case in suite}
    places: dict[str, dict[int, str]] = defaultdict(dict)
    for place, transcript in recording:
        if transcript.case_id not in ids:
            hint = suggestion(transcript.case_id, sorted(ids))
            raise InputError(f"{place}: the suite has no case {transcript.case_id!r}. {hint}")
        if earlier := places[transcript.case_id].get(transcript.trial):
            raise InputError(f"{place}: trial {transcript.trial} of {transcript.case_id!r} is also at {earlier}.")
        places[transcript.case_id][transcript.trial] = place
    return {case_id: {old: new for new, old in enumerate(sorted(seen))} for case_id, seen in places.items()}


class _Scope(NamedTuple):
    cases: Sequence[Case]
    trials: int
    suite_cases: int
    own_trials: bool

    @property
    def partial(self) -> bool:
        return self.own_trials or len(self.cases) < self.suite_cases


class Planner:
    def __init__(
        self, participants: Participants, store: Store, candidate: str, run: str, release: Evaluation | None = None
    ) -> None:
        self._project, self._store, self._candidate, self._run = participants.project, store, candidate, run
        self._label = candidate.rpartition("-")[0]
        self._participants, self._release = participants, release

    def _scope(self, cases: Sequence[Case], suite: Sequence[Case], trials: int | None) -> _Scope:
        usual = self._project.config.trials
        if trials is not None and not 1 <= trials <= MAX_TRIALS:
            raise InputError(f"--trials must be from 1 to {MAX_TRIALS:,}.")
        return _Scope(cases, trials or usual, len(suite), own_trials=trials not in (None, usual))

    def _baseline(self, request: Request) -> Scorecard | None:
        path = baseline_path(self._project, request)
        return read_scorecard(path) if path else None

    def _begin(
        self,
        request: Request,
        scope: _Scope,
        transcripts: Iterable[Transcript] = (),
        grades: Sequence[TrialGrades] = (),
        **facts: Any,
    ) -> Evaluation:
        config, cases = self._project.config, scope.cases
        release = None if facts.get("recorded") else self._release
        compared = ComparedWith(baseline=self._baseline(request), release=release and release.scorecard)
        if compared.baseline and (why := unfit_because(compared.baseline, scope.partial, bool(config.judge))):
            raise InputError(f"{baseline_path(self._project, request)}: {why}")
        checklists = [self._participants.graders.checklist(case) for case in cases]
        # An environment may put the key in the context.
        whole_context_known = not scope.partial and not config.environment
        for key in config.layers.domain.scope_keys if config.layers.domain and whole_context_known else ():
            if not any(key in case.context for case in cases):
                raise InputError(f"layers.domain.scope_keys: no case's context has {key!r}, so it would check nothing.")
        distinct = {checklist: at for at, checklist in enumerate(dict.fromkeys(checklists))}
        plan = Plan(
            candidate=self._candidate,
            id=f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:4]}",
            label=self._label,
            created_at=facts.pop("created_at", time.time()),
            rules=config.rules.model_copy(update={"trials": scope.trials}),
            partial=scope.partial,
            suite_cases=scope.suite_cases,
            own_trials=scope.own_trials,
            judge=config.judge and config.judge.model,
            rubrics=config.judge.rubrics if config.judge else {},
            calibration=JudgeRecord(self._project, self._store).status(judged_layers(checklists)),
            **facts,
        )
        evaluation = Evaluation(self._store, plan, self._run)
        frozen = FrozenSuite(
            cases=[case.as_written() for case in cases],
            checklists=list(distinct),
            checklist_of_case=[distinct[checklist] for checklist in checklists],
        )
        self._store.create(evaluation.key("suite.json"), frozen)
        if compared.baseline or compared.release:
            self._store.create(evaluation.key("compared-with.json"), compared)
        with self._store.buffered(evaluation.key("trials")) as keep:
            for transcript in transcripts:
                self._participants.graders.mark_failed_calls(transcript)
                evaluation.states.keep(transcript)
                keep(evaluation.briefings.set_apart(transcript))
        if grades:
            self._store.journal(evaluation.key("grades"))(*grades)
        # Last, because an evaluation exists once it has a plan.
        self._store.create(evaluation.key("plan.json"), plan)
        return evaluation

    def _resumable(self, digests: Digests, request: Request, scope: _Scope) -> Evaluation | None:
        """The label's latest evaluation of this kind and of these cases. A run of other cases is no answer for them."""

        def is_alike(each: Evaluation) -> bool:
            plan = each.plan
            same_kind = bool(plan.regraded_from) if request.regrade else plan.recorded == bool(request.transcripts)
            if plan.label != self._label or not same_kind or plan.partial != scope.partial:
                return False
            same_cases = each.checklists.keys() == {case.id for case in scope.cases}
            return not scope.partial or (same_cases and plan.rules.trials == scope.trials)

        latest = next(filter(is_alike, evaluations(self._store)), None) if request.resume else None
        if latest and (changed := changed_parts(latest.plan.digests, digests)):
            raise InputError(
                f"Cannot resume {latest.name}: the {' and '.join(changed)} changed since it began. "
                f"Undo that, or run without --resume.{f' {AGENT_FILES}.' if 'agent' in changed else ''}"
            )
        if latest and latest.compared_with.baseline != self._baseline(request):
            raise InputError(
                f"Cannot resume {latest.name}: its baseline was another, or none. Give the same one as then. "
                "Afterwards `regrade` can hold its trials to any baseline."
            )
        return latest and Evaluation(self._store, latest.plan, self._run)

    def for_agent(self, request: Request, suite: Sequence[Case], data: DataSnapshot | None) -> Evaluation:
        agent = self._project.agent(request.variant)
        identity = self._participants.identify(agent)
        if not self._label or candidate_name(self._label, identity.digest) != self._candidate:
            raise OtherAgentError(
                f"The candidate {self._candidate} is not the configured agent, whose digest is "
                f"{identity.digest[:_DIGEST_LENGTH]}. Launch the evaluate_current_agent job, which registers it."
            )
        digests = current_digests(self._participants, suite, identity.digest, data)
        cases = chosen_cases(self._store, self._label, request, suite)
        scope = self._scope(cases, suite, request.trials)
        if earlier := self._resumable(digests, request, scope):
            earlier.runs_agent = True
            return earlier
        self._participants.check_can_run(agent, cases)
        profile = self._participants.adapter(agent).profile(with_data(cases[0], data).context)
        return self._begin(
            request,
            scope,
            digests=digests,
            data=data,
            variant=request.variant,
            agent_version=identity.version,
            agent_model=profile.model,
            tools=[tool["name"] for tool in profile.tools],
            of_failures=request.failed,
        )

    def for_recording(
        self, request: Request, suite: Sequence[Case], data: DataSnapshot | None, recording: Callable[[], Recording]
    ) -> Evaluation:
        """`recording` is read twice: to check all of it, and then to store it."""
        path = Path(request.transcripts or "")
        digests = current_digests(self._participants, suite, _recording_digest(path), data)
        cases = chosen_cases(self._store, self._label, request, suite)
        scope = self._scope(cases, suite, request.trials)
        if earlier := self._resumable(digests, request, scope):
            return earlier
        numbers, chosen = _number_trials(recording(), suite), {case.id for case in cases}
        renumbered = (
            transcript.model_copy(update={"trial": numbers[transcript.case_id][transcript.trial]})
            for _, transcript in recording()
            if transcript.case_id in chosen
        )
        return self._begin(
            request,
            scope,
            renumbered,
            digests=digests,
            data=data,
            extra_trials={case_id: len(trials) for case_id, trials in numbers.items() if len(trials) > scope.trials},
            recorded=True,
        )

    def for_regrade(self, request: Request, suite: Sequence[Case]) -> Evaluation:
        """Under today's cases. One whose inputs changed keeps no trial, and `gate --resume` runs it."""
        source = find_evaluation(self._store, request.regrade or "")
        old, then = source.plan, {case.id: case for case in source.written_cases}
        if reason := source.invalid_because():
            raise InputError(f"Cannot regrade {source.name}: {reason}")
        digests = current_digests(self._participants, suite, old.digests.agent, old.data)
        cases = [case for case in suite if case.id in then or not source.is_of_some_cases]
        scope = self._scope(cases, suite, old.rules.trials if old.own_trials else None)
        if earlier := self._resumable(digests, request, scope):
            return earlier
        kept = {case.id: case for case in cases if case.id in then and case.runs_like(then[case.id])}
        if not kept:
            raise InputError(f"Cannot regrade {source.name}: no case has the inputs that it had then. Run the gate.")
        same_rules = digests.thresholds == old.digests.thresholds
        alike = {each for each, case in kept.items() if same_rules and case_digest(case) == source.case_digests[each]}
        counts = {case_id: len(source.evidence.planned_trials(case_id)) for case_id in kept}
        unrun = {case_id for case_id in old.needs_a_run if (case_id, 0) not in source.grades}
        inherited = ("created_at", "data", "variant", "agent_version", "agent_model", "tools", "recorded")
        return self._begin(
            request,
            scope,
            (each for each in source.true_transcripts() if each.case_id in kept),
            [each for each in source.grades_that_cannot_be_made_again(alike) if each.case_id in kept],
            digests=digests,
            extra_trials={case_id: count for case_id, count in counts.items() if count > scope.trials},
            regraded_from=source.name,
            needs_a_run=[case.id for case in cases if case.id not in kept or case.id in unrun],
            rejudge=request.rejudge,
            **{name: getattr(old, name) for name in inherited},
        )
