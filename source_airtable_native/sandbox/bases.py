"""A base and its tables."""

from .calls import Json
from .tables import Table
from .world import World


class Base:
    def __init__(self, world: World, name: str, permission: str) -> None:
        self.world = world
        self.id = world.new_id("app")
        self.name = name
        self.permission = permission
        self.tables: dict[str, Table] = {}
        self.schema_version = 0

    def add_table(self, name: str, fields: dict[str, str | Json], table_id: str | None = None) -> Table:
        """Each field is given as its type, or as its type and options in one mapping."""
        table = Table(self, table_id or self.world.new_id("tbl"), name)
        self.tables[table.id] = table
        for field_name, field in fields.items():
            table.add_field(field_name, **({"type": field} if isinstance(field, str) else field))
        return table

    def delete_table(self, table: Table) -> None:
        del self.tables[table.id]
        self.schema_version += 1

    def restore_table(self, table: Table) -> None:
        self.tables[table.id] = table
        self.schema_version += 1

    def table(self, key: str) -> Table | None:
        return self.tables.get(key) or next((t for t in self.tables.values() if t.name == key), None)

    def links_to(self, target: Table) -> list[tuple[Table, str]]:
        """The link fields that point at a table."""
        return [
            (table, field_id)
            for table in self.tables.values()
            for field_id, field in table.fields.items()
            if field.get("options", {}).get("linkedTableId") == target.id
        ]
