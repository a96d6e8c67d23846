"""Imports strands-agents-evals without letting it change the process's logging."""

import logging

_level = logging.getLogger().level
import strands_evals  # noqa: E402

logging.getLogger().setLevel(_level)

__all__ = ["strands_evals"]
