"""The calls that read Airtable: bases, schemas, comments and pages of records."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace

from ..settings.models import TOKENS_PAGE
from . import formulas
from .client import Client, Request
from .errors import NoAccess, Refused, Rejected, Unavailable
from .meter import Purpose
from .responses import Json, Malformed, items_of, offset_of, require
from .schema import Base, Schema, Table

READ_LAG = 60.0
"""The seconds for which reads may miss an edit. Its time is rounded, and it can become visible late."""

WALKS_PER_BASE = 6
"""Bounds on open walks keep their offsets alive and memory flat. Bulk and fresh walks each have their own."""

_WALKS = 40
_MOST_RESTARTS = 4
_MOST_LISTING_PAGES = 1000
_DEAD_OFFSET = ("LIST_RECORDS_ITERATOR_NOT_AVAILABLE", "INVALID_OFFSET_VALUE")
_URL_OPTIONS = ("timeZone", "userLocale")  # Airtable reads these from the URL alone, even for a POST.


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
    purpose: Purpose = Purpose.CHANGES

    def where(self, condition: str) -> "Query":
        """The query, narrowed by a formula."""
        return replace(self, conditions=(condition, *self.conditions))

    def unfiltered(self) -> "Query":
        """The query without its conditions and its view."""
        options = {key: value for key, value in self.options.items() if key != "view"}
        return replace(self, conditions=(), options=options)

    def having(self, **options: object) -> "Query":
        """The query with further list options."""
        return replace(self, options=self.options | options)


@dataclass(frozen=True)
class Page:
    """One response of a listing."""

    records: list[Json]
    offset: str
    size: int
    """The response's length in bytes."""

    @property
    def last(self) -> bool:
        """Whether no page follows."""
        return not self.offset


class Api:
    """Reads from Airtable, and says what a refusal means for the user."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.bulk_walks = Counter[str]()
        """How many bulk walks are open or waiting, by base id."""
        self._walks = {bulk: asyncio.Semaphore(_WALKS) for bulk in (False, True)}
        self._base_walks = defaultdict[tuple[str, bool], asyncio.Semaphore](
            lambda: asyncio.Semaphore(WALKS_PER_BASE)
        )

    async def bases(self) -> list[Base]:
        """Every base that the token sees."""
        try:
            bases = await self._collect(
                Request("GET", "/v0/meta/bases", Purpose.SCHEMA), "bases", id=str, name=str
            )
        except NoAccess:
            raise NoAccess(
                f"The token may not list bases. Give it the scope schema.bases:read at {TOKENS_PAGE}."
            ) from None
        return [Base(base["id"], base["name"], str(base.get("permissionLevel") or "")) for base in bases]

    async def schema(self, base_id: str) -> Schema:
        """A base's tables, by id."""
        request = Request("GET", f"/v0/meta/bases/{base_id}/tables", Purpose.SCHEMA, base_id)
        try:
            # A schema can be large, so it counts as a walk.
            async with self._walks[False]:
                return await self.client.send(request, lambda body, _: _read_schema(base_id, body))
        except NoAccess:
            raise NoAccess(
                f"Can't read base {base_id}: it is gone, or the token has no access to it. Add the base "
                f"and the scope schema.bases:read to the token at {TOKENS_PAGE}."
            ) from None

    async def workspace_id(self, base_id: str) -> str:
        """The id of a base's workspace, or empty text if Airtable does not name it."""
        request = Request("GET", f"/v0/meta/bases/{base_id}", Purpose.SCHEMA, base_id, attempts=1)

        def read(body: Json, _: int) -> str:
            require([body], id=str)
            return str(body.get("workspaceId") or "")

        try:
            return await self.client.send(request, read)
        except Refused:
            return ""

    async def comments(self, table: Table, record_id: str) -> list[Json]:
        """All comments on one record."""
        path = f"/v0/{table.base_id}/{table.id}/{record_id}/comments"
        try:
            return await self._collect(
                Request("GET", path, Purpose.COMMENTS, table.base_id, bulk=True), "comments", id=str
            )
        except NoAccess:
            raise NoAccess(
                f"Can't read comments. Give the token the scope data.recordComments:read at {TOKENS_PAGE}."
            ) from None

    async def _collect(self, request: Request, key: str, **types: type) -> list[Json]:
        """All the items of a short listing that is paged by a query parameter."""

        def read(body: Json, size: int) -> Page:
            return Page(items_of(body, key, **types), offset_of(body), size)

        items: list[Json] = []
        offsets: set[str] = set()
        for _ in range(_MOST_LISTING_PAGES):
            page = await self.client.send(request, read)
            items += page.records
            if page.last:
                return items
            _note_offset(page.offset, offsets)
            request = replace(request, params={"offset": page.offset})
        raise Unavailable(
            f"Airtable's list of {key} passed the limit of {_MOST_LISTING_PAGES:,} pages. Try again later."
        )

    @asynccontextmanager
    async def walk(self, query: Query) -> AsyncIterator[AsyncIterator[Page]]:
        """The query's pages. When Airtable drops the offset they start over, so records can repeat."""
        self.bulk_walks[query.base_id] += int(query.bulk)
        try:
            async with (
                self._base_walks[query.base_id, query.bulk],
                self._walks[query.bulk],
                aclosing(self._pages(query)) as pages,
            ):
                yield pages
        finally:
            self.bulk_walks[query.base_id] -= int(query.bulk)

    async def first_page(self, query: Query) -> Page:
        """The query's first page. It opens no walk, so it can be used from within one."""
        return await self._page(query, "")

    async def _pages(self, query: Query) -> AsyncGenerator[Page]:
        offset = ""
        offsets: set[str] = set()
        most_pages = 0
        restarts = 0
        while True:
            try:
                page = await self._page(query, offset)
            except Rejected as error:
                if error.kind not in _DEAD_OFFSET:
                    raise
                # A slow reader lets offsets expire. That is no failure while each try gets further.
                restarts = 1 if len(offsets) > most_pages else restarts + 1
                most_pages = max(most_pages, len(offsets))
                if restarts > _MOST_RESTARTS:
                    raise Unavailable(
                        "Airtable keeps losing its place in the table. Try again later."
                    ) from None
                offset = ""
                offsets.clear()
                continue
            _note_offset(page.offset, offsets)
            yield page
            if page.last:
                return
            offset = page.offset

    async def _page(self, query: Query, offset: str) -> Page:
        body = {"returnFieldsByFieldId": True, **query.options}
        params = {key: str(body.pop(key)) for key in _URL_OPTIONS if key in body}
        if query.conditions:
            body["filterByFormula"] = formulas.all_of(*query.conditions)
        if offset:
            body["offset"] = offset
        path = f"/v0/{query.base_id}/{query.table_id}/listRecords"
        try:
            request = Request("POST", path, query.purpose, query.base_id, params, body, bulk=query.bulk)
            return await self.client.send(request, _read_page)
        except NoAccess:
            raise NoAccess(
                f"Can't read the records of table {query.table_id}: it is gone, or the token lacks "
                f"access or the scope data.records:read. Check the token at {TOKENS_PAGE}."
            ) from None


def _read_schema(base_id: str, body: Json) -> Schema:
    tables = items_of(body, "tables", id=str, name=str, fields=list)
    for table in tables:
        require(table["fields"], id=str, name=str, type=str)
    return {table["id"]: Table.of(base_id, table) for table in tables}


def _read_page(body: Json, size: int) -> Page:
    records = items_of(body, "records", id=str, createdTime=str)
    try:
        require(records, fields=dict)
    except Malformed:
        # A record without a filled cell may leave the key out.
        records = [{"fields": {}} | record for record in records]
        require(records, fields=dict)
    return Page(records, offset_of(body), size)


def _note_offset(offset: str, seen: set[str]) -> None:
    if offset in seen:
        raise Unavailable("Airtable returned the same page offset twice. Try again later.")
    seen.add(offset)
