"""Cases that wait for review. They gate nothing until they are approved into the suite."""

import re
from pathlib import Path
from typing import Any, Literal

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.common.files import write_whole
from eval_pipeline.reading.text import opening
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.suite.case import Case

Reproduction = Literal["reproduced", "flaky", "not reproduced", "could not tell"]


class Draft(Record):
    case: dict[str, Any]
    folder: Literal["regressions", "generated"]

    @property
    def id(self) -> str:
        return str(self.case["id"])


class Replay(Record):
    result: Reproduction
    failures: int
    trials: int
    reason: str = ""


class Review(Record):
    approved: bool


def draft_id(case: Case, kind: str) -> str:
    """For a draft that is made from a case: the same each time, and fit to be a file's name."""
    name = re.sub(r"[^a-z0-9]+", "-", f"{case.id[:40]}-{kind[:60]}".lower()).strip("-")
    return f"{name}-{digest(case.id, case.script, case.scopes)[:6]}"


def write_cases(path: Path, cases: list[Case]) -> None:
    """Never over an existing file, which may hold someone's edits."""
    with opening(path):
        write_whole(path, "\n".join(dump_yaml([case.as_written()]) for case in cases).encode(), overwrite=False)


class Drafts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, case: Case, folder: Literal["regressions", "generated"]) -> bool:
        return self._store.create(keys.record(keys.DRAFTS, case.id), Draft(case=case.as_written(), folder=folder))

    def get(self, draft_id: str) -> Draft:
        return self._store.get(keys.record(keys.DRAFTS, draft_id), Draft)

    def status(self, draft_id: str) -> str:
        review = self._store.find(keys.record(keys.DRAFT_REVIEWS, draft_id), Review)
        return "waiting for review" if review is None else "approved" if review.approved else "rejected"

    def pending(self) -> list[Draft]:
        names = set(self._store.children(keys.DRAFTS)) - set(self._store.children(keys.DRAFT_REVIEWS))
        return [self._store.get(keys.under(keys.DRAFTS, name), Draft) for name in sorted(names)]

    def named(self, ids: list[str]) -> list[Draft]:
        pending = {draft.id: draft for draft in self.pending()}
        if unknown := [each for each in ids if each not in pending]:
            hint = suggestion(unknown[0], list(pending)) if pending else "Nothing is waiting."
            raise InputError(f"No case {unknown[0]!r} is waiting for review. {hint}")
        return [pending[each] for each in dict.fromkeys(ids)]

    def record_replay(self, draft_id: str, replay: Replay) -> None:
        self._store.push(keys.draft_replays(draft_id), replay)

    def replay(self, draft_id: str) -> Replay | None:
        return self._store.latest(keys.draft_replays(draft_id), Replay)

    def replay_summary(self, draft_id: str) -> str:
        replay = self.replay(draft_id)
        return f"{replay.result}, failed {replay.failures} of {replay.trials}" if replay else "not replayed"

    def reject(self, draft: Draft) -> None:
        self._store.create(keys.record(keys.DRAFT_REVIEWS, draft.id), Review(approved=False))

    def approve(self, draft: Draft, suite: Path) -> Path:
        if not suite.is_dir():
            raise InputError(f"{suite}: to take approved cases, `cases` must be a folder. Move this file into one.")
        path = suite / draft.folder / f"{draft.id}.yaml"
        if not path.exists():
            write_cases(path, [Case.model_validate(draft.case)])
        self._store.create(keys.record(keys.DRAFT_REVIEWS, draft.id), Review(approved=True))
        return path
