"""The instructions and tool lists that agents had, each stored once however many trials share it."""

from functools import lru_cache
from typing import Any

from eval_pipeline.privacy.scrubbing import hide_secrets
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.transcript import ToolDefinition, Transcript

_HELD_IN_MEMORY = 64


class StoredBriefing(Record):
    """Holds one of the two, since instructions often vary with the context while the tools do not."""

    instructions: str = ""
    tools: list[ToolDefinition] = []


class Briefings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: set[str] = set()
        self._load = lru_cache(_HELD_IN_MEMORY)(self._read)

    def _read(self, digest: str, true_text: bool) -> StoredBriefing:
        stored = self._store.unscrubbed.get(keys.briefing(digest), StoredBriefing)
        self._kept.add(digest)
        # Hidden afresh: an earlier evaluation may have stored it before a value was named as a secret.
        return stored if true_text else StoredBriefing(**hide_secrets(stored.model_dump())[0])

    def _keep(self, digest: str | None, **part: Any) -> None:
        if digest and digest not in self._kept:
            self._store.create(keys.briefing(digest), StoredBriefing(**part))
            self._kept.add(digest)

    def set_apart(self, transcript: Transcript) -> Transcript:
        """Stores its instructions and tools, and gives the transcript to store, which only names them."""
        if not transcript.instructions and not transcript.tools:
            return transcript
        digests = transcript.briefing_digests()
        self._keep(digests.instructions, instructions=transcript.instructions)
        self._keep(digests.tools, tools=transcript.tools)
        return transcript.model_copy(update={"instructions": "", "tools": [], "stored_briefing": digests})

    def _loaded(self, transcript: Transcript, true_text: bool) -> Transcript:
        parts = {
            name: getattr(self._load(digest, true_text), name)
            for name, digest in transcript.stored_briefing or ()
            if digest
        }
        return transcript.model_copy(update=parts) if parts else transcript

    def for_grading(self, transcript: Transcript) -> Transcript:
        """With its instructions and tools, and their secrets put back if they are known here."""
        return self._loaded(transcript, true_text=True)

    def for_showing(self, transcript: Transcript) -> Transcript:
        """With its instructions and tools, and their secrets hidden."""
        return self._loaded(transcript, true_text=False)
