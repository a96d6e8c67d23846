"""The rules behind a verdict or a release, each on its own and in milliseconds. `make mutants` runs these."""
