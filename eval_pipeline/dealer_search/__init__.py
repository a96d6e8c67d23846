"""The worked example: a stock search agent for dealers at a UK car auction."""
