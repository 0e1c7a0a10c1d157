"""The bases, the capture and its host that a seed builds, and what the steps have done to them."""

import copy
import random
from collections import defaultdict

from source_airtable_native.api.stored import Store
from source_airtable_native.destinations.lines.schemas import document_schema
from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.engine.state.state import State
from source_airtable_native.settings.resource_id import ResourceId

from ..story import HOUR, MINUTE, PLAIN, POLLED, Story, source
from ..sync_host import query
from ..warehouses import WarehouseHost
from .payload_forms import PEOPLE, add_fields, choose_forms
from .private_fields import MARKER, PrivateFields

SECRET = "secret@example.com"
VALUES = {
    "singleLineText": [None, "a", "b", 'q"\\'],
    "email": [None, SECRET],
    "phoneNumber": [None, MARKER, f"{MARKER} 2"],
    "number": [None, 0, 1, 2, 2.5, 7],
    "checkbox": [False, True],
    "richText": [None, "**a**\n", "b\n\n"],
    "singleCollaborator": [None, *PEOPLE],
    "multipleSelects": [None, ["x"], ["y", "x"]],
}


def pick(choices, number):
    choices = list(choices)
    return choices[number % len(choices)] if choices else None


class World:
    def __init__(self, seed, database, folder):
        self.story = Story(seed, database)
        self.host = self.story.host
        self.database = database
        self.is_warehouse = isinstance(self.host, WarehouseHost)
        """Loads take real time, so a warehouse is synced only at each start, and not at intervals."""
        self.dice = random.Random(seed)
        self.private = None
        self.trash = []
        self.was_absent = defaultdict(set)
        self.calm_after = 0
        """When what the steps have set off is over."""
        self.owed_tables = set()
        """Where something happened that only the scheduled scan promises to fix."""
        self.owed_records = set()
        self.exempt_calls = 0
        """At most what first loads cost after the first one. The automatic budget never stops them."""
        self.refusing = {}
        """The tables whose rows the database refuses, each with the statement that ends that."""
        self.retyped = False
        self.has_edited_rows = False
        self.hidden_long = False
        self.payloads_have_changed = False
        """Whether they have another form than when the capture came to trust them."""
        self.payload_dice = random.Random(f"payloads {seed}")

        self._set_switches()
        choose_forms(self.story.switches, self.payload_dice)
        self._set_up_files(seed, folder)
        self.tables = self._make_tables()
        self.story.wait(self.dice.choice([0, 2 * HOUR]))
        self._choose_budget_and_host(seed)
        self._bind_tables()
        self._add_other_bases(random.Random(f"bases {seed}"))
        self.feed_all_along = "webhook:manage" in self.story.token.scopes

    def close(self):
        if self.private:
            self.private.close()
        self.story.close()

    # Building it

    def _set_switches(self):
        story, dice = self.story, self.dice
        story.switches.latency = dice.choice([0.01, 0.3, 1])
        story.switches.page_cap = dice.choice([2, 3, 100])
        story.switches.shuffled = dice.random() < 0.25
        story.switches.blank_modified_times = dice.random() < 0.3
        story.host_clock_error = dice.choice([0, 0, 20 * MINUTE, -3 * HOUR])
        for switch in ("split_payloads", "stale_cursor_fails", "lost_hook_is_404", "silent_option_changes"):
            setattr(story.switches, switch, dice.random() < 0.3)
        if dice.random() < 0.5:
            story.token.scopes.add("webhook:manage")
        if self.database:
            self.host.layout = Layout(None, *(dice.random() < 0.4 for _ in range(3)))
        if self.is_warehouse:
            self.host.layout = Layout(soft_deletes=self.host.layout.soft_deletes)
        # With short pages and a far Airtable, 90 records are read in slices.
        self.is_sliced = dice.random() < 0.12
        if self.is_sliced:
            story.switches.latency, story.switches.page_cap = 1, 2

    def _set_up_files(self, seed, folder):
        story = self.story
        self.files = [story.sandbox.upload(name, name.encode() * 9) for name in ("a.txt", "b.png", "c/d")]
        self.folder = folder if seed % 5 < 2 else None
        """Where attachments are copied to, if they are."""
        if self.folder:
            story.config["attachments"] = {"url": str(folder)}
            story.switches.file_latency = pick([0.1, 5], seed // 5)

    def _make_tables(self):
        dice = self.dice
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
        if "webhook:manage" in self.story.token.scopes:
            add_fields(orders, customers, self.payload_dice)
        self.secrets = {table: table.add_field("Secret", "email") for table in (orders, customers)}
        if dice.random() < 0.4:
            setting = dice.choice(["exclude_fields", "exclude_fields", "hash_fields"])
            self.private = PrivateFields(self.story, orders, customers, setting)
        for table in (orders, customers):
            table.add_view("Open", '{Name} != "a"')
            for _ in range(dice.choice([7, 90, 90] if self.is_sliced else [0, 3, 7])):
                table.create(self.row(table, dice.randrange(60)))
        return [orders, customers]

    def _choose_budget_and_host(self, seed):
        choices = [0] if self.is_warehouse else [0, 0, 0, 0, None, None, 400, 1500]
        self.budget = random.Random(f"budget {seed}").choice(choices)
        self.story.config["advanced"]["monthly_call_budget"] = self.budget
        self.period = pick([0, 3 * HOUR], seed // 4) if self.database and self.budget != 0 else 0
        """The seconds between a scheduler's runs, or 0 if the capture keeps running."""
        if self.period:
            self.host.every = self.period
        self.has_pings = bool(self.database and not self.host.every and seed // 8 % 2)
        if self.has_pings:
            self.story.use_pings()

    def _bind_tables(self):
        story, dice = self.story, self.dice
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
        self.choices = {table: {} for table in self.tables}
        """The ids behind each binding's options."""
        self.named = set()
        if self.private:
            self.named.add(self.private.field_id)
            story.binding(self.tables[0]).resource[self.private.setting] = [self.private.field_id]

    def _add_other_bases(self, dice):
        """Their tables have no settings, and `sync` finds them by discovery."""
        sandbox = self.story.sandbox
        self.elsewhere = []
        self.second_base = sandbox.add_base("Depot") if self.dice.random() < 0.4 else None
        self.linked = None
        """A polled table, and another that rolls it up through a link that has both ends."""
        self.paid_workspace = None
        if self.second_base:
            self.add_table_elsewhere("Stock")
            self.add_table_elsewhere("Spare", count=0)
        if self.second_base and dice.random() < 0.5:
            self._add_linked_tables()
        if self.budget == 0 or dice.random() < 0.4:
            return
        self.story.switches.names_workspaces = dice.random() < 0.85
        workspaces = [sandbox.workspaces[0], *(sandbox.add_workspace() for _ in range(dice.randrange(3)))]
        for number in range(dice.choice([2, 4, 9])):
            base = sandbox.add_base(f"Branch {number}", workspace=dice.choice(workspaces))
            self.add_table_elsewhere("Stock", base)
        if self.story.switches.page_cap < 100 or self.budget is not None:
            return
        if self.second_base:
            self.elsewhere[0].create_many([{}] * 900)  # Moving some of these must not look like 1,000.
        if self.period:
            self.paid_workspace = sandbox.add_workspace()
            base = sandbox.add_base("Head office", workspace=self.paid_workspace)
            self.add_table_elsewhere("Stock", base, count=1001)

    def _add_linked_tables(self):
        parts, kits = (self.add_table_elsewhere(name, fields=POLLED) for name in ("Parts", "Kits"))
        link = kits.add_link("Parts", parts, "Kits")
        kits.add_field(
            "Total", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=parts.field("Qty")["id"]
        )
        for kit, part in zip(list(kits.records), list(parts.records), strict=True):
            kits.update(kit, {"Parts": [part]})
        self.linked = parts, kits

    def add_table_elsewhere(self, name, base=None, count=3, fields=PLAIN):
        table = self.story.table(fields, count, name, base or self.second_base)
        resource_id = f"{table.base.id}/{table.id}"
        found = {"recommendedName": table.id, "resourcePath": [resource_id], "key": ["/id"]}
        found["resourceConfig"] = {"name": f"{table.base.name}/{name}", "id": resource_id}
        found["documentSchema"] = document_schema(ResourceId.parse(resource_id))
        binding = self.host.bind(found)
        binding.path = [resource_id]
        self.elsewhere.append(table)
        if self.database:
            self.host.discovers = True
            self.host.unlisted.append(binding)
        return table

    # What the steps and the judge share

    def note_absences(self):
        for table, record in self.trash:
            self.was_absent[table].add(record)
        for table in self.tables:
            if self.choices[table].get("filtered"):
                self.was_absent[table] |= table.records.keys() - self.truth(table).keys()

    def copy(self, table, **options):
        copy = self.story.copy(table, **options)
        if not self.private or table not in self.tables:
            return copy
        return {id: self.private.without_derived(table, cells) for id, cells in copy.items()}

    def truth(self, table):
        choices, records = self.choices.get(table, {}), source(table)
        if self.private and table in self.tables:
            records = {id: self.private.expected(table, cells) for id, cells in records.items()}
        primary = next(iter(table.fields.values()))["name"]
        if choices.get("filtered"):
            records = {id: cells for id, cells in records.items() if cells.get(primary) != "a"}
        kept = choices.get("only", table.fields.keys()) - {choices.get("secret")}
        names = {field["name"] for id, field in table.fields.items() if id in kept}
        return {id: {name: v for name, v in cells.items() if name in names} for id, cells in records.items()}

    def _values(self, table, field):
        if field["type"] == "singleSelect":
            return [None, *(choice["name"] for choice in field["options"]["choices"])]
        if field["type"] == "multipleRecordLinks":
            ids = list(table.base.tables.get(field["options"]["linkedTableId"], table).records)
            return [None, ids[:1], ids[1:3], ids[-2:]]
        if field["type"] == "multipleAttachments":
            return [None, self.files[:1], self.files[1:3], self.files[-1:]]
        return VALUES.get(field["type"])

    def row(self, table, number):
        dice = random.Random(number)
        return {
            id: dice.choice(values) for id, f in table.fields.items() if (values := self._values(table, f))
        }

    def stored_state(self):
        """The capture's state, as the destination holds it."""
        if self.database:
            return Store(url=self.database).read_if_any("acmeCo/airtable")
        return State(copy.deepcopy(self.host.state))

    def calm(self):
        """Ends every fault, and has the capture run with all of its tables."""
        story = self.story
        story.sandbox.faults.clear()
        story.switches.file_faults.clear()
        story.switches.skip_rate, story.switches.monthly_cap_reached = 0, False
        story.token.withdrawn.clear()
        self.host.kill_after = None
        story.wait(0.01)
        for table in list(self.refusing):
            self.accept_rows(table)
        for table in self.tables:
            if table.id not in story.base.tables:
                story.base.restore_table(table)
        if not self.host.running or any(binding.disable for binding in self.host.bindings):
            for binding in self.host.bindings:
                binding.disable = False
            story.restart(then=0)

    def busy_for(self, seconds):
        self.calm_after = max(self.calm_after, self.story.now() + seconds)

    def accept_rows(self, table):
        query(self.database, self.refusing.pop(table))
