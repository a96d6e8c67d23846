"""Finds the containers and the dialects, so that a new one needs only its own file."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def modules_of(package: ModuleType) -> list[ModuleType]:
    """In order of their `RANK`, lowest first."""
    found = [import_module(f"{package.__name__}.{each.name}") for each in iter_modules(package.__path__)]
    return sorted(found, key=lambda module: module.RANK)
