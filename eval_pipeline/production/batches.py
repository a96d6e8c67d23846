"""One read of production's traces, and the text that it kept."""

import uuid
from collections.abc import Iterator

from eval_pipeline.production.scores import SessionGrade, SessionScore
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.traces.following import FileProgress
from eval_pipeline.traces.sessions import Session


class KeptSession(Session):
    """Redacted. The defaults are for 0.1.0, which kept every session once it had closed."""

    marks: list[SessionGrade] | None = None
    """What code made of its true text."""
    for_judge: bool = False
    for_shadow: bool = True


class Batch(Record):
    """It counts only once this record exists, so a run that fails half way changes nothing."""

    number: int = 0
    folder: str = keys.NO_BATCH
    text: str | None = None
    """The folder of its sessions' text, which expires. None in 0.1.0, whose text is under `folder` for good."""
    read_until: float
    files: dict[str, FileProgress] = {}
    """Only in 0.1.0. Now they are carried from each read to the next."""
    problems: list[str] = []
    closed: int = 0
    pending: int = 0
    late_turns: int = 0
    turns: int = 0
    ever_read: bool = True
    """It, or an earlier read, found a whole turn."""

    @property
    def carried(self) -> str:
        """The folder of what only the next read needs, and then deletes."""
        return keys.under(keys.CARRIED, self.folder.rpartition("/")[2])

    def sessions(self, store: Store) -> Iterator[KeptSession]:
        return store.replay(f"{self.text or self.folder}/sessions", KeptSession)

    def graded(self, store: Store) -> Iterator[SessionScore]:
        return store.replay(f"{self.folder}/graded", SessionScore)


def next_batch(last: Batch, now: float) -> Batch:
    name = uuid.uuid4().hex
    folders = {"folder": keys.batch_traces(name), "text": f"{keys.TEXT}/{int(now):011d}-{name}"}
    return Batch.model_validate(folders | {"number": last.number + 1, "read_until": now, "ever_read": last.ever_read})


def batches_since(store: Store, moment: float) -> Iterator[Batch]:
    """Newest first."""
    for number in range(store.count(keys.BATCHES), 0, -1):
        if (batch := store.numbered(keys.BATCHES, number, Batch)).read_until < moment:
            return
        yield batch


def delete_text_before(store: Store, moment: float) -> None:
    """By the time in each folder's name, so that what a failed run left behind goes too."""
    for name in store.children(keys.TEXT):
        if int(name.partition("-")[0]) < moment:
            store.delete(keys.under(keys.TEXT, name))
