"""Chooses SQL names for Airtable's names."""

import itertools
import unicodedata
from collections.abc import Callable

_LONGEST = 63  # bytes, in PostgreSQL


def snake(text: str) -> str:
    """Lower snake case, with the letters of any script. It may be empty."""
    out, previous = "", ""
    for char in unicodedata.normalize("NFKC", text):
        # Marks are part of a word in many scripts, but they also dress up emoji.
        mark = unicodedata.category(char).startswith("M") and previous.isalpha()
        out += ("_" if char.isupper() and previous.islower() else "") + (
            char if mark or char.isalnum() else "_"
        )
        previous = previous if mark else char
    return "_".join(filter(None, out.lower().split("_")))


def snake_or_id(text: str, noun: str, airtable_id: str) -> str:
    return snake(text) or f"{noun}_{airtable_id[-6:].lower()}"


def free_name(stem: str, airtable_id: str, taken: Callable[[str], bool], tail: str = "") -> str:
    """`stem + tail`. If that is taken or too long, the end of the id comes between them."""
    if stem.startswith(("sqlite_", "pg_")):  # The databases keep these for themselves.
        stem = f"_{stem}"
    short = f"_{snake(airtable_id[-6:].lower())}"
    for middle in itertools.chain(["", short], (f"{short}_{count}" for count in itertools.count(2))):
        room = _LONGEST - len((middle + tail).encode())
        name = stem.encode()[:room].decode(errors="ignore") + middle + tail
        if (middle or name == stem + tail) and not taken(name):
            break
    return name
