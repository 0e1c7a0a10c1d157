"""A column of ours, and the slots that say what columns hold.

A slot is a field's id, or `<field id>.<key>` for a key of its object. `<field id>=<old field id>` is a second
column of a field, which it has taken over from a deleted one. A sibling column, for the exact values that a
column cannot show, has `:text` or `:json` after any of these.
"""

import re
from dataclasses import dataclass, field

SIBLING_KINDS = ("json", "text")


@dataclass
class Column:
    """A column's name, the kind of value that it holds, and what is remembered about it."""

    name: str
    kind: str
    chosen_for: str | None = None
    """The field's type when the kind was last decided. It is None in a column of format 1 until then."""
    awaited_kind: str | None = None
    """The kind that it should have, while something blocks its retype."""
    holds_lists: bool = False
    """Whether Airtable gives its field's values as lists."""
    takes_first: bool = False
    """Whether it shows the first item of a list that should have only one."""
    shows_urls: bool = False
    """Whether it shows attachments as text, with URLs that are new at every read. Warehouses note it."""
    is_indexed: bool = False
    field_name: str | None = None
    """Its field's last known name, by which a new field can take it over."""
    former_fields: dict[str, str] = field(default_factory=dict)
    """The ids of the deleted fields whose values it held, each with the time until which it did."""
    false_is_a_value: bool = False
    """Whether an empty checkbox counts in the digests of history, as it does in a column of format 1."""


def field_id_of(slot: str) -> str:
    """The field whose values fill a slot."""
    return re.split("[.:=]", slot, maxsplit=1)[0]


def root_of(slot: str) -> str:
    """The slot of the column that a sibling or a flattened key belongs to."""
    return re.split("[.:]", slot, maxsplit=1)[0]
