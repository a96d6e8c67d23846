"""Takes personal data and credentials out of a production session, after it has been graded and before it is kept."""

import secrets
from typing import Any

from eval_pipeline.config.project import Project
from eval_pipeline.privacy.answers import field_asked_for, is_only_the_value, values_in
from eval_pipeline.privacy.redaction import Redactor
from eval_pipeline.production.batches import KeptSession
from eval_pipeline.production.scores import SessionGrade
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.traces.sessions import Session
from eval_pipeline.transcript import Turn


class RedactionKey(Record):
    key: str


def redactor_for(project: Project, store: Store) -> Redactor:
    """Without the store's key, nobody who sees a token in a mined case can test a guess at its value."""
    config, name = project.production(), keys.REDACTION_KEY
    store.create(name, RedactionKey(key=secrets.token_hex(16)))
    model = project.resolve(config.name_model) if config.name_model else None
    return Redactor(bytes.fromhex(store.get(name, RedactionKey).key), config.redact, model)


def safe_labels(redactor: Redactor, labels: dict[str, str]) -> dict[str, str]:
    """A user is known only by a keyed hash."""
    safe = {name: redactor.identifier(value) for name, value in labels.items() if name != "user.id"}
    return safe | ({"user": redactor.pseudonym(labels["user.id"])} if "user.id" in labels else {})


def _words_of(turn: Turn, reply_before: str) -> list[Any]:
    """An answer to "What is your password?" is put in a field of that name, where the redactor will know it."""
    field = field_asked_for(reply_before)
    asked = {field if field and is_only_the_value(turn.input) else "text": turn.input}
    calls = [[call.args, call.result, call.error] for call in turn.tool_calls]
    return [asked, turn.output, turn.asides, calls, {field: values_in(turn.input)} if field else None]


def _with_words(turn: Turn, words: list[Any]) -> Turn:
    """Built afresh, so that no field is kept unless it is named here."""
    asked, output, asides, parts, _ = words
    calls = [
        call.model_copy(update={"args": args, "result": result, "error": error})
        for call, (args, result, error) in zip(turn.tool_calls, parts, strict=True)
    ]
    facts = turn.model_dump(include={"calls_observed", "latency_s", "usage"})
    return Turn(input=next(iter(asked.values())), output=output, asides=asides, tool_calls=calls, **facts)


def redacted(redactor: Redactor, session: Session, marks: list[SessionGrade]) -> KeptSession:
    """All in one go, since a name that is plain in one place must go from the others, graders' reasons included."""
    transcript = session.transcript
    texts = [transcript.instructions, transcript.failure, transcript.error, *(mark.reason for mark in marks)]
    replies = ["", *(turn.output for turn in transcript.turns)][:-1]
    hidden = redactor.together(
        {
            "context": session.context,
            "turns": list(map(_words_of, transcript.turns, replies, strict=True)),
            "reasons": texts,
        }
    )
    instructions, failure, error, *reasons = hidden["reasons"]
    turns = [_with_words(turn, words) for turn, words in zip(transcript.turns, hidden["turns"], strict=True)]
    session_id = redactor.identifier(session.id)
    words = {"turns": turns, "instructions": instructions, "failure": failure, "error": error}
    asked = [[each.input for each in side] for side in (transcript.turns, turns)]
    return KeptSession(
        transcript=transcript.model_copy(update=words | {"case_id": session_id, "session_id": session_id}),
        ended_at=session.ended_at,
        context=hidden["context"],
        labels=safe_labels(redactor, session.labels),
        tools=session.tools,
        trace_ids=session.trace_ids,
        redacted=session.redacted or session.context != hidden["context"] or asked[0] != asked[1],
        marks=[mark.model_copy(update={"reason": reason}) for mark, reason in zip(marks, reasons, strict=True)],
        for_shadow=False,
    )
