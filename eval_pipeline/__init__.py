"""A release gate for AI agents. The Python API is in `eval_pipeline.api`."""
