"""Secrets: fetching them, and keeping them out of whatever is written."""
