"""Chooses SQL names for Airtable's names."""

import unicodedata
from collections.abc import Callable

_LONGEST = 63  # bytes, in PostgreSQL
_RESERVED_PREFIXES = ("sqlite_", "pg_")


def snake_case(text: str) -> str:
    """Lower snake case, with the letters of any script. It may be empty."""
    characters = []
    previous = ""
    for character in unicodedata.normalize("NFKC", text):
        # Marks are part of a word in many scripts, but they also dress up emoji.
        if unicodedata.category(character).startswith("M") and previous.isalpha():
            characters.append(character)
            continue
        if character.isupper() and previous.islower():
            characters.append("_")
        characters.append(character if character.isalnum() else "_")
        previous = character
    words = "".join(characters).lower().split("_")
    return "_".join(filter(None, words))


def snake_case_or_id(text: str, noun: str, airtable_id: str) -> str:
    """The text in snake case, or if that is empty, a name such as `field_a1b2c3`."""
    return snake_case(text) or f"{noun}_{airtable_id[-6:].lower()}"


def free_name(stem: str, airtable_id: str, is_taken: Callable[[str], bool], tail: str = "") -> str:
    """`stem + tail`. If that is taken or too long, the end of the id comes between them."""
    if stem.startswith(_RESERVED_PREFIXES):
        stem = f"_{stem}"
    name = stem + tail
    short_id = snake_case(airtable_id[-6:].lower())
    attempt = 1
    while len(name.encode()) > _LONGEST or is_taken(name):
        suffix = f"_{short_id}{tail}" if attempt == 1 else f"_{short_id}_{attempt}{tail}"
        room = _LONGEST - len(suffix.encode())
        name = stem.encode()[:room].decode(errors="ignore") + suffix
        attempt += 1
    return name
