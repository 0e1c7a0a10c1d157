"""Proves that a database equals Airtable, and repairs it where it does not."""

import asyncio
import logging
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..airtable.errors import BadToken
from ..destinations.sql.destination import SQL_FORM, SqlDestination
from ..destinations.sql.inspector import Inspector
from ..destinations.sql.urls import open_database
from ..destinations.tabular.findings import Findings
from ..destinations.tabular.layout import Layout
from ..destinations.urls import database_url, require_libraries
from ..engine.bindings import Binding
from ..engine.connection import Connection
from ..engine.discovery.auto_discovery import AutoDiscovery
from ..engine.discovery.choice import all_bindings, choose_bindings
from ..engine.files.audit import FileAudit
from ..engine.files.session import Files
from ..engine.state.commits import Commit, Outbox
from ..engine.state.entries import open_ledger
from ..engine.state.ledger import Ledger
from ..engine.state.model import Entry
from ..engine.state.state import State
from ..engine.tasks import gather, task_group
from ..engine.whole_reads import WholeReads
from ..errors import ConnectorError, DestinationError, Failure, SettingsError, as_connector_error
from ..settings.resource_id import ResourceId, without_table_id
from .assembly import check_catalog
from .source import Source
from .stored import Store

if TYPE_CHECKING:
    from ..destinations.warehouse.destination import WarehouseDestination
    from ..destinations.warehouse.inspector import WarehouseInspector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableProof:
    """How one table compares with Airtable. The field names are those of `verify --json`."""

    name: str
    """The SQL table's name, or the Airtable table's if it has not been synced yet."""
    records: int
    missing: list[str]
    different: list[str]
    extra: list[str]
    behind: list[str]
    """The records that have changed in Airtable since they were last synced."""

    @property
    def is_damaged(self) -> bool:
        """Whether someone else has changed its rows."""
        return bool(self.missing or self.different or self.extra)


@dataclass(frozen=True)
class FilesProof:
    """How the copied files compare with their attachments. The field names are those of `verify --json`."""

    files: int
    missing: list[str]
    """The locations of the files that were stored, and are gone or have the wrong size."""
    behind: list[str]
    """The locations of the files that have not been copied yet."""


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found, before any repair."""

    tables: list[TableProof]
    calls: int
    failures: list[Failure]
    """Why some tables could not be compared or repaired. They are not among `tables`."""
    files: FilesProof | None = None
    """None unless the files of attachments are copied."""

    @property
    def is_damaged(self) -> bool:
        """Whether someone else has changed rows or files."""
        return any(table.is_damaged for table in self.tables) or bool(self.files and self.files.missing)

    @property
    def is_behind(self) -> bool:
        """Whether something has changed in Airtable since it was last synced."""
        return any(table.behind for table in self.tables) or bool(self.files and self.files.behind)

    @property
    def equal(self) -> bool:
        """Whether everything was compared, and found equal to Airtable."""
        return not (self.failures or self.is_damaged or self.is_behind)


async def verify_database(source: Source, store: Store, *, repair: bool) -> VerifyReport:
    """Reads every captured table from Airtable, and compares it with the stored rows."""
    if store.is_warehouse:
        return await _verify_warehouse(source, store, repair)
    capture = source.settings.name
    url = database_url(store.url)
    async with AsyncExitStack() as opened:
        database = opened.enter_context(closing(open_database(url, store.schema, capture, create=False)))
        store.read(capture)  # Without a copy to repair, a repair would make one.
        destination = None
        if repair:
            destination = SqlDestination(url, capture, Layout(store.schema), once=True)
            opened.push_async_callback(destination.close, finished=False, problem="")
            state = await destination.open()
        inspector = await asyncio.to_thread(Inspector, database, capture)
        if not destination:
            state = await asyncio.to_thread(inspector.load_state)
        check_catalog(source, state)
        connection = await opened.enter_async_context(source.connect(state))
        return await _Verification(connection, state, inspector, destination).run(source)


async def _verify_warehouse(source: Source, store: Store, repair: bool) -> VerifyReport:
    require_libraries(database_url(store.url))
    from ..destinations.warehouse.destination import WarehouseDestination
    from ..destinations.warehouse.targets import target_of_url

    capture = source.settings.name
    async with AsyncExitStack() as opened:
        await asyncio.to_thread(store.read, capture)  # Without a copy to repair, a repair would make one.
        destination = None
        if repair:
            target = target_of_url(database_url(store.url), store.schema, read_only=False)
            destination = WarehouseDestination(
                target, capture, soft_deletes=False, once=True, only_gathers=True
            )
            opened.callback(destination.release)
            state = await destination.open()
        inspector = await asyncio.to_thread(store.inspect_warehouse, capture, read_only=not repair)
        opened.callback(inspector.close)
        if not destination:
            state = await asyncio.to_thread(inspector.load_state)
        check_catalog(source, state)
        connection = await opened.enter_async_context(source.connect(state))
        report = await _Verification(connection, state, inspector, destination).run(source)
        if destination:
            await destination.load_gathered()
        return report


class _Verification:
    """One run of `verify`. With a destination, what is not right is also written to that."""

    def __init__(
        self,
        connection: Connection,
        state: State,
        inspector: "Inspector | WarehouseInspector",
        destination: "SqlDestination | WarehouseDestination | None",
    ) -> None:
        self._connection = connection
        self._state = state
        self._inspector = inspector
        self._destination = destination
        self._outbox = Outbox()
        self._turn = asyncio.Lock()  # The inspector has one connection.
        self._refusals: dict[ResourceId, ConnectorError] = {}

    async def run(self, source: Source) -> VerifyReport:
        connection = self._connection
        choice = await choose_bindings(connection, source.settings, self._state)
        if choice.problems:
            raise SettingsError(*choice.problems)
        discovery = AutoDiscovery(connection, choice, self._state)
        bindings = [
            discovery.numbered(binding) if binding.discovered else binding
            for binding in await all_bindings(connection, choice, self._state)
            if not (binding.discovered and binding.id.kind.is_metadata)
        ]
        files = Files(connection, self._state, self._outbox, _files_url(source, self._state), once=True)
        reads = WholeReads(connection, self._state, choice, SQL_FORM, files)
        async with task_group() as group:
            group.create_task(self._outbox.drain(self._take))
            audit = await FileAudit.begin(files)
            results = await gather(self._verify(binding, reads) for binding in bindings)
            proof = FilesProof(*audit.findings()) if audit else None
            if self._destination:
                async with files.copying():
                    pass  # Its end waits for the files.
                for location in audit.not_restored() if audit else ():
                    log.warning(
                        "%s could not be restored. Restore it from a backup, and repair again.", location
                    )
                self._outbox.put(Commit(self._state.take_common_change()))
            self._outbox.close()
        tables = [result for result in results if isinstance(result, TableProof)]
        failures = [result for result in results if isinstance(result, Failure)]
        return VerifyReport(
            tables, connection.calls, failures + (files.failures if self._destination else []), proof
        )

    async def _verify(self, binding: Binding, reads: WholeReads) -> TableProof | Failure:
        try:
            return await self._compare(binding, reads)
        except (BadToken, DestinationError):
            raise
        except Exception as error:
            failure = Failure(str(binding.id), binding.name, as_connector_error(error))
            log.warning("%s is skipped. %s", binding.name, failure.error)
            return failure

    async def _compare(self, binding: Binding, reads: WholeReads) -> TableProof:
        ledger = self._open_ledger(binding)
        records = await reads.read(ledger)
        await ledger.wait_until_stored()
        findings = self._inspector.findings.setdefault(binding.id, Findings())
        async with self._turn:
            candidates = await asyncio.to_thread(self._inspector.foreign_row_ids, binding.id)
        extra = sorted(await reads.not_belonging(ledger, candidates - findings.behind))
        await ledger.wait_until_stored()
        if binding.id in self._refusals:
            raise self._refusals[binding.id]
        if self._destination and self._inspector.table_name(binding.id):
            await self._destination.delete_rows(binding.id, extra)
        name = self._inspector.table_name(binding.id) or without_table_id(binding.name)
        missing = sorted(findings.missing)
        return TableProof(name, records, missing, sorted(findings.different), extra, sorted(findings.behind))

    def _open_ledger(self, binding: Binding) -> Ledger:
        if placed := self._destination and self._destination.place(binding):
            return open_ledger(placed, self._state, self._outbox, limit=None)
        self._state.entries.setdefault(binding.id, Entry())
        return Ledger(binding, self._state, self._outbox, limit=None)

    async def _take(self, commits: list[Commit]) -> None:
        async with self._turn:
            for commit in commits:
                if commit.change.resource_id in self._refusals:
                    continue
                wanted = await asyncio.to_thread(self._inspector.inspect, commit) if commit.binding else set()
                if self._destination:
                    await self._repair(
                        self._destination, _only(commit, wanted) if commit.documents else commit
                    )

    async def _repair(self, destination: "SqlDestination | WarehouseDestination", commit: Commit) -> None:
        if commit.change or commit.schema:
            for refusal in await destination.write([commit], self._connection.airtable_time()):
                dropped = ConnectorError("One of its tables has just been dropped. Repair it again.")
                self._refusals[refusal.resource_id] = refusal.error or dropped
        is_new_table = commit.binding and not self._inspector.table_name(commit.binding.id)
        if commit.schema or is_new_table:
            await asyncio.to_thread(self._inspector.reload)
        was_written = commit.binding and commit.documents and commit.binding.id not in self._refusals
        if commit.binding and was_written and not await asyncio.to_thread(self._inspector.is_right, commit):
            self._refusals[commit.binding.id] = ConnectorError(
                "Its rows still differ after they were written again. Look for a trigger, or a column whose "
                "type was changed by hand."
            )


def _files_url(source: Source, state: State) -> str:
    """A disk that is not mounted must not be taken for a folder that has lost its files."""
    url = source.files_url(state)
    if url and "://" not in url and state.common.files.stored and not Path(url).is_dir():
        raise SettingsError(f"There is no folder {url}. Bring it back, or create it to have it filled again.")
    return url


def _only(commit: Commit, keys: set[str]) -> Commit:
    """The commit without the documents that have other ledger keys than these."""
    pairs = zip(commit.change.digests, commit.documents, strict=True)
    digests = {key: digest for key, digest in commit.change.digests.items() if key in keys}
    documents = [document for key, document in pairs if key in keys]
    return replace(commit, documents=documents, change=replace(commit.change, digests=digests))
