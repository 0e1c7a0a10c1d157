"""Reads every record of a table, and finds those that are gone."""

from .reads import Reads


async def scan(reads: Reads) -> None:
    known = set(reads.ledger.digests)
    absent = known - await reads.read(reads.shape.query)
    # A walk can skip a record, so only a fetch that succeeds without it proves that it is gone.
    await reads.delete(await reads.fetch(absent))
