"""Bounds on input, all far above real use. docs/configuration.md lists them."""

from typing import Any

MB = 1_000_000

MAX_DOCUMENT_BYTES = 50 * MB
MAX_LINE_BYTES = 20 * MB
MAX_REPLY_BYTES = 10 * MB
MAX_STATE_BYTES = 200 * MB
MAX_TABLE_BYTES = 500 * MB
MAX_TRIALS = 1000
MAX_NESTING = 64
MAX_YAML_NODES = 2_000_000
MAX_REGEX_SECONDS = 1.0
MAX_REGEX_REPEAT = 100_000
MAX_CALLS_PER_TURN = 1_000


def nested_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return False
    return True
