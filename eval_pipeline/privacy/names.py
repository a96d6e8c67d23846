"""People's names in free text. The model is slow, so it reads only around words that could be one."""

import re
from collections.abc import Iterator

from eval_pipeline.privacy.findings import BLANK, Finding
from eval_pipeline.privacy.name_model import NameModel

_PIECE = re.compile(rf"[\w\u0300-\u036f]+(?:(?:-|(?<=\b\w)['\u2019](?=\w\w\w))[^\W\d]+)?|{BLANK}+|[^\s*`|]")
_NEVER = frozenset(
    "hi hello hey hiya dear thanks thank thx cheers regards ok okay yes yeah no please pls plz sorry i im ive id ll ve "
    "re don didn doesn isn wasn couldn dont cant didnt doesnt isnt wont thats whats ur lol btw asap tho gonna wanna "
    "mr mrs ms mx miss dr prof sir madam team there all everyone customer support again and but so the oh".split()
)
PARTICLES = frozenset("van von der den de del della di da dos du la le bin ibn al el ter".split())
_TITLE = r"\b(?:(?:mrs?|mx|dr|prof|herr|frau|mme|señora?)\.?|(?-i:Ms\.?|Miss))"
_ANNOUNCED = re.compile(
    rf"(?i)(?:\b(?:my|first|last|full|his|her) name(?: is|['\u2019]s|:)|\bsurname(?: is|:)?|{_TITLE}) $"
)
_HINTED = re.compile(
    r"(?i)\b(?:hi|hello|hey|dear|thanks|thank you|thx|cheers|regards|sincerely|best|wishes|this is|i am|i['\u2019]?m|"
    r"it['\u2019]?s|name|name is|called|wife|husband|partner|son|daughter|under|attn)[\s,:!-]{1,6}$"
)
_SIGNED = re.compile(r"(?i)\b(?:hi|hello|dear|thanks|thank you|cheers|regards|sincerely|best|wishes)[\s,!]{1,6}$")
_ENDS = re.compile(r" ?(?:[,.!\n]|$)")
_ARTICLES = frozenset("a an the my your these those some any".split())
_OWNED = frozenset("family account booking reservation party household file case order".split())
_ENDINGS = re.compile(r"^(?:re|un|pre)(?=\w{4})|(?<=\w{4})(?:s|ed|d|ing|ly|able)$")
_CONTEXT = 4
_LONGEST_READ = 48
_UNKNOWN = 10**6


def is_ordinary(word: str, model: NameModel) -> bool:
    """Whether the word is mostly written in lower case, as `price` is and `mark` is not."""
    lower = word.lower()
    if lower in _NEVER:
        return True
    if lower in model.ranks:
        return model.ranks[lower] < model.ranks.get(lower.capitalize(), _UNKNOWN)
    if "-" in lower:
        return all(is_ordinary(part, model) for part in lower.split("-"))
    return lower.capitalize() not in model.ranks and _ENDINGS.sub("", lower) in model.ranks


class _Text:
    def __init__(self, text: str, model: NameModel) -> None:
        self._text, self._model = text, model
        self._spans = [match.span() for match in _PIECE.finditer(text)]
        self._words = [text[start:end] for start, end in self._spans]
        self._possible = [self._could_be_a_name(at) for at in range(len(self._words))]

    def _before(self, at: int) -> str:
        start = self._spans[at][0]
        return self._text[max(start - 24, 0) : start]

    def _is_a_word(self, at: int) -> bool:
        word = self._words[at]
        letters = word[0].isalpha() and not any(each.isdigit() or each == "_" for each in word)
        return letters and 1 < len(word) <= 40 and word.lower() not in _NEVER

    def _could_be_a_name(self, at: int) -> bool:
        if not self._is_a_word(at):
            return False
        word = self._words[at]
        if not is_ordinary(word, self._model):
            return True
        starts_a_sentence = at == 0 or self._words[at - 1] in '.!?:-"' or self._before(at).endswith("\n")
        return word.istitle() and (not starts_a_sentence or bool(_HINTED.search(self._before(at))))

    def _as_read(self, at: int) -> str:
        """The model learnt from newspapers, so chat is given their capitals."""
        word = self._words[at]
        if self._possible[at]:
            return word.title() if word.islower() or (word.isupper() and len(word) > 2) else word
        if word[0] == BLANK or (len(word) > 3 and any(map(str.isdigit, word))):
            # Sentences that differ only in an id are then read once.
            return "it" if word[0] == BLANK else "10"
        return word if word in self._model.ranks and (len(word) == 1 or not word.isupper()) else word.lower()

    def _windows(self) -> Iterator[range]:
        start = end = 0
        for at in (at for at, possible in enumerate(self._possible) if possible):
            if at - _CONTEXT > end or at + _CONTEXT - start >= _LONGEST_READ or not end:
                yield range(start, end)
                start = max(at - _CONTEXT, 0)
            end = min(at + _CONTEXT + 1, len(self._words))
        yield range(start, end)

    def _scores(self) -> list[float]:
        scores = [0.0] * len(self._words)
        for window in filter(None, self._windows()):
            for at, score in zip(window, self._model.person_scores(tuple(map(self._as_read, window))), strict=True):
                scores[at] = max(scores[at], score)
        return scores

    def _starts_a_name(self, at: int, score: float) -> bool:
        if not self._is_a_word(at):
            return False
        before, word = self._before(at), self._words[at]
        if _ANNOUNCED.search(before):
            return (
                self._possible[at]
                or word.capitalize() in self._model.ranks
                and bool(
                    "name" in before.lower() and word.lower() not in ("not", "on", "in", "wrong", "spelled", "missing")
                )
            )
        if not self._possible[at]:
            return score > 0.9 and word[0].isupper()
        if word[0].isupper() and _SIGNED.search(before) and _ENDS.match(self._text, self._spans[at][1]):
            return True
        return score > (0.15 if _HINTED.search(before) else 0.7 if word.islower() else 0.5)

    def _continues(self, at: int, score: float) -> bool:
        if at >= len(self._words) or self._text[self._spans[at - 1][1] : self._spans[at][0]] != " ":
            return False
        if self._words[at].lower() in PARTICLES:
            return self._continues(at + 1, 1.0) if at + 1 < len(self._words) and score < 1.0 else True
        return self._possible[at] and (score > 0.1 or self._words[at].istitle() or self._is_unknown(at))

    def _is_unknown(self, at: int) -> bool:
        return self._words[at].lower() not in self._model.ranks and self._words[at - 1].islower()

    def _is_a_brand(self, first: int, last: int) -> bool:
        """People take no article, and `the Ralph Lauren shirt` does."""
        after = self._words[last + 1].lower() if last + 1 < len(self._words) else ""
        return first > 0 and self._words[first - 1].lower() in _ARTICLES and after not in _OWNED

    def names(self) -> Iterator[Finding]:
        scores, done = [*self._scores(), 0.0], 0
        for first in range(len(self._words)):
            if first >= done and self._starts_a_name(first, scores[first]):
                done = first + 1
                while self._continues(done, scores[done]):
                    done += 1
                if not self._is_a_brand(first, done - 1):
                    yield Finding(self._spans[first][0], self._spans[done - 1][1], "name")


def find_names(text: str, model: NameModel) -> Iterator[Finding]:
    return _Text(text, model).names()
