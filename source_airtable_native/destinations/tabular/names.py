"""Chooses SQL names for Airtable's names."""

import unicodedata
from collections.abc import Callable

_LONGEST = 63  # bytes, in PostgreSQL
_RESERVED_PREFIXES = ("sqlite_", "pg_")

# The lower case of İ is an i with a second, combining dot, which no keyboard has.
_SPELLINGS = str.maketrans({"%": " pct ", "#": " num ", "İ": "I"})

_KEYWORDS = """
    add all alter analyse analyze and any array as asc asymmetric authorization autoincrement between binary
    both case cast check collate collation column commit concurrently constraint create cross
    current_catalog current_date current_role current_schema current_time current_timestamp current_user
    default deferrable delete desc distinct do drop else end escape except exists false fetch for foreign
    freeze from full grant group having if ilike in index initially inner insert intersect into is isnull
    join lateral leading left like limit localtime localtimestamp natural not nothing notnull null offset on
    only or order outer overlaps placing primary raise references returning right select session_user set
    similar some symmetric system_user table tablesample then to trailing transaction true union unique
    update user using values variadic verbose when where window with
"""
_RESERVED_WORDS = frozenset(_KEYWORDS.split())
"""The words that PostgreSQL or SQLite does not take as a name without quotes."""


def snake_case(text: str) -> str:
    """Lower snake case, with the letters of any script. It may be empty."""
    characters = []
    previous = ""
    for character in unicodedata.normalize("NFKC", text).translate(_SPELLINGS):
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


def is_plainly_spelled(text: str) -> bool:
    """Whether snake case drops nothing of a name. Such a name wins where two come out alike."""
    return all(character.isalnum() or character in " _" for character in text)


def free_name(stem: str, airtable_id: str, is_taken: Callable[[str], bool], tail: str = "") -> str:
    """`stem + tail`, made to need no quotes. If it is taken or too long, the end of the id comes between."""
    if stem.startswith(_RESERVED_PREFIXES) or stem[:1].isdigit():
        stem = f"_{stem}"
    name = stem + tail
    if name in _RESERVED_WORDS:
        name += "_"
    short_id = snake_case(airtable_id[-6:].lower())
    attempt = 1
    while len(name.encode()) > _LONGEST or is_taken(name):
        suffix = f"_{short_id}{tail}" if attempt == 1 else f"_{short_id}_{attempt}{tail}"
        room = _LONGEST - len(suffix.encode())
        name = stem.encode()[:room].decode(errors="ignore") + suffix
        attempt += 1
    return name
