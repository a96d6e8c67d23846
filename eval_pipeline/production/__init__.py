"""Watching a released agent, and turning its failures into cases."""
