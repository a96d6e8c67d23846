"""Hides what a case's context holds that a third party must not see. Unlike scrubbing, it cannot be undone."""

import re
from typing import Any

from eval_pipeline.privacy.scrubbing import (
    HIDDEN,
    hide_credentials,
    is_distinctive,
    is_named_like_a_secret,
    rewrite,
    scrub,
)

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+")
_FILE_PATH = re.compile(r"(~|[a-z]+://)?/+[^\s/]+/\S+")


def _is_a_secrets_key(key: str) -> bool:
    name = _BETWEEN_WORDS.sub("_", key).upper()
    return name.endswith(("JWT", "BEARER")) or any(map(is_named_like_a_secret, {name, name.removesuffix("S")}))


class Mask:
    def __init__(self, context: dict[str, Any]) -> None:
        self._secrets: set[str] = set()
        self.context = self.over(self._by_key(context))
        """Without its secrets and file paths."""

    def _note(self, secret: str) -> str:
        self._secrets.update(filter(is_distinctive, [secret.strip(), *secret.split()]))
        return secret

    def _by_key(self, value: Any, key: str = "") -> Any:
        if _is_a_secrets_key(key):
            rewrite(value, self._note)
            return HIDDEN
        if isinstance(value, dict):
            return {name: self._by_key(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self._by_key(each) for each in value]
        return HIDDEN if isinstance(value, str) and _FILE_PATH.fullmatch(value) else value

    def _hide(self, text: str) -> str:
        text = scrub(text)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return hide_credentials(text)

    def over(self, value: Any) -> Any:
        """JSON without any known secret, or any of the context's, which a prompt may have been built from."""
        return rewrite(value, self._hide)
