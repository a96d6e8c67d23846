"""From a JSON document in any container, through any dialect, to pieces."""

from collections.abc import Collection, Iterator
from typing import Any

from eval_pipeline.traces.containers import _records
from eval_pipeline.traces.files import Complain
from eval_pipeline.traces.pieces import Piece, piece_of


def pieces_in(document: Any, place: str, complain: Complain, noted: Collection[str] = ()) -> Iterator[Piece]:
    """`noted` names attributes to carry in `Piece.noted`, from whichever span has them."""
    yield from filter(None, (piece_of(record, briefed=True) for record in _records(document)))
