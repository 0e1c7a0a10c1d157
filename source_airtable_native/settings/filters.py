"""Reads a user's `filter_by_formula`, as far as is needed to use it safely."""

import re
from collections.abc import Callable

_LONGEST = 100_000  # characters

_FIELD = r"\{(?:[^}\\]|\\.)*\}"
_TEXT = r'"(?:[^"\\]|\\.)*"' + r"|'(?:[^'\\]|\\.)*'"
_BARE_NAME = r"\b[^\W\d]\w*\b(?!\s*\()"
_STRAY = r"""["'{}\\“”‘’„]|/\*|//"""

_LITERAL = re.compile(f"{_FIELD}|{_TEXT}", re.DOTALL)
_LITERAL_OR_STRAY = re.compile(f"{_FIELD}|{_TEXT}|(?P<stray>{_STRAY})", re.DOTALL)
_NAME_OR_TEXT = re.compile(f"(?P<field>{_FIELD})|(?P<text>{_TEXT})|{_BARE_NAME}", re.DOTALL)
_CLOCK_FUNCTION = re.compile(r"\b(NOW|TODAY|TONOW|FROMNOW)\s*\(", re.IGNORECASE)


def check_formula(formula: str) -> str:
    """Accepts only one whole expression, because it goes into parentheses beside our own conditions."""
    if len(formula) > _LONGEST:
        raise ValueError(f"the formula is longer than the limit of {_LONGEST:,} characters. Shorten it")
    for part in _LITERAL_OR_STRAY.finditer(formula):
        if part["stray"]:
            raise ValueError(
                f"the formula has a stray {part[0]}. Close every text and {{field}}, and use straight quotes"
            )
    if not _is_one_expression(_LITERAL.sub("0", formula)):
        raise ValueError("the formula is not one whole expression. Check its parentheses and commas")
    return formula


def _is_one_expression(code: str) -> bool:
    depth = 0
    for character in code:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        if depth < 0 or (character == "," and depth == 0):
            return False
    return depth == 0


def with_field_ids(formula: str, find_field_id: Callable[[str], str | None]) -> str:
    """Replaces each `{name}` and each bare name for which `find_field_id` knows an id."""

    def replacement(match: re.Match[str]) -> str:
        if match["text"]:
            return match[0]
        name = re.sub(r"\\(.)", r"\1", match[0][1:-1]) if match["field"] else match[0]
        field_id = find_field_id(name)
        return f"{{{field_id}}}" if field_id else match[0]

    return _NAME_OR_TEXT.sub(replacement, formula)


def reads_clock(formula: str) -> bool:
    """Whether the formula's result can change as time passes."""
    return bool(_CLOCK_FUNCTION.search(_LITERAL.sub("0", formula)))
