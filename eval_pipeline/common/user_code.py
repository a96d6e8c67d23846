"""Imports the graders and hooks that a config names, from its folder, and afterwards leaves no trace of them."""

import importlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from eval_pipeline.common.errors import InputError, describe, is_installed, raised_at


@dataclass
class _Entered:
    folder: Path
    search_path: list[str]
    modules: dict[str, ModuleType]


_cached_code = SourceFileLoader.get_code
_lock = threading.RLock()
_entered: _Entered | None = None


def _file_of(module: ModuleType) -> str:
    """Of the user's own module, or else nothing."""
    spec = getattr(module, "__dict__", {}).get("__spec__")
    file = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return file if isinstance(file, str) and Path(file).is_absolute() and not is_installed(f"{file}/") else ""


def _leave() -> None:
    global _entered
    if _entered:
        for name, module in list(sys.modules.items()):
            if _entered.modules.get(name) is not module and _file_of(module):
                del sys.modules[name]
        sys.modules.update(_entered.modules)
        sys.path[:], _entered = _entered.search_path, None


def _enter(folder: Path) -> None:
    """Sets aside what the caller had imported from there, which may be older than what is on disk."""
    global _entered
    _leave()
    _entered = _Entered(
        folder, list(sys.path), {name: each for name, each in list(sys.modules.items()) if _file_of(each)}
    )
    for name, module in _entered.modules.items():
        top = folder / name.partition(".")[0]
        if name != "__main__" and (Path(_file_of(module)).is_relative_to(top) or _file_of(module) == f"{top}.py"):
            del sys.modules[name]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


@contextmanager
def user_imports_undone() -> Iterator[None]:
    """Around a command or an API call, so that the next one imports afresh."""
    try:
        yield
    finally:
        with _lock:
            _leave()


def _fresh_code(loader: SourceFileLoader, fullname: str) -> Any:
    path = loader.get_filename(fullname)
    return _cached_code(loader, fullname) if is_installed(path) else loader.source_to_code(loader.get_data(path), path)


@contextmanager
def importing_from_source() -> Iterator[None]:
    """For the user's own modules, since cached bytecode hides an edit made within the same second."""
    SourceFileLoader.get_code = _fresh_code  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        SourceFileLoader.get_code = _cached_code  # type: ignore[method-assign]


def signature_of(target: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14 an annotation may name what only a type checker imports, so none is evaluated."""
    if sys.version_info < (3, 14):
        return inspect.signature(target)
    from annotationlib import Format

    return inspect.signature(target, annotation_format=Format.FORWARDREF)


def load_object(reference: str, folder: Path) -> Any:
    module_name, _, attribute = reference.partition(":")
    with _lock, importing_from_source():
        if _entered is None or _entered.folder != folder:
            _enter(folder)
        try:
            return getattr(importlib.import_module(module_name), attribute)
        except (Exception, SystemExit) as error:
            why = f"{describe(error)}{raised_at(error)}"
    # Raised out here, since Dagster would log the unscrubbed cause.
    raise InputError(f"Cannot import {reference} from {folder}: {why}")
