"""The model that tells people's names from other words, and where it comes from."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from eval_pipeline.common.errors import InfrastructureError, describe

MODEL = "dslim/bert-base-NER"
REVISION = "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc"
FILES = ("config.json", "vocab.txt", "model.safetensors")
_MOST_PIECES = 8
_loading = threading.Lock()


class NameModel:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer, models, pre_tokenizers

        from eval_pipeline.privacy.bert import TokenClassifier

        self._classifier = TokenClassifier(folder)
        self._person = [self._classifier.labels.index(label) for label in ("B-PER", "I-PER")]
        words = (folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
        self.ranks = {word: rank for rank, word in enumerate(words)}
        """The words that the model knows whole, with their case. The commoner a word, the lower its rank."""
        tokenizer = Tokenizer(models.WordPiece(self.ranks))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._tokenizer = tokenizer.compile()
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
            "and set production.name_model to that folder."
        ) from error


def load_name_model(folder: Path | None) -> NameModel:
    with _loading:
        return _load(folder)
