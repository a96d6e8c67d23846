"""Takes personal data and credentials out of production text before anything is stored."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.production.personal_data import PATTERNS, is_personal
from eval_pipeline.reading.patterns import substitute
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.traces.pieces import Content, Piece
from eval_pipeline.transcript import as_json, decode_if_json

_TOKEN = re.compile(r"\[[a-z]+-[a-p]{8}\]")
_FOLLOWED_TOKEN = re.compile(r"\[(?:name|private)-([a-p]{8})\]")
_WORD = re.compile(r"\w+")
_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
_SHORTEST_FOLLOWED = 3
_MOST_WORDS_FOLLOWED = 4


class _Key(Record):
    key: str


def redaction_key(store: Store) -> bytes:
    """Without it, nobody who sees a token in a mined case can test a guess at its value."""
    store.create("production/redaction-key.json", _Key(key=secrets.token_hex(16)))
    return bytes.fromhex(store.get("production/redaction-key.json", _Key).key)


def _code(key: bytes, value: str) -> str:
    """Equal values get equal codes, so graders can still follow them."""
    plain = re.sub(r"\D", "", value)[-9:] if re.fullmatch(r"[\d ().+-]{9,}", value) else value.casefold()
    return hashlib.blake2s(plain.encode(), key=key, digest_size=4).hexdigest().translate(_LETTERS)


def _replace(key: bytes, kind: str, match: Any) -> str:
    start, end = match.span(kind if kind in match.re.groupindex else 0)
    value = match.string[start:end]
    # A name is taken word by word, so that either part is known when it comes up alone.
    parts = [] if _TOKEN.match(value) else value.split() if kind == "name" else [value]
    tokens = " ".join(f"[{kind}-{_code(key, part)}]" for part in parts) or value
    return f"{match.string[match.start() : start]}{tokens}{match.string[end : match.end()]}"


def _by_pattern(key: bytes, text: str) -> str:
    for kind, pattern in PATTERNS:
        text = pattern.sub(partial(_replace, key, kind), text)
    return text


# Tool results repeat the same short keys and values over and over.
_short_by_pattern = lru_cache(maxsize=20_000)(_by_pattern)


def _hide(key: bytes, extra: Sequence[str], value: Any, parent: str = "", personal: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            _hide(key, extra, name): _hide(key, extra, child, name, personal or is_personal(name, parent))
            for name, child in value.items()
        }
    if isinstance(value, list):
        return [_hide(key, extra, child, parent, personal) for child in value]
    if personal and value not in (None, "", True, False):
        text = _by_pattern(key, str(value))
        if not _TOKEN.sub("", text).strip():
            return text
        parts = str(value).split() if "name" in parent.lower() else [str(value)]
        return " ".join(f"[private-{_code(key, part)}]" for part in parts)
    if not isinstance(value, str):
        return value
    if (decoded := decode_if_json(value)) is not value:
        hidden = _hide(key, extra, decoded, parent)
        return value if hidden == decoded else as_json(hidden)
    for pattern in extra:
        value = substitute(pattern, partial(_replace, key, "private"), value)
    return (_short_by_pattern if len(value) < 100 else _by_pattern)(key, scrub(value))


def _followed_spans(key: bytes, codes: set[str], text: str) -> Iterator[tuple[int, int, str]]:
    words, done = [match.span() for match in _WORD.finditer(_TOKEN.sub(lambda token: " " * len(token[0]), text))], 0
    for at, (start, _) in enumerate(words):
        for _, end in reversed(words[at : at + _MOST_WORDS_FOLLOWED]):
            if start >= done and end - start >= _SHORTEST_FOLLOWED and (code := _code(key, text[start:end])) in codes:
                yield start, end, code
                done = end


def _follow(key: bytes, codes: set[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _follow(key, codes, child) for name, child in value.items()}
    if isinstance(value, list):
        return [_follow(key, codes, child) for child in value]
    if not isinstance(value, str):
        return value
    parts, done = [], 0
    for start, end, code in _followed_spans(key, codes, value):
        parts += [value[done:start], f"[private-{code}]"]
        done = end
    return "".join([*parts, value[done:]])


def _rewrite(piece: Piece, change: Callable[[Any], Any]) -> None:
    asked = (piece.context, piece.content and piece.content.prompt)
    piece.context, piece.error = change(piece.context), change(piece.error)
    if piece.content:
        piece.content = Content(**{name: change(value) for name, value in piece.content})
    piece.redacted |= asked != (piece.context, piece.content and piece.content.prompt)


def redact(pieces: list[Piece], key: bytes, extra: Sequence[str] = ()) -> None:
    """In place, and safe to repeat."""
    for piece in pieces:
        _rewrite(piece, partial(_hide, key, extra))
        if (user := piece.labels.pop("user.id", None)) is not None:
            piece.labels["user"] = hashlib.blake2s(user.encode(), key=key, digest_size=8).hexdigest()
    # A name or field found once is removed wherever else it appears. It is known by its code, which
    # is all that is left of it if it came in an earlier read.
    if codes := {code for piece in pieces for code in _FOLLOWED_TOKEN.findall(piece.model_dump_json())}:
        for piece in pieces:
            _rewrite(piece, partial(_follow, key, codes))
