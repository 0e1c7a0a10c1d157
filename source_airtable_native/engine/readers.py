"""Gives each binding the reader for its kind of resource."""

from functools import partial

from ..settings.resource_id import BASES, RECORDS, TABLES
from .connection import Connection
from .discovery.choice import BindingChoice
from .feed.feed import Feed
from .feed.pings import Pings
from .feed.trust import Trust
from .feed.webhook import WebhookKeeper, feed_is_off
from .files.session import Files
from .metadata.bases_and_tables import list_bases, list_tables
from .metadata.comments import list_comments
from .metadata.listing import Listing
from .options import RunOptions
from .privacy.rules import Privacy
from .state.commits import DocumentForm
from .state.ledger import Ledger
from .state.state import State
from .table.feed_cells import FeedCells, why_always_fetched
from .table.links import Links
from .table.reader import TableReader
from .turn import Reader


class Readers:
    """Makes readers, and holds the change feeds that they share."""

    def __init__(
        self,
        connection: Connection,
        state: State,
        choice: BindingChoice,
        privacy: Privacy,
        form: DocumentForm,
        options: RunOptions,
        links: Links,
        files: Files,
        pings: Pings | None,
    ) -> None:
        self._pings = pings
        self._connection = connection
        self._state = state
        self._choice = choice
        self._privacy = privacy
        self._form = form
        self._options = options
        self._links = links
        self._files = files
        self._feeds: dict[str, Feed] = {}

    def reader_for(self, ledger: Ledger) -> Reader:
        """A new reader for the ledger's binding."""
        connection = self._connection
        binding = ledger.binding
        if binding.id.kind != RECORDS:
            return listing_for(
                connection, self._state, self._choice, self._privacy, self._form, self._files, ledger
            )
        watch = self._files.watch(ledger, self._privacy, self._form)
        feed = None if binding.resource.always_scanned else self._feed(binding.id.base_id)
        cells = FeedCells(ledger, Trust(self._state.common.agreements_owed))
        why_fetched = why_always_fetched(binding.resource, self._privacy.guards(binding.id.base_id))
        return TableReader(connection, ledger, watch, feed, self._links, cells, why_fetched)

    def _feed(self, base_id: str) -> Feed | None:
        if feed_is_off(self._connection.endpoint) or not self._options.uses_feed:
            return None
        if base_id not in self._feeds:
            keeper = WebhookKeeper(
                self._connection,
                base_id,
                self._state,
                self._pings,
                wants_cells=not self._privacy.guards(base_id),
            )
            if not self._options.once or self._options.resync:
                keeper.retry_if_refused()  # People restart a capture after fixing its token.
            self._feeds[base_id] = Feed(self._connection, base_id, keeper)
        return self._feeds[base_id]


def listing_for(
    connection: Connection,
    state: State,
    choice: BindingChoice,
    privacy: Privacy,
    form: DocumentForm,
    files: Files,
    ledger: Ledger,
) -> Listing:
    """The reader of metadata or of comments."""
    kind = ledger.binding.id.kind
    if kind == BASES:
        return Listing(ledger, partial(list_bases, connection, state))
    if kind == TABLES:
        resources = {binding.id: binding.resource for binding in choice.listed}
        return Listing(ledger, partial(list_tables, connection, state, resources, privacy))
    watch = files.watch(ledger, privacy, form)
    return Listing(ledger, partial(list_comments, connection.api, watch))
