"""The time as monitoring and rollouts see it."""

import time


def now() -> float:
    return time.time()
