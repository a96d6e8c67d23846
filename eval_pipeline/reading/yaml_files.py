"""YAML read by the 1.2 rules, so that `no`, `off`, `007` and dates stay text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import MAX_DOCUMENT_BYTES, MAX_NESTING, MAX_YAML_NODES
from eval_pipeline.reading.text import read_text

_TAG = "tag:yaml.org,2002:"
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]{0,30}",
    "float": r"-?(0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]+)?|[1-9]e-[0-9]+",
    "merge": r"<<",
}


class WrittenFloat(float):
    """A number that remembers its spelling, for fields that turn out to be text (`1.50`)."""

    spelling: str


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(f"(?:{pattern})$")) for tag, pattern in _PLAIN_SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} appears twice", key.start_mark)
                seen.add(key.value)
                if key.tag != _TAG + "merge":
                    key.tag = _TAG + "str"
        return super().construct_mapping(node, deep)


def _construct_float(_: Any, node: yaml.ScalarNode) -> WrittenFloat:
    number = WrittenFloat(node.value)
    number.spelling = node.value
    return number


_Loader.add_constructor(_TAG + "float", _construct_float)


def _refuse_oversized(text: str) -> None:
    """Measure the document as its aliases would expand, before anything is built."""
    nodes = characters = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _Loader):
        problem = None
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, len(event.value))
            nodes, characters = nodes + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, characters))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = opened.pop()
            anchored[anchor] = (nodes - nodes_before, characters - characters_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                problem = f"the alias *{event.anchor} is not defined before this point"
            more_nodes, more_characters = anchored.get(event.anchor, (0, 0))
            nodes, characters = nodes + more_nodes, characters + more_characters
        if len(opened) > MAX_NESTING:
            problem = f"nested more than {MAX_NESTING} levels deep"
        if nodes > MAX_YAML_NODES or characters > MAX_DOCUMENT_BYTES:
            problem = "with its aliases expanded, the file is over the size limit"
        if problem:
            raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)  # type: ignore[arg-type]


@dataclass(frozen=True)
class YamlDocument:
    path: Path
    text: str
    value: Any

    def place(self, location: Sequence[str | int] = ()) -> str:
        """`file:line` of the deepest part of the location that exists. Parses again, so use it for errors."""
        node = yaml.compose(self.text, _Loader)
        line = 0
        for step in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node, line = value, key.start_mark.line
        return f"{self.path}:{line + 1}"


def parse_yaml(text: str, place: str) -> Any:
    try:
        _refuse_oversized(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: not valid YAML: {error.problem} {error.context or ''}".strip()) from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{place}: not valid YAML: {str(error).splitlines()[0]}") from error


def read_yaml(path: Path) -> YamlDocument:
    text = read_text(path)
    return YamlDocument(path, text, parse_yaml(text, str(path)))


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either YAML version would read as something other than text."""


for _tag, _pattern in _Loader.yaml_implicit_resolvers[None]:
    _Dumper.add_implicit_resolver(_tag, _pattern, None)


def dump_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
