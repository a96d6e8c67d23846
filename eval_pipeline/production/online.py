"""Judging by AgentCore's online evaluation: its config, and the log of its results."""

import re
from collections import defaultdict
from typing import Any

from eval_pipeline.common.aws import calling_aws
from eval_pipeline.common.errors import InfrastructureError, InputError
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.grading.grade import Finding
from eval_pipeline.production.agentcore_judges import AgentCoreJudges, Evaluator
from eval_pipeline.production.scores import ResultsCursor, SessionScore
from eval_pipeline.production.sources import log_source
from eval_pipeline.traces.cloudwatch import SHARED_SPANS, LogSource
from eval_pipeline.transcript import decode_if_json


def config_name(service_name: str) -> str:
    return f"eval_{re.sub(r'[^a-zA-Z0-9]', '_', service_name)}"[:48]


class OnlineEvaluation:
    def __init__(self, config: ProductionConfig, judges: AgentCoreJudges) -> None:
        self._config, self._judges, self._control = config, judges, judges.control
        self._source = log_source(config)
        self._name = config_name(self._source.service_name or "")

    def _existing(self) -> Any:
        pages = self._control.get_paginator("list_online_evaluation_configs").paginate()
        for each in pages.search("onlineEvaluationConfigs"):
            if each["onlineEvaluationConfigName"] == self._name:
                return self._control.get_online_evaluation_config(
                    onlineEvaluationConfigId=each["onlineEvaluationConfigId"]
                )
        return None

    def put(self) -> None:
        config = self._config
        logs = {
            "logGroupNames": [group for group in self._source.groups if group != SHARED_SPANS],
            "serviceNames": [self._source.service_name],
        }
        settings = {
            "rule": {
                "samplingConfig": {"samplingPercentage": max(0.01, config.sample_rate * 100)},
                "sessionConfig": {"sessionTimeoutMinutes": max(1, round(config.idle_minutes))},
            },
            "dataSourceConfig": {"cloudWatchLogs": logs},
            "evaluators": [{"evaluatorId": each.id} for each in self._judges.evaluators],
            **({"evaluationExecutionRoleArn": config.online_role_arn} if config.online_role_arn else {}),
        }
        with calling_aws("set up online evaluation"):
            if existing := self._existing():
                self._control.update_online_evaluation_config(
                    onlineEvaluationConfigId=existing["onlineEvaluationConfigId"], executionStatus="ENABLED", **settings
                )
            elif config.online_role_arn:
                self._control.create_online_evaluation_config(
                    onlineEvaluationConfigName=self._name, enableOnCreate=True, **settings
                )
            else:
                raise InputError("production.online_role_arn is needed to create the online evaluation.")

    def _results_log(self) -> LogSource:
        with calling_aws("find the online evaluation"):
            if (existing := self._existing()) is None:
                raise InputError("There is no online evaluation yet. Run `eval-pipeline monitor --set-up`.")
        default = f"/aws/bedrock-agentcore/evaluations/results/{existing['onlineEvaluationConfigId']}"
        group = existing.get("outputConfig", {}).get("cloudWatchConfig", {}).get("logGroupName", default)
        return LogSource((group,), None, self._source.region)

    def read(self, cursor: ResultsCursor | None, now: float) -> tuple[list[SessionScore], ResultsCursor | None]:
        start = (cursor.read_until if cursor else now - 3600) - self._config.late_minutes * 60
        try:
            events = {each["eventId"]: each for each in self._results_log().events(start, now)}
            known = {name: each for each in self._judges.evaluators for name in (each.id, each.name)}
        except InfrastructureError:
            # Sessions are still graded by code, and results that stay away raise an alert of their own.
            return [], cursor
        found: dict[str, dict[Evaluator, list[Finding]]] = defaultdict(lambda: defaultdict(list))
        for event_id in sorted(events.keys() - set(cursor.event_ids if cursor else [])):
            match decode_if_json(events[event_id]["message"]):
                case {"attributes": {"gen_ai.evaluation.name": str(name), "session.id": str(session)} as result}:
                    if name in known:
                        # The explanation quotes the unredacted session, so only the label is kept.
                        score = (result.get(f"gen_ai.evaluation.score.{part}") for part in ("value", "label"))
                        found[session][known[name]].append(
                            known[name].finding(next(score), next(score), result.get("error.type"))
                        )
        scores = [
            SessionScore(
                session_id=session, ended_at=now, state=None, marks=[each.mark(got) for each, got in results.items()]
            )
            for session, results in found.items()
        ]
        return scores, ResultsCursor(read_until=now, event_ids=list(events))
