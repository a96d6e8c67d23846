"""Which files make a local agent this version and no other."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from eval_pipeline.common.digests import digest, hash_file
from eval_pipeline.common.errors import InputError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.trials.agent_code import AgentCode, files_under

# Caches and keys, which differ between machines that have the same agent.
_OF_THIS_MACHINE = re.compile(r"\.env.*|.*\.env|\.(git|venv|tox|aws|ssh|config|local|dagster)|\..*cache|__pycache__")


class FileUse(Record):
    """The first time that any trial of an agent was seen to read a file, or to write it."""

    path: str
    """From the config's folder."""
    written: bool
    content: str | None
    """Its hash just before then, or None if there was no such file."""
    listing: list[str] | None = None
    """For a folder that it listed, the names that were in it."""


def _content(path: Path) -> str | None:
    """None for whatever the agent could not read either."""
    with suppress(OSError, ValueError):
        return hash_file(path) if path.is_file() else None
    return None


class AgentFiles:
    """Those that its code leads to or names, and those that its trials have been seen to read.

    A candidate is named before it runs, so learning of a file must not rename it. A file that only a run revealed
    therefore counts once it differs from when it was first read. A file that the agent writes is its state and not its
    source, and always counts as it was before the first write.
    """

    def __init__(self, agent: AgentConfig, project: Project, store: Store) -> None:
        self._agent, self._folder, self._store = agent, project.folder, store
        self._key = keys.agent_files(digest(agent.target)[:16])
        self._code = AgentCode(agent.target, project.folder, agent.interpreter and agent.interpreter_in(project.folder))
        # Only its own interpreter can say for sure, which it does when it imports the agent.
        if not self._code.home and not agent.interpreter:
            module = re.split("[.:]", agent.target)[0]
            raise InputError(
                f"Cannot import {agent.target}: there is no module {module!r} in {self._folder} or installed."
            )
        self._never = [Path(project.store_location), project.path, project.resolve(project.config.cases)]

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder)).as_posix()

    def _path(self, relative: str) -> Path:
        return Path(os.path.normpath(self._folder / relative))

    def _left_out(self, path: Path) -> bool:
        name = self._relative(path)
        ignored = any(fnmatch(name, each) or fnmatch(name, f"{each.rstrip('/')}/*") for each in self._agent.ignore)
        return ignored or any(path.is_relative_to(each) for each in self._never)

    def _matching(self, pattern: str) -> list[Path]:
        named = self._folder / pattern
        found = [named] if named.exists() else list(Path(named.anchor).glob(str(named.relative_to(named.anchor))))
        if not found:
            raise InputError(f"agent.sources: nothing matches {pattern!r} in {self._folder}.")
        return [path.resolve() for path in found]

    def _named_by_code(self) -> Iterator[Path]:
        if self._code.file_names:
            places = {self._folder, *(root if root.is_dir() else root.parent for root in self._code.roots)}
            yield from (path for place in places for path in files_under(place) if path.name in self._code.file_names)

    @cached_property
    def _listed(self) -> dict[Path, str]:
        """The files of `agent.sources`, each with the name that it goes by."""
        roots = [root for pattern in self._agent.sources for root in self._matching(pattern)]
        return {path: path.relative_to(root.parent).as_posix() for root in roots for path in files_under(root)}

    @cached_property
    def _known_beforehand(self) -> dict[Path, str]:
        """Named from their own root, so that a checkout in another place is the same agent."""
        whole = [] if self._agent.sources else self._code.home
        beside = [path for root in whole if root.is_file() for path in root.parent.glob("*.py")]
        found = {path: self._relative(path) for path in self._named_by_code()}
        for root in self._code.roots:
            found |= {
                path: path.relative_to(root.parent).as_posix() for path in files_under(root) if path.suffix == ".py"
            }
        for root in [*whole, *beside]:
            found |= {path: path.relative_to(root.parent).as_posix() for path in files_under(root)}
        return {path: name for path, name in (found | self._listed).items() if not self._left_out(path)}

    def _uses(self) -> dict[str, FileUse]:
        uses: dict[str, FileUse] = {}
        for use in self._store.replay(self._key, FileUse):
            if use.path not in uses or (use.written and not uses[use.path].written):
                uses[use.path] = use
        return uses

    def _appeared(self, uses: dict[str, FileUse]) -> Iterator[Path]:
        """New files in a folder that the agent lists, of a kind that it reads there."""
        read = [self._path(name) for name, use in uses.items() if not use.written and use.listing is None]
        for name, use in uses.items():
            if use.listing is not None and not use.written and (folder := self._path(name)).is_dir():
                kinds = {path.suffix for path in [*read, *self._known_beforehand] if path.parent == folder} - {".py"}
                for path in (folder / each for each in set(os.listdir(folder)).difference(use.listing)):  # noqa: PTH208
                    is_its_own = (own := uses.get(self._relative(path))) and own.written
                    if (path.suffix in kinds or not use.listing) and not is_its_own and self._belongs_to_project(path):
                        yield path

    def contents(self) -> list[tuple[str, str]]:
        uses = self._uses()
        found = {(self._relative(path), _content(path)) for path in self._appeared(uses)}
        for path, name in self._known_beforehand.items():
            use = uses.pop(self._relative(path), None)
            is_state = use and use.written and path.suffix != ".py" and self._listed.get(path) != path.name
            found.add((name, use.content if use and is_state else _content(path)))
        for name, use in uses.items():
            if use.written:
                found.add((name, use.content))
            elif not self._left_out(path := self._path(name)) and (now := _content(path)) != use.content:
                found.add((name, now or "deleted"))
        return sorted((name, content) for name, content in found if content)

    @cached_property
    def _homes(self) -> list[Path]:
        above = [self._folder, *self._folder.parents]
        repository = next((each for each in above if (each / ".git").exists()), self._folder)
        return [repository, *(root.parent for root in self._code.roots)]

    def _belongs_to_project(self, path: Path) -> bool:
        inside = [path.relative_to(home) for home in self._homes if path.is_relative_to(home)]
        of_this_machine = any(_OF_THIS_MACHINE.fullmatch(part) for each in inside for part in each.parts)
        return (bool(inside) or path.suffix == ".py") and not of_this_machine and not self._left_out(path)

    def recorder(self) -> Callable[[str, bool], None]:
        """A function to tell of each file that a worker opens. Make it before the agent can change anything."""
        before = {path: _content(path) for path in self._known_beforehand}
        uses, keep = self._uses(), self._store.journal(self._key)
        written_to: set[Path] = set()

        def note(path: Path, written: bool) -> None:
            earlier = uses.get(name := self._relative(path))
            if (not earlier or (written and not earlier.written)) and self._belongs_to_project(path):
                listing = sorted(os.listdir(path)) if not written and os.path.isdir(path) else None  # noqa: PTH112, PTH208
                content = before.get(path) if written else _content(path)
                uses[name] = FileUse(path=name, written=written, content=content, listing=listing)
                keep(uses[name])

        def saw(opened: str, written: bool) -> None:
            path = Path(opened)
            if not written:
                if path not in before:
                    note(path, written=path in written_to)
                return
            written_to.add(path.parent)
            if self._relative(path.parent) in uses:
                note(path.parent, written=True)
            # Any other would never have counted, and an agent may write thousands.
            could_count = self._relative(path) in uses or path in before or path.name in self._code.file_names
            if (could_count or any(map(path.is_relative_to, self._code.home))) and path.suffix != ".py":
                note(path, written=True)

        return saw
