"""Reading a YAML file as plain data. Every value stays text until its reader gives it a type."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from .errors import InputFileError, first_line

MOST_BYTES = 100_000
MOST_DEPTH = 10
MOST_VALUES = 5000  # Counted after aliases are expanded.
NULLS = ("", "~", "null", "Null", "NULL")


def read_yaml(path: Path) -> dict[str, Any]:
    """Nested dictionaries and lists of text, with None for what is left empty."""
    if path.stat().st_size > MOST_BYTES:
        raise InputFileError(f"{path}: a YAML file may have at most {MOST_BYTES:,} bytes")
    content = path.read_bytes()
    try:
        _check_depth(content)
        root = yaml.compose(content, yaml.BaseLoader)
        document = root and _plain(root, 0, count(1))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        hint = "; use spaces, not tabs" if r"'\t'" in problem else ""
        raise InputFileError(f"{path}{line}: {problem}{hint}") from error
    except yaml.YAMLError as error:
        raise InputFileError(f"{path} is not UTF-8 text: {first_line(error)}") from error
    if not isinstance(document, dict):
        raise InputFileError(f"{path}: expected lines of 'key: value', and this file has none")
    return document


def _check_depth(content: bytes) -> None:
    """The parser does not recurse, so it can vouch for a file before the composer, which does."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise _refusal(f"nested more than {MOST_DEPTH} deep", event)


def _plain(node: yaml.Node, depth: int, values: Iterator[int]) -> Any:
    if next(values) > MOST_VALUES or depth > MOST_DEPTH:
        raise _refusal(
            f"more than {MOST_VALUES:,} values or {MOST_DEPTH} levels, with aliases expanded", node
        )
    if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
        raise _refusal(f"this file is plain data and takes no tag such as {node.tag}", node)
    if isinstance(node, yaml.ScalarNode):
        return None if node.value in NULLS and not node.style else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, depth + 1, values) for item in node.value]
    mapping = {}
    for key_node, value_node in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            raise _refusal("a key must be a word", key_node)
        if key_node.value.lower() in mapping:
            raise _refusal(f"'{key_node.value}' is set twice", key_node)
        mapping[key_node.value.lower()] = _plain(value_node, depth + 1, values)
    return mapping


def _refusal(problem: str, place: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)
