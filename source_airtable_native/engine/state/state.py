"""A capture's whole state in memory, and what has changed in it since it was last stored."""

from collections.abc import Awaitable, Callable, Mapping

from ...airtable.responses import Json
from ...errors import SettingsError
from ...settings.resource_id import ResourceId
from ..bindings import Binding
from ..pins import Pins
from .changes import STATE_ROOT, STATE_VERSION, Revision, StateChange
from .common import Common, WebhookState
from .files import RECORDS_PER_FILE, FileEntry
from .model import Entry, dump_model

ReadLedger = Callable[[Binding], Awaitable[dict[str, str]]]


class State:
    """The entries, webhooks and common part of one capture."""

    def __init__(self, stored: Json | None, read_ledger: ReadLedger | None = None) -> None:
        """Takes over `stored`, whose ledgers are too large to copy. With `read_ledger`, it holds none."""
        self.read_ledger = read_ledger
        self._foreign = stored or {}
        self.entries: dict[ResourceId, Entry] = {}
        self._stored_entries: dict[ResourceId, Json] = {}
        self._changed_webhooks: set[str] = set()
        try:
            self._load(self._foreign.pop(STATE_ROOT, {}))
        except (ValueError, AttributeError, TypeError):
            raise SettingsError(
                "The stored state is damaged. Restore it from a backup, or remove it to capture "
                "everything again."
            ) from None

    def _load(self, stored: Json) -> None:
        version = stored.get("version", STATE_VERSION)
        if version != STATE_VERSION:
            raise SettingsError(
                f"The state has format {version}, and this release reads format {STATE_VERSION}. "
                "Upgrade source-airtable-native."
            )
        self._stored_common: Json = stored.get("common", {})
        self._stored_webhooks: dict[str, Json] = self._stored_common.pop("feeds", {})
        self.common = Common.model_validate(self._stored_common)
        self._webhooks = {id: WebhookState.model_validate(each) for id, each in self._stored_webhooks.items()}
        self.files = {key: FileEntry.load(each) for key, each in stored.pop("files", {}).items()}
        self.size = RECORDS_PER_FILE * len(self.files)
        """How many records all ledgers hold together, with the files counted as records."""
        for resource_id, entry in stored.get("bindings", {}).items():
            self.restore(ResourceId.parse(resource_id), entry)

    def restore(self, resource_id: ResourceId, stored: Json) -> None:
        """Sets a binding's entry to what the destination has stored, its `ledger` included."""
        digests = stored.pop("ledger", {})
        replaced = self.entries.get(resource_id)
        self.size += len(digests.keys()) - (len(replaced.digests) if replaced else 0)
        self.entries[resource_id] = Entry.load(stored, digests)
        self._stored_entries[resource_id] = stored

    def captured(self) -> dict[ResourceId, Entry]:
        """The entries of the bindings that are part of the capture."""
        return {id: entry for id, entry in self.entries.items() if entry.identity.number is not None}

    def webhook(self, base_id: str) -> WebhookState:
        """What is known of a base's webhook."""
        return self._webhooks.get(base_id) or WebhookState()

    def set_webhook(self, base_id: str, webhook: WebhookState) -> None:
        """Replaces what is known of a base's webhook."""
        self._webhooks[base_id] = webhook
        self._changed_webhooks.add(base_id)

    def binding_pins(self) -> dict[str, ResourceId]:
        """The resource id that each binding's name last meant."""
        # Where two entries have one name, the one that is still captured comes last, and wins.
        entries = sorted(self.entries.items(), key=lambda item: item[1].identity.number is not None)
        pins = {entry.identity.name: resource_id for resource_id, entry in entries}
        return pins | {name: ResourceId.parse(text) for name, text in self.common.disabled.items()}

    def field_pins(self, resource_id: ResourceId) -> Pins:
        """The pins of one binding's settings, whether or not it has an entry."""
        if entry := self.entries.get(resource_id):
            return entry.fields.pins
        return self.common.other_pins.setdefault(str(resource_id), {})

    def take_change(
        self, resource_id: ResourceId, digests: Mapping[str, str | None] | None = None
    ) -> StateChange:
        """What has changed in an entry since this was last asked, with these changes to its ledger."""
        before = self._stored_entries.get(resource_id, {})
        after = self.entries[resource_id].dump()
        self._stored_entries[resource_id] = after
        return StateChange(resource_id, Revision(before, after) if before != after else None, digests or {})

    def take_common_change(self) -> StateChange:
        """What has changed outside the entries since this was last asked."""
        common = Revision(self._stored_common, dump_model(self.common))
        self._stored_common = common.after
        webhooks = {}
        for base_id in sorted(self._changed_webhooks):
            webhooks[base_id] = Revision(
                self._stored_webhooks.get(base_id, {}), dump_model(self._webhooks[base_id])
            )
            self._stored_webhooks[base_id] = webhooks[base_id].after
        self._changed_webhooks.clear()
        return StateChange(common=common if common.before != common.after else None, webhooks=webhooks)

    def forget(self, resource_id: ResourceId) -> StateChange:
        """Drops a binding's entry and ledger. Its pins stay, because its private fields still count."""
        entry = self.entries.pop(resource_id)
        del self._stored_entries[resource_id]
        self.size -= len(entry.digests)
        if entry.fields.pins:
            self.common.other_pins[str(resource_id)] = entry.fields.pins
        return StateChange(resource_id, forgotten=True)

    def whole(self) -> Json:
        """The stored form that all changes taken so far add up to."""
        bindings = {
            str(resource_id): stored | {"ledger": self.entries[resource_id].digests}
            for resource_id, stored in self._stored_entries.items()
        }
        common = self._stored_common | {"feeds": self._stored_webhooks}
        own: Json = {"version": STATE_VERSION, "common": common, "bindings": bindings}
        if self.files:
            own["files"] = {key: entry.dump() for key, entry in self.files.items()}
        return {STATE_ROOT: own, **self._foreign}
