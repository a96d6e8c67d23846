"""Fetches keys."""

import io
import os
from pathlib import Path

from dotenv import dotenv_values

from eval_pipeline.common.aws import aws_client
from eval_pipeline.common.errors import InfrastructureError, InputError, describe
from eval_pipeline.privacy.scrubbing import named_variables, remember, secrets_in_environment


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


def remember_if_env_file(path: Path) -> None:
    """An agent may read its keys from such a file without ever putting them in its environment."""
    if (path.name.startswith(".env") or path.suffix == ".env") and path.is_file():
        variables = dotenv_values(stream=io.StringIO(path.read_text(errors="replace")), interpolate=False)
        for value in secrets_in_environment(named_variables(), {name: each or "" for name, each in variables.items()}):
            remember(value)
