"""Calls to models: providers, pacing, retries and what they cost."""
