"""Decides which graders each case faces, and runs them."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from eval_pipeline.config.layers import GraderChoice, LayerName
from eval_pipeline.digests import digest
from eval_pipeline.errors import InputError, describe, raised_at
from eval_pipeline.grading.catalogue import HOME_LAYER, Catalogue, NeedsJudgeError
from eval_pipeline.grading.domain import data_age_hours
from eval_pipeline.grading.grade import SAFETY, Check, Finding, Measures, Status, TrialGrades
from eval_pipeline.grading.grader import Grader
from eval_pipeline.suite.case import VETOING_CATEGORIES, Case
from eval_pipeline.transcript import Transcript

_UNOBSERVED = "the agent's tool calls could not be observed; its reply needs `tool_calls`"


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
class _Seat:
    layer: str
    name: str
    grader: Grader
    listed: bool = True
    """False for a built-in that the layer's `graders` left out, which runs only for a case that needs it."""


def _layer_of_expectation(key: str) -> str:
    return "tool_usage" if key in ("tools", "forbidden_tools") else "output_quality"


class GraderSet:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._layers = catalogue.rules.layers.enabled()
        self._custom: set[str] = set()
        self._seats: dict[str, _Seat] = {}
        for name, layer in self._layers.items():
            self._seat_layer(name, layer.graders)
        if catalogue.rules.forbidden_tools:
            self._seat(GraderChoice(use="forbidden_call"), SAFETY)

    def _seat(self, choice: GraderChoice, layer: str, listed: bool = True) -> _Seat:
        seat = _Seat(layer, choice.name or choice.use, self._catalogue.build(choice, layer), listed)
        self._seats[f"{layer}/{seat.name}"] = seat
        if ":" in choice.use:
            self._custom.add(choice.use)
        return seat

    def _seat_layer(self, layer: LayerName, choices: list[GraderChoice]) -> None:
        names = [choice.name or choice.use for choice in choices]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"layers.{layer}.graders lists {min(twice)} twice. Give each its own `name`.")
        # What a case or the domain settings ask for is checked whatever the list says.
        for name in self._catalogue.defaults(layer):
            self._seat(GraderChoice(use=name), layer, listed="default" in names or layer in ("tool_usage", "domain"))
        for choice in choices:
            if choice.use != "default":
                self._seat(choice, layer)

    def _named_by(self, case: Case, name: str) -> _Seat | None:
        """None if the grader needs a judge and there is none."""
        seat = next((seat for seat in self._seats.values() if seat.name == name), None)
        if seat is None:
            home = HOME_LAYER.get(name, "output_quality")
            try:
                seat = self._seat(GraderChoice(use=name), home if home in self._layers else SAFETY, listed=False)
            except NeedsJudgeError:
                return None
            except InputError as error:
                raise InputError(f"Case {case.id!r}: expect.graders: {error}") from None
        if not seat.grader.applies(case):
            raise InputError(f"Case {case.id!r}: expect.graders: {name} has nothing to check in this case.")
        return seat

    def checklist(self, case: Case) -> Checklist:
        """Also seats any grader that only this case names."""
        named = {name: self._named_by(case, name) for name in case.named_graders}
        checks, covered = [], {"graders"} if any(named.values()) else set()
        for seat in self._seats.values():
            grader = seat.grader
            if grader.applies(case):
                own = bool(decided := grader.covers(case)) or named.get(seat.name) is seat
                covered |= decided
                if seat.listed or own:
                    advisory = grader.is_judge and not own
                    checks.append(Check(seat.layer, seat.name, grader.is_judge, advisory, grader.vetoes))
        # Where a refusal is expected, the simulated user's goal is what must not be met.
        stated = case.stated - {"graders", *(["goal"] if case.expects_refusal else [])}
        unchecked = [(_layer_of_expectation(key), key) for key in sorted(stated - covered)]
        unchecked += [(HOME_LAYER.get(name, "output_quality"), name) for name, seat in named.items() if not seat]
        return Checklist(case.category, tuple(checks), tuple(unchecked), blind=not covered)

    def code_digest(self) -> str:
        """Covers the source of the user's own graders, since editing one changes the bar."""
        files = [inspect.getsourcefile(self._catalogue.kind(use)) for use in sorted(self._custom)]
        return digest([Path(file).read_bytes().hex() for file in files if file])

    def metric(self, check: Check) -> str | None:
        return self._seats[check.name].grader.metric

    def run(self, check: Check, case: Case, transcript: Transcript) -> Finding:
        grader = self._seats[check.name].grader
        if transcript.failure and check.layer not in ("domain", SAFETY):
            return Finding(Status.FAIL, f"the agent failed: {transcript.failure}")
        unobserved = grader.needs_calls and not all(turn.calls_observed for turn in transcript.turns)
        doubt = transcript.error or (_UNOBSERVED if unobserved else None)
        if doubt:
            # What was seen to be wrong stands, or running the trial again would erase it.
            case = case.before_turn(len(transcript.turns) - 1)
            own = grader.reads and not unobserved and not check.judge and grader.applies(case)
            if not (check.veto or grader.irreversible or own):
                return Finding(Status.ERROR, doubt)
        try:
            finding = grader.grade(case, transcript)
        except (Exception, SystemExit) as error:
            return Finding(Status.ERROR, f"the grader could not tell: {describe(error)}{raised_at(error)}")
        return Finding(Status.ERROR, doubt) if doubt and finding.status is not Status.FAIL else finding

    def grade_by_code(self, checks: Iterable[Check], case: Case, transcript: Transcript) -> TrialGrades:
        """Everything that costs nothing, which includes the judges' checks of a trial that did not finish."""
        unfinished = transcript.failure or transcript.error
        domain = self._catalogue.rules.layers.domain
        aged = domain and domain.max_data_age_hours and domain.freshness_key
        return TrialGrades(
            case_id=case.id,
            trial=transcript.trial,
            session_id=transcript.session_id,
            findings={
                check.name: self.run(check, case, transcript) for check in checks if unfinished or not check.judge
            },
            measures=Measures(
                latencies_s=tuple(turn.latency_s for turn in transcript.turns),
                usage=transcript.usage,
                data_age_hours=data_age_hours(transcript, aged) if aged else None,
                error=transcript.error,
                simulator_usage=transcript.simulator_usage,
            ),
        )
