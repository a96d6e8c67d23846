"""Writes a file whole or not at all, so that a full disk or a kill costs nothing that was there."""

import os
import shutil
import tempfile
from pathlib import Path


def write_whole(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    """Raises FileExistsError if it exists and may not be overwritten."""
    if overwrite and (path.is_symlink() or (path.exists() and not path.is_file())):
        # Such as /dev/stdout or a pipe, which must stay what it is.
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        # A hard link fails if the name is taken, which settles a race between two writers.
        (os.replace if overwrite else os.link)(draft, path)
