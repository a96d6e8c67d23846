"""A trial's world: helpers for your `environment` and your tools. They need only the standard library."""

from eval_pipeline.world.databases import database_state
from eval_pipeline.world.stubs import StubError, stubbable

__all__ = ["StubError", "database_state", "stubbable"]
