"""Reads from a dataset and loads into it, through dlt. Every method blocks."""

import copy
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import dlt
import orjson
from dlt.common.destination.client import WithStagingDataset, WithStateSync
from dlt.common.destination.exceptions import DestinationUndefinedEntity
from dlt.common.schema import Schema
from dlt.destinations.sql_client import WithSqlClient
from dlt.pipeline.state_sync import load_pipeline_state_from_destination

from ...airtable.responses import Json
from ...errors import ConnectorError, SettingsError
from ..errors import DatabaseUnavailable
from ..tabular.shape import Values
from .catalog import RESOURCE_NAME, SCHEMA_NAME, Catalog, new_schema
from .reading import read_rows
from .runtime import using_dlt, yielding_to_calls
from .table import WarehouseTable
from .targets import Target
from .working_folder import WorkingFolder

STATE_KEY = "capture"

_DEFAULT_TABLE_FORMATS = {"filesystem": "delta", "athena": "iceberg"}  # Plain files cannot be merged.
_TRIES_FOR_A_FILE_LOCK = 20


class Dataset:
    """A target that is in use. It keeps nothing on the disk that a later run would need."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._folder = WorkingFolder()
        self._reader: Any = None
        self._client: Any = None

    def close(self) -> None:
        """Removes dlt's working files."""
        self._folder.close()

    @contextmanager
    def connected(self) -> Iterator[Any]:
        """Gives dlt's client. Nested blocks share its connection."""
        if self._client:
            yield self._client
            return
        with self._new_connection() as self._client:
            try:
                yield self._client
            finally:
                self._client = None

    def read_catalog(self) -> Catalog:
        """The catalog in the newest stored schema. It is empty if there is none."""
        stored = None
        with self.connected() as client, suppress(DestinationUndefinedEntity):
            stored = client.get_stored_schema(SCHEMA_NAME)
        table_format = _DEFAULT_TABLE_FORMATS.get(self.target.kind)
        return Catalog(
            orjson.loads(stored.schema) if stored else None,
            table_format and (self.target.table_format or table_format),
        )

    def read_state(self, pipeline_name: str) -> Json:
        """What the source put into dlt's state in a pipeline's last complete load."""
        state: Any = None
        with self.connected() as client, suppress(DestinationUndefinedEntity):
            state = load_pipeline_state_from_destination(pipeline_name, client)
        return dict((state or {}).get("sources", {}).get(SCHEMA_NAME, {}).get(STATE_KEY, {}))

    def largest_state(self) -> int:
        """How many bytes of compressed state the destination holds."""
        with self.connected() as client:
            return int(client.capabilities.max_text_data_type_length)

    def column_names(self, catalog: Catalog, names: Iterable[str]) -> dict[str, set[str]]:
        """The folded column names of those of the tables that exist. It does not query the tables."""
        with self.connected() as client:
            catalog.write_to(client.schema, [])
            with suppress(DestinationUndefinedEntity):
                tables = client.get_storage_tables(list(names))
                return {name: set(map(str.casefold, columns)) for name, columns in tables if columns}
        return {}

    def rows(
        self,
        catalog: Catalog,
        table: WarehouseTable,
        slots: Sequence[str] | None = None,
        ids: Sequence[str] | None = None,
    ) -> Generator[Values]:
        """The filled columns of a table's rows, by slot, in the form that SQLite and PostgreSQL give."""
        existing = self.column_names(catalog, [table.name]).get(table.name, ())
        wanted = [slot for slot in slots or table.columns if table.columns[slot].name.casefold() in existing]
        if "id" in wanted:
            with self._new_connection() as client:
                catalog.write_to(client.schema, [])
                yield from read_rows(client, table, catalog.table_format, wanted, ids)

    def drop(self, catalog: Catalog, names: list[str]) -> None:
        """Drops tables, with their staging copies."""
        with self.connected() as client:
            self.drop_staging(catalog, names)
            _drop(client, names)

    def drop_staging(self, catalog: Catalog, names: list[str]) -> None:
        """Drops the copies of tables that dlt merges from."""
        if not names:
            return
        with self.connected() as client:
            catalog.write_to(client.schema, [])
            if isinstance(client, WithStagingDataset):
                with client.with_staging_dataset() as staging:
                    _drop(staging, names)

    def load(self, extract: Callable[[Schema], Iterator[Any]], state: Json | None) -> None:
        """Loads what `extract` yields, under the schema that it fills in. A state is stored last."""

        def tables() -> Iterator[Any]:
            yield from extract(dlt.current.source_schema())
            if state is not None:
                dlt.current.source_state()[STATE_KEY] = state

        # Each load has a folder of its own, so that a failed one is never tried again behind our back.
        with (
            yielding_to_calls(),
            using_dlt(self.target.label, self.target.kind),
            TemporaryDirectory(dir=self._folder.path) as folder,
        ):
            pipeline = self._pipeline(folder)
            pipeline.config.restore_from_destination = state is not None
            pipeline.extract(as_source(tables), loader_file_format=self.file_format)
            pipeline.normalize()
            pipeline.load(raise_on_failed_jobs=True)

    def forget_old_states(self) -> None:
        """dlt adds a row to its table of states at every load, and removes none."""
        with suppress(ConnectorError), self.connected() as client:
            name = self.target.pipeline_name
            if self.target.kind != "filesystem" and (newest := client.get_stored_state(name)):
                sql = client.sql_client
                table = sql.make_qualified_table_name(client.schema.state_table_name)
                pipeline, load_id = map(sql.escape_column_name, ("pipeline_name", "_dlt_load_id"))
                condition = f"{pipeline} = %s AND {load_id} < %s"
                sql.execute_sql(f"DELETE FROM {table} WHERE {condition}", name, newest._dlt_load_id)

    @property
    def file_format(self) -> Any:
        """DuckDB reads Parquet far faster than the INSERT statements that dlt prefers for it."""
        return "parquet" if self.target.kind == "duckdb" and find_spec("pyarrow") else None

    def _pipeline(self, folder: str) -> Any:
        target = self.target
        pipeline = dlt.pipeline(
            target.pipeline_name,
            pipelines_dir=folder,
            destination=_copy_of(target.destination),
            staging=_copy_of(target.staging),
            dataset_name=target.dataset,
        )
        # A user's pipeline has noted there where relative paths begin.
        pipeline.destination.config_params.update(target.destination.config_params)
        return pipeline

    @contextmanager
    def _new_connection(self) -> Iterator[Any]:
        with using_dlt(self.target.label, self.target.kind):
            client = self._connect()
            try:
                yield client
            finally:
                client.__exit__(None, None, None)

    def _connect(self) -> Any:
        self._reader = self._reader or self._pipeline(str(self._folder.path))
        client = self._reader.destination_client()
        can_merge = client.capabilities.supported_merge_strategies
        if not (can_merge and isinstance(client, WithStateSync) and isinstance(client, WithSqlClient)):
            raise SettingsError(f"{self.target.label} cannot merge rows and read them back. Choose another.")
        client.schema = new_schema()  # type: ignore[attr-defined]
        for _ in range(_TRIES_FOR_A_FILE_LOCK):
            try:
                return client.__enter__()  # type: ignore[attr-defined]
            except Exception as error:
                if "set lock on file" not in str(error):
                    raise
            time.sleep(0.25)
        raise DatabaseUnavailable(
            f"Another program has {self.target.label} open.",
            "DuckDB allows only one. Close it, and try again.",
        )


def as_source(tables: Callable[[], Iterator[Any]]) -> Any:
    """A source with one resource, which yields the rows of all tables."""

    def airtable() -> Any:
        return dlt.resource(tables, name=RESOURCE_NAME, write_disposition="merge")

    return dlt.source(airtable, section=SCHEMA_NAME, schema=new_schema())()


def _drop(client: Any, names: list[str]) -> None:
    if client.is_storage_initialized():
        client.drop_tables(*names, delete_schema=False)


def _copy_of(destination: Any) -> Any:
    """A pipeline writes to the settings of its destination."""
    duplicate = copy.copy(destination)
    if duplicate:
        duplicate.config_params = dict(destination.config_params)
    return duplicate
