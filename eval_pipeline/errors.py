"""The failures that users see, each with its exit code."""


class PipelineError(Exception):
    """A failure explained by its message alone, so no traceback is shown."""

    exit_code = 3


class InputError(PipelineError):
    """A mistake in a file, an option or the config."""

    exit_code = 2


class InfrastructureError(PipelineError):
    """A fault that is not the agent's, such as throttling, credentials or a refused connection."""


class StoreError(PipelineError):
    """The store cannot be read or written."""


class ReleaseRefusedError(PipelineError):
    """A rollout step whose conditions are not met."""

    exit_code = 1


class AgentError(Exception):
    """The agent broke its contract, which fails the trial."""


def shorten(text: str, width: int = 300) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def describe(error: BaseException) -> str:
    """One short line for a grade's reason or a terminal."""
    message = shorten(str(error), 600).encode(errors="replace").decode()
    if isinstance(error, PipelineError | AgentError):
        return message
    return f"{type(error).__name__}: {message}".rstrip(": ")
