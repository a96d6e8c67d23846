"""The store, the runtime with its two endpoints, and online evaluation."""

from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_bedrockagentcore as agentcore
from aws_cdk import aws_ecr_assets as ecr_assets
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from constructs import Construct

from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.config.project import Config
from eval_pipeline.production.online import config_name
from infra.monitoring import add_monitoring
from infra.roles import RESULTS, RUNTIME_NAME, Roles

_SERVICE = f"{RUNTIME_NAME}.production"
_PROFILES = {"eu-": "eu", "us-": "us", "ap-northeast-1": "jp", "ap-southeast-2": "au"}
# Only these go into the image, so that no store or key file can, and editing a case makes no new agent version.
_IMAGE_FILES = [
    "*",
    "!eval_pipeline",
    "!infra/Dockerfile",
    "!infra/requirements.txt",
    "eval_pipeline/starters",
    "**/__pycache__",
]


def default_model(region: str | None) -> str:
    """A geographic profile can be called only from a region of its own."""
    profile = next((name for start, name in _PROFILES.items() if (region or "").startswith(start)), "global")
    return f"{profile}.anthropic.claude-sonnet-4-6"


class EvalPipelineStack(cdk.Stack):
    def __init__(self, scope: Construct, name: str, config: Config, region: str | None) -> None:
        super().__init__(scope, name, env=cdk.Environment(region=region))
        # Before the first deployment there is no runtime for the config to name.
        production = config.production or ProductionConfig(log_groups=["none yet"])
        agent_model = self.node.try_get_context("model") or default_model(region)
        bucket = s3.Bucket(
            self,
            "Store",
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            versioned=True,
            lifecycle_rules=[s3.LifecycleRule(noncurrent_version_expiration=cdk.Duration.days(30))],
        )
        topic = sns.Topic(self, "Alerts", enforce_ssl=True)
        judges = [
            each.model for each in (config.judge, config.simulator, *production.custom_evaluators.values()) if each
        ]
        roles = Roles(self, bucket, topic, production, agent_model, judges)
        runtime = self._runtime(roles, {"EVAL_STORE": bucket.s3_url_for_object(), "MODEL_ID": agent_model})
        # Production stays on its first version here: only a rollout moves it.
        self._endpoint(runtime, "staging", runtime.attr_agent_runtime_version)
        self._online_evaluation(self._endpoint(runtime, "production", "1"), roles, production)
        add_monitoring(self, production, topic)
        outputs = {
            "StoreUrl": bucket.s3_url_for_object(),
            "RuntimeArn": runtime.attr_agent_runtime_arn,
            "TopicArn": topic.topic_arn,
            "PipelineRoleArn": roles.pipeline.role_arn,
            "OnlineRoleArn": roles.online.role_arn,
        }
        for output, value in outputs.items():
            cdk.CfnOutput(self, output, value=value)

    def _runtime(self, roles: Roles, environment: dict[str, str]) -> agentcore.CfnRuntime:
        image = ecr_assets.DockerImageAsset(
            self,
            "Image",
            directory=str(Path(__file__).parents[1]),
            file="infra/Dockerfile",
            platform=ecr_assets.Platform.LINUX_ARM64,
            ignore_mode=cdk.IgnoreMode.DOCKER,
            exclude=_IMAGE_FILES,
        )
        image.repository.grant_pull(roles.runtime)
        runtime = agentcore.CfnRuntime(
            self,
            "Runtime",
            agent_runtime_name=RUNTIME_NAME,
            agent_runtime_artifact={"containerConfiguration": {"containerUri": image.image_uri}},
            network_configuration={"networkMode": "PUBLIC"},
            role_arn=roles.runtime.role_arn,
            environment_variables=environment,
        )
        runtime.node.add_dependency(roles.runtime.node.find_child("DefaultPolicy"))
        return runtime

    def _log_group(self, name: str, path: str) -> logs.LogGroup:
        month, destroy = logs.RetentionDays.ONE_MONTH, cdk.RemovalPolicy.DESTROY
        return logs.LogGroup(self, name, log_group_name=path, retention=month, removal_policy=destroy)

    def _endpoint(self, runtime: agentcore.CfnRuntime, name: str, version: str) -> logs.LogGroup:
        runtime_id = runtime.attr_agent_runtime_id
        group = self._log_group(f"{name.title()}Logs", f"/aws/bedrock-agentcore/runtimes/{runtime_id}-{name}")
        endpoint = agentcore.CfnRuntimeEndpoint(
            self, name.title(), name=name, agent_runtime_id=runtime_id, agent_runtime_version=version
        )
        # First, or the service would make the group itself and keep its contents for ever.
        endpoint.node.add_dependency(group)
        return group

    def _online_evaluation(self, source: logs.LogGroup, roles: Roles, production: ProductionConfig) -> None:
        results = self._log_group("Results", f"{RESULTS}/{config_name(_SERVICE)}")
        online = agentcore.CfnOnlineEvaluationConfig(
            self,
            "OnlineEvaluation",
            online_evaluation_config_name=config_name(_SERVICE),
            evaluation_execution_role_arn=roles.online.role_arn,
            execution_status="ENABLED" if production.judged_by == "agentcore_online" else "DISABLED",
            evaluators=[{"evaluatorId": each} for each in production.evaluators],
            rule={"samplingConfig": {"samplingPercentage": max(0.01, production.sample_rate * 100)}},
            data_source_config={
                "cloudWatchLogs": {"logGroupNames": [source.log_group_name], "serviceNames": [_SERVICE]}
            },
            output_config={"cloudWatchConfig": {"logGroupName": results.log_group_name}},
        )
        online.node.add_dependency(roles.online.node.find_child("DefaultPolicy"))
