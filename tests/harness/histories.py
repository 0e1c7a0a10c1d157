"""Random histories of edits, schema changes, faults and kills, and the promise that must survive them.

A step is a method's name and three numbers, which it reads modulo its choices. So any list of steps can
be played, and a failing history can be shortened by leaving steps out.
"""

import random
from collections import Counter, defaultdict
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from source_airtable_native.destinations.lines.schemas import document_schema
from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.engine.schedule.allowance import month_of
from source_airtable_native.errors import ConnectorError
from source_airtable_native.sandbox import Reply, refusal
from source_airtable_native.settings.resource_id import ResourceId

from .databases import SERVER, new_postgres
from .files import stored_files
from .private_fields import MARKER, PrivateFields
from .story import DAY, HOUR, MINUTE, PLAIN, Story, is_attachment, is_read, source
from .sync_host import query
from .warehouses import WarehouseHost

FAULTS = [
    refusal(500, "SERVER_ERROR"),
    refusal(429, "RATE_LIMIT_REACHED"),
    refusal(403, "INVALID_PERMISSIONS_OR_MODEL_NOT_FOUND"),
    Reply(200, b'{"records": ['),
    ConnectionResetError(),
    45,
]
SECRET = "secret@example.com"
VALUES = {
    "singleLineText": [None, "a", "b", 'q"\\'],
    "email": [None, SECRET],
    "phoneNumber": [None, MARKER, f"{MARKER} 2"],
    "number": [None, 0, 1, 2, 2.5, 7],
    "checkbox": [False, True],
}
COMPUTED = ("formula", "rollup", "multipleLookupValues", "lastModifiedTime")

EDITS = {
    "edit": 14,
    "edit_elsewhere": 3,
    "comment": 2,
    "add_table": 0.7,
    "create": 5,
    "delete": 5,
    "restore": 1.5,
    "late_edit": 3,
    "cross_filter": 4,
    "upload": 3,
}
SCHEMA = dict.fromkeys(
    ("rename_field", "swap_names", "add_field", "delete_field", "retype", "edit_formula"), 1
)
SCHEMA |= dict.fromkeys(("toggle_cursor", "rename_all", "toggle_table", "toggle_access"), 0.7)
SCHEMA |= {"rename_choice": 2, "derive": 5, "repoint": 0.7}
SERVICE = {"during_a_read": 5, "fail": 3, "drop_offsets": 1, "skip_records": 1, "hit_cap": 0.3}
RUNTIME = {"kill": 4, "restart": 1, "stay_off": 1, "backfill": 0.7, "reset": 0.7, "toggle_binding": 0.7}
RUNTIME |= {"reorder": 0.5, "stall": 0.5, "wrong_clock": 0.5, "crash_loop": 0.5, "busy_days": 1}
FEED = {
    "break_hook": 1,
    "lose_hook": 1,
    "toggle_scope": 0.7,
    "fill_slots": 0.3,
    "edit_many": 0.5,
    "upset_pings": 1,
}
WEIGHTS = (
    {"change_options": 1.5, "edit_row": 3, "repair": 1}
    | FEED
    | EDITS
    | SCHEMA
    | SERVICE
    | RUNTIME
    | {"wait": 14, "check": 4}
)


def generate(seed):
    dice = random.Random(seed)
    # Each history leaves out some kinds of step, so that the rarer ones also meet in peace.
    kinds = [name for name in WEIGHTS if name in ("edit", "wait", "check") or dice.random() < 0.7]
    names = dice.choices(kinds, [WEIGHTS[name] for name in kinds], k=dice.randint(8, 40))
    return [(name, *(dice.randrange(60) for _ in range(3))) for name in names]


def replay(seed, steps, warehouse=None):
    """Raises if the promise is broken. `warehouse` is the class of one to play it into."""
    with _database_for(seed, warehouse) as database, TemporaryDirectory() as folder:
        world = World(seed, database, Path(folder))
        with closing(world):
            for name, *numbers in steps:
                getattr(world, name)(*numbers)
                world.note_absences()
            world.check()
            world.settle()


@contextmanager
def _database_for(seed, warehouse):
    """Every fourth history goes into SQL instead of Flow, and a third of those into PostgreSQL."""
    if warehouse:
        with TemporaryDirectory() as folder, closing(warehouse(folder)) as database:
            yield database
    elif seed % 4 != 3:
        yield None
    elif seed % 3 == 0 and SERVER:
        with new_postgres() as url:
            yield url
    else:
        with TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/airtable.db"


def explore(seed, warehouse=None):
    """None, or the failure of this seed's history and the shortest form of it that was found."""

    def failure(steps):
        try:
            replay(seed, steps, warehouse)
        except Exception as error:
            return f"{type(error).__name__}: {str(error)[:600]}"

    if not failure(steps := generate(seed)):
        return None
    for index in reversed(range(0 if warehouse else len(steps))):  # Loads are too slow for that.
        if failure(shorter := steps[:index] + steps[index + 1 :]):
            steps = shorter
    return f"{failure(steps)}\nTo play it again: tests.harness.histories.replay({seed}, {steps})"


def pick(choices, number):
    choices = list(choices)
    return choices[number % len(choices)] if choices else None


class World:
    def __init__(self, seed, database, folder):
        self.story = story = Story(seed, database)
        self.database = database
        self.is_warehouse = isinstance(story.host, WarehouseHost)
        """Loads take real time, so a warehouse is synced only at each start, and not at intervals."""
        self.private = None
        self.host, dice = story.host, random.Random(seed)
        story.switches.latency = dice.choice([0.01, 0.3, 1])
        story.switches.page_cap = dice.choice([2, 3, 100])
        story.switches.shuffled = dice.random() < 0.25
        story.switches.blank_modified_times = dice.random() < 0.3
        story.host_clock_error = dice.choice([0, 0, 20 * MINUTE, -3 * HOUR])
        for switch in ("split_payloads", "stale_cursor_fails", "lost_hook_is_404", "silent_option_changes"):
            setattr(story.switches, switch, dice.random() < 0.3)
        if dice.random() < 0.5:
            story.token.scopes.add("webhook:manage")
        if database:
            self.host.layout = Layout(None, *(dice.random() < 0.4 for _ in range(3)))
        if self.is_warehouse:
            self.host.layout = Layout(soft_deletes=self.host.layout.soft_deletes)
        # With short pages and a far Airtable, 90 records are read in slices.
        if sliced := dice.random() < 0.12:
            story.switches.latency, story.switches.page_cap = 1, 2
        self.files = [story.sandbox.upload(name, name.encode() * 9) for name in ("a.txt", "b.png", "c/d")]
        self.folder = folder if seed % 5 < 2 else None
        """Where attachments are copied to, if they are."""
        if self.folder:
            story.config["attachments"] = {"url": str(folder)}
            story.switches.file_latency = pick([0.1, 5], seed // 5)
        self.tables = self._make_tables(dice, sliced)
        story.wait(dice.choice([0, 2 * HOUR]))

        # Only without a limit is everything promised within two intervals. The rest test the budget.
        self.budget = random.Random(f"budget {seed}").choice([0, 0, 0, 0, None, None, 400, 1500])
        story.config["advanced"]["monthly_call_budget"] = self.budget
        if self.is_warehouse:
            self.budget = story.config["advanced"]["monthly_call_budget"] = 0
        if database and self.budget != 0:
            self.host.every = pick([None, 3 * HOUR], seed // 4)

        self.has_pings = bool(database and not self.host.every and seed // 8 % 2)
        if self.has_pings:
            story.use_pings()

        # Most histories leave the interval and the schedule at their defaults.
        stated_interval = dice.choice([None, None, None, 5 * MINUTE, 20 * MINUTE])
        self.interval = stated_interval or 15 * MINUTE
        self.nightly = dice.random() < 0.7
        if self.budget is None:
            stated_interval, self.nightly = None, True
        story.bind(*self.tables, **({"interval": f"PT{stated_interval}S"} if stated_interval else {}))
        for binding in self.host.bindings if not self.nightly else ():
            binding.resource["schedule"] = "30 */3 * * *"

        self.comments = None
        """The resource id of the orders' comments, if they are captured."""
        if dice.random() < 0.3:
            self.comments = f"{story.base.id}/{self.tables[0].id}/comments"
            story.config["advanced"]["discover_comments"] = True
            story.bind(self.comments)
            del story.config["advanced"]["discover_comments"]
        self.elsewhere = []
        """The tables of a second base. `sync` finds them by discovery."""
        self.second_base = story.sandbox.add_base("Depot") if dice.random() < 0.4 else None
        if self.second_base:
            self._add_table_elsewhere("Stock")

        self.choices = {table: {} for table in self.tables}
        """The ids behind each binding's options."""
        self.named = set()
        if self.private:
            self.named.add(self.private.field_id)
            story.binding(self.tables[0]).resource[self.private.setting] = [self.private.field_id]
        self.names = 0
        self.trash = []
        self.was_absent = defaultdict(set)
        self.calm_after = 0
        """When what the steps have set off is over."""
        self.owed_tables = set()
        """Where something happened that only the scheduled scan promises to fix."""
        self.owed_records = set()
        self.late_first_loads = 0
        """The calls of first loads that a deleted table has put off. The automatic budget never stops one."""
        self.retyped = False
        self.has_edited_rows = False
        self.hidden_long = False
        self.feed_all_along = "webhook:manage" in story.token.scopes
        self.host.on_commit = self._check_document
        if dice.random() < 0.4:
            self._set_options(dice.randrange(60), dice.randrange(60), dice.randrange(60))
        self.host.kill_after = dice.randrange(40_000) if sliced else None
        story.wait(1)
        self.host.publish()
        self.uncounted_calls = len(story.sandbox.calls)
        story.restart(then=dice.choice([2, 12, MINUTE]))

    def _make_tables(self, dice, sliced):
        fields = {"Name": "singleLineText", "A": "number", "B": "number", "Done": "checkbox"}
        fields["Stage"] = {"type": "singleSelect", "choices": ["New", "Won"]}
        fields["Ratio"] = {"type": "formula", "formula": "{A} / {B}"}
        orders = self.story.table(fields | {"Modified": "lastModifiedTime"}, name="Orders")
        customers = self.story.table(fields | {"Files": "multipleAttachments"}, name="Customers")
        link = customers.add_field("Orders", "multipleRecordLinks", linkedTableId=orders.id)
        for name, kind, field in (("Sum", "rollup", "A"), ("Ratios", "multipleLookupValues", "Ratio")):
            customers.add_field(
                name, kind, recordLinkFieldId=link, fieldIdInLinkedTable=orders.field(field)["id"]
            )
        self.secrets = {table: table.add_field("Secret", "email") for table in (orders, customers)}
        if dice.random() < 0.4:
            setting = dice.choice(["exclude_fields", "exclude_fields", "hash_fields"])
            self.private = PrivateFields(self.story, orders, customers, setting)
        for table in (orders, customers):
            table.add_view("Open", '{Name} != "a"')
            for _ in range(dice.choice([7, 90, 90] if sliced else [0, 3, 7])):
                table.create(self._row(table, dice.randrange(60)))
        return [orders, customers]

    def _add_table_elsewhere(self, name):
        table = self.story.table(PLAIN, 3, name, self.second_base)
        resource_id = f"{table.base.id}/{table.id}"
        found = {"recommendedName": name, "resourcePath": [resource_id], "key": ["/id"]}
        found["resourceConfig"] = {"name": f"Depot/{name}", "id": resource_id}
        found["documentSchema"] = document_schema(ResourceId.parse(resource_id))
        binding = self.host.bind(found)
        binding.path = [resource_id]
        self.elsewhere.append(table)
        if self.database:
            self.host.discovers = True
            self.host.unlisted.append(binding)

    def close(self):
        if self.private:
            self.private.close()
        self.story.close()

    # What must hold at every step

    def note_absences(self):
        for table, record in self.trash:
            self.was_absent[table].add(record)
        for table in self.tables:
            if self.choices[table].get("filtered"):
                self.was_absent[table] |= table.records.keys() - self.truth(table).keys()

    def _check_document(self, binding, document):
        table = next((table for table in self.tables if self.story.binding(table) is binding), None)
        if not table:
            return
        assert SECRET not in str(document) or not self.choices[table].get("secret"), (
            "leaked an excluded field"
        )
        assert MARKER not in str(document), "leaked a private field"
        if document["_meta"]["op"] == "d":
            self.note_absences()
            assert document["id"] in self.was_absent[table], f"deleted the live record {document['id']}"

    def _check_rate(self):
        for base_id in self.story.sandbox.bases:
            times = [call.time for call in self.story.sandbox.calls if call.base_id == base_id]
            assert all(later - time >= 1 for time, later in zip(times, times[5:], strict=False)), "too fast"

    def _check_budget(self):
        months = Counter(month_of(call.time) for call in self.story.sandbox.calls[self.uncounted_calls :])
        limit = 800 + self.late_first_loads if self.budget is None else self.budget
        assert not limit or max(months.values()) <= limit, f"passed {limit}: {months}"

    # What must hold when things are calm

    def check(self, *_):
        """Within two intervals, all that needs no scheduled scan has arrived."""
        self._calm()
        if self.budget != 0:
            return
        self.story.wait(max(0, self.calm_after - self.story.now()) + 2 * self.interval + 5 * MINUTE)
        if self.has_pings:
            self.story.wait(2 * HOUR)  # What no ping announces waits for the safety poll, or for the schema.
        if self.is_warehouse:
            for _ in range(2):
                self.story.restart(then=self.interval)
        self.retyped = False
        # The feed looks again after a minute, and not after an hour.
        heard = any("/webhooks" in call.path and call.status == 200 for call in self.story.sandbox.calls)
        if self.hidden_long and heard:
            self.owed_tables.update(self.tables)
        self.hidden_long = False
        for table in self.tables:
            if table not in self.owed_tables:
                self._check_fresh(table)
        if self.elsewhere and self.interval < 15 * MINUTE:
            self.story.wait(10 * MINUTE)  # Those tables state no interval, so theirs may be 15 minutes.
        for table in self.elsewhere:
            if table not in self.owed_tables:
                _assert_equal(self.story.copy(table), source(table), f"{table.name} is stale")
        if self.owed_tables:
            self._check_after_schedule()

    def _check_fresh(self, table):
        copy, truth = (
            {id: cells for id, cells in side.items() if id not in self.owed_records}
            for side in (self.copy(table), self.truth(table))
        )
        polled = any(field["type"] == "lastModifiedTime" for field in table.fields.values())
        mode = self.story.binding(table).resource.get("sync_mode")
        polled = mode == "incremental" or (polled and mode != "full_refresh")
        if polled and not (self.feed_all_along and self.story.base.webhooks.live()):
            # A poll sees neither deletes nor computed values, but it does see a record leave the filter.
            assert not (copy.keys() - truth.keys()) & table.records.keys(), "kept a record that has left"
            computed = {field["name"] for field in table.fields.values() if field["type"] in COMPUTED}
            copy, truth = (
                {id: {k: v for k, v in side[id].items() if k not in computed} for id in truth if id in side}
                for side in (copy, truth)
            )
        _assert_equal(copy, truth, f"{table.name} is stale")

    def _check_after_schedule(self):
        """After the scheduled scan the destination equals the source, and nothing is owed any more."""
        story = self.story
        story.sandbox.faults.clear()
        if self.budget != 0:
            self._wait_for_budget()
        elif self.nightly or self.elsewhere or self.is_warehouse:
            self.host.kill()
            story.wait(DAY)
            story.restart(then=10 * MINUTE)
        else:
            story.wait(3 * HOUR + 10 * MINUTE)
        self._check_equal()
        self.owed_tables.clear()
        self.owed_records.clear()

    def _wait_for_budget(self):
        """Lets the capture run until it is exact. At worst, that takes a part of next month's budget."""
        self.story.wait(max(0, self.calm_after - self.story.now()) + HOUR)
        for _ in range(30):
            with suppress(AssertionError):
                self._check_equal()
                return
            self.story.wait(2 * DAY)

    def _check_equal(self):
        story = self.story
        for table in self.tables:
            _assert_equal(self.copy(table), self.truth(table), f"{table.name} is wrong")
            bare = self.copy(table, flow_document=False)
            _assert_equal(bare, self.truth(table), f"{table.name} is wrong without flow_document")
        for table in self.elsewhere:
            _assert_equal(story.copy(table), source(table), f"{table.name} is wrong")
        if self.folder:
            self._check_files()
        if self.comments:
            orders = self.tables[0]
            texts = {
                each["id"]: each["text"] for id in orders.records for each in orders.comments.get(id, ())
            }
            copied = {id: row["text"] for id, row in story.rows(self.comments).items()}
            _assert_equal(copied, texts, "The comments are wrong")

    def _check_files(self):
        """Every file that the copy names is stored, no file is stored twice, and each has the right bytes."""
        stored = stored_files(self.folder)
        by_id = {location.split("/")[1]: content for location, content in stored.items()}
        assert len(by_id) == len(stored), f"stored twice: {list(stored)}"
        assert all(content == self.story.sandbox.world.uploads[id][1] for id, content in by_id.items())
        for row in self.story.rows(self.tables[1]).values():
            for cell in row["fields"].values():
                files = [each for each in cell if is_attachment(each)] if isinstance(cell, list) else []
                assert all(file["location"] in stored for file in files), f"not stored: {files}"

    def settle(self):
        """In the end the destination equals the source, and then nothing more is sent."""
        story = self.story
        self._check_after_schedule()
        resources = [binding.path[0] for binding in self.host.bindings]
        for resource in resources:
            story.sent(resource)
        story.restart(then=self.interval + MINUTE)
        # Under a budget, a scan that sends the same records again may still be owed.
        assert self.budget != 0 or not any(map(story.sent, resources)), "repeated itself"
        self._check_budget()
        if self.database:
            self._check_with_verify()
        self._check_rate()
        if self.private:
            self.private.check(self.database)

    def _check_with_verify(self):
        """`verify` is a second judge. Under a budget, a scan may still be owed."""
        self.host.kill()
        self.story.wait(1)
        report = self.host.verify()
        assert not report.failures, report.failures
        assert report.equal or self.budget != 0, report
        assert self.has_edited_rows or not any(table.is_damaged for table in report.tables), report

    def copy(self, table, **options):
        copy = self.story.copy(table, **options)
        if not self.private:
            return copy
        return {id: self.private.without_derived(table, cells) for id, cells in copy.items()}

    def truth(self, table):
        choices, records = self.choices[table], source(table)
        if self.private:
            records = {id: self.private.expected(table, cells) for id, cells in records.items()}
        primary = next(iter(table.fields.values()))["name"]
        if choices.get("filtered"):
            records = {id: cells for id, cells in records.items() if cells.get(primary) != "a"}
        kept = choices.get("only", table.fields.keys()) - {choices.get("secret")}
        names = {field["name"] for id, field in table.fields.items() if id in kept}
        return {id: {name: v for name, v in cells.items() if name in names} for id, cells in records.items()}

    def _calm(self):
        story = self.story
        story.sandbox.faults.clear()
        story.switches.file_faults.clear()
        story.switches.skip_rate, story.switches.monthly_cap_reached = 0, False
        story.token.withdrawn.clear()
        self.host.kill_after = None
        story.wait(0.01)
        for table in self.tables:
            if table.id not in story.base.tables:
                story.base.restore_table(table)
        if not self.host.running or any(binding.disable for binding in self.host.bindings):
            for binding in self.host.bindings:
                binding.disable = False
            self.restart()

    def _busy_for(self, seconds):
        self.calm_after = max(self.calm_after, self.story.now() + seconds)

    # People edit records

    def _values(self, table, field):
        if field["type"] == "singleSelect":
            return [None, *(choice["name"] for choice in field["options"]["choices"])]
        if field["type"] == "multipleRecordLinks":
            ids = list(table.base.tables.get(field["options"]["linkedTableId"], table).records)
            return [None, ids[:1], ids[1:3], ids[-2:]]
        if field["type"] == "multipleAttachments":
            return [None, self.files[:1], self.files[1:3], self.files[-1:]]
        return VALUES.get(field["type"])

    def _row(self, table, number):
        dice = random.Random(number)
        return {
            id: dice.choice(values) for id, f in table.fields.items() if (values := self._values(table, f))
        }

    def edit(self, which, record, value):
        table = pick(self.tables, which)
        if record := pick(table.records, record):
            row = self._row(table, value)
            field = pick(row, which // 2)
            table.update(record, {field: row[field]})
            self.note_absences()

    def edit_elsewhere(self, which, record, value):
        if table := pick(self.elsewhere, which):
            record = pick(table.records, record)
            if value % 4 == 0 or not record:
                table.create({"Qty": value})
            elif value % 4 == 1:
                table.delete(record)
            else:
                table.update(record, {"Qty": value})

    def add_table(self, *_):
        if self.second_base and self.database:
            self._add_table_elsewhere(self._new_name())
            self._busy_for(HOUR)  # Discovery is hourly.
            if self.story.switches.skip_rate:
                self.owed_tables.add(self.elsewhere[-1])

    def comment(self, record, which, value):
        orders = self.tables[0]
        if record := pick(orders.records, record % 3):
            comments = orders.comments.get(record)
            if not comments or which % 3 == 0:
                orders.comment(record, f"Comment {value}")
            elif which % 3 == 1:
                comments[-1]["text"] = f"Edited {value}"
            else:
                comments.pop()

    def upload(self, record, fault, times):
        customers = self.tables[1]
        fields = [id for id, field in customers.fields.items() if field["type"] == "multipleAttachments"]
        if fields and (record := pick(customers.records, record)):
            self.files.append(self.story.sandbox.upload("new.txt", self.story.dice.randbytes(50)))
            fault = pick(["", "expired", "error page", "short", "stall"], fault)
            self.story.switches.file_faults[self.files[-1]["id"]] = [fault] * pick([1, 4], times)
            customers.update(record, {fields[0]: self.files[-1:]})

    def cross_filter(self, which, record, _):
        table = pick(self.tables, which)
        if record := pick(table.records, record):
            table.update(record, {"Name": "b" if table.contents()[record].get("Name") == "a" else "a"})
            self.note_absences()

    def create(self, which, count, value):
        table = pick(self.tables, which)
        table.create_many(self._row(table, value + n) for n in range(pick([1, 1, 1, 4], count)))

    def delete(self, which, record, _):
        table = pick(self.tables, which)
        if record := pick(table.records, record):
            table.delete(record)
            self.trash.append((table, record))
            self.note_absences()

    def restore(self, which, field, value):
        if self.trash:
            table, record = self.trash.pop(which % len(self.trash))
            table.restore(record)
            if field % 2:
                table.update(record, self._row(table, value))
            self.owed_records.add(record)  # It keeps its old modified time.

    def late_edit(self, which, record, value):
        """The edit comes just before a read, and shows only after it."""
        delay = pick([30, 30, 50 * MINUTE], value // 2)

        def edit():
            if record % 2:  # An earlier keystroke, which does show.
                self.edit(which + 2, record, value + 1)
            self.story.switches.visibility_delay = delay
            (self.edit if value % 2 else self.create)(which, record, value)
            self.story.switches.visibility_delay = 0
            self._busy_for(HOUR if delay > MINUTE else delay)
            self.hidden_long |= delay > MINUTE

        self.story.on_call(edit, when=lambda call: True)

    # People edit the schema

    def _new_name(self):
        self.names += 1
        return f"N{self.names}"

    def _field(self, which, number, *types):
        table = pick(self.tables, which)
        fields = list(table.fields.values())[1:]  # The primary field stays.
        return table, pick((field for field in fields if not types or field["type"] in types), number)

    def rename_field(self, which, number, old):
        table, field = self._field(which, number)
        name = pick(["A", "B", "Ratio"], old)
        if field:
            table.change_field(field["id"], name=self._new_name() if table.find_field(name) else name)

    def swap_names(self, which, first, second):
        (table, one), (_, other) = self._field(which, first), self._field(which, second)
        if one is not other:
            table.change_field(one["id"], name="Spare")
            table.change_field(other["id"], name=one["name"])
            table.change_field(one["id"], name=other["name"])

    def add_field(self, which, kind, _):
        kind = pick(["number", "checkbox", "formula"], kind)
        options = {"formula": "LEN({Name}) + 1"} if kind == "formula" else {}
        pick(self.tables, which).add_field(self._new_name(), kind, **options)

    def delete_field(self, which, number, _):
        table, field = self._field(which, number)
        # One that is deleted before the capture has ever seen it would rightly be an error in the settings.
        if field and field["id"] not in self.named:
            table.delete_field(field["id"])

    def retype(self, which, number, kind):
        table, field = self._field(which, number, "number", "singleLineText", "checkbox", "formula")
        kinds = [kind for kind in ("number", "singleLineText", "checkbox") if field and kind != field["type"]]
        # Converting a derived field that the capture has not yet seen is the same as retyping its values.
        if field and not (self.private and field["id"] in self.private.tainted):
            table.change_field(field["id"], type=pick(kinds, kind))
            # There and back between two schema reads changes cells, and leaves no trace.
            self.owed_tables.update(self.tables if self.retyped else ())
            self.retyped = True

    def edit_formula(self, which, number, _):
        self._busy_for(HOUR * self.story.switches.silent_option_changes)
        table, field = self._field(which, number, "formula")
        if field:
            self.names += 1
            table.change_field(field["id"], formula=f"{self.names} / (LEN({{Name}}) - {number % 2})")

    def derive(self, which, number, _):
        if self.private:
            self.private.derive(pick(self.tables, which), self._new_name(), number)

    def repoint(self, _, number, __):
        self._busy_for(HOUR * self.story.switches.silent_option_changes)
        _, field = self._field(0, number, "number", "formula")
        if self.private and field:
            self.private.repoint(field)

    def rename_choice(self, which, number, _):
        self._busy_for(HOUR * self.story.switches.silent_option_changes)
        table, field = self._field(which, 0, "singleSelect")
        if field:
            table.rename_choice(
                field["id"], pick(field["options"]["choices"], number)["name"], self._new_name()
            )

    def toggle_cursor(self, which, *_):
        table, field = self._field(which, 0, "lastModifiedTime")
        if not field:
            table.add_field(self._new_name(), "lastModifiedTime")
        elif field["id"] not in self.named:
            table.delete_field(field["id"])

    def rename_all(self, which, *_):
        pick(self.tables, which).rename(self._new_name())
        self.story.base.name = self._new_name()

    def toggle_table(self, which, *_):
        table, base = pick(self.tables, which), self.story.base
        if table.id in base.tables and table.records.keys() - self.story.copy(table).keys():
            self.late_first_loads += len(table.records) // self.story.switches.page_cap + 10
        base.delete_table(table) if table.id in base.tables else base.restore_table(table)
        self.owed_tables.update(set(self.tables) - {table})  # Lookups of it were empty meanwhile.

    def toggle_access(self, *_):
        self.story.token.withdrawn ^= {self.story.base.id}

    # Someone changes the database

    def edit_row(self, which, record, kind):
        table = pick(self.tables, which)
        name = self.database and self.story.binding(table).collection.name()
        record = pick(table.records, record)
        if name and record:
            sql = pick([f"DELETE FROM {name}", f"UPDATE {name} SET created_time = NULL"], kind)
            if kind % 3 == 0 and "name" in self.story.binding(table).collection.column_names():
                sql = f"UPDATE {name} SET name = 'by hand'"
            if self.story.binding(table).collection.column_names():
                run = self.database.sql if self.is_warehouse else partial(query, self.database)
                run(sql if kind % 10 == 0 else f"{sql} WHERE id = '{record}'")
                self.owed_tables.add(table)
                self.has_edited_rows = True

    def repair(self, *_):
        if self.database and self.budget == 0:
            self.host.kill()
            self.story.wait(1)
            with suppress(ConnectorError):
                self.host.verify(repair=True)
            self.restart()

    # Airtable misbehaves

    def during_a_read(self, skip, kind, number):
        step = getattr(self, pick(["edit", "edit", "create", "delete", "delete", *SCHEMA], kind))
        self.story.on_call(lambda: step(number, skip, kind), skip=skip % 6)

    def fail(self, fault, skip, times):
        when = is_read if skip % 2 else lambda call: True
        self.feed_all_along &= fault % len(FAULTS) != 2 or when is is_read  # A 403 looks like a lost scope.
        self.story.on_call(pick(FAULTS, fault), when=when, skip=skip // 2 % 6, times=pick([1, 2, 12], times))

    def drop_offsets(self, skip, times, _):
        self.story.on_call(self.story.sandbox.listing.drop_offsets, skip=skip % 6, times=pick([1, 15], times))

    def skip_records(self, *_):
        self.story.switches.skip_rate = 0.3
        self.owed_tables.update([*self.tables, *self.elsewhere])

    def hit_cap(self, *_):
        self.story.switches.monthly_cap_reached = True
        self.story.wait(self.interval)
        self.story.switches.monthly_cap_reached = False
        self._busy_for(HOUR)

    def break_hook(self, *_):
        self.story.base.webhooks.break_all()

    def lose_hook(self, *_):
        self.story.base.webhooks.hooks.clear()

    def toggle_scope(self, *_):
        self.story.token.scopes ^= {"webhook:manage"}
        self.feed_all_along = False

    def fill_slots(self, *_):
        webhooks = self.story.base.webhooks
        while len(webhooks.hooks) < 10:
            webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
        self.feed_all_along = False

    def upset_pings(self, kind, number, _):
        story = self.story
        story.switches.ping_drop_rate = pick([0, 0.5, 1], number)
        story.switches.ping_repeats = number % 2
        if kind % 3 == 1:
            story.base.webhooks.stop_pings()
        elif kind % 3 == 2 and self.has_pings:
            self.host.kill()
            story.use_pings(f"https://example.com/{number}")
            self.restart()

    def edit_many(self, which, record, value):
        for number in range(pick([60, 700], record % 7 == 0)):
            self.edit(which + 2 * number, record + number, value + number)

    # The runtime does its things

    def wait(self, span, *_):
        self.story.wait(pick([0.5, 3, MINUTE, self.interval, self.interval, 70 * MINUTE], span))
        if not self.host.running or self.is_warehouse:
            self.restart()

    def kill(self, coarse, fine, _):
        self.host.kill_after = coarse * pick([3, 20, 90], fine) + fine

    def restart(self, *_):
        self.story.restart(then=0)

    def crash_loop(self, count, *_):
        for _ in range(count % 4 if self.is_warehouse else count):
            self.story.restart(then=self.story.dice.uniform(1, 4))

    def busy_days(self, which, record, value):
        for number in range(0 if self.budget == 0 else pick([20, 100], which)):
            self.edit(which + number, record + number, value + number)
            self.story.wait(pick([10 * MINUTE, 5 * HOUR], value))

    def stay_off(self, days, *_):
        self.host.kill()
        self.story.wait(pick([1, 3, 8, 20], days) * DAY)

    def backfill(self, which, *_):
        pick(self.host.bindings, which).backfill += 1
        self.restart()

    def reset(self, which, *_):
        self.host.kill()
        pick(self.host.bindings, which).collection.reset()
        self.backfill(which)

    def toggle_binding(self, which, *_):
        self.story.binding(pick(self.tables, which)).disable ^= True
        self.restart()

    def change_options(self, which, records, fields):
        self.host.kill()
        self._set_options(which, records, fields)
        self.note_absences()
        self.restart()

    def _set_options(self, which, records, fields):
        table = pick(self.tables, which)
        resource, secret = self.story.binding(table).resource, table.fields.get(self.secrets[table])
        for key in ("view", "filter_by_formula", "fields", "exclude_fields"):
            resource.pop(key, None)
        resource |= pick([{}, {"view": "open"}, {"filter_by_formula": 'NOT({Name} = "a")'}], records)
        resource["sync_mode"] = pick(["auto", "auto", "incremental", "full_refresh"], which // 2)
        self.choices[table] = {"filtered": records % 3}
        if fields % 3 == 1 and secret:
            resource["exclude_fields"], self.choices[table]["secret"] = [secret["id"]], secret["id"]
        elif fields % 3 == 2:
            self.choices[table]["only"] = set(list(table.fields)[fields % 2 :: 2])
            resource["fields"] = sorted(self.choices[table]["only"])
        if self.private and table is self.private.orders and self.private.setting == "exclude_fields":
            resource["exclude_fields"] = [*resource.get("exclude_fields", ()), self.private.field_id]
        self.named |= {*resource.get("fields", ()), *resource.get("exclude_fields", ())}

    def reorder(self, *_):
        self.host.bindings.reverse()
        self.restart()

    def stall(self, *_):
        self.host.stalled_until = self.story.loop.time() + 12 * MINUTE
        self._busy_for(12 * MINUTE)

    def wrong_clock(self, error, *_):
        self.host.kill()
        self.story.host_clock_error = pick([0, 2 * HOUR, -2 * HOUR, 9 * DAY, -9 * DAY], error)
        self.restart()


def _assert_equal(copy, truth, what):
    wrong = {
        id: (copy.get(id), truth.get(id))
        for id in copy.keys() | truth.keys()
        if copy.get(id) != truth.get(id)
    }
    assert not wrong, f"{what}. By id, (copy, source): {wrong}"
