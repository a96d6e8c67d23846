"""Takes personal data and credentials out of text before it is stored."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from eval_pipeline.privacy.checked_numbers import find_numbers
from eval_pipeline.privacy.fields import PERSONAL_KINDS, REFERENCE, ROLE, THING, find_printed_fields
from eval_pipeline.privacy.following import Followed
from eval_pipeline.privacy.json_text import KEY, change_texts
from eval_pipeline.privacy.name_model import load_name_model
from eval_pipeline.privacy.names import find_names, is_ordinary
from eval_pipeline.privacy.personal_values import BLANK, TOKEN, PersonalValue, code, without_tokens
from eval_pipeline.privacy.phrases import find_phrases
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.privacy.session_ids import is_harmless
from eval_pipeline.reading.patterns import substitute

_SESSION_TOKEN = re.compile(r"session-[\da-f]{24}")
_VALUE = re.compile(rf"[^\s{BLANK}](?:[^{BLANK}]*[^\s{BLANK}])?")
_NAME_PART = re.compile(rf"[^\s,{BLANK}]+")
_FULL_NAME = re.compile(r"[^\d\s]{1,30}(?: [^\d\s]{1,30}){1,3}")
_FIELD_NAME = re.compile(r"[a-z]+(?:[A-Z_][a-z]*)*")
_CODE = re.compile(r"[A-Z\d ./-]{1,40}")
_LONGEST_SHORT = 300
_LONGEST_THING = 60
_MOST_ROUNDS = 6


def _replaced(text: str, tokens: Iterable[tuple[int, int, str]]) -> str:
    parts, done = [], 0
    for start, end, token in tokens:
        parts += [text[done:start], token]
        done = end
    return "".join([*parts, text[done:]])


def _apart(findings: Iterable[PersonalValue]) -> Iterator[PersonalValue]:
    """In order. Of two that overlap, the later one keeps only what the earlier does not cover."""
    done = 0
    for start, end, kind in sorted(findings, key=lambda each: (each.start, -each.end)):
        if end > done:
            yield PersonalValue(max(start, done), done := end, kind)


def _is_one_of(things: set[str], name: str) -> bool:
    """A make and its model are often two fields."""
    return name.casefold() in things or things.issuperset(name.casefold().split())


class Redactor:
    """Thread-safe. The model for names is loaded by the first call of `together`."""

    def __init__(self, key: bytes, extra_patterns: Sequence[str] = (), model_folder: Path | None = None) -> None:
        self._key, self._extra_patterns, self._model_folder = key, tuple(extra_patterns), model_folder
        # Keys and values repeat in their thousands, and a system prompt in every session.
        self._in_short = lru_cache(maxsize=20_000)(self._findings)
        self._in_long = lru_cache(maxsize=64)(self._findings)

    def together(self, value: Any) -> Any:
        """One JSON value with the same shape.

        What is found to be personal anywhere in it is removed everywhere in it.
        """
        load_name_model(self._model_folder)
        # What the fields and patterns give away, the model need not read.
        value = self._round(value, with_model=False)
        # Taking one value out can show up its neighbour, so this goes on until a repeat would change nothing.
        for _ in range(_MOST_ROUNDS):
            value, before = self._round(value, with_model=True), value
            if value == before:
                break
        return value

    def identifier(self, text: str) -> str:
        """A session id: itself if plainly harmless, else a stable token that is safe in a shell and a file name."""
        if _SESSION_TOKEN.fullmatch(text) or (is_harmless(text) and scrub(text) == text and not any(self._extra(text))):
            return text
        return (
            f"session-{hashlib.blake2s(text.encode(errors='surrogatepass'), key=self._key, digest_size=12).hexdigest()}"
        )

    def pseudonym(self, text: str) -> str:
        """Always a keyed hash."""
        return hashlib.blake2s(text.encode(errors="surrogatepass"), key=self._key, digest_size=8).hexdigest()

    def _round(self, value: Any, with_model: bool) -> Any:
        things: set[str] = set()
        change_texts(value, partial(self._note_things, things))
        followed = Followed(self._key)
        value = change_texts(value, partial(self._hide, followed, things, with_model))
        return change_texts(value, partial(self._follow, followed)) if followed else value

    def _extra(self, text: str) -> list[PersonalValue]:
        found = []

        def note(match: Any) -> str:
            start, end = match.span("private" if "private" in match.re.groupindex else 0)
            found.append(PersonalValue(start, end, "private"))
            return ""

        for pattern in self._extra_patterns:
            substitute(pattern, note, text)
        return [each for each in found if each.end > each.start]

    def _findings(self, text: str, field: str | None, with_model: bool) -> tuple[PersonalValue, ...]:
        plain = without_tokens(text)
        found = self._extra(plain)
        if field in (REFERENCE, THING) and _CODE.fullmatch(text):
            return tuple(_apart(found))
        found += [*find_phrases(plain), *find_printed_fields(plain), *find_numbers(plain)]
        # A card field may hold `visa`, and a phone field a product.
        if field in PERSONAL_KINDS and (field not in ("card", "phone") or sum(map(str.isdigit, plain)) >= 4):
            found.append(PersonalValue(0, len(plain), field))
        if field == ROLE and _FULL_NAME.fullmatch(plain) and plain.istitle():
            found.append(PersonalValue(0, len(plain), "name"))
        found = list(_apart(found))
        is_no_name = (field == THING and len(text) <= _LONGEST_THING) or (field == KEY and _FIELD_NAME.fullmatch(text))
        if with_model and not is_no_name:
            rest = _replaced(plain, ((start, end, BLANK * (end - start)) for start, end, _ in found))
            removed = {token.start() for token in TOKEN.finditer(text) if token[1] == "name"}
            found += find_names(rest, load_name_model(self._model_folder), removed)
        return tuple(sorted(found))

    @staticmethod
    def _note_things(things: set[str], text: str, field: str | None) -> str:
        if field == THING and len(text) <= _LONGEST_THING:
            words = text.casefold().split()
            things.update(
                [" ".join(words)], (" ".join(words[at : at + size]) for size in (2, 3) for at in range(len(words) - 1))
            )
        return text

    def _hide(self, followed: Followed, things: set[str], with_model: bool, text: str, field: str | None) -> str:
        text = scrub(text)
        if with_model and followed and len(text) <= _LONGEST_SHORT:
            # A name that the model found in the question need not be read again in the answer.
            text = self._follow(followed, text, field)
        find = self._in_short if len(text) <= _LONGEST_SHORT else self._in_long
        plain, tokens = without_tokens(text), []
        for start, end, kind in find(text, field, with_model):
            if kind == "name" and field != "name" and with_model and _is_one_of(things, text[start:end]):
                continue
            # A name is taken word by word, so that either part is known when it comes up alone.
            for part in (_NAME_PART if kind == "name" else _VALUE).finditer(plain, start, end):
                if any(map(str.isalnum, part[0])):
                    tokens.append((*part.span(), f"[{kind}-{code(self._key, part[0])}]"))
                    followed.add(part[0], tokens[-1][2])
        text = _replaced(text, tokens)
        followed.add_tokens_in(text)
        return text

    def _follow(self, followed: Followed, text: str, field: str | None) -> str:
        found = followed.find(without_tokens(text))
        if field == KEY and _FIELD_NAME.fullmatch(text):
            # A customer called Price leaves the field `price` its name.
            model = load_name_model(self._model_folder)
            found = (each for each in found if not is_ordinary(text[each[0] : each[1]], model))
        return _replaced(text, found)
