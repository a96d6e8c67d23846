"""The worked example: a stock search agent for dealers at a UK car auction."""

import os

# Before LanceDB loads, or it warns each time that it creates a table.
os.environ.setdefault("LANCEDB_LOG", "error")
