"""Follows telemetry files as they grow, rotate or are replaced."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from eval_pipeline.errors import InputError
from eval_pipeline.reading.text import json_files
from eval_pipeline.traces.containers import read_records
from eval_pipeline.traces.pieces import Piece, piece_of


class FileProgress(BaseModel):
    stamp: tuple[int, int]
    first_piece: str = ""
    """Tells the file under any name, and tells a new file under an old name."""
    pieces_read: int = 0


def new_pieces(root: Path, progress: dict[str, FileProgress], problems: list[str]) -> Iterator[Piece]:
    """Updates `progress`. What cannot be read goes in `problems`, since one torn line must not stop monitoring."""
    before = progress.copy()
    already_read = {each.first_piece: each.pieces_read for each in before.values()}
    progress.clear()
    for path in json_files(root):
        name, status = path.relative_to(root.parent).as_posix(), path.stat()
        progress[name] = now = FileProgress(stamp=(status.st_size, status.st_mtime_ns))
        if name in before and before[name].stamp == now.stamp:
            progress[name] = before[name]
            continue
        try:
            for piece in filter(None, map(piece_of, read_records(path, problems))):
                now.first_piece = now.first_piece or f"{piece.trace_id}/{piece.span_id}/{piece.kind}"
                now.pieces_read += 1
                if now.pieces_read > already_read.get(now.first_piece, 0):
                    yield piece
            if status.st_size and not now.pieces_read:
                problems.append(f"{path}: it holds no span with the attribute gen_ai.operation.name.")
        except InputError as error:
            problems.append(str(error))
