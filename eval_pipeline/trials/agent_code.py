"""The code that a local agent can reach, and the files that this code names, found without running any of it."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from eval_pipeline.common.digests import digest, hash_file
from eval_pipeline.common.errors import InputError, describe, is_installed

_PROMPT_SUFFIXES = (".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".xml", ".yaml", ".yml", ".json", ".toml")


class _Mentions(NamedTuple):
    modules: frozenset[str]
    file_names: frozenset[str]


def files_under(root: Path) -> Iterator[Path]:
    """Without hidden files, caches, logs or virtual environments."""
    if root.is_file():
        yield root
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".")
            and name not in ("__pycache__", "node_modules")
            and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        kept = (
            Path(folder, name) for name in names if not name.startswith(".") and not name.endswith((".pyc", ".log"))
        )
        yield from (path for path in kept if path.is_file())


def _imports_and_texts(source: bytes) -> tuple[list[str], list[str]]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:
        # The agent's own interpreter may be newer than ours. Its words give a few names too many, which is safe.
        code = source.decode(errors="replace")
        importing = " ".join(line for line in code.splitlines() if "import" in line)
        return re.findall(r"[\w.]+", importing), re.split("[\"']", code)
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return modules, [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


@lru_cache(maxsize=4096)
def _mentions(source: bytes) -> _Mentions:
    modules, texts = _imports_and_texts(source)
    return _Mentions(
        frozenset(name.partition(".")[0] for name in modules),
        frozenset(text.rpartition("/")[2] for text in texts if text.endswith(_PROMPT_SUFFIXES)),
    )


@lru_cache(maxsize=8)
def _search_path_of(interpreter: str) -> list[str]:
    command = [interpreter, "-c", "import sys; print(*filter(None, sys.path), sep='\\n')"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"agent.interpreter: cannot run {interpreter}: {describe(error)}") from None


def _locations(spec: ModuleSpec | None) -> list[Path]:
    if spec and spec.submodule_search_locations:
        return [Path(location) for location in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.has_location and spec.origin else []


class AgentCode:
    def __init__(self, reference: str, folder: Path, interpreter: str | None = None) -> None:
        self._own_interpreter = interpreter is not None
        others = _search_path_of(interpreter) if interpreter else sys.path
        self._search_path = [str(folder), *others]
        PathFinder.invalidate_caches()
        name = reference.partition(":")[0].partition(".")[0]
        self.home = self._find(name)
        """The agent's own top package, or its module."""
        self.roots: list[Path] = []
        """Every package or module of the user's that an import leads to, however deep or however rarely run."""
        self.file_names: set[str] = set()
        self._follow_imports(name)

    def _find(self, name: str) -> list[Path]:
        spec = PathFinder.find_spec(name, self._search_path)
        if spec is None and not self._own_interpreter and name != "__main__":
            # An editable install may have a finder of its own.
            spec = find_spec(name)
        return _locations(spec)

    def _follow_imports(self, first: str) -> None:
        waiting, seen = [first], {first}
        while waiting:
            name = waiting.pop()
            for root in self._find(name):
                standard = name in sys.stdlib_module_names and str(root.parent) != self._search_path[0]
                if standard or is_installed(f"{root}/"):
                    continue
                self.roots.append(root)
                for path in (each for each in files_under(root) if each.suffix == ".py"):
                    mentions = _mentions(path.read_bytes())
                    self.file_names |= mentions.file_names
                    waiting += mentions.modules - seen
                    seen |= mentions.modules


def code_digest(reference: str, folder: Path) -> str:
    """Of the user's own Python files that a module leads to."""
    roots = AgentCode(reference, folder).roots
    return digest(sorted(hash_file(path) for root in roots for path in files_under(root) if path.suffix == ".py"))
