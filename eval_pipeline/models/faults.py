"""Tells a fault in the surroundings from a fault in the agent."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.models.quota import Kind


class Fault(Enum):
    THROTTLED = auto()
    UNAVAILABLE = auto()
    NO_CREDENTIALS = auto()
    DENIED = auto()


# Matched by name, so that no client library has to be imported to recognise its errors.
_BY_NAME = {
    name.lower(): fault
    for fault, names in {
        Fault.THROTTLED: (
            "ModelThrottledException ThrottlingException TooManyRequestsException RateLimitError "
            "ServiceQuotaExceededException"
        ),
        Fault.UNAVAILABLE: (
            "ConnectionRefusedError ConnectError ConnectTimeout ConnectTimeoutError EndpointConnectionError "
            "NewConnectionError gaierror ServiceUnavailableException ModelNotReadyException "
            "ModelNetworkException APIConnectionError RetryableConflictException"
        ),
        Fault.NO_CREDENTIALS: (
            "NoCredentialsError PartialCredentialsError CredentialRetrievalError TokenRetrievalError "
            "UnauthorizedSSOTokenError NoRegionError ExpiredToken ExpiredTokenException "
            "UnrecognizedClientException InvalidSignatureException InvalidClientTokenId"
        ),
        Fault.DENIED: "AccessDeniedException",
    }.items()
    for name in names.split()
}
_BY_STATUS = {
    401: Fault.DENIED,
    403: Fault.DENIED,
    429: Fault.THROTTLED,
    502: Fault.UNAVAILABLE,
    503: Fault.UNAVAILABLE,
    529: Fault.UNAVAILABLE,
}
_NOT_OF_THE_REQUEST = (402, 408, 424)
_MODEL_PACKAGES = ("openai", "anthropic", "litellm", "groq", "mistralai", "cohere", "ollama", "google.genai")
_MODEL_REQUEST = re.compile(
    r"^(Converse|InvokeModel|ModelHTTPError)|/(chat/completions|v1/(messages|responses|embeddings))\b|[gG]enerateContent"
)
# Anthropic says so with a 400, and OpenAI with a 429 that no waiting ends.
_OUT_OF_CREDIT = re.compile(r"credit balance is too low|insufficient_quota|reached your specified .{0,20}usage limits")
_LIMITS: dict[Kind, re.Pattern[str]] = {
    "tokens": re.compile(r"too many tokens|tokens per min", re.I),
    "requests": re.compile(r"too many requests, please|requests per min", re.I),
}
# Raised while another error is being handled, these are a bug of their own and not a report of that one.
_BUGS = (LookupError, TypeError, AttributeError, NameError, ArithmeticError)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or (None if isinstance(error, _BUGS) else error.__context__)


def _code_and_status(error: BaseException) -> tuple[str, int | None]:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        return str(response.get("Error", {}).get("Code")), response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    candidates = (getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status"))
    return "", next((status for status in candidates if isinstance(status, int)), None)


def http_status(error: BaseException) -> int | None:
    return next((status for cause in causes(error) if (status := _code_and_status(cause)[1])), None)


def limit_named(error: BaseException) -> Kind | None:
    return next((kind for kind, words in _LIMITS.items() if words.search(str(error))), None)


def classify(error: BaseException) -> Fault | None:
    if any(_code_and_status(cause)[1] and _OUT_OF_CREDIT.search(str(cause)) for cause in causes(error)):
        return Fault.NO_CREDENTIALS
    for cause in causes(error):
        code, status = _code_and_status(cause)
        for name in (code, type(cause).__name__):
            if name.lower() in _BY_NAME:
                return _BY_NAME[name.lower()]
        if status in _BY_STATUS:
            return _BY_STATUS[status]
    return None


def _from_a_model(error: BaseException) -> bool:
    clues = (
        type(error).__name__,
        getattr(error, "operation_name", ""),
        getattr(getattr(error, "response", error), "url", ""),
    )
    return type(error).__module__.startswith(_MODEL_PACKAGES) or any(_MODEL_REQUEST.search(str(each)) for each in clues)


def outside_cause(error: BaseException) -> BaseException | None:
    """The error to report if the agent is not to blame, else None.

    A model that denies access, or breaks, is an outage.
    The agent's own backend denies what the agent should not have asked for.
    """
    if explained := next((cause for cause in causes(error) if isinstance(cause, InfrastructureError)), None):
        return explained
    fault = classify(error)
    if not any(map(_from_a_model, causes(error))):
        return error if fault and fault is not Fault.DENIED else None
    status = http_status(error) or 0
    return error if fault or status in _NOT_OF_THE_REQUEST or status >= 500 else None
