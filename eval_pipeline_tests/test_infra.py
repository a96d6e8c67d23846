import json
import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import botocore.session
import pytest
from botocore import xform_name

from eval_pipeline_tests.projects import SONNET, Sandbox

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[1]
HERE = "eu-west-1:123456789012"
RUNTIME = f"arn:aws:bedrock-agentcore:{HERE}:runtime/dealer_search-abcde12345"
LOGS = f"arn:aws:logs:{HERE}:log-group:"
MODELS = [
    f"arn:aws:bedrock:{HERE}:inference-profile/{SONNET}",
    "arn:aws:bedrock:eu-west-3::foundation-model/anthropic.claude-sonnet-4-6",
]
# What each kind of call is made on, by a pattern of its action.
TARGETS = {
    "s3:ListBucket": ["Store"],
    "s3:DeleteObject": ["Store/production/text/2027-01-01/a.json", "Store/production/carried/a.json"],
    "s3:*": ["Store/evaluations/a/plan.json", "Store/rollout/ledger/00000001.json"],
    "logs:*": [
        f"{LOGS}{name}:*"
        for name in (
            "aws/spans",
            "/aws/bedrock-agentcore/runtimes/dealer_search-abcde12345-production",
            "/aws/bedrock-agentcore/evaluations/results/x",
            "/eval-pipeline/evaluations/x",
        )
    ],
    "cloudwatch:DescribeAlarms": [f"arn:aws:cloudwatch:{HERE}:alarm:*"],
    "sns:*": ["Alerts"],
    "ssm:*": [f"arn:aws:ssm:{HERE}:parameter/eval-pipeline/judge"],
    "bedrock:*": [*MODELS, "arn:aws:bedrock:eu-west-1::foundation-model/amazon.titan-embed-text-v2:0"],
    "*Runtime*": [RUNTIME, f"{RUNTIME}/runtime-endpoint/production"],
    "*:List*": ["*"],
    "*:Create*": ["*"],
    "*Online*": [f"arn:aws:bedrock-agentcore:{HERE}:online-evaluation-config/x"],
    "*:UpdateEvaluator": [f"arn:aws:bedrock-agentcore:{HERE}:evaluator/x"],
    "*Evaluat*": ["arn:aws:bedrock-agentcore:::evaluator/Builtin.Helpfulness"],
    "*": ["*"],
}
IAM_NAMES = {
    "bedrock-runtime": "bedrock",
    "bedrock-agentcore-control": "bedrock-agentcore",
    "ListObjectsV2": "ListBucket",
}


@pytest.fixture(scope="module")
def synthesized(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("cdk"))
    production = {"agentcore": RUNTIME, "metrics": {"task_completion": {"target": 0.9, "alert": 0.7}}}
    project.configure(judge={"model": SONNET}, production=production)
    environment = os.environ | {"EVAL_PIPELINE_CONFIG": str(project.path), "CDK_OUTDIR": str(project.folder / "out")}
    environment["CDK_DEFAULT_REGION"] = "eu-west-1"
    subprocess.run([sys.executable, "-m", "infra.app"], cwd=CHECKOUT, env=environment, check=True)
    return project.folder / "out/EvalPipeline.template.json"


def resources(template, kind):
    return {
        name: each["Properties"]
        for name, each in json.loads(template.read_text())["Resources"].items()
        if each["Type"] == kind
    }


def resolved(value):
    match value:
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(resolved, parts))
        case {"Ref": name} | {"Fn::GetAtt": [name, _]}:
            return {"AWS::Partition": "aws", "AWS::Region": "eu-west-1", "AWS::AccountId": "123456789012"}.get(
                name, name[:-8]
            )
    return value


def allows(template, role, action, resource):
    [policy] = [each for name, each in resources(template, "AWS::IAM::Policy").items() if name.startswith(role)]
    return any(
        action in listed(statement["Action"])
        and any(fnmatchcase(resource, resolved(each)) for each in listed(statement["Resource"]))
        for statement in policy["PolicyDocument"]["Statement"]
    )


def listed(value):
    return value if isinstance(value, list) else [value]


def actions_in_the_source():
    """Every operation, of every service that the source opens a client for, that the source names."""
    every = (CHECKOUT / "eval_pipeline").rglob("*.py")
    files = [path for path in every if path.parent.name != "demo" and path.stem != "traffic"]
    source = "".join(path.read_text() for path in files)
    called = {
        name
        for pair in re.findall(r'\.(\w+)\(|get_paginator\("(\w+)"', source.replace(".get_paginator", " get_paginator"))
        for name in pair
    }
    for service in set(re.findall(r'aws_client\(\s*"([\w-]+)"', source)):
        for operation in botocore.session.get_session().get_service_model(service).operation_names:
            if xform_name(operation) in called:
                yield f"{IAM_NAMES.get(service, service)}:{IAM_NAMES.get(operation, operation)}"


def test_the_stack_passes_cfn_lint(synthesized):
    linted = subprocess.run(
        [Path(sys.executable).with_name("cfn-lint"), "-r", "eu-west-1", "-t", synthesized],
        capture_output=True,
        text=True,
    )
    assert linted.returncode == 0, linted.stdout


def test_alarms_follow_the_config_and_data_is_private(synthesized):
    thresholds = {
        each.get("AlarmName"): each["Threshold"] for each in resources(synthesized, "AWS::CloudWatch::Alarm").values()
    }
    assert (thresholds["EvalPipeline/task_completion/judge"], thresholds["EvalPipeline/latency_p99_s/code"]) == (
        0.7,
        15,
    )
    [bucket] = resources(synthesized, "AWS::S3::Bucket").values()
    assert bucket["BucketEncryption"] and all(bucket["PublicAccessBlockConfiguration"].values())
    assert [each["RetentionInDays"] for each in resources(synthesized, "AWS::Logs::LogGroup").values()] == [30] * 3
    assert '"LogGroupName": "/aws/bedrock-agentcore/evaluations/' not in synthesized.read_text()
    [image] = synthesized.parent.glob("asset.*")
    assert {path.name for path in image.iterdir() if path.is_dir()} == {"eval_pipeline", "infra"}


def test_the_pipelines_role_allows_every_call_that_it_makes_and_no_more(synthesized):
    # Strands makes the streaming call for us.
    needed = {*actions_in_the_source(), "bedrock:InvokeModelWithResponseStream"}
    assert len(needed) > 20
    for action in needed:
        for target in next(targets for pattern, targets in TARGETS.items() if fnmatchcase(action, pattern)):
            assert allows(synthesized, "PipelineRole", action, target), (action, target)
    [policy] = [
        each for name, each in resources(synthesized, "AWS::IAM::Policy").items() if name.startswith("Pipeline")
    ]
    granted = {action for each in policy["PolicyDocument"]["Statement"] for action in listed(each["Action"])}
    made_for_us = ("logs:DescribeIndexPolicies", "logs:PutIndexPolicy", "logs:CreateLogGroup")
    assert granted - needed == {"s3:AbortMultipartUpload", "iam:PassRole", *made_for_us}
    assert all(allows(synthesized, "OnlineRole", "logs:StartQuery", f"{LOGS}aws/spans{end}") for end in ("", ":*"))
    assert not allows(synthesized, "PipelineRole", "s3:DeleteObject", "Store/rollout/ledger/00000001.json")
    assert allows(synthesized, "RuntimeRole", "bedrock:InvokeModel", f"{MODELS[0]}-of-the-live-version")
    assert not allows(synthesized, "RuntimeRole", "s3:GetObject", "Store/evaluations/a/plan.json")
