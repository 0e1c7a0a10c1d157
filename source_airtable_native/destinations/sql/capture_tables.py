"""All the tables of one capture, as the bookkeeping lists them."""

from ...settings.resource_id import ResourceId
from .binding_tables import BindingTables
from .catalog import catalog_rows, load_owned_tables
from .database import Database
from .owned_table import OWN_PART, OwnedTable


class CaptureTables:
    """Loads the tables when it is made. Whether they still exist is for `losses` to find out."""

    def __init__(self, database: Database, capture: str) -> None:
        everyones = load_owned_tables(database)
        self.loaded = [table for table in everyones if table.capture == capture]
        self.base_names = {
            row.base_id: row.base_name
            for table in everyones
            for row in catalog_rows(table)[:1]
            if row.base_name
        }
        """The last known name of each base, by id."""
        self._database = database
        self._capture = capture
        self._our_names = {(table.schema, table.name) for table in everyones}
        self._by_binding: dict[ResourceId, BindingTables] = {}
        for table in self.loaded:
            self.of(table.resource_id).by_part[table.part] = table

    def of(self, resource_id: ResourceId) -> BindingTables:
        """The tables of one binding, which may have none yet."""
        if resource_id not in self._by_binding:
            tables = BindingTables(self._database, self._capture, resource_id, self._our_names)
            self._by_binding[resource_id] = tables
        return self._by_binding[resource_id]

    def own(self, resource_id: ResourceId) -> OwnedTable | None:
        """The table with a row for each of a binding's records, if it has one."""
        return self.of(resource_id).by_part.get(OWN_PART)
