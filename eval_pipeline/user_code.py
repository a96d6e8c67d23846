"""Imports the `module:name` references in a config, from the config's folder."""

import importlib
import sys
import threading
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eval_pipeline.errors import INSTALLED, InputError, describe, raised_at

_lock = threading.RLock()
_folder: str | None = None
_loaded: dict[str, tuple[Path, bytes]] = {}


def _enter(folder: Path) -> None:
    """Forget modules that were edited or belong to another project, so the code run is the code hashed."""
    global _folder
    edited = any(not path.exists() or path.read_bytes() != source for path, source in _loaded.values())
    if edited or str(folder) != _folder:
        for name in _loaded:
            sys.modules.pop(name, None)
        _loaded.clear()
    if str(folder) != _folder:
        if _folder in sys.path:
            sys.path.remove(_folder)
        _folder = str(folder)
        sys.path.insert(0, _folder)
    importlib.invalidate_caches()


def _track_modules_since(before: set[str]) -> None:
    for name in sys.modules.keys() - before:
        file = getattr(sys.modules[name], "__file__", None)
        if file and file.endswith(".py") and not file.startswith(INSTALLED) and Path(file).exists():
            _loaded[name] = (Path(file), Path(file).read_bytes())


def find_top_module(reference: str, folder: Path) -> ModuleSpec:
    """Locate the reference's top package or module without running it."""
    name = reference.partition(":")[0].partition(".")[0]
    with _lock:
        _enter(folder)
        spec = find_spec(name)
    if spec is None:
        raise InputError(f"Cannot import {reference}: there is no module {name!r} in {folder} or installed.")
    return spec


def load_object(reference: str, folder: Path) -> Any:
    module_name, _, attribute = reference.partition(":")
    with _lock:
        _enter(folder)
        before, writes_bytecode = set(sys.modules), sys.dont_write_bytecode
        # Cached bytecode hides an edit made within the same second.
        sys.dont_write_bytecode = True
        try:
            return getattr(importlib.import_module(module_name), attribute)
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot import {reference} from {folder}: {describe(error)}{raised_at(error)}") from error
        finally:
            sys.dont_write_bytecode = writes_bytecode
            _track_modules_since(before)
