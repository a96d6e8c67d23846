"""Graders for the four layers, and judges."""

# First, so that every later import of strands-agents-evals finds it already loaded.
import eval_pipeline.trials.library  # noqa: F401
