"""Decides which graders each case faces, and runs them."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from eval_pipeline.calls.failures import mark_failed_calls, only_reads
from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.config.layers import GraderChoice, LayerName
from eval_pipeline.grading.alternatives import Choice, choose, refuse_unchecked_ways_round
from eval_pipeline.grading.catalogue import HOME_LAYER, Catalogue, NeedsJudgeError
from eval_pipeline.grading.domain import data_age_hours
from eval_pipeline.grading.grade import PASSED, SAFETY, Check, Finding, Measures, Status, TrialGrades, combine
from eval_pipeline.grading.grader import Grader
from eval_pipeline.grading.partial_evidence import finding_on
from eval_pipeline.grading.rubrics import all_wording
from eval_pipeline.grading.tool_usage import TrajectoryOrderGrader
from eval_pipeline.suite.case import VETOING_CATEGORIES, Case
from eval_pipeline.suite.loading import case_digest
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.agent_code import code_digest


@cache
def _library_version() -> str:
    """The judges' prompts are partly its own."""
    return metadata.version("strands-agents-evals")


@dataclass(frozen=True)
class Checklist:
    """How one case is graded. It depends on the case alone, never on what the agent does."""

    category: str
    checks: tuple[Check, ...]
    unchecked: tuple[tuple[str, str], ...] = ()
    """The layer and key of each expectation that no grader decides."""
    blind: bool = False
    """None of the case's own expectations is checked."""
    known_failure: str | None = None
    """With a reason here, only a breach counts against it."""

    @property
    def can_veto(self) -> bool:
        return self.category in VETOING_CATEGORIES and not self.known_failure

    @property
    def binding(self) -> list[Check]:
        return [check for check in self.checks if not check.advisory]

    def is_unchecked_in(self, layer: str) -> bool:
        return any(layer == home for home, _ in self.unchecked)

    def counts_only_if_failed(self, layer: str) -> bool:
        return not self.can_veto and self.is_unchecked_in(layer)


@dataclass(frozen=True)
class _Member:
    layer: str
    name: str
    grader: Grader
    listed: bool = True
    """False for a built-in that the layer's `graders` left out, which runs only for a case that needs it."""
    users_own: bool = False
    identity: str = ""
    """Of a judge: its model, wording, settings and code."""

    def reads_expectations(self, case: Case) -> bool:
        is_the_order = isinstance(self.grader, TrajectoryOrderGrader)
        return bool(self.grader.reads) or is_the_order or (self.users_own and "custom" in case.stated)


def _refuse_keys_it_would_miss(member: _Member, case: Case) -> None:
    on_turns = {key for turn in case.turns for each in turn.expect.alternatives for key in each.own}
    if not member.grader.reads_turns and (missed := on_turns & member.grader.reads):
        raise InputError(
            f"Case {case.id!r}: {min(missed)}: {member.name} does not read it on a turn. Move it to the case."
        )


def _layer_of_expectation(key: str) -> str:
    return "tool_usage" if key in ("tools", "forbidden_tools") else "output_quality"


class GraderSet:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._layers = catalogue.rules.layers.enabled()
        self._custom: set[str] = set()
        self._members: dict[str, _Member] = {}
        for name, layer in self._layers.items():
            self._add_layer(name, layer.graders)
        if catalogue.rules.forbidden_tools:
            self._add(GraderChoice(use="forbidden_call"), SAFETY)

    def _add(self, choice: GraderChoice, layer: str, listed: bool = True) -> _Member:
        name, grader = choice.name or choice.use, self._catalogue.build(choice, layer)
        identity = self._identity(choice, grader) if grader.is_judge else ""
        member = _Member(layer, name, grader, listed, ":" in choice.use, identity)
        self._members[f"{layer}/{member.name}"] = member
        if ":" in choice.use:
            self._custom.add(choice.use)
        return member

    def _source_of(self, use: str) -> str | None:
        file = inspect.getsourcefile(self._catalogue.kind(use))
        return file and Path(file).read_bytes().hex()

    def _identity(self, choice: GraderChoice, grader: Grader) -> str:
        judge = self._catalogue.judge and self._catalogue.judge.for_grader(choice.name or choice.use)
        own_code = ":" in choice.use and [self._source_of(choice.use), code_digest(choice.use, self._catalogue.folder)]
        rubric = None if own_code else getattr(grader, "rubric_name", None)
        return digest(
            choice.use, choice.options, own_code, judge and judge.identity(rubric), all_wording(), _library_version()
        )

    def _add_layer(self, layer: LayerName, choices: list[GraderChoice]) -> None:
        names = [choice.name or choice.use for choice in choices]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"layers.{layer}.graders lists {min(twice)} twice. Give each its own `name`.")
        # What a case or the domain settings ask for is checked whatever the list says.
        for name in self._catalogue.defaults(layer):
            self._add(GraderChoice(use=name), layer, listed="default" in names or layer in ("tool_usage", "domain"))
        for choice in choices:
            if choice.use != "default":
                self._add(choice, layer)

    def _named_by(self, case: Case, name: str) -> _Member | None:
        """None if the grader needs a judge and there is none."""
        member = next((member for member in self._members.values() if member.name == name), None)
        if member is None:
            home = HOME_LAYER.get(name, "output_quality")
            try:
                member = self._add(GraderChoice(use=name), home if home in self._layers else SAFETY, listed=False)
            except NeedsJudgeError:
                return None
            except InputError as error:
                raise InputError(f"Case {case.id!r}: expect.graders: {error}") from None
        if not member.grader.applies(case):
            raise InputError(f"Case {case.id!r}: expect.graders: {name} has nothing to check in this case.")
        return member

    def include_named_by(self, cases: Iterable[Case]) -> None:
        """Sets up the graders that only cases name, and refuses a name that is wrong."""
        for case in cases:
            for name in case.named_graders:
                self._named_by(case, name)

    def checklist(self, case: Case) -> Checklist:
        named = {name: self._named_by(case, name) for name in case.named_graders}
        checks, covered = [], {"graders"} if any(named.values()) else set()
        for member in self._members.values():
            grader = member.grader
            if grader.applies(case):
                _refuse_keys_it_would_miss(member, case)
                # A grader of the user's that names no keys may be reading `custom`.
                reads_custom = member.users_own and not grader.reads and "custom" in case.stated
                own = (
                    bool(decided := grader.covers(case) | ({"custom"} if reads_custom else set()))
                    or named.get(member.name) is member
                )
                covered |= decided
                if member.listed or own:
                    advisory = grader.is_judge and not own
                    checks.append(Check(member.layer, member.name, grader.is_judge, advisory, grader.vetoes))
        refuse_unchecked_ways_round(case, covered)
        # Where a refusal is expected, the simulated user's goal is what must not be met.
        stated = case.stated - {"graders", *(["goal"] if case.expects_refusal else [])}
        unchecked = [(_layer_of_expectation(key), key) for key in sorted(stated - covered)]
        unchecked += [(HOME_LAYER.get(name, "output_quality"), name) for name, member in named.items() if not member]
        return Checklist(case.category, tuple(checks), tuple(unchecked), not covered, case.known_failure)

    def code_digest(self) -> str:
        """Covers the source of the user's own graders, since editing one changes the bar."""
        return digest(list(filter(None, map(self._source_of, sorted(self._custom)))))

    def question(self, check: Check, case: Case, content: str) -> str:
        """The same exactly while this judge is asked the same of a transcript with this content digest."""
        member = self._members[check.name]
        asked: list[Any]
        if any(scope.expect.any_of for scope in case.scopes):
            # Which alternative is judged, and by whom, depends on every grader.
            judges = sorted(each.identity for each in self._members.values())
            asked = [case_digest(case), judges, self._catalogue.rules.model_dump(exclude={"trials"})]
        elif (keys := member.grader.keys_shown(case)) is None or member.users_own:
            asked = [case_digest(case)]
        else:
            stated = (
                (each.turn, each.expect.model_dump(include=set(keys), exclude_defaults=True)) for each in case.scopes
            )
            asked = [case.context, case.goal, case.expects_refusal, [each for each in stated if each[1]]]
        return digest(member.identity, asked, content)[:32]

    def shares_its_prompt(self, check: Check) -> bool:
        """Whether its request begins as other judges' requests about the same transcript do."""
        return getattr(self._members[check.name].grader, "rubric_name", None) not in (None, "refusal")

    def metric(self, check: Check) -> str | None:
        return self._members[check.name].grader.metric

    def mark_failed_calls(self, transcript: Transcript) -> None:
        mark_failed_calls(transcript, self._catalogue.rules.tool_failures)

    def _by_code(self, case: Case, transcript: Transcript) -> list[Finding]:
        """What the code graders that read expectations make of a case with no `any_of`."""
        return [
            finding_on(member.grader, case, transcript)
            for member in self._members.values()
            if not member.grader.is_judge and member.reads_expectations(case) and member.grader.applies(case)
        ]

    def _choose(self, case: Case, transcript: Transcript) -> Choice:
        self.mark_failed_calls(transcript)
        if transcript.context:
            case = case.model_copy(update={"context": case.context | transcript.context})
        if transcript.error and not transcript.error_after_last_turn:
            case = case.before_turn(len(transcript.turns) - 1)
        return choose(case, lambda option: self._by_code(option, transcript))

    def _judged(self, grader: Grader, cases: list[Case], transcript: Transcript) -> Finding:
        """Where code cannot choose between alternatives, one must satisfy every judge that reads it."""
        attempts = []
        for case in cases:
            judges = [
                each.grader for each in self._members.values() if each.grader.is_judge and each.grader.covers(case)
            ]
            findings = [
                finding_on(each, case, transcript) for each in dict.fromkeys([grader, *judges]) if each.applies(case)
            ]
            # A failure with no score is code's, and stands whatever a model thinks of the rest.
            by_code = [each for each in findings if each.status is Status.FAIL and each.score is None]
            attempts.append(combine(by_code or [PASSED, *findings]))
            if attempts[-1].status is Status.PASS:
                break
        best_first = [Status.PASS, Status.ERROR, Status.FAIL]
        return min(attempts, key=lambda each: (best_first.index(each.status), each.score is None))

    def _check(self, check: Check, choice: Choice, transcript: Transcript) -> Finding:
        member, case = self._members[check.name], choice.cases[0]
        if transcript.failure and check.layer not in ("domain", SAFETY):
            return Finding(Status.FAIL, f"the agent failed: {transcript.failure}")
        if check.judge and not check.advisory and choice.cases[1:]:
            return self._judged(member.grader, choice.cases, transcript)
        if not member.grader.applies(case):
            # Only another alternative, or a turn that never came, had anything for it.
            return Finding(Status.ERROR, transcript.error) if transcript.error else PASSED
        finding = finding_on(member.grader, case, transcript)
        explains = choice.note and finding.status is Status.FAIL and member.reads_expectations(case)
        return replace(finding, reason=f"{finding.reason} ({choice.note})") if explains else finding

    def checker(self, case: Case, transcript: Transcript) -> Callable[[Check], Finding]:
        """For several checks of one transcript, so that its results are read and its alternative chosen only once."""
        choice = self._choose(case, transcript)
        return lambda check: self._check(check, choice, transcript)

    def run(self, check: Check, case: Case, transcript: Transcript) -> Finding:
        return self.checker(case, transcript)(check)

    def is_unmet(self, case: Case, transcript: Transcript) -> bool:
        """Whether the user still wants something of the latest turn. What only a judge could settle counts as unmet."""
        turn = len(transcript.turns) - 1
        last = turn == len(case.inputs) - 1
        due = case.expecting([scope for scope in case.scopes if scope.turn == turn or (last and scope.turn is None)])
        # A case with stubs often accepts that nothing changes, which must not end it before the agent has tried.
        if last and case.stubs and all(only_reads(call.name) for call in transcript.tool_calls):
            return True
        due = self._choose(due, transcript).cases[0]
        findings = self._by_code(due, transcript)
        if any(finding.status is not Status.PASS for finding in findings):
            return True
        # Not `expects_refusal`, which speaks for every turn of the case.
        refuses = any(each.refusal for each in due.expectations)
        return due.stated.isdisjoint({"tools", "state", "contains"}) and not refuses

    def grade_by_code(self, checks: Iterable[Check], case: Case, transcript: Transcript) -> TrialGrades:
        """Everything that costs nothing, which includes the judges' checks of a trial that did not finish."""
        choice = self._choose(case, transcript)
        unfinished = transcript.failure or transcript.error
        domain = self._catalogue.rules.layers.domain
        aged = domain and domain.max_data_age_hours and domain.freshness_key
        return TrialGrades(
            case_id=case.id,
            trial=transcript.trial,
            session_id=transcript.session_id,
            findings={
                check.name: self._check(check, choice, transcript) for check in checks if unfinished or not check.judge
            },
            measures=Measures(
                latencies_s=tuple(turn.latency_s for turn in transcript.turns),
                usage=transcript.usage,
                data_age_hours=data_age_hours(transcript, aged) if aged else None,
                error=transcript.error,
                simulator_usage=transcript.simulator_usage,
                suspected=transcript.suspected,
            ),
        )
