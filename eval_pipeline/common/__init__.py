"""Small helpers that know nothing of evaluations."""
