"""Everything that can happen in a history."""

import inspect
from contextlib import suppress
from functools import partial

from source_airtable_native.errors import ConnectorError
from source_airtable_native.sandbox import Reply, refusal

from ..story import DAY, HOUR, MINUTE, is_read
from ..sync_host import query
from .payload_forms import FORMS
from .world import pick

FAULTS = [
    refusal(500, "SERVER_ERROR"),
    refusal(429, "RATE_LIMIT_REACHED"),
    refusal(403, "INVALID_PERMISSIONS_OR_MODEL_NOT_FOUND"),
    Reply(200, b'{"records": ['),
    ConnectionResetError(),
    45,
]
SCHEMA_STEPS = (
    *("rename_field", "swap_names", "add_field", "delete_field", "retype", "edit_formula", "toggle_cursor"),
    *("rename_all", "toggle_table", "toggle_access", "rename_choice", "derive", "repoint"),
)
WEIGHTS = {}
"""How often each step is drawn, by its name."""


def step(weight):
    def register(method):
        WEIGHTS[method.__name__] = weight
        return method

    return register


class Steps:
    def __init__(self, world, judge):
        self.world = world
        self.story = world.story
        self.host = world.host
        self.judge = judge
        self.names = 0

    def begin(self):
        """Chooses the first options, and starts the capture."""
        dice = self.world.dice
        if dice.random() < 0.4:
            self._set_options(dice.randrange(60), dice.randrange(60), dice.randrange(60))
        self.host.kill_after = dice.randrange(40_000) if self.world.is_sliced else None
        self.story.wait(1)
        self.host.publish()
        self.judge.begin()
        self.story.restart(then=dice.choice([2, 12, MINUTE]))
        world = self.world
        if (
            world.feed_all_along
            and not (world.private or world.is_sliced)
            and world.payload_dice.random() < 0.8
        ):
            self._earn_trust()

    def _earn_trust(self):
        """Edits every field a few times, so that the history goes on with cells from payloads."""
        for number in range(3):
            for which in range(24):
                self.edit(which, which // 2 + number, which + 24 * number)
            for which in range(2):
                self.create(which, 0, number)
            self.story.wait(self.world.interval)

    @step(4)
    def check(self):
        self.judge.check()

    # People edit records

    @step(14)
    def edit(self, which, record, value):
        table = pick(self.world.tables, which)
        if record := pick(table.records, record):
            row = self.world.row(table, value)
            field = pick(row, which // 2)
            table.update(record, {field: row[field]})
            self.world.note_absences()

    @step(3)
    def edit_and_check(self, which, record, value):
        """Checks each of several edits, so that no later one can hide a wrong cell."""
        for number in range(3 if self.world.budget == 0 and not self.world.is_warehouse else 0):
            self.edit(which + 3 * number, record + number, value + number)
            self.judge.check()

    @step(3)
    def edit_elsewhere(self, which, record, value):
        if table := pick(
            (each for each in self.world.elsewhere if each not in (self.world.linked or ())), which
        ):
            record = pick(table.records, record)
            if value % 4 == 0 or not record:
                table.create({"Qty": value})
            elif value % 4 == 1:
                table.delete(record)
            else:
                table.update(record, {"Qty": value})

    @step(2)
    def edit_linked(self, record, value):
        """Changes what a rollup reads, and another record of the rollup's table."""
        if self.world.linked:
            parts, kits = self.world.linked
            parts.update(pick(parts.records, record), {"Qty": value})
            kits.update(pick(kits.records, record + 1), {"Qty": value})

    @step(1)
    def move_records(self, backwards):
        """Moves half of a table's records into another table of its base."""
        if self.world.second_base:
            source, target = self.world.elsewhere[:2][:: -1 if backwards % 4 == 0 else 1]
            moved = list(source.records)[::2]
            for record in moved:
                source.delete(record)
            target.create_many([{"Qty": 1}] * len(moved))

    @step(0.7)
    def add_table(self):
        if self.world.second_base and self.world.database:
            self.world.add_table_elsewhere(self._new_name())
            self.world.busy_for(HOUR)  # Discovery is hourly.
            self.world.exempt_calls += 10
            if self.story.switches.skip_rate:
                self.world.owed_tables.add(self.world.elsewhere[-1])

    @step(2)
    def comment(self, record, which, value):
        orders = self.world.tables[0]
        if record := pick(orders.records, record % 3):
            comments = orders.comments.get(record)
            if not comments or which % 3 == 0:
                orders.comment(record, f"Comment {value}")
            elif which % 3 == 1:
                comments[-1]["text"] = f"Edited {value}"
            else:
                comments.pop()

    @step(3)
    def upload(self, record, fault, times):
        customers = self.world.tables[1]
        fields = [id for id, field in customers.fields.items() if field["type"] == "multipleAttachments"]
        if fields and (record := pick(customers.records, record)):
            self.world.files.append(self.story.sandbox.upload("new.txt", self.story.dice.randbytes(50)))
            fault = pick(["", "expired", "error page", "short", "stall"], fault)
            self.story.switches.file_faults[self.world.files[-1]["id"]] = [fault] * pick([1, 4], times)
            customers.update(record, {fields[0]: self.world.files[-1:]})

    @step(4)
    def cross_filter(self, which, record):
        table = pick(self.world.tables, which)
        if record := pick(table.records, record):
            table.update(record, {"Name": "b" if table.contents()[record].get("Name") == "a" else "a"})
            self.world.note_absences()

    @step(5)
    def create(self, which, count, value):
        table = pick(self.world.tables, which)
        table.create_many(self.world.row(table, value + n) for n in range(pick([1, 1, 1, 4], count)))

    @step(5)
    def delete(self, which, record):
        table = pick(self.world.tables, which)
        if record := pick(table.records, record):
            table.delete(record)
            self.world.trash.append((table, record))
            self.world.note_absences()

    @step(1.5)
    def restore(self, which, field, value):
        if self.world.trash:
            table, record = self.world.trash.pop(which % len(self.world.trash))
            table.restore(record)
            if field % 2:
                table.update(record, self.world.row(table, value))
            self.world.owed_records.add(record)  # It keeps its old modified time.

    @step(3)
    def late_edit(self, which, record, value):
        """The edit comes just before a read, and shows only after it."""
        delay = pick([30, 30, 50 * MINUTE], value // 2)

        def edit():
            if record % 2:  # An earlier keystroke, which does show.
                self.edit(which + 2, record, value + 1)
            self.story.switches.visibility_delay = delay
            (self.edit if value % 2 else self.create)(which, record, value)
            self.story.switches.visibility_delay = 0
            self.world.busy_for(HOUR if delay > MINUTE else delay)
            self.world.hidden_long |= delay > MINUTE

        self.story.on_call(edit, when=lambda call: True)

    # People edit the schema

    def _new_name(self):
        self.names += 1
        return f"N{self.names}"

    def _field(self, which, number, *types):
        table = pick(self.world.tables, which)
        fields = list(table.fields.values())[1:]  # The primary field stays.
        return table, pick((field for field in fields if not types or field["type"] in types), number)

    @step(1)
    def rename_field(self, which, number, old):
        table, field = self._field(which, number)
        name = pick(["A", "B", "Ratio"], old)
        if field:
            table.change_field(field["id"], name=self._new_name() if table.find_field(name) else name)

    @step(1)
    def swap_names(self, which, first, second):
        (table, one), (_, other) = self._field(which, first), self._field(which, second)
        if one is not other:
            table.change_field(one["id"], name="Spare")
            table.change_field(other["id"], name=one["name"])
            table.change_field(one["id"], name=other["name"])

    @step(1)
    def add_field(self, which, kind):
        kind = pick(["number", "checkbox", "formula"], kind)
        options = {"formula": "LEN({Name}) + 1"} if kind == "formula" else {}
        pick(self.world.tables, which).add_field(self._new_name(), kind, **options)

    @step(1)
    def delete_field(self, which, number):
        table, field = self._field(which, number)
        # One that is deleted before the capture has ever seen it would rightly be an error in the settings.
        if field and field["id"] not in self.world.named:
            table.delete_field(field["id"])

    @step(1)
    def retype(self, which, number, kind):
        table, field = self._field(which, number, "number", "singleLineText", "checkbox", "formula")
        kinds = [kind for kind in ("number", "singleLineText", "checkbox") if field and kind != field["type"]]
        # Converting a derived field that the capture has not yet seen is the same as retyping its values.
        if field and not (self.world.private and field["id"] in self.world.private.tainted):
            table.change_field(field["id"], type=pick(kinds, kind))
            # There and back between two schema reads changes cells, and leaves no trace.
            self.world.owed_tables.update(self.world.tables if self.world.retyped else ())
            self.world.retyped = True

    @step(1)
    def edit_formula(self, which, number):
        self.world.busy_for(HOUR * self.story.switches.silent_option_changes)
        table, field = self._field(which, number, "formula")
        if field:
            self.names += 1
            table.change_field(field["id"], formula=f"{self.names} / (LEN({{Name}}) - {number % 2})")

    @step(5)
    def derive(self, which, number):
        if self.world.private:
            self.world.private.derive(pick(self.world.tables, which), self._new_name(), number)

    @step(0.7)
    def repoint(self, number):
        self.world.busy_for(HOUR * self.story.switches.silent_option_changes)
        _, field = self._field(0, number, "number", "formula")
        if self.world.private and field:
            self.world.private.repoint(field)

    @step(2)
    def rename_choice(self, which, number):
        self.world.busy_for(HOUR * self.story.switches.silent_option_changes)
        table, field = self._field(which, 0, "singleSelect")
        if field:
            table.rename_choice(
                field["id"], pick(field["options"]["choices"], number)["name"], self._new_name()
            )

    @step(0.7)
    def toggle_cursor(self, which):
        table, field = self._field(which, 0, "lastModifiedTime")
        if not field:
            table.add_field(self._new_name(), "lastModifiedTime")
        elif field["id"] not in self.world.named:
            table.delete_field(field["id"])

    @step(0.7)
    def rename_all(self, which):
        pick(self.world.tables, which).rename(self._new_name())
        self.story.base.name = self._new_name()

    @step(0.7)
    def toggle_table(self, which):
        table, base = pick(self.world.tables, which), self.story.base
        if table.id in base.tables and table.records.keys() - self.story.copy(table).keys():
            self._expect_first_load(table)
        base.delete_table(table) if table.id in base.tables else base.restore_table(table)
        self.world.owed_tables.update(set(self.world.tables) - {table})  # Lookups of it were empty meanwhile.

    def _expect_first_load(self, table):
        self.world.exempt_calls += len(table.records) // self.story.switches.page_cap + 10

    @step(0.7)
    def toggle_access(self):
        self.story.token.withdrawn ^= {self.story.base.id}

    # Someone changes the database

    @step(3)
    def edit_row(self, which, record, kind):
        table = pick(self.world.tables, which)
        name = self.world.database and self.story.binding(table).collection.name()
        record = pick(table.records, record)
        if name and record:
            sql = pick([f"DELETE FROM {name}", f"UPDATE {name} SET created_time = NULL"], kind)
            if kind % 3 == 0 and "name" in self.story.binding(table).collection.column_names():
                sql = f"UPDATE {name} SET name = 'by hand'"
            if self.story.binding(table).collection.column_names():
                run = (
                    self.world.database.sql
                    if self.world.is_warehouse
                    else partial(query, self.world.database)
                )
                run(sql if kind % 10 == 0 else f"{sql} WHERE id = '{record}'")
                self.world.owed_tables.add(table)
                self.world.has_edited_rows = True
                self.judge.forget_markers()

    @step(2)
    def refuse_rows(self, which):
        """Has the database refuse every row of a table, or accept them again."""
        world = self.world
        table = pick([*world.tables, *(world.linked or ())], which)
        collection = self.story.binding(table).collection
        if table in world.refusing:
            world.accept_rows(table)
        elif world.database and not world.is_warehouse and collection.name() and collection.column_names():
            name = collection.name()
            start = f"ALTER TABLE {name} ADD CONSTRAINT no CHECK (false) NOT VALID"
            world.refusing[table] = f"ALTER TABLE IF EXISTS {name} DROP CONSTRAINT IF EXISTS no"
            if world.database.startswith("sqlite"):
                start = (
                    f"CREATE TRIGGER no_{name} BEFORE INSERT ON {name} BEGIN SELECT RAISE(ABORT, 'no'); END"
                )
                world.refusing[table] = f"DROP TRIGGER IF EXISTS no_{name}"
            query(world.database, start)

    @step(1)
    def repair(self):
        if self.world.database and self.world.budget == 0:
            self.host.kill()
            self.story.wait(1)
            with suppress(ConnectorError):
                self.host.verify(repair=True)
            self.restart()

    # Airtable misbehaves

    @step(5)
    def during_a_read(self, skip, kind, number):
        action = getattr(self, pick(["edit", "edit", "create", "delete", "delete", *SCHEMA_STEPS], kind))
        numbers = (number, skip, kind)[: len(inspect.signature(action).parameters)]
        self.story.on_call(lambda: action(*numbers), skip=skip % 6)

    @step(3)
    def fail(self, fault, skip, times):
        when = is_read if skip % 2 else lambda call: True
        self.world.feed_all_along &= (
            fault % len(FAULTS) != 2 or when is is_read
        )  # A 403 looks like a lost scope.
        self.story.on_call(pick(FAULTS, fault), when=when, skip=skip // 2 % 6, times=pick([1, 2, 12], times))

    @step(1)
    def drop_offsets(self, skip, times):
        self.story.on_call(self.story.sandbox.listing.drop_offsets, skip=skip % 6, times=pick([1, 15], times))

    @step(1)
    def skip_records(self):
        self.story.switches.skip_rate = 0.3
        self.world.owed_tables.update([*self.world.tables, *self.world.elsewhere])

    @step(0.3)
    def hit_cap(self):
        self.story.switches.monthly_cap_reached = True
        self.story.wait(self.world.interval)
        self.story.switches.monthly_cap_reached = False
        self.world.busy_for(HOUR)

    @step(0.5)
    def change_payloads(self, form):
        """Airtable changes its payloads. Only the scheduled scan can then be relied on."""
        setattr(self.story.switches, *pick(FORMS, form))
        self.world.payloads_have_changed = True

    @step(1)
    def break_hook(self):
        self.story.base.webhooks.break_all()

    @step(1)
    def lose_hook(self):
        self.story.base.webhooks.hooks.clear()

    @step(0.7)
    def toggle_scope(self):
        self.story.token.scopes ^= {"webhook:manage"}
        self.world.feed_all_along = False

    @step(0.3)
    def fill_slots(self):
        webhooks = self.story.base.webhooks
        while len(webhooks.hooks) < 10:
            webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
        self.world.feed_all_along = False

    @step(1)
    def upset_pings(self, kind, number):
        story = self.story
        story.switches.ping_drop_rate = pick([0, 0.5, 1], number)
        story.switches.ping_repeats = number % 2
        if kind % 3 == 1:
            story.base.webhooks.stop_pings()
        elif kind % 3 == 2 and self.world.has_pings:
            self.host.kill()
            story.use_pings(f"https://example.com/{number}")
            self.restart()

    @step(0.5)
    def edit_many(self, which, record, value):
        for number in range(pick([60, 700], record % 7 == 0)):
            self.edit(which + 2 * number, record + number, value + number)

    # The runtime does its things

    @step(14)
    def wait(self, span):
        self.judge.plant_markers()
        self.story.wait(pick([0.5, 3, MINUTE, self.world.interval, self.world.interval, 70 * MINUTE], span))
        if not self.host.running or self.world.is_warehouse:
            self.restart()

    @step(4)
    def kill(self, coarse, fine):
        self.host.kill_after = coarse * pick([3, 20, 90], fine) + fine

    @step(1)
    def restart(self):
        self.story.restart(then=0)

    @step(0.5)
    def crash_loop(self, count):
        for _ in range(count % 4 if self.world.is_warehouse else count):
            self.story.restart(then=self.story.dice.uniform(1, 4))

    @step(1)
    def busy_days(self, which, record, value):
        for number in range(0 if self.world.budget == 0 else pick([20, 100], which)):
            self.edit(which + number, record + number, value + number)
            self.story.wait(pick([10 * MINUTE, 5 * HOUR], value))

    @step(1)
    def stay_off(self, days):
        self.host.kill()
        self.story.wait(pick([1, 3, 8, 20], days) * DAY)

    @step(0.7)
    def backfill(self, which):
        pick(self.host.bindings, which).backfill += 1
        self.restart()

    @step(0.7)
    def reset(self, which):
        self.host.kill()
        pick(self.host.bindings, which).collection.reset()
        self.world.exempt_calls += 60
        self.judge.forget_markers()
        self.backfill(which)

    @step(0.7)
    def toggle_binding(self, which):
        self.story.binding(pick(self.world.tables, which)).disable ^= True
        self.restart()

    @step(1.5)
    def change_options(self, which, records, fields):
        self.host.kill()
        self._set_options(which, records, fields)
        self.world.note_absences()
        self.restart()

    def _set_options(self, which, records, fields):
        table = pick(self.world.tables, which)
        resource, secret = self.story.binding(table).resource, table.fields.get(self.world.secrets[table])
        for key in ("view", "filter_by_formula", "fields", "exclude_fields"):
            resource.pop(key, None)
        resource |= pick([{}, {"view": "open"}, {"filter_by_formula": 'NOT({Name} = "a")'}], records)
        resource["sync_mode"] = pick(["auto", "auto", "incremental", "full_refresh"], which // 2)
        self.world.choices[table] = {"filtered": records % 3}
        if fields % 3 == 1 and secret:
            resource["exclude_fields"], self.world.choices[table]["secret"] = [secret["id"]], secret["id"]
        elif fields % 3 == 2:
            self.world.choices[table]["only"] = set(list(table.fields)[fields % 2 :: 2])
            resource["fields"] = sorted(self.world.choices[table]["only"])
        if (
            self.world.private
            and table is self.world.private.orders
            and self.world.private.setting == "exclude_fields"
        ):
            resource["exclude_fields"] = [*resource.get("exclude_fields", ()), self.world.private.field_id]
        self.world.named |= {*resource.get("fields", ()), *resource.get("exclude_fields", ())}

    @step(0.5)
    def reorder(self):
        self.host.bindings.reverse()
        self.restart()

    @step(0.5)
    def stall(self):
        self.host.stalled_until = self.story.loop.time() + 12 * MINUTE
        self.world.busy_for(12 * MINUTE)

    @step(0.5)
    def wrong_clock(self, error):
        self.host.kill()
        self.story.host_clock_error = pick([0, 2 * HOUR, -2 * HOUR, 9 * DAY, -9 * DAY], error)
        self.restart()
