"""The webhook calls, and what a payload says has changed."""

from dataclasses import dataclass
from datetime import datetime

from .client import Client, Json

MOST_PER_BASE = 10
PAYLOADS_PER_CALL = 50

_DATA_TYPES = ["tableData", "tableFields", "tableMetadata"]
_SCHEMA_KEYS = {"createdFieldsById", "changedFieldsById", "destroyedFieldIds", "changedMetadata"}


@dataclass(frozen=True)
class Hook:
    id: str
    next_payload: int
    usable: bool
    """It is live, has our specification, and notifies nobody."""


@dataclass(frozen=True)
class TableChange:
    """Only ids: the cells in a payload differ from their REST form."""

    created: list[str]
    changed: dict[str, frozenset[str]]
    """The ids of the changed fields, by record."""
    destroyed: list[str]
    remade_fields: set[str]
    """Created, restored or retyped, which can change every cell."""
    by_system: bool


@dataclass(frozen=True)
class Payload:
    time: float
    error: bool
    schema_changed: bool
    tables: dict[str, TableChange]
    created_tables: list[str]


@dataclass(frozen=True)
class Webhooks:
    client: Client
    base_id: str

    async def hooks(self) -> list[Hook]:
        answer = await self.client.request("GET", self._path(), base_id=self.base_id, expect="webhooks")
        return [
            Hook(hook["id"], hook["cursorForNextPayload"], self._usable(hook)) for hook in answer["webhooks"]
        ]

    async def create(self) -> Hook:
        # Not retried: the first try may have worked, and the next listing would show that.
        body = {"specification": {"options": {"filters": {"dataTypes": _DATA_TYPES}}}}
        answer = await self.client.request(
            "POST", self._path(), base_id=self.base_id, expect="id", body=body, attempts=1
        )
        return Hook(answer["id"], 1, usable=True)

    async def delete(self, hook_id: str) -> None:
        await self.client.request("DELETE", self._path(hook_id), base_id=self.base_id)

    async def payloads(self, hook_id: str, cursor: int) -> tuple[list[Payload], int, bool]:
        """Some payloads from the cursor on, the next cursor, and whether there may be more."""
        answer = await self.client.request(
            "GET",
            self._path(hook_id, "payloads"),
            base_id=self.base_id,
            expect="payloads",
            params={"cursor": str(cursor)},
        )
        payloads = [_payload(body) for body in answer["payloads"]]
        return payloads, answer["cursor"], bool(answer.get("mightHaveMore") and payloads)

    def _path(self, *parts: str) -> str:
        return "/".join((f"/v0/bases/{self.base_id}/webhooks", *parts))

    def _usable(self, hook: Json) -> bool:
        options = hook.get("specification", {}).get("options", {})
        filters = options.get("filters", {})
        expiry = hook.get("expirationTime")
        return (
            bool(hook.get("isHookEnabled"))
            and (not expiry or datetime.fromisoformat(expiry).timestamp() > self.client.airtable_time())
            and not hook.get("notificationUrl")
            and not options.get("includes")
            and list(filters) == ["dataTypes"]
            and sorted(filters["dataTypes"]) == _DATA_TYPES
        )


def _payload(body: Json) -> Payload:
    changed, created = body.get("changedTablesById", {}), list(body.get("createdTablesById", ()))
    by_system = body.get("actionMetadata", {}).get("source") == "system"
    reshaped = any(change.keys() & _SCHEMA_KEYS for change in changed.values())
    return Payload(
        time=datetime.fromisoformat(body["timestamp"]).timestamp(),
        error=bool(body.get("error")),
        schema_changed=bool(reshaped or created or body.get("destroyedTableIds")),
        tables={table_id: _table_change(change, by_system) for table_id, change in changed.items()},
        created_tables=created,
    )


def _table_change(change: Json, by_system: bool) -> TableChange:
    retyped = {
        id for id, field in change.get("changedFieldsById", {}).items() if "type" in field.get("current", {})
    }
    return TableChange(
        created=list(change.get("createdRecordsById", ())),
        changed={
            record_id: frozenset(record.get("current", {}).get("cellValuesByFieldId", ()))
            for record_id, record in change.get("changedRecordsById", {}).items()
        },
        destroyed=change.get("destroyedRecordIds", []),
        remade_fields=retyped.union(change.get("createdFieldsById", ())),
        by_system=by_system,
    )
