"""The files of one run: their ledger, and their copier if they are copied."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ...errors import Failure
from ..connection import Connection
from ..privacy.rules import Privacy
from ..state.commits import DocumentForm, Outbox
from ..state.file_ledger import FileLedger
from ..state.ledger import Ledger
from ..state.state import State
from ..table.schema_watch import SchemaWatch
from ..tasks import task_group
from .copier import FileCopier
from .store import FileStore


class Files:
    """Without a `url` it copies nothing, and leaves what the state knows of files as it is."""

    def __init__(self, connection: Connection, state: State, outbox: Outbox, url: str, once: bool) -> None:
        self.store = FileStore(url, connection.endpoint.attachments) if url else None
        self.ledger = FileLedger(state, outbox, url)
        self._connection = connection
        self._copier = FileCopier(connection, self.ledger, self.store, once) if self.store else None

    @property
    def failures(self) -> list[Failure]:
        """Why files are not stored."""
        failure = self._copier and self._copier.failure
        return [failure] if failure else []

    def watch(self, ledger: Ledger, privacy: Privacy, form: DocumentForm) -> SchemaWatch:
        """A new watch of a binding's schema, through which its files are found and their links renewed."""
        watch = SchemaWatch(self._connection, ledger, privacy, form, self.ledger)
        if self._copier and ledger.binding.resource.copy_attachments:
            self._copier.follow(ledger.binding.id, watch)
        return watch

    @asynccontextmanager
    async def copying(self) -> AsyncIterator[None]:
        """Copies files beside the block, and at its end waits for the rest."""
        if not self._copier:
            yield
            return
        await self.ledger.settle()
        self._copier.look_for_unchecked()
        async with task_group() as group:
            task = group.create_task(self._copier.run())
            yield
            await self._copier.finish()
            task.cancel()
