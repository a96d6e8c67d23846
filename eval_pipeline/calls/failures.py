"""The one rule for "this call failed", whether the call comes from an adapter, a recording or a trace."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from eval_pipeline.calls.names import is_among, words_of
from eval_pipeline.common.errors import AgentError
from eval_pipeline.config.tool_failures import FailureConvention
from eval_pipeline.privacy.scrubbing import hide_credentials
from eval_pipeline.reading.matchers import is_matcher, matches, mismatches
from eval_pipeline.reading.tables import column_key
from eval_pipeline.transcript import ToolCall, Transcript, as_text, decode_if_json
from eval_pipeline.world.snapshot import snapshot

_ERROR_KEY = re.compile(r"(is|has)?(err|errors?|exception|fault|fail(ed|ure)|timedout)(msg|message|code|type|text)?")
_SUCCESS_KEYS = ("ok", "success", "successful", "succeeded", "issuccess")
_STATUS_KEYS = ("status", "state", "result", "outcome")
_HTTP_KEYS = ("status", "statuscode", "httpstatus", "httpstatuscode", "httpcode")
_BAD_STATUS = re.compile(
    r"(status.?code.?)?error|errored|fail(ed|ure)?|exception|timed?.?out"
    r"|declined|denied|rejected|refused|not.?found|forbidden|unauthori[sz]ed",
    re.I,
)
_HTTP_PHRASES = frozenset(status.phrase.lower() for status in HTTPStatus if status >= 400)
_NO_ERROR = ("", "0", "none", "null", "false", "ok", "success", "no error")
_WRAPPERS = ("result", "response", "output", "data", "text", "json")
_FAILURE_TEXT = re.compile(
    r"[\W_]{0,4}("
    r"([\w.]{0,60}(error|exception)|failed|failure|fatal)\W{0,2}(:|\s-\s|\(['\")]|\s?$)"
    r"|(mcp |tool |api |http )?error (-?\d+:|executing|calling|invoking|running|while|occurred|\d{3}\b)"
    r"|error[\]>]|(permission|access) denied"
    r"|(mcp|tool|api|http) error\b|tool_use_error|an? (\w+ )?error (has )?occurred|traceback \("
    r"|(failed|unable) to \w|(tool execution|request|operation) (has )?(failed|timed out)"
    r"|(http(/[\d.]+)?|response|status( code)?)\W{1,3}[45]\d\d\b"
    r"|[45]\d\d\W{1,3}(internal server|server error|client error|bad (request|gateway)|unauthori[sz]ed|forbidden"
    r"|not found|service unavailable|gateway time|too many requests))",
    re.I,
)
_ACTION_FAILED = re.compile(
    r"\W{0,4}(\w+ ){1,3}(failed|declined)\b(?! (before|earlier|on \d))|(could not|couldn't|cannot|can't) \w", re.I
)
_READING_VERBS = frozenset(
    "get list search find lookup look fetch read query show describe check view track retrieve browse inspect".split()
)
_READING_NOUNS = frozenset("status details detail info history lookup search".split())
_WRITING_VERBS = frozenset("set update change edit delete remove clear add save create and out".split())
_LONGEST_LITERAL = 100_000
_key = lru_cache(maxsize=4096)(column_key)


@lru_cache(maxsize=4096)
def only_reads(tool: str) -> bool:
    """Going by its name."""
    words = words_of(tool) or [""]
    return (
        words[:2] != ["check", "in"]
        and _WRITING_VERBS.isdisjoint(words)
        and (not _READING_VERBS.isdisjoint(words[:2]) or words[-1] in _READING_NOUNS)
    )


def decoded(value: Any) -> Any:
    """The structure in a text that is JSON, or a printed Python list or dict."""
    value = decode_if_json(value)
    if isinstance(value, str) and value[:1] in ("{", "[", "(") and len(value) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, AgentError):
            return snapshot(ast.literal_eval(value))
    return value


def _is_http_error(value: Any) -> bool:
    return isinstance(value, int | str) and re.fullmatch(r"[45]\d\d", str(value)) is not None


def _flags_failure(fields: Mapping[str, Any], of_a_lookup: bool) -> bool:
    """A lookup that returns a record whose own status is bad has done its job."""
    named = {_key(name): value for name, value in fields.items()}
    statuses = [
        value for key in _STATUS_KEYS if isinstance(value := named.get(key), str) and _BAD_STATUS.fullmatch(value)
    ]
    if of_a_lookup and statuses:
        is_a_record = any(key.endswith("id") and key != "requestid" for key in named)
        says_error = statuses[0].lower() == "error"
        if ("message" not in named or not says_error) if is_a_record else (len(named) == 1 and not says_error):
            return False
    return bool(
        statuses
        or any(
            value and _ERROR_KEY.fullmatch(key) and str(value).lower() not in _NO_ERROR for key, value in named.items()
        )
        or any(str(named.get(key)).lower() == "false" for key in _SUCCESS_KEYS)
        or any(_is_http_error(named.get(key)) for key in _HTTP_KEYS)
        or any(type(code := named.get(key)) is int and code != 0 for key in ("exitcode", "returncode"))
        or (list(named) == ["detail"] and str(named["detail"]).lower() in _HTTP_PHRASES)
        or ("message" in named and _is_http_error(named.get("code")))
    )


def _enclosed(result: Any) -> list[Any]:
    """What a transport has wrapped: MCP content blocks, a Lambda body, or a lone `result` key."""
    if isinstance(result, list):
        is_block = len(result) == 1 and isinstance(result[0], dict) and result[0].keys() & {"text", "json"}
        return [result[0].get("text", result[0].get("json"))] if is_block else []
    inner = [result[key] for key in _WRAPPERS if key in result and len(result) == 1]
    inner += [result[key] for key in ("structuredContent", "ResponseMetadata") if key in result]
    inner += [result["content"]] if isinstance(result.get("content"), list) else []
    return inner + ([result["body"]] if "body" in result and "statusCode" in result else [])


def _layers(result: Any) -> list[Any]:
    result = decoded(result)
    inside = _enclosed(result) if isinstance(result, dict | list) else []
    return [result, *(layer for each in inside for layer in _layers(each))]


def _reads_as_failure(layer: Any, of_a_lookup: bool) -> bool:
    if not isinstance(layer, str):
        return isinstance(layer, dict) and _flags_failure(layer, of_a_lookup)
    text = layer[:300].strip()
    if of_a_lookup:
        return text.lower() != "failed" and bool(_FAILURE_TEXT.match(text))
    return bool(_FAILURE_TEXT.match(text) or _ACTION_FAILED.match(text))


def _fits(pattern: Any, layer: Any) -> bool:
    if isinstance(pattern, dict) and not is_matcher(pattern):
        return not pattern or (isinstance(layer, dict) and next(mismatches(pattern, layer), None) is None)
    return matches(pattern, layer)


def _result_is_a_failure(call: ToolCall, conventions: Mapping[str, FailureConvention]) -> bool:
    layers, own = _layers(call.result), [each for name, each in conventions.items() if is_among(call, [name])]
    if any(_fits(pattern, layer) for each in own for pattern in each.when for layer in layers):
        return True
    if any(_fits(pattern, layer) for each in own for pattern in each.unless for layer in layers):
        return False
    return any(_reads_as_failure(layer, only_reads(call.name)) for layer in layers)


def reported_error(flags: Mapping[str, Any], result: Any) -> str | None:
    """The error of a call that its framework marked as failed. `flags` is all that came beside the result."""
    error = flags.get("error")
    if error in (None, False) and not _flags_failure(flags, of_a_lookup=False):
        return None
    # The text is often an exception's, which may quote a key that this process was never given.
    return hide_credentials(as_text(error if error and error is not True else result or "the tool failed"))


def mark_failed_calls(transcript: Transcript, conventions: Mapping[str, FailureConvention]) -> None:
    """Give an error to each call whose result says that it failed. Safe to repeat, under other conventions too."""
    for turn in transcript.turns:
        for call in turn.tool_calls:
            if call.error is None or call.error_from_result:
                failed = _result_is_a_failure(call, conventions)
                if failed != call.error_from_result:
                    call.error, call.error_from_result = (
                        as_text(call.result) or "the tool failed" if failed else None,
                        failed,
                    )
