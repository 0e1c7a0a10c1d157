"""A base and its tables."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .calls import Json, Workspace
from .cells import COMPUTED
from .model import TableLike
from .payloads import Snapshot, changed_record, difference, snapshot, split
from .tables import Table
from .webhooks import Webhooks
from .world import SYSTEM, World


class Base:
    """A base, which tells its webhooks of every action in it."""

    def __init__(self, world: World, name: str, permission: str, workspace: Workspace) -> None:
        self.world = world
        self.id = world.new_id("app")
        self.name = name
        self.permission = permission
        self.workspace = workspace
        self.created = world.stamp()
        self.tables: dict[str, Table] = {}
        self.schema_version = 0
        self.webhooks = Webhooks(world, self.id)
        self._acting = False

    def add_table(self, name: str, fields: dict[str, str | Json], table_id: str | None = None) -> Table:
        """Each field is given as its type, or as its type and options in one mapping."""
        table = Table(self, table_id or self.world.new_id("tbl"), name)
        with self.action():
            self.tables[table.id] = table
            for field_name, field in fields.items():
                table.add_field(field_name, **({"type": field} if isinstance(field, str) else field))
        return table

    def delete_table(self, table: Table) -> None:
        with self.action():
            del self.tables[table.id]

    def restore_table(self, table: Table) -> None:
        with self.action():
            self.tables[table.id] = table

    def recompute_clocks(self) -> None:
        """Reports every cell whose formula reads the clock, as Airtable does from time to time."""
        for table in self.tables.values():
            formulas = {id: field.get("options", {}).get("formula", "") for id, field in table.fields.items()}
            keys = [id for id, formula in formulas.items() if "NOW()" in formula or "TODAY()" in formula]
            if keys and table.records:
                now = snapshot(table, None)
                records = {id: changed_record(now, id, keys) for id in table.records}
                self.webhooks.emit(
                    [{"changedTablesById": {table.id: {"changedRecordsById": records}}}], SYSTEM
                )

    def table(self, key: str) -> Table | None:
        return self.tables.get(key) or next((t for t in self.tables.values() if t.name == key), None)

    def links_to(self, target: TableLike) -> list[tuple[Table, str]]:
        """The link fields that point at a table."""
        return [
            (table, field_id)
            for table in self.tables.values()
            for field_id, field in table.fields.items()
            if field.get("options", {}).get("linkedTableId") == target.id
        ]

    @contextmanager
    def action(self, table: TableLike | None = None, record_ids: Iterable[str] = ()) -> Iterator[None]:
        """One action of a user, on some records or else on the schema. Webhooks hear of it as a whole."""
        heard = not self._acting and bool(self.webhooks.live())
        reach = self._reach(table, set(record_ids)) if heard and table else None
        before = self._snapshots(reach) if heard else {}
        self._acting, outer = True, self._acting
        try:
            yield
        finally:
            self._acting = outer
            self.schema_version += not table
        if heard and (changes := difference(before, self._snapshots(reach))):
            self._emit(changes, before, table)

    def _emit(self, changes: Json, before: dict[str, Snapshot], edited: TableLike | None) -> None:
        switches = self.world.switches
        transactions = [(changes, self.world.actor)]
        if edited and (switches.computed_by_system or not switches.other_tables_in_payloads):
            transactions = [
                ({"changedTablesById": {id: change}}, self.world.actor if id == edited.id else SYSTEM)
                for id, change in changes.get("changedTablesById", {}).items()
                if switches.other_tables_in_payloads
                or not _is_only_recomputed(change, before[id])
                or id == edited.id
            ]
        for transaction, actor in transactions:
            self.webhooks.emit(
                split(transaction, before) if switches.split_payloads else [transaction], actor
            )

    def _reach(self, table: TableLike, record_ids: set[str]) -> dict[str, set[str]]:
        """These records and, by table id, all that link to them."""
        reach, queue = {table.id: record_ids}, [table]
        while queue:
            target = queue.pop()
            for other, field_id in self.links_to(target):
                linking = {
                    id for id, r in other.records.items() if reach[target.id] & {*r.cells.get(field_id, ())}
                }
                if linking - reach.setdefault(other.id, set()):
                    reach[other.id] |= linking
                    queue.append(other)
        return reach

    def _snapshots(self, reach: dict[str, set[str]] | None) -> dict[str, Snapshot]:
        tables = [table for table in self.tables.values() if reach is None or table.id in reach]
        return {table.id: snapshot(table, reach[table.id] if reach else None) for table in tables}


def _is_only_recomputed(change: Json, before: Snapshot) -> bool:
    records = change.get("changedRecordsById", {}).values()
    keys = {key for record in records for key in record["current"]["cellValuesByFieldId"]}
    return all(before.fields[key]["type"] in COMPUTED for key in keys)
