"""People's names in free text. The model is slow, so it reads only around words that could be one."""

import re
from collections.abc import Container, Iterator

from eval_pipeline.privacy.name_model import NameModel
from eval_pipeline.privacy.personal_values import BLANK, PersonalValue

_PIECE = re.compile(rf"[\w\u0300-\u036f]+(?:(?:-|(?<=\b\w)['\u2019](?=\w\w\w))[^\W\d]+)?|{BLANK}+|[^\s*`|]|(?<=\w)\n")
_LETTERS = re.compile(r"[^\W\d_][^\d_]{1,39}")
_INITIAL = re.compile(r"[A-Z]\.|[B-HJ-Z](?: |$)")
_RELATIONS = (
    "wife husband partner daughter friend colleague neighbour neighbor mum mom mother dad father sister brother "
    "nan gran grandma grandad grandpa aunt auntie uncle cousin niece nephew boss boyfriend girlfriend fiance fiancee"
).split()
_NEVER = frozenset(_RELATIONS) | frozenset(
    "hi hello hey hiya dear thanks thank thx cheers regards ok okay yes yeah no please pls plz sorry i im ive id ll ve "
    "re don didn doesn isn wasn couldn dont cant didnt doesnt isnt wont thats whats ur lol btw asap tho gonna wanna "
    "dob sms pin eta faq vat hola hallo bonjour merci ciao gracias danke namaste "
    "tel mob "
    "surname cust sku url dhl courier mon tue tues wed thu thur thurs fri sat feb apr jul aug sep sept oct nov dec "
    "mr mrs ms mx miss dr prof sir madam team there all everyone customer support again and but so the oh".split()
)
PARTICLES = frozenset("van von der den de del della di da dos du la le bin ibn al el ter".split())
_ALSO_WORDS = frozenset("will may hope faith joy rose grace dawn summer rich pat sue art long young".split())
# The model takes some of these for first names. Makes that are people's names too, such as Ford, are left to it.
_CAR_MAKES = frozenset(
    "abarth acura audi bmw buick byd cadillac chevrolet chevy chrysler citroen citroën cupra dacia fiat honda hyundai "
    "infiniti isuzu jaguar jeep kia lexus maserati mazda mitsubishi nissan opel peugeot polestar porsche renault saab "
    "skoda škoda ssangyong subaru tesla toyota vauxhall volkswagen volvo vw".split()
)
_FOR_SALE = re.compile(r"(?i)\b(?:do you (?:have|sell|stock)|buy|bought|price of|how much is|pair of) \Z")
_TITLE = r"\b(?:(?:mrs?|mx|dr|prof|herr|frau|mme|señora?)\.?|(?-i:Ms\.?|Miss))"
_ANNOUNCED = re.compile(
    rf"(?i)(?:\b(?:my|first|last|full|his|her) name(?: is|['\u2019]s|:)|\bsurname(?: is|:)?|{_TITLE}) $"
)
_LABELLED = re.compile(r"(?im)(?:^|\b(?:customer|passenger|patient|guest|attn))(?: ?name)?(?<=\w):[ *]{1,4}\Z")
_HINTED = re.compile(
    r"(?i)\b(?:hi|hello|hey|dear|thanks|thank you|thx|cheers|regards|sincerely|best|wishes|this is|i am|i['\u2019]?m|"
    r"it['\u2019]?s|name|name is|called|courier|driver|engineer|tenant|agent|colleague|neighbou?r|"
    r"user|customer|under|attn)[\s,:!-]{1,6}\Z"
)
_SIGNED = re.compile(r"(?i)\b(?:hi|hello|dear|thanks|thank you|cheers|regards|sincerely|best,|wishes)[\s,!]{1,6}\Z")
_ADDRESSED = re.compile(
    r"(?i)\b(?:(?:sorry|thanks?|welcome|problem|worries|course|certainly|absolutely|morning|afternoon|evening|bye|"
    r"news|understand|all set|day)\b[^\n.!?,]{0,24},|i['\u2019]m|i am|call me) \Z"
)
_RELATED = re.compile(rf"(?i)\b(?:my|our|his|her|your) (?:{'|'.join(_RELATIONS)}|son),? \Z")
_ENDS_A_LETTER = re.compile(r"(?<![:\n])\n{1,3}[-~]? ?([^\W\d_]{2,20})(?: [^\W\d_]{1,20})?\s{0,3}\Z")
_ENDS = re.compile(r"(?: [A-Z][^\s\d,.!]{1,24}){0,2} ?(?:[,.!\n]|$)")
_ARTICLES = frozenset("a an the my your these those some any".split())
_OBJECTS = frozenset("it this me the my".split())
_OWNED = frozenset("family account booking reservation party household file case order".split())
_ENDINGS = re.compile(r"^(?:re|un|pre)(?=\w{4})|(?<=\w{4})(?:s|ed|d|ing|ly|able)$")
_CONTEXT = 4
_LONGEST_READ = 48
_NEARLY_AS_COMMON = 1.5
_GRAMMAR = 1_700
"""The vocabulary starts with characters, and then words such as `it` and `but`."""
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
    def __init__(self, text: str, model: NameModel, removed: Container[int]) -> None:
        self._text, self._model = text, model
        self._spans = [match.span() for match in _PIECE.finditer(text)]
        self._words = [text[start:end] for start, end in self._spans]
        self._removed = [start in removed for start, _ in self._spans]
        last_line = _ENDS_A_LETTER.search(text, max(len(text) - 60, 0))
        self._signature = last_line.start(1) if last_line else None
        self._possible = [self._could_be_a_name(at) for at in range(len(self._words))]

    def _before(self, at: int) -> str:
        start = self._spans[at][0]
        return self._text[max(start - 40, 0) : start]

    def _is_a_word(self, at: int) -> bool:
        word = self._words[at]
        return bool(_LETTERS.fullmatch(word)) and word.lower() not in _NEVER

    def _could_be_a_name(self, at: int) -> bool:
        if not self._is_a_word(at):
            return False
        word, previous = self._words[at], self._words[at - 1] if self._is_joined(at) else ""
        if word.lower() in _CAR_MAKES or previous.lower() in _CAR_MAKES:
            return bool(_ANNOUNCED.search(self._before(at if word.lower() in _CAR_MAKES else at - 1)))
        if not is_ordinary(word, self._model):
            # Capitals among words in lower case are an abbreviation or a booking code.
            return not word.isupper() or self._is_among_names_or_capitals(at)
        if not word.istitle():
            return self._completes_a_name(at)
        starts_a_sentence = at == 0 or self._words[at - 1] in '.!?:-"' or self._before(at).endswith("\n")
        return not starts_a_sentence or word.lower() in _ALSO_WORDS or bool(_HINTED.search(self._before(at)))

    def _completes_a_name(self, at: int) -> bool:
        """An everyday word beside a rare one, as in `will smithers` and `hannah green`."""
        word, ranks = self._words[at].lower(), self._model.ranks
        rank = ranks.get(word, 0)
        is_a_surname = rank > _GRAMMAR and ranks.get(word.capitalize(), _UNKNOWN) < _NEARLY_AS_COMMON * rank
        beside = [at + 1] * (word in _ALSO_WORDS) + [at - 1] * is_a_surname
        return any(
            self._is_joined(max(at, each))
            and self._is_a_word(each)
            and not self._words[each].istitle()
            and not is_ordinary(self._words[each], self._model)
            for each in beside
        )

    def _is_among_names_or_capitals(self, at: int) -> bool:
        before = self._before(at)
        if any(words.search(before) for words in (_ANNOUNCED, _LABELLED, _SIGNED)):
            return True
        beside = [each for each in (at - 1, at + 1) if 0 <= each < len(self._words) and self._words[each] != "ID"]
        return any(
            self._words[each] == "/"
            or (self._is_joined(max(at, each)) and (self._words[each][0].isupper() or self._removed[each]))
            for each in beside
        )

    def _as_read(self, at: int) -> str:
        """The model learnt from newspapers, so chat is given their capitals."""
        word = self._words[at]
        if self._removed[at]:
            return "John"
        if word == "\n":
            # Or a signature and the line below it would read as one long company name.
            return "."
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
        word = self._words[at]
        if not (self._possible[at] or word.lower() in _ALSO_WORDS or (word[0].isupper() and self._is_a_word(at))):
            return False
        before = self._before(at)
        if announced := _ANNOUNCED.search(before):
            could_be = word.lower() in _ALSO_WORDS or ("name" in announced[0].lower() and word.istitle())
            return self._possible[at] or could_be
        if not self._possible[at]:
            return score > 0.9 and word[0].isupper() and word.lower() not in _CAR_MAKES
        if _RELATED.search(before) or (word.istitle() and self._spans[at][0] == self._signature):
            return True
        is_called = _SIGNED.search(before) or (word.istitle() and _ADDRESSED.search(before))
        if (is_called and _ENDS.match(self._text, self._spans[at][1])) or (
            word[0].isupper() and _LABELLED.search(before)
        ):
            return True
        if _HINTED.search(before):
            return score > 0.15
        # With a capital that it never had, `mark it as done` reads like a name.
        is_a_verb = word in self._model.ranks and not _OBJECTS.isdisjoint(self._words[at + 1 : at + 2])
        return score > (0.7 if word.islower() else 0.5) and not is_a_verb

    def _is_joined(self, at: int) -> bool:
        """To the word before it."""
        return 0 < at < len(self._words) and self._text[self._spans[at - 1][1] : self._spans[at][0]] == " "

    def _leads_in(self, at: int, score: float) -> bool:
        """The model is often sure only of the surname."""
        if not self._is_a_word(at):
            return bool(_INITIAL.match(self._text, self._spans[at - (at > 0 and self._words[at] == ".")][0]))
        if not self._is_joined(at + 1):
            return False
        return score > 0.1 if self._possible[at] else self._words[at].lower() in PARTICLES

    def _end_of_name(self, first: int, scores: list[float]) -> int:
        end = first + 1
        while True:
            at = end
            # Over `van der`, an initial, or the slash in a ticket's SMITH/JO.
            while at < min(end + 4, len(self._words)) and self._is_a_link(at):
                at += 1
            if not (self._is_joined(at) or end < at < len(self._words)) or not self._possible[at]:
                return end + (at > end and bool(_INITIAL.match(self._text, self._spans[end][0])))
            if not (scores[at] > 0.1 or self._words[at][0].isupper() or self._is_unknown(at)):
                return end
            end = at + 1

    def _is_a_link(self, at: int) -> bool:
        word, before = self._words[at], self._words[at - 1]
        if word in "./":
            return before.isupper() and (len(before) == 1) == (word == ".")
        return self._is_joined(at) and (
            word.lower() in PARTICLES or (len(word) == 1 and word.isupper() and word != "I")
        )

    def _is_unknown(self, at: int) -> bool:
        return self._words[at].lower() not in self._model.ranks and self._words[at - 1].islower()

    def _is_a_brand(self, first: int, last: int) -> bool:
        """People take no article, and `the Ralph Lauren shirt` does."""
        if any(_HINTED.search(self._before(at)) for at in range(first + 1, last + 1)):
            return False
        after = self._words[last + 1].lower() if last + 1 < len(self._words) else ""
        has_an_article = first > 0 and self._words[first - 1].lower() in _ARTICLES
        return (has_an_article or bool(_FOR_SALE.search(self._before(first)))) and after not in _OWNED

    def names(self) -> Iterator[PersonalValue]:
        scores, done = self._scores(), 0
        for at in range(len(self._words)):
            if at >= done and self._starts_a_name(at, scores[at]):
                first = at
                while first > done and self._leads_in(first - 1, scores[first - 1]):
                    first -= 1
                done = self._end_of_name(at, scores)
                if not self._is_a_brand(first, done - 1):
                    yield PersonalValue(self._spans[first][0], self._spans[done - 1][1], "name")


def find_names(text: str, model: NameModel, removed: Container[int]) -> Iterator[PersonalValue]:
    """`removed` has the places of blanks that were names, since the rest of such a name may be beside them."""
    return _Text(text, model, removed).names()
