"""Makes a case of a production session: the user's words, and what its tools gave."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.agentcore_judges import BUILT_INS
from eval_pipeline.production.scores import SessionGrade
from eval_pipeline.review.from_run import draft_from_trials
from eval_pipeline.suite.case import Case
from eval_pipeline.traces.sessions import Session
from eval_pipeline.transcript import ToolCall, as_json

_LONGEST_STUB = 50_000


def _outcomes(calls: list[ToolCall]) -> Any:
    """A tool that only ever failed goes on failing, so that a retry cannot step round it."""
    outcomes = [
        {"error": call.error} if call.error and not call.error_from_result else {"result": call.result}
        for call in calls
    ]
    return outcomes[-1] if all(call.error for call in calls) else outcomes


def _stubs(session: Session, failed: Collection[SessionGrade]) -> dict[str, Any]:
    """Not what would fail every agent, as another user's data would, nor what would stop a nested agent running."""
    calls = session.transcript.tool_calls
    if any(mark.grader == "data_scope" for mark in failed):
        return {}
    by_tool = defaultdict(list)
    for call in calls:
        by_tool[call.name].append(call)
    only_failures = any(call.nested for call in calls)
    stubs = {
        name: _outcomes(own) for name, own in by_tool.items() if not only_failures or all(each.error for each in own)
    }
    return {name: stub for name, stub in stubs.items() if len(as_json(stub)) <= _LONGEST_STUB}


class SessionCases:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._config = workspace, workspace.project.production()
        self._stubbable: set[str] | None = None

    def _cannot_be_stubbed(self, tools: Collection[str], context: dict[str, Any]) -> list[str]:
        """A stub that the agent cannot take would stop every gate. With no agent here to ask, all are kept."""
        if not tools or (agent := self._workspace.config.agent or self._config.replay_agent) is None:
            return []
        if self._stubbable is None:
            participants, case = self._workspace.participants, Case.model_construct(id="", context=context)
            try:
                self._stubbable = participants.adapter(agent).stubbable_tools(
                    with_data(case, self._workspace.data()).context
                )
            finally:
                participants.dismiss_agents()
        return [name for name in tools if name not in self._stubbable]

    def expectation(self, failed: Collection[SessionGrade]) -> dict[str, list[str]]:
        """The checks that failed. Nothing that the agent did or said is copied, since that is what was wrong."""
        graders, assertions = set(), set()
        for mark in failed:
            if custom := self._config.custom_evaluators.get(mark.grader):
                assertions.add(custom.instructions)
            elif mark.source == "app":
                graders.add("goal_success")
            elif mark.source == "judge" and self._config.judged_by != "local":
                graders.add(BUILT_INS.get(mark.grader, ("", "output"))[1])
            else:
                graders.add(mark.grader)
        return {"graders": sorted(graders), "assertions": sorted(assertions)}

    def case(self, session: Session, failed: list[SessionGrade], provenance: dict[str, Any]) -> Case:
        """With nothing `failed`, it expects what the session did."""
        self._workspace.participants.graders.mark_failed_calls(transcript := session.transcript)
        inputs, stubs = [turn.input for turn in transcript.turns], _stubs(session, failed)
        if not any(inputs):
            raise InputError(f"The session {session.id} holds none of the user's words, so it cannot be run again.")
        left_out = self._cannot_be_stubbed(stubs, context := self._config.context | session.context)
        expect = self.expectation(failed) if failed else {"tools": []}
        provenance = provenance | {
            "seen": f"{datetime.fromtimestamp(session.ended_at, UTC):%Y-%m-%d}",
            "failed": [shorten(f"{mark.grader}: {mark.reason}") for mark in failed[:5]],
            "cannot_be_stubbed": left_out,
            "labelled_by": "model" if any(mark.source == "judge" for mark in failed) else None,
        }
        case = Case.model_validate(
            {
                "id": f"regression-{digest(inputs, expect)[:10]}",
                "category": "regression" if failed else "happy_path",
                "context": context,
                "stubs": {name: stub for name, stub in stubs.items() if name not in left_out},
                **({"input": inputs[0]} if len(inputs) == 1 else {"turns": [{"input": text} for text in inputs]}),
                "expect": expect,
            }
        )
        if not failed:
            case = draft_from_trials(case, [transcript], session.tools, "")
            case = case.model_copy(update={"id": f"session-{digest(inputs, case.scopes)[:10]}"})
        return case.model_copy(update={"provenance": {key: value for key, value in provenance.items() if value}})
