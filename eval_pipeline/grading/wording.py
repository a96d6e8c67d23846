"""Reads a reply as a person would: through Markdown and line breaks, and by whole words and numbers."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from eval_pipeline.reading.patterns import search

# Scripts in which a word can begin with no space before it: Hebrew, Arabic, South-East Asian and CJK.
_UNSPACED = "\u0590-\u06ff\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_CJK = "\u3000-\u9fff"
_UNIFORM = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2212", "''\"\"----", "\u200b\u200c\u200d\u2060\ufeff\u00ad"
)
_BREAKS = re.compile(r"<br ?/?>|\\\n|^[ \t]*(?:> ?)+", re.I | re.M)
_EMPHASIS = re.compile(
    r"`+|~~|</?(?:b|i|u|em|strong|code)>|(?<![^\W_])_+|_+(?![^\W_])|\\(?=[!-/:-@\[-`{-~])"
    r"|\*{2,}|(?<![\d ])\*|\*(?![\d ])|(?<= )\*(?=\d)|(?<=\d)\*(?= )"
)
_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_LINK = re.compile(r"\[([^\[\]]{1,300})\]\([^()\s]{1,2000}\)")
# Spelled so that a number stands apart: after a currency's code, and in a list with no spaces.
_CURRENCY_CODE = re.compile(r"\b(gbp|usd|eur|cad|aud|chf|jpy|inr)(?=\d)")
_NUMBER_LIST = re.compile(r"(?<![\d,])\d+(?:,\d+){2,}")
_PADDED_HOUR = re.compile(r"(?<![\d:])0(?=\d:\d\d)")
_PADDED_SUM = re.compile(r"([£$€]\d+)(?:\.00?|(\.\d)0)(?!\d)")
SUM_OF_MONEY = re.compile(r"[£$€]\d(?:[\d,]*\d)?(?:\.\d+)?")
_PROSE = re.compile(r"\b[^\W\d_]+(?:[ '][^\W\d_]+){2,}|[^\x00-\u024f\W]{2,}")
_SPACES = re.compile(rf"((?<=[{_CJK}])[^\S\n]*\n\s*(?=[{_CJK}]))|\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n+")
_ENGLISH = frozenset(
    "the i you your it is are be been has have had to of and for that this with will would can could not we our my "
    "they their there here all but if at from about on now just sorry thanks thank please done yes what how "
    "success successful were both sent went never again any some more new its them which when then than by or "
    "get".split()
)
_LEAST_ENGLISH_SHARE = 0.15


def _spaced(text: str) -> str:
    return _SPACES.sub(lambda match: "" if match[1] else " ", text)


def _uniform(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_UNIFORM)


def _unmarked(text: str) -> str:
    return _EMPHASIS.sub("", _BREAKS.sub(" ", _uniform(text)).replace("\\_", "_"))


def as_read(text: str) -> str:
    """One line, without Markdown emphasis."""
    return _spaced(_unmarked(text))


def sentences(text: str) -> list[str]:
    """In lower case. A line break ends one only before a capital or a list item, since text is often wrapped."""
    unwrapped = re.sub(r"\n(?=[a-z])", " ", _unmarked(text))
    return [each for part in _SENTENCE_END.split(unwrapped) if (each := _spaced(part).strip().casefold())]


def is_foreign(text: str) -> bool:
    """Whether it has words, and too few of them are English for the phrase-based graders to read it."""
    words = re.findall(r"[^\W\d_]+(?:'\w+)?", as_read(text).casefold())
    english = sum(
        word.partition("'")[0] in _ENGLISH or (word.isascii() and word.endswith(("n't", "ed", "ing", "ly")))
        for word in words
    )
    return english < _LEAST_ENGLISH_SHARE * len(words)


def is_foreign_prose(text: str) -> bool:
    """As `is_foreign`, but going only by runs of words, so that a list of data or a lone word is of no language."""
    return is_foreign(" ".join(_PROSE.findall(_unmarked(text))))


def _comparable(text: str) -> str:
    text = _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text.casefold()).replace(" %", "%")
    text = _PADDED_SUM.sub(r"\1\2", _PADDED_HOUR.sub("", text))
    return _NUMBER_LIST.sub(lambda match: match[0].replace(",", ", "), _CURRENCY_CODE.sub(r"\1 ", text))


def _continues_a_word(character: str) -> bool:
    in_a_word = character.isalnum() or unicodedata.category(character).startswith("M")
    return in_a_word and not re.match(f"[{_UNSPACED}]", character)


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> re.Pattern[str]:
    start = r"(?<!\d[.,])(?<!\W\.)(?<![\s(]-)" if phrase[0].isdigit() else ""
    if not phrase[-1].isdigit():
        return re.compile(start + re.escape(phrase))
    # Zeros after the point leave the number what it was.
    zeros = "0*" if re.search(r"\.\d+$", phrase) else r"(?:[.,]00?)?"
    return re.compile(rf"{start}{re.escape(phrase)}{zeros}(?![.,]?\d|k\b|bn\b)")


def _finds(phrase: str, text: str) -> Iterator[re.Match[str]]:
    position = 0
    while match := _pattern(phrase).search(text, position):
        position = match.start() + 1
        if not (match.start() and _continues_a_word(phrase[0]) and _continues_a_word(text[match.start() - 1])):
            yield match


def has_phrase(text: str, phrase: str) -> bool:
    """It must begin at a word's start, and a number at either end must be the whole number. Case is ignored."""
    written = _spaced(_uniform(phrase))
    # A phrase with Markdown of its own is about that Markdown.
    forms = map(as_read, {text, _LINK.sub(r"\1", text)}) if as_read(phrase) == written else [_spaced(_uniform(text))]
    return not written or any(any(_finds(_comparable(written), _comparable(form))) for form in forms)


def search_as_read(pattern: str, text: str) -> str | None:
    """A user's pattern, in any case, in the text as it is written or as it reads."""
    written = search(f"(?i){pattern}", text)
    return search(f"(?i){pattern}", as_read(text)) if written is None else written
