"""Runs `sync` where the other host runs Flow, and reads the database as a user would."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from functools import partial
from unittest.mock import patch

from source_airtable_native.api.source import Source
from source_airtable_native.api.sync import SyncOptions, sync_database
from source_airtable_native.destinations.sql.bookkeeping import Layout
from source_airtable_native.destinations.sql.destination import SqlDestination
from source_airtable_native.errors import ConnectorError
from source_airtable_native.settings.capture import BindingSettings, CaptureSettings
from source_airtable_native.settings.models import Endpoint, Resource

from .host import Binding, Host, Killed


def query(url, sql):
    """Rows as dictionaries, with times and JSON as text on both databases."""
    if url.startswith("sqlite"):
        connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    else:
        import psycopg

        connection = psycopg.connect(url, autocommit=True)
        connection.adapters.register_loader("jsonb", psycopg.types.string.TextLoader)
    with closing(connection):
        cursor = connection.execute(sql)
        names = [column[0] for column in cursor.description or ()]
        return [
            dict(zip(names, map(_plain, row), strict=True)) for row in (cursor.fetchall() if names else ())
        ]


def _plain(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else value


class SqlCopy:
    """Stands where a Flow collection does."""

    def __init__(self, url, resource_id):
        self.url, self.resource_id = url, resource_id
        self.documents, self.generation = [], 1

    def name(self):
        try:
            tables = query(self.url, "SELECT * FROM _airtable_tables WHERE part = ''")
        except sqlite3.OperationalError:
            return None  # `sync` has not started yet.
        return next(
            (table["sql_table"] for table in tables if table["resource_id"] == self.resource_id), None
        )

    def reset(self):
        if name := self.name():
            query(self.url, f'DROP TABLE IF EXISTS "{name}"')

    def rows(self, dice, flow_document=True):
        """Records again, by way of the catalog table."""
        if not self.name():
            return {}
        columns = query(self.url, f"SELECT * FROM _airtable_catalog WHERE sql_table = '{self.name()}'")
        records = {}
        for row in query(self.url, f'SELECT * FROM "{self.name()}"'):
            if row.get("_deleted_at"):
                continue
            cells = {}
            for column in columns:
                value = row[column["sql_column"]]
                if value is not None and column["field_id"] and "." not in column["slot"]:
                    assert column["field_name"] not in cells, "a value is in two columns"
                    convert = {"json": json.loads, "boolean": bool}.get(column["kind"], lambda same: same)
                    cells[column["field_name"]] = convert(value)
            records[row["id"]] = {"fields": cells, "text": row.get("text")}
        return records


class SyncHost(Host):
    """Runs `sync` as its command does, through api/."""

    def __init__(self, url, *arguments):
        super().__init__(*arguments)
        self.url = url
        self.layout = Layout()
        self.resync = []
        self.every = None
        """The seconds between the runs of `sync --once` from a scheduler. With None, `sync` keeps running."""
        self.reports = []
        """The report of each such run, or the error that it ended with."""
        self.discovers = False
        self.unlisted = []
        """The bindings that are left to discovery."""

    def bind(self, found, **settings):
        copy = SqlCopy(self.url, found["resourcePath"][0])
        self.bindings.append(Binding(found["resourceConfig"] | settings, copy))
        return self.bindings[-1]

    def publish(self):
        self.kill()

    async def _launch(self):
        bindings = [
            BindingSettings(Resource.model_validate(b.resource), disabled=b.disable, backfill=str(b.backfill))
            for b in self.bindings
            if not any(b is each for each in self.unlisted)
        ]
        settings = CaptureSettings(Endpoint.model_validate(self.config), bindings, discovers=self.discovers)
        await asyncio.sleep(1)
        source = Source(settings, self.seams)
        options = SyncOptions(self.url, once=bool(self.every), resync=self.resync, layout=self.layout)
        with patch("source_airtable_native.api.sync.SqlDestination", self._watched_destination):
            while self.every:
                await self._run_once(source, options)
                await asyncio.sleep(self.every - self.loop.time() % self.every)
            await sync_database(source, options)

    async def _run_once(self, source, options):
        try:
            self.reports.append(await sync_database(source, options))
        except ConnectorError as error:
            self.reports.append(error)

    def _watched_destination(self, *arguments):
        """The real one, which can be killed within a transaction, and whose stored documents are noted."""
        host = self

        class Watched(SqlDestination):
            async def open(self):
                state = await super().open()
                self._database.execute_many = partial(host._mortal, self._database.execute_many)
                return state

            async def write(self, commits):
                refusals = await super().write(commits)
                refused = {refusal.resource_id for refusal in refusals}
                for commit in commits:
                    if commit.documents and commit.binding.id not in refused:
                        host._note_stored(str(commit.binding.id), commit.documents)
                return refusals

        return Watched(*arguments)

    def _mortal(self, execute_many, sql, rows):
        execute_many(sql, rows)
        if self.kill_after is not None and rows:
            self.kill_after -= 150
            if self.kill_after < 0:
                self.kill_after = None
                raise Killed

    def _note_stored(self, resource_id, documents):
        (binding,) = [binding for binding in self.bindings if binding.path == [resource_id]]
        for document in documents:
            binding.collection.documents.append(document)
            self.on_commit(binding, document)
