"""The shapes that spans are kept in, one to a file.

Each has a `RANK`, and `unpack(document)`. That gives None for a document of another shape, and otherwise what it holds:
each a `Span`, a `DamagedRecord`, or a further document.
"""
