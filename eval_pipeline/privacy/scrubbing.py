"""Remembers secrets, so that they can be kept out of whatever is written, and put back for grading."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "[secret]"
_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|COOKIE)|_PWD)(_|\d|$)"
)
_ABOUT_A_SECRET = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|ID|ARN|URL|URI|HOST|ENDPOINT|TYPE|MODE|METHOD|PREFIX|HEADER)$")
_IN_A_URL_OR_HEADER = re.compile(
    r"(://[^\s/:@]{0,200}:)([^\s/@]{1,200})(?=@)"
    r"|([?&][\w-]{0,30}(?:key|token|secret|password|signature|sig|credential)=)([^\s&'\"]{8,})"
    r"|(\bbearer )((?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{12,})",
    re.I,
)
_known: frozenset[str] = frozenset()
_named: list[str] = []


def is_distinctive(value: str) -> bool:
    """Placeholders such as "testing" would match ordinary words."""
    return len(value) >= 12 or (len(value) >= 8 and not value.isalpha() and not value.isdigit())


def remember(value: str) -> str:
    global _known
    # A header may hold "Bearer <token>" while a server echoes the token alone.
    parts = [part for part in {value.strip(), *value.split()} if is_distinctive(part)]
    _known |= {form for part in parts for form in (part, json.dumps(part)[1:-1], quote(part), quote_plus(part))}
    return value


def is_named_like_a_secret(upper_case_name: str) -> bool:
    return bool(_SECRET_NAME.search(upper_case_name)) and not _ABOUT_A_SECRET.search(upper_case_name)


def secrets_in_environment(named: Iterable[str], variables: Mapping[str, str] = os.environ) -> list[str]:
    """The values of the `named` variables and of those named like a secret, and any credentials inside a URL."""
    found = [variables[name] for name in named if name in variables]
    for name, value in variables.items():
        name = name.upper()
        if is_named_like_a_secret(name):
            is_a_column = name.endswith("KEY") and "API" not in name and re.fullmatch(r"[a-z_]{0,15}", value)
            found += [] if is_a_column or os.path.exists(value) else [value]  # noqa: PTH110
        inside = [match[match.lastindex or 0] for match in _IN_A_URL_OR_HEADER.finditer(value)]
        found += [*inside, *map(unquote, inside)]
    return found


def remember_environment(named: Iterable[str]) -> None:
    _named[:] = named
    for value in secrets_in_environment(_named):
        remember(value)


def named_variables() -> list[str]:
    return list(_named)


@lru_cache(maxsize=1)
def _finder(known: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted([*known, HIDDEN], key=len, reverse=True))))


def holds_a_secret(text: str) -> bool:
    return any(secret in text for secret in _known)


def scrub(text: str) -> str:
    return _finder(_known).sub(HIDDEN, text) if holds_a_secret(text) else text


def hide_credentials(message: str) -> str:
    """Hides what only looks like a secret, for error messages. A known one is left for `scrub`, which can be undone."""

    def hide(match: re.Match[str]) -> str:
        return match[0] if holds_a_secret(match[0]) else match[(match.lastindex or 1) - 1] + HIDDEN

    return _IN_A_URL_OR_HEADER.sub(hide, message)


@lru_cache(maxsize=1024)
def _fingerprint(secret: str) -> str:
    """Slow and short, so that it tells known secrets apart and is of little use for guessing one."""
    return hashlib.pbkdf2_hmac("sha256", secret.encode(errors="replace"), b"eval-pipeline", 20_000, 4).hex()


def rewrite(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): rewrite(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [rewrite(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def hide_secrets(value: Any) -> tuple[Any, list[str]]:
    """The JSON value with its secrets hidden, and a fingerprint for each mark in it, in order."""
    fingerprints = []

    def hide(match: re.Match[str]) -> str:
        fingerprints.append("" if match[0] == HIDDEN else _fingerprint(match[0]))
        return HIDDEN

    finder = _finder(_known)
    return rewrite(value, lambda text: finder.sub(hide, text)), fingerprints


def restore_secrets(value: Any, fingerprints: list[str]) -> Any:
    """Undoes `hide_secrets`, for the secrets that this process knows."""
    known, remaining = {_fingerprint(secret): secret for secret in _known}, iter(fingerprints)
    return rewrite(value, lambda text: re.sub(re.escape(HIDDEN), lambda _: known.get(next(remaining), HIDDEN), text))
