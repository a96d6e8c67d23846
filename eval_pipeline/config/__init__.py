"""The shape of eval.yaml."""
