"""The failures that users see, each with its exit code."""

import errno
import sysconfig
import traceback
from pathlib import Path

from eval_pipeline.privacy.scrubbing import hide_credentials, scrub

_INSTALLED = (f"{sysconfig.get_path('stdlib')}/", f"{Path(__file__).parents[1]}/", "<")
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)
_SQLITE_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR")
_DISK_ADVICE = "Make room or allow writing, or point `store` and DAGSTER_HOME at another folder."


class PipelineError(Exception):
    """A failure explained by its message alone, so no traceback is shown."""

    exit_code = 3

    def __str__(self) -> str:
        return scrub(super().__str__())


class InputError(PipelineError):
    """A mistake in a file, an option or the config."""

    exit_code = 2


class OtherAgentError(InputError):
    """A candidate is not the agent that the config describes now."""


class InfrastructureError(PipelineError):
    """A fault that is not the agent's, such as throttling, credentials or a refused connection."""


class StoreError(PipelineError):
    """The store cannot be read or written."""


class ReleaseRefusedError(PipelineError):
    """A rollout step whose conditions are not met."""

    exit_code = 1


class AgentError(Exception):
    """The agent broke its contract, which fails the trial."""


def disk_fault(error: BaseException | None) -> StoreError | None:
    """Names a full or read-only disk, in whichever library's write it was met and however that wrapped it."""
    while error:
        if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
            return StoreError(f"Cannot use {error.filename or 'a file'}: {error.strerror}. {_DISK_ADVICE}")
        if getattr(error, "sqlite_errorname", "").startswith(_SQLITE_DISK_FAULTS):
            return StoreError(f"Cannot write Dagster's run history: {error}. {_DISK_ADVICE}")
        error = error.__cause__ or error.__context__
    return None


def shorten(text: str, width: int = 300) -> str:
    # Half a key would not be recognised later.
    text = scrub(text)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def is_installed(path: str) -> bool:
    """Whether a file is a library's or Python's own, and so not the user's."""
    return path.startswith(_INSTALLED) or "/site-packages/" in path or "/dist-packages/" in path


def raised_at(error: BaseException) -> str:
    """Where in the user's own code it happened, if anywhere."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_installed(frame.filename)]
    return f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""


def spelled_out(error: BaseException) -> str:
    return (
        str(error) if isinstance(error, PipelineError | AgentError) else f"{type(error).__name__}: {error}".rstrip(": ")
    )


def describe(error: BaseException) -> str:
    """One short line for a grade's reason or a terminal."""
    return shorten(hide_credentials(spelled_out(error)), 600).encode(errors="replace").decode()
