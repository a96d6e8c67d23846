"""Dagster definitions. Assets here are thin: they call plain functions and publish what comes back."""
