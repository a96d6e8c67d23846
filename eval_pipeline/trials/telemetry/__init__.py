"""Rebuilds transcripts from OpenTelemetry data."""
