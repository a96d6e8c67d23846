"""The AWS deployment of the worked example and its monitoring."""
