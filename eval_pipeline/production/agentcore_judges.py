"""Judging by AgentCore Evaluations, on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from eval_pipeline.common.aws import aws_client, calling_aws
from eval_pipeline.common.errors import InputError, describe, shorten
from eval_pipeline.common.once import built_once
from eval_pipeline.config.production import CustomEvaluator, ProductionConfig
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.judgment import PASS_MARK
from eval_pipeline.production.scores import SessionGrade
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.traces.spans import to_records
from eval_pipeline.transcript import Transcript

# Each built-in's metric, and the local judge that asks the same of a mined case.
BUILT_INS = {
    "Builtin.Helpfulness": ("helpfulness", "helpfulness"),
    "Builtin.GoalSuccessRate": ("task_completion", "goal_success"),
    "Builtin.ToolSelectionAccuracy": ("tool_selection", "trajectory"),
    "Builtin.Correctness": ("hallucination", "output"),
}
# With more targets than this, the service drops results in silence.
_TARGETS_PER_CALL = 10
_PASS_OR_FAIL = [
    {"value": 0, "label": "Fail", "definition": "The instructions' condition is not met."},
    {"value": 1, "label": "Pass", "definition": "The instructions' condition is met."},
]


@dataclass(frozen=True)
class Evaluator:
    id: str
    name: str
    level: str
    metric: str
    low: float
    high: float

    def finding(self, value: Any, explanation: Any, error: Any) -> Finding:
        if error or not isinstance(value, int | float) or not self.low <= value <= self.high:
            return Finding(Status.ERROR, shorten(str(error or f"no usable score ({value!r})")))
        score = (value - self.low) / (self.high - self.low)
        score = 1 - score if self.id == "Builtin.Refusal" else score
        return Finding(Status.PASS if score >= PASS_MARK else Status.FAIL, shorten(str(explanation or ""), 600), score)

    def mark(self, findings: list[Finding]) -> SessionGrade:
        found = combine(findings)
        return SessionGrade(
            grader=self.name,
            source="judge",
            metric=self.metric,
            status=found.status,
            score=found.score,
            reason=found.reason,
        )


class AgentCoreJudges:
    def __init__(self, config: ProductionConfig) -> None:
        self._config = config
        self.control = aws_client("bedrock-agentcore-control", config.aws_region)
        self._data = aws_client("bedrock-agentcore", config.aws_region, read_timeout=300)

    def _listed(self) -> dict[str, str]:
        found = list(self.control.get_paginator("list_evaluators").paginate().search("evaluators"))
        return {each[key]: each["evaluatorId"] for each in found for key in ("evaluatorName", "evaluatorId")}

    def _describe(self, evaluator_id: str) -> Evaluator:
        found = self.control.get_evaluator(evaluatorId=evaluator_id)
        scale = found.get("evaluatorConfig", {}).get("llmAsAJudge", {}).get("ratingScale", {})
        # A built-in declares a scale, such as 0 to 6, but its scores arrive on 0 to 1.
        scale = {} if evaluator_id.startswith("Builtin.") else scale
        values = [step["value"] for step in scale.get("numerical", [])] or [0, 1]
        if scale.keys() - {"numerical"} or min(values) == max(values):
            raise InputError(
                f"The evaluator {evaluator_id} has no numerical scale, so it cannot pass or fail a session."
            )
        name, custom = found["evaluatorName"], self._config.custom_evaluators.get(found["evaluatorName"])
        metric = custom.metric if custom else BUILT_INS.get(evaluator_id, [None])[0]
        return Evaluator(evaluator_id, name, found["level"], metric or "other_checks", min(values), max(values))

    @built_once
    def evaluators(self) -> list[Evaluator]:
        with calling_aws("list AgentCore's evaluators"):
            ids, wanted = self._listed(), [*self._config.evaluators, *self._config.custom_evaluators]
            if unknown := [name for name in wanted if name not in ids]:
                custom = unknown[0] in self._config.custom_evaluators
                hint = (
                    "Create it with `eval-pipeline monitor --set-up`." if custom else suggestion(unknown[0], list(ids))
                )
                raise InputError(f"AgentCore has no evaluator {unknown[0]!r}. {hint}")
            return [self._describe(each) for each in dict.fromkeys(ids[name] for name in wanted)]

    def _put(self, name: str, custom: CustomEvaluator, existing: str | None) -> None:
        judge = {
            "instructions": custom.instructions,
            "ratingScale": {"numerical": _PASS_OR_FAIL},
            "modelConfig": {"bedrockEvaluatorModelConfig": {"modelId": custom.model}},
        }
        settings = {"level": custom.level, "evaluatorConfig": {"llmAsAJudge": judge}}
        if existing is None:
            self.control.create_evaluator(evaluatorName=name, **settings)
        # An evaluator in use online is locked, so one that is already right is left alone.
        elif any(self.control.get_evaluator(evaluatorId=existing)[key] != value for key, value in settings.items()):
            self.control.update_evaluator(evaluatorId=existing, **settings)

    def put_custom_evaluators(self) -> None:
        with calling_aws("set up the custom evaluators"):
            ids = self._listed()
            for name, custom in self._config.custom_evaluators.items():
                self._put(name, custom, ids.get(name))

    def _findings(
        self, evaluator: Evaluator, records: list[dict[str, Any]], references: list[Any]
    ) -> Iterator[Finding]:
        key, operation = ("spanId", "execute_tool") if evaluator.level == "TOOL_CALL" else ("traceId", "invoke_agent")
        ids = [each[key] for each in records if each["attributes"].get("gen_ai.operation.name") == operation]
        chunks = [ids[at : at + _TARGETS_PER_CALL] for at in range(0, len(ids), _TARGETS_PER_CALL)]
        request = {"evaluatorId": evaluator.id, "evaluationInput": {"sessionSpans": records}}
        if references and evaluator.id == "Builtin.GoalSuccessRate":
            request["evaluationReferenceInputs"] = references
        for chunk in [[]] if evaluator.level == "SESSION" else chunks:
            target = {"evaluationTarget": {f"{key}s": chunk}} if chunk else {}
            try:
                results = self._data.evaluate(**request, **target)["evaluationResults"]
            except Exception as error:
                yield Finding(Status.ERROR, describe(error))
                continue
            if len(results) < max(1, len(chunk)):
                yield Finding(Status.ERROR, f"{len(results)} results came back for {len(chunk) or 1} targets")
            for result in results:
                error_text = result.get("errorCode") and f"{result['errorCode']}: {result.get('errorMessage')}"
                yield evaluator.finding(result.get("value"), result.get("explanation"), error_text)

    def judge(self, transcript: Transcript, tools: list[str], assertions: Sequence[str] = ()) -> list[SessionGrade]:
        records = list(to_records(transcript, tools))
        context = {"spanContext": {"sessionId": transcript.session_id}}
        references = [{"context": context, "assertions": [{"text": text} for text in assertions]}] if assertions else []
        return [each.mark(list(self._findings(each, records, references))) for each in self.evaluators]
