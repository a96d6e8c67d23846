"""Remembers keys, so that they can be kept out of whatever is written."""

import json
import os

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


def remember(value: str) -> str:
    global _known
    # A header may hold "Bearer <token>" while a server echoes the token alone.
    parts = [part for part in value.split() if len(part) >= _SHORTEST_SECRET]
    _known |= {form for part in parts for form in (part, json.dumps(part)[1:-1])}
    return value


def remember_standard_secrets() -> None:
    for name in _STANDARD_VARIABLES:
        remember(os.environ.get(name, ""))


def scrub(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, "[secret]")
    return text
