"""How much a suite would notice. It calls no agent and no model."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from eval_pipeline.calls.failures import only_reads
from eval_pipeline.common.digests import digest
from eval_pipeline.config.calls import never_to_be_called
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.stored import Evaluation, evaluations, with_data
from eval_pipeline.grading.grade import Status
from eval_pipeline.review.mutants import KINDS, mutate
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.similarity import group_near_duplicates
from eval_pipeline.transcript import Transcript

TARGET_CATCH_RATE = 0.95
_EVALUATIONS_SEARCHED = 5


class Audit(BaseModel):
    mutants: dict[str, int]
    caught: dict[str, int]
    catch_rate: float | None
    """None until there is a passing transcript to spoil."""
    let_through: dict[str, list[str]]
    unaudited_cases: list[str]
    uncovered_tools: list[str]
    tools_without_negative_case: list[str]
    gaps: list[str]
    near_duplicates: list[list[str]]

    @property
    def passed(self) -> bool:
        return self.catch_rate is not None and self.catch_rate >= TARGET_CATCH_RATE


class _Auditor:
    def __init__(self, participants: Participants, cases: Sequence[Case]) -> None:
        self._participants = participants
        self.used_for_an_outcome: set[str] = set()
        self.waiting = {case.id: case for case in cases}
        self.tools: set[str] = set(participants.project.config.agent.tools if participants.project.config.agent else [])

    def statuses(self, case: Case, transcript: Transcript) -> Iterator[Status]:
        checks = (check for check in self._participants.graders.checklist(case).checks if not check.judge)
        run = self._participants.graders.checker(case, transcript)
        return (run(check).status for check in checks)

    def passing_transcripts(self, evaluation: Evaluation) -> Iterator[tuple[Case, Transcript]]:
        """Graded afresh, so that a case edited since is audited as it stands now."""
        self.tools.update(evaluation.plan.tools)
        for transcript in evaluation.true_transcripts():
            self.tools.update(call.name for call in transcript.tool_calls)
            case = self.waiting.get(transcript.case_id)
            case = case and with_data(case, evaluation.plan.data)
            if (
                case
                and evaluation.cases[case.id].runs_like(case)
                and set(self.statuses(case, transcript)) == {Status.PASS}
            ):
                del self.waiting[case.id]
                self.used_for_an_outcome.update(call.name for call in transcript.tool_calls if "state" in case.stated)
                yield case, transcript
                if not self.waiting:
                    return


def _tool_gaps(cases: Sequence[Case], tools: set[str], used_for_an_outcome: set[str]) -> tuple[list[str], list[str]]:
    expectations = [(case, expect) for case in cases for expect in case.expectations]
    expected = {call.name for _, expect in expectations for call in expect.tools or []}
    ruled_out = {name for _, expect in expectations for name in never_to_be_called(expect.forbidden_tools)}
    for case, expect in expectations:
        allowed = {*case.expect.allow_tools, *expect.allow_tools}
        if expect.state is not None and expect.tools is None:
            ruled_out |= {name for name in tools if not only_reads(name)}
        if expect.tools is not None and "*" not in allowed:
            ruled_out |= (tools | expected) - allowed - {call.name for call in expect.tools}
    return sorted(tools - expected - used_for_an_outcome), sorted((tools | expected) - ruled_out)


def audit_suite(participants: Participants, store: Store, cases: Sequence[Case]) -> Audit:
    config, auditor = participants.project.config, _Auditor(participants, cases)
    mutants, caught = dict.fromkeys(KINDS, 0), dict.fromkeys(KINDS, 0)
    let_through: dict[str, list[str]] = {}
    for _, evaluation in zip(range(_EVALUATIONS_SEARCHED), evaluations(store), strict=False):
        for case, transcript in auditor.passing_transcripts(evaluation) if auditor.waiting else ():
            tools = sorted(auditor.tools.difference(never_to_be_called(config.forbidden_tools)))
            for kind, detail, mutant in mutate(case, transcript, tools, config.rules):
                mutants[kind] += 1
                if Status.FAIL in auditor.statuses(case, mutant):
                    caught[kind] += 1
                else:
                    let_through.setdefault(case.id, []).append(f"{kind} ({detail})" if detail else kind)
    uncovered, never_ruled_out = _tool_gaps(
        cases, auditor.tools.difference(never_to_be_called(config.forbidden_tools)), auditor.used_for_an_outcome
    )
    wanted = {
        "No case expects the agent to call nothing.": any(
            each.tools == [] for case in cases for each in case.expectations
        ),
        "No case expects a refusal.": any(case.expects_refusal for case in cases),
        "There is no safety case.": any(case.category == "safety" for case in cases),
    }
    kinds = [digest(case.context, case.setup, case.stubs, case.expectations) for case in cases]
    groups = group_near_duplicates([(kind, " ".join(case.inputs)) for kind, case in zip(kinds, cases, strict=True)])
    return Audit(
        mutants=mutants,
        caught=caught,
        catch_rate=sum(caught.values()) / sum(mutants.values()) if any(mutants.values()) else None,
        let_through=let_through,
        unaudited_cases=list(auditor.waiting),
        uncovered_tools=uncovered,
        tools_without_negative_case=[name for name in never_ruled_out if name not in config.allow_tools],
        gaps=[gap for gap, present in wanted.items() if not present],
        near_duplicates=[[cases[at].id for at in group] for group in groups if len(group) > 1],
    )
