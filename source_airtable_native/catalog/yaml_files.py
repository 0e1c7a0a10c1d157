"""Reads a YAML file, within limits on its size and nesting, and explains what is wrong with it."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ..errors import SettingsError

_LARGEST = 32 * 2**20  # bytes
_DEEPEST = 100
_NODE_BYTES = 8  # What a value counts as besides its text, so that many empty ones are bounded too.


class _TooLarge(Exception):
    """The file passes the limit on its size."""


def read_yaml(path: Path, yaml: YAML | None = None) -> Any:
    """The file's one document, as plain values unless another loader is given."""
    yaml = yaml or YAML(typ="safe", pure=True)
    yaml.max_depth = _DEEPEST
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise _TooLarge
        root = yaml.compose(content)
        if root is None:
            return None
        _measure(root, 1, {})
        return yaml.constructor.construct_document(root)
    except OSError as error:
        raise SettingsError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except _TooLarge:
        raise SettingsError(
            f"{path} is larger than the limit of {_LARGEST // 2**20} MB, counting each alias as what it "
            "stands for. Check that it is the right file, or divide it into several captures."
        ) from None
    except MaxDepthExceededError:
        raise SettingsError(
            f"{path} is nested deeper than the limit of {_DEEPEST} levels. Check its brackets and aliases."
        ) from None
    except MarkedYAMLError as error:
        raise SettingsError(_explain(path, content, error)) from None
    except (YAMLError, ValueError, TypeError, KeyError):
        raise SettingsError(
            f"Can't read {path} as YAML. Save it as UTF-8, and quote unusual values."
        ) from None


def _measure(node: Node, depth: int, measured: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The node's size and height with its aliases expanded, which is checked without expanding them."""
    if isinstance(node, ScalarNode):
        return _NODE_BYTES + len(node.value), 1
    if depth > _DEEPEST:
        raise MaxDepthExceededError
    if id(node) not in measured:
        children = (
            [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        )
        size = _NODE_BYTES
        height = 1
        for child in children:
            child_size, child_height = _measure(child, depth + 1, measured)
            size += child_size
            height = max(height, child_height + 1)
        if size > _LARGEST:
            raise _TooLarge
        if height > _DEEPEST:
            raise MaxDepthExceededError
        measured[id(node)] = size, height
    return measured[id(node)]


def _explain(path: Path, content: bytes, error: MarkedYAMLError) -> str:
    """Words for a syntax error. The library's own message quotes the file, and so perhaps the token."""
    problem = re.split(r" with value |, but (?:found|got) ['\"]..", str(error.problem))[0]
    marked = sorted(mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark)
    is_unclosed = "quoted" in str(error.context) or "flow" in str(error.context)
    where = f"{path}, line {marked[0] if is_unclosed else marked[-1]}"

    # A non-breaking space after a colon shows only on the next line.
    lines = content.split(b"\n")[: marked[-1]]
    for number, line in enumerate(lines, 1):
        if number >= marked[0] - 1 and "\xa0".encode() in line:
            return f"{path}, line {number}: there is a non-breaking space. Type a plain one instead."
    if "\\t" in problem:
        return f"{where}: there is a tab. Use spaces instead."
    if "alias" in f"{error.context} {problem}":
        return f'{where}: a value starts with *. Put it in quotes, as in schedule: "*/5 * * * *".'
    if "duplicate key" in problem:
        return f"{where}: {problem}. Keep only one."
    return (
        f"{where}: {problem}. Check the indentation and colons there, and put a formula or other unusual "
        "value in quotes."
    )
