"""What the pipeline, the runtime and online evaluation may each do."""

import re
from typing import Any

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns

from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.dealer_search.embedding import MODEL_IDS
from eval_pipeline.storage import keys

RUNTIME_NAME = "dealer_search"
RESULTS = "/eval-pipeline/evaluations"
"""The service keeps /aws/bedrock-agentcore/evaluations/ for the groups that it makes itself."""
_PROFILE = re.compile(r"^(global|us-gov|us|eu|apac|au|jp|ca)\.")


def _allow(role: iam.Role, service: str, actions: str, resources: list[str], **equal: Any) -> None:
    conditions = {"StringEquals": {key.replace("_", ":"): value for key, value in equal.items()}} if equal else None
    names = [f"{service}:{action}" for action in actions.split()]
    role.add_to_policy(iam.PolicyStatement(actions=names, resources=resources, conditions=conditions))


class Roles:
    def __init__(
        self,
        stack: cdk.Stack,
        bucket: s3.Bucket,
        topic: sns.Topic,
        production: ProductionConfig,
        agent_model: str,
        judge_models: list[str],
    ) -> None:
        self._stack, self._bucket = stack, bucket
        own_account = {"StringEquals": {"aws:SourceAccount": stack.account}}
        service = iam.ServicePrincipal("bedrock-agentcore.amazonaws.com", conditions=own_account)
        self.runtime = iam.Role(stack, "RuntimeRole", assumed_by=service)
        self.online = iam.Role(stack, "OnlineRole", assumed_by=service)
        self.pipeline = iam.Role(stack, "PipelineRole", assumed_by=iam.AccountRootPrincipal())
        self._agent_logs = self._arn("logs", f"log-group:/aws/bedrock-agentcore/runtimes/{RUNTIME_NAME}-*")
        results = (RESULTS, "/aws/bedrock-agentcore/evaluations/results")
        self._result_logs = [self._arn("logs", f"log-group:{each}/*") for each in results]
        # Some actions are checked against a group's ARN, and some against that of its streams.
        self._span_logs = [self._agent_logs, *(self._arn("logs", f"log-group:aws/spans{end}") for end in ("", ":*"))]
        self._allow_runtime(agent_model)
        self._allow_online(judge_models)
        self._allow_pipeline(topic, production, [agent_model, *judge_models])
        self._allow_pipeline_agentcore()

    def _arn(self, service: str, resource: str) -> str:
        return f"arn:{self._stack.partition}:{service}:{self._stack.region}:{self._stack.account}:{resource}"

    def _allow_models(self, role: iam.Role, models: list[str]) -> None:
        # A profile may send a call to its model in any of several regions.
        bedrock, resources = f"arn:{self._stack.partition}:bedrock:*", set()
        for each in models:
            # An ARN does not say which model is behind it.
            name, own = ("*", each) if each.startswith("arn:") else (_PROFILE.sub("", each), None)
            resources.add(f"{bedrock}::foundation-model/{name}")
            resources.add(own or f"{bedrock}:{self._stack.account}:inference-profile/{each}")
        if models:
            _allow(role, "bedrock", "InvokeModel InvokeModelWithResponseStream", sorted(resources))

    def _allow_runtime(self, model: str) -> None:
        role, bucket = self.runtime, self._bucket
        # All versions share this role, so allowing only the newest one's model would cut off the one that is live.
        self._allow_models(role, ["*", *([model] if model.startswith("arn:") else [])])
        _allow(role, "s3", "GetObject", [bucket.arn_for_objects(f"{folder}/*") for folder in ("index", keys.SNAPSHOTS)])
        _allow(role, "s3", "ListBucket", [bucket.bucket_arn])
        _allow(role, "logs", "CreateLogGroup CreateLogStream DescribeLogStreams PutLogEvents", [self._agent_logs])
        # It lets X-Ray deliver spans to the agent's own log group.
        _allow(role, "logs", "PutResourcePolicy", [self._agent_logs])
        _allow(role, "logs", "DescribeLogGroups", ["*"])
        _allow(role, "xray", "PutTraceSegments PutTelemetryRecords GetSamplingRules GetSamplingTargets", ["*"])
        _allow(role, "cloudwatch", "PutMetricData", ["*"], cloudwatch_namespace="bedrock-agentcore")

    def _allow_online(self, models: list[str]) -> None:
        role = self.online
        self._allow_models(role, models)
        _allow(role, "logs", "DescribeLogGroups", ["*"])
        _allow(role, "logs", "StartQuery GetQueryResults DescribeIndexPolicies PutIndexPolicy", self._span_logs)
        _allow(role, "logs", "CreateLogGroup CreateLogStream PutLogEvents", self._result_logs)

    def _allow_pipeline(self, topic: sns.Topic, production: ProductionConfig, models: list[str]) -> None:
        role, bucket = self.pipeline, self._bucket
        self._allow_models(role, [*models, MODEL_IDS["titan"]])
        _allow(role, "s3", "GetObject PutObject", [bucket.arn_for_objects("*")])
        _allow(role, "s3", "ListBucket", [bucket.bucket_arn])
        # Evidence and the ledger can never be deleted.
        scratch = [
            bucket.arn_for_objects(f"{folder}/*")
            for folder in ("index", "dagster", "production/text", "production/carried")
        ]
        _allow(role, "s3", "DeleteObject AbortMultipartUpload", scratch)
        _allow(role, "logs", "FilterLogEvents", [*self._span_logs, *self._result_logs])
        # Creating an online evaluation indexes the spans, and makes its results group, as the caller.
        _allow(role, "logs", "DescribeIndexPolicies PutIndexPolicy", self._span_logs)
        _allow(role, "logs", "CreateLogGroup", self._result_logs)
        namespace = production.published_under or "EvalPipeline"
        _allow(role, "cloudwatch", "PutMetricData", ["*"], cloudwatch_namespace=namespace)
        _allow(role, "cloudwatch", "DescribeAlarms", [self._arn("cloudwatch", "alarm:*")])
        _allow(role, "sns", "Publish", [topic.topic_arn])
        _allow(role, "ssm", "GetParameter", [self._arn("ssm", "parameter/eval-pipeline/*")])
        _allow(role, "iam", "PassRole", [self.online.role_arn], iam_PassedToService="bedrock-agentcore.amazonaws.com")

    def _allow_pipeline_agentcore(self) -> None:
        service = "bedrock-agentcore"
        built_in = f"arn:{self._stack.partition}:{service}:::evaluator/*"
        grants = {
            "InvokeAgentRuntime StopRuntimeSession GetAgentRuntimeEndpoint UpdateAgentRuntimeEndpoint": [
                self._arn(service, f"runtime/{RUNTIME_NAME}-*")
            ],
            "Evaluate GetEvaluator": [self._arn(service, "evaluator/*"), built_in],
            "UpdateEvaluator": [self._arn(service, "evaluator/*")],
            "GetOnlineEvaluationConfig UpdateOnlineEvaluationConfig": [
                self._arn(service, "online-evaluation-config/*")
            ],
            "ListEvaluators CreateEvaluator ListOnlineEvaluationConfigs CreateOnlineEvaluationConfig": ["*"],
        }
        for actions, resources in grants.items():
            _allow(self.pipeline, service, actions, resources)
