"""DuckDB, MariaDB and Delta tables, read with their own drivers, and a `sync` that can die within a load."""

import json
import os
import shutil
import uuid
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from .host import Binding, Killed
from .sync_host import SyncHost, plain

MYSQL = os.environ.get("TEST_MYSQL_URL")
ALL_WAREHOUSES = bool(os.environ.get("ALL_WAREHOUSES"))


class DuckDb:
    dataset = "airtable"

    def __init__(self, folder):
        self.path = Path(folder) / "lake.duckdb"
        self.url = f"duckdb:///{self.path}"

    def sql(self, sql):
        import duckdb

        with closing(duckdb.connect(str(self.path))) as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {self.dataset}; USE {self.dataset}")
            return _dictionaries(connection.execute(sql))

    def tables(self):
        sql = (
            f"SELECT table_name AS name FROM information_schema.tables WHERE table_schema = '{self.dataset}'"
        )
        return {row["name"] for row in self.sql(sql)}

    def rows(self, table):
        return self.sql(f"SELECT * FROM {table}")

    def types(self, table):
        sql = (
            "SELECT column_name AS name, data_type AS kind FROM information_schema.columns "
            f"WHERE table_schema = '{self.dataset}' AND table_name = '{table}'"
        )
        return {row["name"]: row["kind"].lower() for row in self.sql(sql)}

    def drop(self, table):
        self.sql(f"DROP TABLE IF EXISTS {table}")

    def schema(self):
        if "_dlt_version" not in self.tables():
            return None
        newest = max(
            self.sql(
                "SELECT * FROM _dlt_version",
            ),
            key=_revision,
            default=None,
        )
        return newest and json.loads(newest["schema"])

    def close(self):
        pass


class MariaDb(DuckDb):
    def __init__(self, folder):
        self.url = MYSQL
        self.dataset = f"test_{uuid.uuid4().hex}"

    def sql(self, sql):
        import pymysql

        parts = urlsplit(MYSQL)
        connection = pymysql.connect(
            host=parts.hostname, port=parts.port, user=parts.username, autocommit=True
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE IF NOT EXISTS {self.dataset}")
            cursor.execute(f"USE {self.dataset}")
            cursor.execute(sql)
            return _dictionaries(cursor)

    def close(self):
        self.sql(f"DROP DATABASE IF EXISTS {self.dataset}_staging")
        self.sql(f"DROP DATABASE {self.dataset}")


class Delta:
    dataset = "airtable"
    url = "dlt:delta"

    def __init__(self, folder):
        self.path = Path(folder) / "lake" / self.dataset
        self._variables = patch.dict(os.environ, DESTINATION__FILESYSTEM__BUCKET_URL=str(self.path.parent))
        self._variables.start()

    def tables(self):
        return {path.parent.parent.name for path in self.path.glob("*/_delta_log/*.json")}

    def rows(self, table):
        return [{name: _plain(value) for name, value in row.items()} for row in self._read(table).to_pylist()]

    def types(self, table):
        return {field.name: str(field.type) for field in self._read(table).schema}

    def drop(self, table):
        shutil.rmtree(self.path / table, ignore_errors=True)

    def schema(self):
        versions = [json.loads(path.read_text()) for path in self.path.glob("_dlt_version/*.jsonl")]
        return json.loads(max(versions, key=_revision)["schema"]) if versions else None

    def close(self):
        self._variables.stop()

    def _read(self, table):
        from deltalake import DeltaTable

        return DeltaTable(self.path / table).to_pyarrow_dataset().to_table()


def _revision(version):
    return json.loads(version["schema"])["settings"]["x-airtable"]["revision"]


def _plain(value):
    return plain(value.replace(tzinfo=value.tzinfo or UTC) if isinstance(value, datetime) else value)


def _dictionaries(cursor):
    names = [column[0] for column in cursor.description or ()]
    return [dict(zip(names, map(_plain, row), strict=True)) for row in (cursor.fetchall() if names else ())]


class WarehouseCopy:
    """Stands where a Flow collection does."""

    def __init__(self, warehouse, resource_id):
        self.warehouse = warehouse
        self.resource_id = resource_id
        self.documents = []
        self.generation = 1

    def definition(self):
        tables = (self.warehouse.schema() or {}).get("tables", {}).values()
        ours = (
            table for table in tables if table.get("x-airtable", {}).get("resource_id") == self.resource_id
        )
        return next(ours, None)

    def name(self):
        return (self.definition() or {}).get("name")

    def column_names(self):
        return list(self.warehouse.types(self.name()))

    def reset(self):
        if name := self.name():
            self.warehouse.drop(name)

    def rows(self, dice, flow_document=True):
        definition = self.definition()
        if not definition or definition["name"] not in self.warehouse.tables():
            return {}
        hints = {
            name: each["x-airtable"] for name, each in definition["columns"].items() if "x-airtable" in each
        }
        field_names = {hint["slot"]: hint.get("field_name") for hint in hints.values()}
        records = {}
        for row in self.warehouse.rows(definition["name"]):
            if row["_deleted_at"]:
                continue
            assert row["id"] not in records, "a record has two rows"
            cells = {}
            # A sibling comes after its column, and holds the exact value.
            for name, hint in sorted(hints.items(), key=lambda item: ":" in item[1]["slot"]):
                value = row.get(name)
                if value is not None and hint["slot"].startswith("fld") and "=" not in hint["slot"]:
                    value = {"json": json.loads, "boolean": bool}.get(hint["kind"], lambda same: same)(value)
                    is_unwrapped = hint.get("takes_first") and hint["kind"] != "json"
                    cells[field_names[hint["slot"].partition(":")[0]]] = [value] if is_unwrapped else value
            records[row["id"]] = {"fields": cells, "text": row.get("text")}
        return records


class WarehouseHost(SyncHost):
    """Runs `sync --once` at each start. `kill_after` counts the steps of dlt's that it lives through."""

    BYTES_PER_STEP = 300

    def __init__(self, warehouse, *arguments):
        super().__init__(warehouse.url, *arguments)
        self.warehouse = warehouse
        self.every = 10**9
        self.schema = warehouse.dataset
        self.is_dead = False

    def bind(self, found, **settings):
        copy = WarehouseCopy(self.warehouse, found["resourcePath"][0])
        self.bindings.append(Binding(found["resourceConfig"] | settings, copy))
        return self.bindings[-1]

    @contextmanager
    def watching(self):
        from dlt.destinations.impl.duckdb.duck import DuckDbClient
        from dlt.destinations.impl.filesystem.filesystem import DeltaLoadFilesystemJob, FilesystemClient
        from dlt.destinations.impl.sqlalchemy.sqlalchemy_job_client import SqlalchemyJobClient
        from dlt.destinations.job_client_impl import SqlLoadJob

        from source_airtable_native.destinations.warehouse.writer import WarehouseWriter

        self.is_dead = False
        with ExitStack() as patches:
            for client in (DuckDbClient, SqlalchemyJobClient, FilesystemClient):
                for step in ("update_stored_schema", "complete_load", "drop_tables"):
                    patches.enter_context(
                        patch.object(client, step, self._mortal_step(getattr(client, step)))
                    )
            for job in (SqlLoadJob, DeltaLoadFilesystemJob):
                patches.enter_context(patch.object(job, "run", self._mortal_job(job.run)))
            patches.enter_context(
                patch.object(WarehouseWriter, "gather", self._noting(WarehouseWriter.gather))
            )
            yield

    def _dies(self):
        if self.kill_after is not None and not self.is_dead:
            self.kill_after -= self.BYTES_PER_STEP
            if self.kill_after < 0:
                self.kill_after = None
                self.is_dead = True
        return self.is_dead

    def _mortal_step(self, step):
        def mortal(*arguments, **options):
            if self._dies():
                raise Killed
            return step(*arguments, **options)

        return mortal

    def _mortal_job(self, run):
        """Jobs run in dlt's threads. The dead do nothing, and the load's next step ends the run."""
        return lambda job: None if self._dies() else run(job)

    def _noting(self, gather):
        def noting(writer, commits, now):
            gather(writer, commits, now)
            for commit in commits:
                if commit.documents:
                    self._note_stored(str(commit.binding.id), commit.documents)

        return noting
