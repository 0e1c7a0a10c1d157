"""The calls that read Airtable: bases, schemas and pages of records."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace

from ..config import TOKENS_PAGE
from . import formulas
from .client import Client, Json
from .errors import NoAccess, Rejected, Unavailable
from .schema import Base, Table

# Bounds on open walks keep their offsets alive and memory flat. Bulk and fresh walks each have their own.
WALKS_PER_BASE = 6
_WALKS = 40
_RESTARTS = 4
_MOST_LISTING_PAGES = 1000
_DEAD_OFFSET = ("LIST_RECORDS_ITERATOR_NOT_AVAILABLE", "INVALID_OFFSET_VALUE")


@dataclass(frozen=True)
class Query:
    """Which records of a table to list, and in which form."""

    base_id: str
    table_id: str
    conditions: tuple[str, ...] = ()
    options: Json = field(default_factory=dict)
    """Airtable's list options, by their names on the wire."""
    bulk: bool = False
    """Whether it gives way to reads of fresh changes."""

    def where(self, condition: str) -> "Query":
        return replace(self, conditions=(condition, *self.conditions))

    def in_bulk(self, bulk: bool = True) -> "Query":
        return replace(self, bulk=bulk)

    def unfiltered(self) -> "Query":
        return replace(self, conditions=(), options={k: v for k, v in self.options.items() if k != "view"})

    def having(self, **options: object) -> "Query":
        return replace(self, options=self.options | options)


@dataclass(frozen=True)
class Page:
    records: list[Json]
    last: bool


class Api:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.bulk_walks = Counter[str]()
        """Open or waiting, by base."""
        self._walks = {bulk: asyncio.Semaphore(_WALKS) for bulk in (False, True)}
        self._base_walks = defaultdict[tuple[str, bool], asyncio.Semaphore](
            lambda: asyncio.Semaphore(WALKS_PER_BASE)
        )

    async def bases(self) -> list[Base]:
        try:
            listed = await self._collect("/v0/meta/bases", "bases")
        except NoAccess:
            raise NoAccess(
                f"The token may not list bases. Give it the scope schema.bases:read at {TOKENS_PAGE}."
            ) from None
        return [Base(base["id"], base["name"], base.get("permissionLevel") or "") for base in listed]

    async def tables(self, base_id: str) -> dict[str, Table]:
        path = f"/v0/meta/bases/{base_id}/tables"
        try:
            # A schema can be large, so it counts as a walk.
            async with self._walks[False]:
                answer = await self.client.request("GET", path, base_id=base_id, expect="tables")
        except NoAccess:
            raise NoAccess(
                f"Can't read base {base_id}: it is gone, or the token has no access to it. Add the base "
                f"and the scope schema.bases:read to the token at {TOKENS_PAGE}."
            ) from None
        return {table["id"]: Table.of(base_id, table) for table in answer["tables"]}

    async def comments(self, table: Table, record_id: str) -> list[Json]:
        path = f"/v0/{table.base_id}/{table.id}/{record_id}/comments"
        try:
            return await self._collect(path, "comments", table.base_id)
        except NoAccess:
            raise NoAccess(
                f"Can't read comments. Give the token the scope data.recordComments:read at {TOKENS_PAGE}."
            ) from None

    async def _collect(self, path: str, key: str, base_id: str = "") -> list[Json]:
        """All the items of a short listing that is paged by a query parameter."""
        items: list[Json] = []
        offsets: set[str] = set()
        params = None
        while True:
            answer = await self.client.request(
                "GET", path, base_id=base_id, expect=key, params=params, bulk=bool(base_id)
            )
            items += answer[key]
            if not (offset := _next_offset(answer, offsets)):
                return items
            if len(offsets) >= _MOST_LISTING_PAGES:
                raise Unavailable(
                    f"Airtable's list of {key} passed the limit of {_MOST_LISTING_PAGES:,} pages. "
                    "Try again later."
                )
            params = {"offset": offset}

    @asynccontextmanager
    async def walk(self, query: Query) -> AsyncIterator[AsyncIterator[Page]]:
        """The query's pages. When Airtable drops the offset they start over, so records can repeat."""
        self.bulk_walks[query.base_id] += query.bulk
        try:
            async with (
                self._base_walks[query.base_id, query.bulk],
                self._walks[query.bulk],
                aclosing(self._pages(query)) as pages,
            ):
                yield pages
        finally:
            self.bulk_walks[query.base_id] -= query.bulk

    async def first_page(self, query: Query) -> Page:
        """Leaves no walk open, so it can be used from within one."""
        async with aclosing(self._pages(query)) as pages:
            return await anext(pages)

    async def _pages(self, query: Query) -> AsyncGenerator[Page]:
        path = f"/v0/{query.base_id}/{query.table_id}/listRecords"
        start = {"returnFieldsByFieldId": True, **query.options}
        # Airtable reads these two from the URL alone, even for a POST.
        params: dict[str, str] = {
            key: str(start.pop(key)) for key in ("timeZone", "userLocale") if key in start
        }
        if query.conditions:
            start["filterByFormula"] = formulas.all_of(*query.conditions)
        body, restarts = start, 0
        offsets: set[str] = set()
        while True:
            try:
                answer = await self.client.request(
                    "POST",
                    path,
                    base_id=query.base_id,
                    expect="records",
                    params=params,
                    body=body,
                    bulk=query.bulk,
                )
            except NoAccess:
                raise NoAccess(
                    f"Can't read the records of table {query.table_id}: it is gone, or the token lacks "
                    f"access or the scope data.records:read. Check the token at {TOKENS_PAGE}."
                ) from None
            except Rejected as error:
                if error.kind not in _DEAD_OFFSET:
                    raise
                if (restarts := restarts + 1) > _RESTARTS:
                    raise Unavailable(
                        "Airtable keeps losing its place in the table. Try again later."
                    ) from None
                body, offsets = start, set()
                continue
            offset = _next_offset(answer, offsets)
            yield Page(answer["records"], last=not offset)
            if not offset:
                return
            body = {**start, "offset": offset}


def _next_offset(answer: Json, seen: set[str]) -> str:
    offset: str = answer.get("offset") or ""
    if offset in seen:
        raise Unavailable("Airtable returned the same page offset twice. Try again later.")
    seen.add(offset)
    return offset
