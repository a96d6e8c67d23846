"""`cdk deploy` starts here."""

import os

from aws_cdk import App

from eval_pipeline.config.project import load_project
from infra.stack import EvalPipelineStack

app = App()
EvalPipelineStack(app, "EvalPipeline", load_project().config, os.environ.get("CDK_DEFAULT_REGION"))
app.synth()
