"""Says which name a binding's table should get."""

from dataclasses import dataclass

from ...engine.bindings import Binding
from ...errors import SettingsError
from ...settings.resource_id import COMMENTS
from .names import snake_case, snake_case_or_id


@dataclass(frozen=True)
class WantedName:
    """What `free_name` makes a table's name from."""

    stem: str
    airtable_id: str
    tail: str = ""
    is_chosen: bool = False
    """Whether the user chose it for a table of records, so that no other name will do."""

    def taken_error(self) -> SettingsError:
        """The error for a chosen name that someone else's table has."""
        return SettingsError(
            f"There is a table {self.stem} already, and `sync` leaves it alone. Rename that table, or "
            "change the binding's target."
        )


def wanted_name(binding: Binding, base_name: str | None, table_name: str | None) -> WantedName:
    """The last segment of a target that the user wrote, or else `<base>__<table>`."""
    resource_id = binding.id
    airtable_id = resource_id.table_id or str(resource_id)
    if chosen := _name_in_target(binding):
        return WantedName(chosen, airtable_id, is_chosen=bool(resource_id.table_id))
    if resource_id.kind.is_metadata:
        return WantedName(airtable_id, airtable_id)
    base = snake_case_or_id(base_name or "", "base", resource_id.base_id)
    table = snake_case_or_id(table_name or "", "table", airtable_id)
    return WantedName(f"{base}__{table}", airtable_id, "__comments" if resource_id.kind == COMMENTS else "")


def _name_in_target(binding: Binding) -> str:
    """The name that the user chose with the last segment of the target. A generated target chooses none."""
    last = binding.target.rpartition("/")[2]
    is_generated = binding.id.table_id in last or (binding.id.kind == COMMENTS and last == "comments")
    return "" if binding.id.table_id and is_generated else snake_case(last)
