"""Runs `sync` where the other host runs Flow, and reads the database as a user would."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

from source_airtable_native.config import Endpoint, Resource
from source_airtable_native.engine.bindings import Binding as EngineBinding
from source_airtable_native.engine.capture import Options
from source_airtable_native.engine.connection import connect
from source_airtable_native.settings.resource_id import ResourceId
from source_airtable_native.sql.books import Layout
from source_airtable_native.sql.destination import Destination
from source_airtable_native.sql.sync import sync
from source_airtable_native.sql.urls import open_database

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
            records[row["id"]] = {"fields": cells}
        return records


class SyncHost(Host):
    def __init__(self, url, *arguments):
        super().__init__(*arguments)
        self.url = url
        self.layout = Layout()

    def bind(self, found, **settings):
        copy = SqlCopy(self.url, found["resourcePath"][0])
        self.bindings.append(Binding(found["resourceConfig"] | settings, copy))
        return self.bindings[-1]

    def publish(self):
        self.kill()

    async def _launch(self):
        listed = {ResourceId.parse(binding.path[0]): binding for binding in self._enabled()}
        bindings = [
            EngineBinding(
                id, Resource.model_validate(binding.resource), number, str(id), "", str(binding.backfill)
            )
            for number, (id, binding) in enumerate(listed.items())
        ]

        async def bind(state):
            off = [
                (ResourceId.parse(b.path[0]), Resource.model_validate(b.resource))
                for b in self.bindings
                if b.disable
            ]
            return bindings, Options(disabled=off)

        await asyncio.sleep(1)
        db = open_database(self.url, create=True)
        with closing(Destination(db, "acmeCo/airtable", self.layout, self.seams.clock)) as destination:
            self._watch(db, destination, listed)
            async with connect(Endpoint.model_validate(self.config), self.seams) as connection:
                await sync(connection, destination, bind)

    def _watch(self, db, destination, listed):
        """Kills in the middle of a transaction, and notes the documents that were stored."""
        execute_many, write = db.execute_many, destination.write

        def mortal(sql, rows):
            execute_many(sql, rows)
            if self.kill_after is not None:
                self.kill_after -= 150
                if self.kill_after < 0:
                    self.kill_after = None
                    raise Killed

        def noting(commits):
            write(commits)
            for commit in commits:
                for document in commit.documents:
                    listed[commit.binding.id].collection.documents.append(document)
                    self.on_commit(listed[commit.binding.id], document)

        db.execute_many, destination.write = mortal, noting
