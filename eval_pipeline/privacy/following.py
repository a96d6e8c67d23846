"""Finds again, wherever else it is written, a value that was found to be personal once."""

import re
from collections.abc import Iterator

from eval_pipeline.privacy.names import PARTICLES
from eval_pipeline.privacy.personal_values import BLANK, TOKEN, code

_WORD = re.compile(rf"[^\W_]+|{BLANK}")
_AS_A_NOUN = re.compile(r"(?i)\b(?:the|an?|your|our) $")
_NOT_FOLLOWED = PARTICLES | {"will", "may", "an", "do", "he", "so", "to", "the", "and", "can", "you"}
_PLACEHOLDERS = frozenset("none null unknown true false yes na notprovided".split())
_LONGEST = 200


class Followed:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._tokens: dict[str, str] = {}
        self._prefixes: set[str] = set()
        self._names: dict[str, str] = {}
        self._by_code: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._by_code)

    def add(self, value: str, token: str) -> None:
        """Case, spaces and punctuation are ignored, so `4111-1111` is found as `41111111`."""
        words = _WORD.findall(value.casefold())
        plain = "".join(words)
        if token.startswith("[name-"):
            self._names |= {word: f"[name-{code(self._key, word)}]" for word in words if len(word) > 1}
        elif (4 if plain.isdigit() else 3) <= len(plain) <= _LONGEST and plain not in _PLACEHOLDERS:
            self._tokens.setdefault(plain, token)
            self._prefixes.update(plain[:end] for end in range(1, len(plain) + 1))

    def add_tokens_in(self, text: str) -> None:
        """A token is all that is left of a value that was removed earlier, and it still tells that value."""
        for token in TOKEN.finditer(text):
            if token[2]:
                self._by_code.setdefault(token[2], token[0])

    def _word_token(self, word: re.Match[str]) -> str | None:
        plain = word[0].casefold()
        is_long = len(plain) > 3 and plain not in _PLACEHOLDERS
        token = self._names.get(plain) or (self._by_code.get(code(self._key, plain)) if is_long else None)
        if token and token.startswith("[name-") and word[0].islower():
            before = word.string[max(word.start() - 6, 0) : word.start()]
            # "I [name] check the [name]" would give away Will Price.
            return None if plain in _NOT_FOLLOWED or _AS_A_NOUN.search(before) else token
        return token

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Places in a text whose tokens are blanked, and the token for each."""
        words, done = list(_WORD.finditer(text)), 0
        for at, word in enumerate(words):
            if word.start() < done:
                continue
            plain, end, token = "", word.end(), None
            for last in range(at, len(words)):
                if (plain := plain + words[last][0].casefold()) not in self._prefixes:
                    break
                if plain in self._tokens:
                    end, token = words[last].end(), self._tokens[plain]
            if token := token or self._word_token(word):
                yield word.start(), (done := end), token
