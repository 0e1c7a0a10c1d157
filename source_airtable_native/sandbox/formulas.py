"""Parses Airtable formulas, for `filterByFormula` and for formula fields."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .functions import FUNCTIONS, OPERATORS, CellError

Row = Any
Evaluate = Callable[[Row], Any]

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>\d+(?:\.\d+)?)|(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<field>\{(?:[^}\\]|\\.)*\})|(?P<word>[^\W\d]\w*)|(?P<sign>!=|<=|>=|[-+*/&=<>(),]))",
    re.DOTALL,
)
_PRECEDENCE = (("=", "!=", "<", "<=", ">", ">="), ("+", "-", "&"), ("*", "/"))


class InvalidFormula(Exception):
    pass


@dataclass(frozen=True)
class Node:
    kind: str
    """`value`, `field`, or the name of an operator or function."""
    value: Any = None
    children: list["Node"] = field(default_factory=list)

    def fields(self) -> list[str]:
        return [self.value] if self.kind == "field" else [f for node in self.children for f in node.fields()]


def parse(formula: str) -> Node:
    tokens: list[tuple[str, str]] = []
    position, formula = 0, formula.rstrip()
    while position < len(formula):
        if not (match := _TOKEN.match(formula, position)):
            raise InvalidFormula("Invalid formula. Please check your formula text.")
        tokens.append((str(match.lastgroup), match.group().strip()))
        position = match.end()
    tokens = [("end", ""), *reversed(tokens)]

    def take(*signs: str) -> str | None:
        return tokens.pop()[1] if tokens[-1][0] == "sign" and tokens[-1][1] in signs else None

    def expression(level: int = 0) -> Node:
        if level == len(_PRECEDENCE):
            return operand()
        node = expression(level + 1)
        while sign := take(*_PRECEDENCE[level]):
            node = Node(sign, children=[node, expression(level + 1)])
        return node

    def arguments() -> list[Node]:
        nodes: list[Node] = []
        while not take(")"):
            if nodes and not take(","):
                raise InvalidFormula("Invalid formula. Please check your formula text.")
            nodes.append(expression())
        return nodes

    def operand() -> Node:
        kind, text = tokens.pop()
        if kind == "number":
            return Node("value", float(text) if "." in text else int(text))
        if kind in ("text", "field"):
            return Node("value" if kind == "text" else "field", re.sub(r"\\(.)", r"\1", text[1:-1]))
        if kind == "word" and not take("("):
            return Node("field", text)
        if kind == "word":
            return Node(text.upper(), children=arguments())
        if text == "-":
            return Node("-", children=[Node("value", 0), operand()])
        if text == "(" and len(inner := arguments()) == 1:
            return inner[0]
        raise InvalidFormula("Invalid formula. Please check your formula text.")

    root = expression()
    if len(tokens) != 1:
        raise InvalidFormula("Invalid formula. Please check your formula text.")
    return root


def compile_node(node: Node, cell: Callable[[str], Evaluate], builtins: dict[str, Evaluate]) -> Evaluate:
    """A function of a row. `cell` reads a field, and `builtins` are the functions that see the row."""
    if node.kind == "value":
        return lambda row: node.value
    if node.kind == "field":
        return cell(node.value)
    if node.kind in builtins and not node.children:
        return builtins[node.kind]
    parts = [compile_node(child, cell, builtins) for child in node.children]
    if node.kind == "IF" and len(parts) in (2, 3):
        test, yes, *no = parts
        return lambda row: yes(row) if truthy(test(row)) else no[0](row) if no else None
    if node.kind in ("AND", "OR"):
        combine = all if node.kind == "AND" else any
        # Every part is evaluated, so that an error in any of them spoils the whole.
        return lambda row: combine([truthy(part(row)) for part in parts])
    function = OPERATORS.get(node.kind) or FUNCTIONS.get(node.kind)
    if not function:
        raise InvalidFormula(f"The sandbox does not know this use of {node.kind}.")

    def call(row: Row) -> Any:
        try:
            return function(*[part(row) for part in parts])
        except (TypeError, ValueError, re.error):
            raise CellError from None

    return call


def truthy(value: Any) -> bool:
    return bool(value) and value == value


def named_ids(node: Node) -> set[str] | None:
    """The only ids that can match, if the formula lists them. Spares evaluating it for the others."""
    match node:
        case Node("=", _, [Node("RECORD_ID"), Node("value", str(record_id))]):
            return {record_id}
        case Node("OR", _, children):
            parts = [named_ids(child) for child in children]
            return None if None in parts else {id for part in parts for id in part or ()}
        case Node("AND", _, children):
            return next((ids for child in children if (ids := named_ids(child)) is not None), None)
    return None


def id_pattern(node: Node) -> str | None:
    """A pattern that every matching id fits, if the formula has one. It spares work likewise."""
    match node:
        case Node("REGEX_MATCH", _, [Node("RECORD_ID"), Node("value", str(pattern))]):
            return pattern
        case Node("AND", _, children):
            return next(filter(None, map(id_pattern, children)), None)
    return None


def earliest_change(node: Node, is_modified_time: Callable[[str], bool]) -> float:
    """A time since which every matching record was created or edited, or 0. It spares work likewise."""

    def is_record_time(time: Node) -> bool:
        if time.kind == "IF":
            return all(map(is_record_time, time.children))
        if time.kind == "field":
            return is_modified_time(time.value)
        return time.kind in ("CREATED_TIME", "LAST_MODIFIED_TIME") and not time.children

    match node:
        case Node("IS_AFTER", _, [time, Node("value", str(text))]) if is_record_time(time):
            with suppress(ValueError):
                bound = datetime.fromisoformat(text)
                return bound.timestamp() - 1 if bound.tzinfo else 0
        case Node("AND" | "OR", _, children) if children:
            bounds = [earliest_change(child, is_modified_time) for child in children]
            return max(bounds) if node.kind == "AND" else min(bounds)
    return 0
