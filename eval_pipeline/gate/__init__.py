"""From grades to a verdict. Nothing here reads a file or calls a model."""
