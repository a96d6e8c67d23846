"""Who is at the keyboard."""

import getpass
from contextlib import suppress


def current_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "unknown"
