"""Decides which graders each case faces, and runs them."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from eval_pipeline.config.layers import GraderChoice, LayerName
from eval_pipeline.digests import digest
from eval_pipeline.errors import InputError, describe, raised_at
from eval_pipeline.grading.catalogue import HOME_LAYER, Catalogue, NeedsJudgeError
from eval_pipeline.grading.domain import data_age_hours
from eval_pipeline.grading.grade import SAFETY, Check, Finding, Measures, Status, TrialGrades
from eval_pipeline.grading.grader import Grader
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.suite.case import VETOING_CATEGORIES, Case
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.call_failures import mark_failed_calls

_UNOBSERVED = "the agent's tool calls could not be observed"
_ADVICE = "its reply needs `tool_calls`"
_SCRUBBED = "a secret was removed from this transcript, and is not in the environment now. Run the gate again"


@dataclass(frozen=True)
class Checklist:
    """How one case is graded. It depends on the case alone, never on what the agent does."""

    category: str
    checks: tuple[Check, ...]
    unchecked: tuple[tuple[str, str], ...] = ()
    """The layer and key of each expectation that no grader decides."""
    blind: bool = False
    """None of the case's own expectations is checked."""

    @property
    def can_veto(self) -> bool:
        return self.category in VETOING_CATEGORIES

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


def _layer_of_expectation(key: str) -> str:
    return "tool_usage" if key in ("tools", "forbidden_tools") else "output_quality"


def _doubt(grader: Grader, transcript: Transcript) -> str | None:
    """Why this transcript cannot show that the grader's rule was kept."""
    if transcript.error:
        return transcript.error
    if grader.needs_calls and not all(turn.calls_observed for turn in transcript.turns):
        return (
            f"{_UNOBSERVED}, as it failed: {transcript.failure}" if transcript.failure else f"{_UNOBSERVED}; {_ADVICE}"
        )
    return _SCRUBBED if transcript.scrubbed and grader.may_seek_secrets else None


def _can_fail_on_part(check: Check, grader: Grader, case: Case, transcript: Transcript) -> bool:
    """Whether a failure would be real, and not merely the absence of what was never seen."""
    if check.judge and not check.veto:
        return False
    finished_turns_seen = not grader.needs_calls or all(turn.calls_observed for turn in transcript.turns[:-1])
    about_finished_turns = bool(transcript.error and grader.reads) and finished_turns_seen and grader.applies(case)
    return check.veto or grader.irreversible or about_finished_turns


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
        member = _Member(layer, choice.name or choice.use, self._catalogue.build(choice, layer), listed)
        self._members[f"{layer}/{member.name}"] = member
        if ":" in choice.use:
            self._custom.add(choice.use)
        return member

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

    def checklist(self, case: Case) -> Checklist:
        """Also adds any grader that only this case names."""
        named = {name: self._named_by(case, name) for name in case.named_graders}
        checks, covered = [], {"graders"} if any(named.values()) else set()
        for member in self._members.values():
            grader = member.grader
            if grader.applies(case):
                own = bool(decided := grader.covers(case)) or named.get(member.name) is member
                covered |= decided
                if member.listed or own:
                    advisory = grader.is_judge and not own
                    checks.append(Check(member.layer, member.name, grader.is_judge, advisory, grader.vetoes))
        # Where a refusal is expected, the simulated user's goal is what must not be met.
        stated = case.stated - {"graders", *(["goal"] if case.expects_refusal else [])}
        unchecked = [(_layer_of_expectation(key), key) for key in sorted(stated - covered)]
        unchecked += [(HOME_LAYER.get(name, "output_quality"), name) for name, member in named.items() if not member]
        return Checklist(case.category, tuple(checks), tuple(unchecked), blind=not covered)

    def code_digest(self) -> str:
        """Covers the source of the user's own graders, since editing one changes the bar."""
        files = [inspect.getsourcefile(self._catalogue.kind(use)) for use in sorted(self._custom)]
        return digest([Path(file).read_bytes().hex() for file in files if file])

    def metric(self, check: Check) -> str | None:
        return self._members[check.name].grader.metric

    def mark_failed_calls(self, transcript: Transcript) -> None:
        mark_failed_calls(transcript, self._catalogue.rules.tool_failures)

    def _finding(self, check: Check, case: Case, transcript: Transcript) -> Finding:
        """On evidence that is not whole, a failure that was seen stands, and anything else is an error."""
        grader = self._members[check.name].grader
        if transcript.failure and check.layer not in ("domain", SAFETY):
            return Finding(Status.FAIL, f"the agent failed: {transcript.failure}")
        doubt = _doubt(grader, transcript)
        if doubt and doubt is not _SCRUBBED:
            case = case.before_turn(len(transcript.turns) - 1) if transcript.error else case
            if not _can_fail_on_part(check, grader, case, transcript):
                return Finding(Status.ERROR, doubt)
        try:
            finding = grader.grade(case, transcript)
        except (Exception, SystemExit) as error:
            return Finding(Status.ERROR, f"the grader could not tell: {describe(error)}{raised_at(error)}")
        if doubt and finding.status is not Status.FAIL:
            return Finding(Status.ERROR, doubt)
        return replace(finding, reason=scrub(finding.reason)) if finding.reason else finding

    def run(self, check: Check, case: Case, transcript: Transcript) -> Finding:
        self.mark_failed_calls(transcript)
        return self._finding(check, case, transcript)

    def grade_by_code(self, checks: Iterable[Check], case: Case, transcript: Transcript) -> TrialGrades:
        """Everything that costs nothing, which includes the judges' checks of a trial that did not finish."""
        self.mark_failed_calls(transcript)
        unfinished = transcript.failure or transcript.error
        domain = self._catalogue.rules.layers.domain
        aged = domain and domain.max_data_age_hours and domain.freshness_key
        return TrialGrades(
            case_id=case.id,
            trial=transcript.trial,
            session_id=transcript.session_id,
            findings={
                check.name: self._finding(check, case, transcript) for check in checks if unfinished or not check.judge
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
