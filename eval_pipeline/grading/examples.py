"""Judgments that people overruled, for showing to the judge beside its rubric."""

from pathlib import Path

from pydantic import RootModel, StrictBool

from eval_pipeline.reading.validation import FilledText, UserModel, validate
from eval_pipeline.reading.yaml_files import read_yaml


class Example(UserModel):
    grader: FilledText
    passed: StrictBool
    """What the person said."""
    note: str = ""
    conversation: FilledText


def read_examples(path: Path) -> tuple[Example, ...]:
    document = read_yaml(path)
    return tuple(validate(RootModel[list[Example]], document.value or [], document.place).root)
