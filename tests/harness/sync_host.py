"""Runs `sync` where the other host runs Flow, and reads the database as a user would."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from unittest.mock import patch

from source_airtable_native.api.source import Source
from source_airtable_native.api.stored import Store
from source_airtable_native.api.sync import SyncOptions, sync_database
from source_airtable_native.api.verify import verify_database
from source_airtable_native.destinations.sql.destination import SqlDestination
from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.errors import ConnectorError
from source_airtable_native.settings.capture import BindingSettings, CaptureSettings, Limits, TableOptions
from source_airtable_native.settings.models import Endpoint, Resource
from source_airtable_native.settings.service import Address, ServiceOptions

from .host import Binding, Host, Killed
from .virtual_time import START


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
            dict(zip(names, map(plain, row), strict=True)) for row in (cursor.fetchall() if names else ())
        ]


def cells(story, table="shop__items", order="id"):
    """A table's rows, without the columns that every table has."""
    rows = story.sql(f'SELECT * FROM "{table}" ORDER BY {order}')
    common = ("id", "created_time", "_synced_at", "_errored_fields")
    return [{name: value for name, value in row.items() if name not in common} for row in rows]


def refuse_rows(database, table):
    """Makes the database reject every row whose qty is 13."""
    if database.startswith("sqlite"):
        trigger = "BEFORE INSERT ON {} WHEN new.qty = 13 BEGIN SELECT RAISE(ABORT, 'unlucky'); END"
        query(database, f"CREATE TRIGGER unlucky {trigger.format(table)}")
        return "DROP TRIGGER unlucky"
    query(database, f"ALTER TABLE {table} ADD CONSTRAINT unlucky CHECK (qty <> 13) NOT VALID")
    return f"ALTER TABLE {table} DROP CONSTRAINT unlucky"


def plain(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else value


class SqlCopy:
    """Stands where a Flow collection does."""

    def __init__(self, url, resource_id):
        self.url, self.resource_id = url, resource_id
        self.documents, self.generation = [], 1

    def name(self):
        listing = (
            "sqlite_master"
            if self.url.startswith("sqlite")
            else "(SELECT relname AS name FROM pg_class) AS t"
        )
        if not query(self.url, f"SELECT 1 FROM {listing} WHERE name = '_airtable_tables'"):
            return None  # `sync` has not started yet.
        tables = query(self.url, "SELECT * FROM _airtable_tables WHERE part = ''")
        return next(
            (table["sql_table"] for table in tables if table["resource_id"] == self.resource_id), None
        )

    def column_names(self):
        """The columns of its table, or none if that has been dropped."""
        sql = f"SELECT attname AS name FROM pg_attribute WHERE attrelid = to_regclass('{self.name()}')"
        if self.url.startswith("sqlite"):
            sql = f"SELECT name FROM pragma_table_info('{self.name()}')"
        return [row["name"] for row in query(self.url, sql)]

    def reset(self):
        if name := self.name():
            query(self.url, f'DROP TABLE IF EXISTS "{name}"')

    def rows(self, dice, flow_document=True):
        """Records again, by way of the catalog table."""
        if not (self.name() and self.column_names()):
            return {}
        columns = query(self.url, f"SELECT * FROM _airtable_catalog WHERE sql_table = '{self.name()}'")
        records = {}
        for row in query(self.url, f'SELECT * FROM "{self.name()}"'):
            if row.get("_deleted_at"):
                continue
            cells = {}
            # A sibling comes after its column, and holds the exact value.
            for column in sorted(columns, key=lambda column: ":" in column["slot"]):
                value = row[column["sql_column"]]
                if value is not None and column["field_id"] and not {".", "="} & set(column["slot"]):
                    convert = {"json": json.loads, "boolean": bool}.get(column["kind"], lambda same: same)
                    is_unwrapped = (
                        json.loads(column["details"]).get("takes_first") and column["kind"] != "json"
                    )
                    cells[column["field_name"]] = [convert(value)] if is_unwrapped else convert(value)
            records[row["id"]] = {"fields": cells, "text": row.get("text")}
        return records


class SyncHost(Host):
    """Runs `sync` as its command does, through api/."""

    def __init__(self, url, *arguments):
        super().__init__(*arguments)
        self.url = url
        self.layout = Layout()
        self.schema = None
        self.ping_url = ""
        self._current_capture = None
        self.resync = []
        self.every = None
        """The seconds between the runs of `sync --once` from a scheduler. With None, `sync` keeps running."""
        self.reports = []
        """The report of each such run, or the error that it ended with."""
        self.on_report = lambda report, began: None
        self.write_time = 0
        """The seconds that each write takes. What is read meanwhile goes into one batch."""
        self.retypes = False
        self.discovers = False
        self.table_options = TableOptions()
        self.limits = Limits()
        self.unlisted = []
        """The bindings that are left to discovery."""

    def bind(self, found, **settings):
        copy = SqlCopy(self.url, found["resourcePath"][0])
        self.bindings.append(Binding(found["resourceConfig"] | settings, copy))
        return self.bindings[-1]

    def publish(self):
        self.kill()

    def verify(self, repair=False):
        """Runs `verify`, beside `sync` if that is running."""
        return self.loop.run_until_complete(
            verify_database(self._source(), Store(url=self.url, schema=self.schema), repair=repair)
        )

    def _source(self):
        bindings = [
            BindingSettings(Resource.model_validate(b.resource), disabled=b.disable, backfill=str(b.backfill))
            for b in self.bindings
            if not any(b is each for each in self.unlisted)
        ]
        settings = CaptureSettings(
            Endpoint.model_validate(self.config),
            bindings,
            discovers=self.discovers,
            table_options=self.table_options,
            limits=self.limits,
        )
        return Source(settings, self.seams)

    async def _launch(self):
        source = self._source()
        await asyncio.sleep(1)
        options = SyncOptions(
            self.url,
            bool(self.every),
            self.resync,
            replace(self.layout, schema=self.schema or self.layout.schema),
            retype_columns=self.retypes,
            service=ServiceOptions(Address("", 1), self.ping_url) if self.ping_url else ServiceOptions(),
        )
        with self.watching(), patch("source_airtable_native.api.service.servers.serving", self._serving):
            while self.every:
                await self._run_once(source, options)
                await asyncio.sleep(self.every - self.loop.time() % self.every)
            await sync_database(source, options)

    @asynccontextmanager
    async def _serving(self, options, current):
        """Virtual time has no sockets, so the sandbox hands its pings to `take_ping`."""
        self._current_capture = current
        try:
            yield
        finally:
            self._current_capture = None

    async def take_ping(self, url, headers, body):
        capture = self._current_capture and self._current_capture()
        return bool(
            url == self.ping_url
            and capture
            and capture.pings.receive(body, headers["X-Airtable-Content-MAC"])
        )

    def watching(self):
        return patch("source_airtable_native.api.sync.SqlDestination", self._watched_destination)

    async def _run_once(self, source, options):
        began = START + self.loop.time()
        try:
            self.reports.append(await sync_database(source, options))
        except ConnectorError as error:
            self.reports.append(error)
        self.on_report(self.reports[-1], began)

    def _watched_destination(self, *arguments, **options):
        """The real one, which can be killed within a transaction, and whose stored documents are noted."""
        host = self

        class Watched(SqlDestination):
            async def open(self):
                state = await super().open()
                database = self.writer._database
                database.upsert = partial(host._mortal, database.upsert)
                return state

            async def write(self, commits, now):
                await asyncio.sleep(host.write_time)
                refusals = await super().write(commits, now)
                refused = {refusal.resource_id for refusal in refusals}
                for commit in commits:
                    if commit.documents and commit.binding.id not in refused:
                        host._note_stored(str(commit.binding.id), commit.documents)
                return refusals

        return Watched(*arguments, **options)

    def _mortal(self, upsert, table, kinds, keys, rows, **options):
        upsert(table, kinds, keys, rows, **options)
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
