"""Counts what is stored, for the summary of `sync`."""

from collections import Counter
from operator import itemgetter

from ...airtable.responses import Json


def count_documents(counts: Counter[str], documents: list[Json]) -> None:
    """Adds the documents by their `op`, and their `errored` cells."""
    metas = [document["_meta"] for document in documents]
    counts.update(map(itemgetter("op"), metas))
    counts["errored"] += sum(len(meta.get("erroredFields", ())) for meta in metas)
