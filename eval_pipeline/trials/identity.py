"""What makes an agent this version and no other."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.digests import digest
from eval_pipeline.errors import InputError
from eval_pipeline.reading.text import opening
from eval_pipeline.user_code import find_top_module


@dataclass(frozen=True)
class AgentIdentity:
    digest: str
    version: str | None


def _files_under(root: Path) -> Iterator[tuple[str, Path]]:
    for path in [root] if root.is_file() else root.rglob("*"):
        relative = path.relative_to(root.parent)
        skipped = any(part.startswith(".") or part == "__pycache__" for part in relative.parts[1:])
        if path.is_file() and not skipped and path.suffix not in (".pyc", ".log"):
            yield relative.as_posix(), path


def _source_roots(agent: AgentConfig, folder: Path) -> list[Path]:
    spec = find_top_module(agent.target, folder)
    if not agent.sources:
        if spec.submodule_search_locations:
            return [Path(location) for location in spec.submodule_search_locations]
        return list(Path(spec.origin or "").parent.glob("*.py"))
    # The module that is run always counts, even if `sources` leaves it out.
    roots = [] if spec.submodule_search_locations else [Path(spec.origin or "")]
    for pattern in agent.sources:
        named = folder / pattern
        found = [named] if named.exists() else list(Path(named.anchor).glob(str(named.relative_to(named.anchor))))
        if not found:
            raise InputError(f"agent.sources: nothing matches {pattern!r} in {folder}.")
        roots += [path.resolve() for path in found]
    return roots


def hash_file(path: Path) -> str:
    with opening(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def identify(agent: AgentConfig, project: Project) -> AgentIdentity:
    if agent.adapter == "agentcore":
        from eval_pipeline.trials.adapters.agentcore_runtime import Runtime

        # The endpoint is left out: a version is the same agent on staging and in production.
        version = Runtime(agent.target).live_version(agent.endpoint)
        return AgentIdentity(digest(agent.target, version), version)
    if agent.adapter == "http":
        return AgentIdentity(digest(agent.identity()), agent.version)
    store = Path(project.store_location).resolve()
    files = {
        (name, hash_file(path))
        for root in _source_roots(agent, project.folder)
        for name, path in _files_under(root)
        if not path.is_relative_to(store)
    }
    return AgentIdentity(digest(agent.identity(), sorted(files)), agent.version)
