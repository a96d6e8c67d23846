"""The ways that instrumentations name things, one to a file.

Each has a `RANK`, and a `DIALECT` that is `gen_ai.GenAi` or a subclass of it. The first to recognise a span reads it.
"""
