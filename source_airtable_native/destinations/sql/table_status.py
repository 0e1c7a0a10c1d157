"""`_airtable_status`: a row for each table, with its last success and its problem."""

from dataclasses import dataclass, replace

from ...engine.state.changes import Revision
from ...engine.state.model import Health, Identity
from ...settings.resource_id import ResourceId
from ..tabular.values import stored_value, timestamp
from .database import Database
from .formats import bookkeeping_table
from .owned_table import OwnedTable

_KINDS = {
    **dict.fromkeys(("capture", "resource_id", "sql_schema", "sql_table"), "text"),
    "last_success": "datetime",
    "problem": "text",
    "blocked_retype": "text",
    "foreign_rows": "integer",
}


@dataclass(frozen=True)
class TableStatus:
    """How one table is doing."""

    last_success: str | None = None
    failure: str = ""
    """Why its last sync failed, or that it is no longer captured."""
    blocked_retype: str = ""
    """Which of its columns cannot be retyped, and why."""
    foreign_rows: int = 0
    """How many rows someone else had inserted at the last scheduled scan."""

    @property
    def foreign_rows_note(self) -> str:
        """What a user should know of those rows, if there are any."""
        if not self.foreign_rows:
            return ""
        return (
            f"Someone else has inserted rows into its table ({self.foreign_rows:,}). `verify` lists them, "
            "and `verify --repair` deletes them."
        )

    def after(self, revision: Revision, now: str) -> "TableStatus":
        """The status after a change to the binding's entry."""
        before = Health.model_validate(revision.before)
        health = Health.model_validate(revision.after)
        is_captured = Identity.model_validate(revision.after).number is not None
        last_success = self.last_success
        if health.synced_at != before.synced_at and health.synced_at:
            last_success = now
        elif not last_success and health.synced_at:
            last_success = timestamp(health.synced_at)
        failure = (health.problem or health.overdue) if is_captured else "It is no longer captured."
        return replace(self, last_success=last_success, failure=failure)


def load_statuses(database: Database, capture: str) -> dict[ResourceId, TableStatus]:
    """The stored status of each of a capture's tables."""
    sql = (
        "SELECT resource_id, last_success, problem, blocked_retype, foreign_rows "
        f"FROM {bookkeeping_table(database, 'status')} WHERE capture = ?"
    )
    statuses = {}
    for resource_id, last_success, problem, blocked, foreign_rows in database.execute(sql, capture):
        status = TableStatus(stored_value(last_success, "datetime"), "", blocked or "", foreign_rows)
        is_failure = problem and problem not in (blocked, status.foreign_rows_note)
        statuses[ResourceId.parse(resource_id)] = replace(status, failure=problem) if is_failure else status
    return statuses


def store_status(
    database: Database, capture: str, resource_id: ResourceId, table: OwnedTable | None, status: TableStatus
) -> None:
    """Stores one table's status. Its `problem` is the gravest that it has."""
    place = (table.schema, table.name) if table else (None, None)
    problem = status.failure or status.blocked_retype or status.foreign_rows_note
    texts = (database.storable(text) or None for text in (problem, status.blocked_retype))
    row = (capture, str(resource_id), *place, status.last_success, *texts, status.foreign_rows)
    database.upsert(bookkeeping_table(database, "status"), _KINDS, 2, [row])
