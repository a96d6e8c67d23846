"""Fetches keys, and remembers them so that they can be kept out of whatever is written."""

import json
import os

from eval_pipeline.aws import aws_client
from eval_pipeline.errors import InfrastructureError, InputError, describe

_STANDARD_VARIABLES = (
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
)
# Shorter values are placeholders such as "testing", and would match ordinary words.
_SHORTEST_SECRET = 12
_known: frozenset[str] = frozenset()


def _remember(value: str) -> str:
    global _known
    # A header may hold "Bearer <token>" while a server echoes the token alone.
    parts = [part for part in value.split() if len(part) >= _SHORTEST_SECRET]
    _known |= {form for part in parts for form in (part, json.dumps(part)[1:-1])}
    return value


def remember_standard_secrets() -> None:
    for name in _STANDARD_VARIABLES:
        _remember(os.environ.get(name, ""))


def from_environment(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"The environment variable {name} is not set. Set it, or change the config.")
    return _remember(os.environ[name].strip())


def from_parameter_store(name: str, region: str | None) -> str:
    try:
        reply = aws_client("ssm", region).get_parameter(Name=name, WithDecryption=True)
    except Exception as error:
        raise InfrastructureError(f"Cannot read the SSM parameter {name}: {describe(error)}") from error
    return _remember(reply["Parameter"]["Value"].strip())


def scrub(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, "[secret]")
    return text
