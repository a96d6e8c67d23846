"""A rollout and a production regression, against stand-ins."""
