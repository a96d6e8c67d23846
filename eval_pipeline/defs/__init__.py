"""Dagster definitions. Assets here are thin: they call plain functions and publish what comes back."""

import warnings

# Checks without partitions would share one status between all candidates.
warnings.filterwarnings("ignore", message=".*[Ss]pecifying a partitions_def on an AssetCheckSpec.*")
