"""Fetches keys."""

import os

from eval_pipeline.aws import aws_client
from eval_pipeline.errors import InfrastructureError, InputError, describe
from eval_pipeline.privacy.scrubbing import remember


def from_environment(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"The environment variable {name} is not set. Set it, or change the config.")
    return remember(os.environ[name].strip())


def from_parameter_store(name: str, region: str | None) -> str:
    try:
        reply = aws_client("ssm", region).get_parameter(Name=name, WithDecryption=True)
    except Exception as error:
        raise InfrastructureError(f"Cannot read the SSM parameter {name}: {describe(error)}") from error
    return remember(reply["Parameter"]["Value"].strip())
