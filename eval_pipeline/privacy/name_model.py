"""The model that tells people's names from other words, and where it comes from."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from eval_pipeline.errors import InfrastructureError, describe

MODEL = "dslim/distilbert-NER"
REVISION = "dfa2838a127384aabb82ed7719e16dab84c42a2a"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
_MOST_PIECES = 8
_loading = threading.Lock()


class NameModel:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        from eval_pipeline.privacy.distilbert import TokenClassifier

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._classifier = TokenClassifier(folder)
        self._person = [self._classifier.labels.index(label) for label in ("B-PER", "I-PER")]
        self.ranks: dict[str, int] = self._tokenizer.get_vocab()
        """The words that the model knows whole, with their case. The commoner a word, the lower its rank."""
        self.person_scores = lru_cache(maxsize=20_000)(self._person_scores)

    def _pieces(self, word: str) -> Sequence[int]:
        text = word.encode(errors="replace").decode()
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)[:_MOST_PIECES] or [self.ranks["[UNK]"]]

    def _person_scores(self, words: tuple[str, ...]) -> tuple[float, ...]:
        """For each of at most 60 words, the probability that it is part of a person's name."""
        tokens, firsts = [self.ranks["[CLS]"]], []
        for word in words:
            firsts.append(len(tokens))
            tokens += self._pieces(word)
        found = self._classifier.probabilities([*tokens, self.ranks["[SEP]"]])
        return tuple(found[firsts][:, self._person].sum(axis=1).tolist())


def _from_the_hub() -> Path:
    from huggingface_hub import hf_hub_download

    # With a commit as the revision, a file that is already here costs no request.
    paths = [hf_hub_download(MODEL, name, revision=REVISION) for name in FILES]
    return Path(paths[0]).parent


@cache
def _load(folder: Path | None) -> NameModel:
    try:
        return NameModel(folder or _from_the_hub())
    except Exception as error:
        raise InfrastructureError(
            f"Cannot load {MODEL} from {folder or 'Hugging Face'}, and text is not kept with people's names in it: "
            f"{describe(error)}\nOn a machine that reaches Hugging Face, run "
            f"`hf download {MODEL} {' '.join(FILES)} --revision {REVISION} --local-dir FOLDER`, "
            "and name that folder as the redaction model's in the config."
        ) from error


def load_name_model(folder: Path | None) -> NameModel:
    with _loading:
        return _load(folder)
