"""A workload on a base such as people really have, with edits to every kind of field."""

from .story import DAY, MINUTE, PLAIN
from .workloads import Workload

STAGES = ["New", "Open", "Won", "Lost"]
PEOPLE = [{"id": f"usr{name}", "email": f"{name}@example.com", "name": name} for name in "abc"]
FIELDS = PLAIN | {
    "Notes": "multilineText",
    "Email": "email",
    "Price": "currency",
    "Due": "date",
    "Done": "checkbox",
    "Owner": "singleCollaborator",
    "Stage": {"type": "singleSelect", "choices": STAGES},
    "Tags": {"type": "multipleSelects", "choices": STAGES},
}
TEXT = {"type": "singleLineText"}


class RealisticWorkload(Workload):
    """Of its 20 tables, 1 has a Last modified time field, 6 have attachments and 10 have computed fields.

    Those are the shares in 14 public bases. Each table is linked to another. One formula reads the clock.
    """

    def __init__(self, records, **options):
        super().__init__(20, records, fields=FIELDS, **options)
        self.files = [self.story.sandbox.upload(name, b"x") for name in ("a.pdf", "b.png", "c.png")]
        self.tables[0].add_field("Modified", "lastModifiedTime")
        self.tables[0].add_field("Today", "formula", formula="TODAY()", result={"type": "date"})
        for table in self.tables[7:13]:
            table.add_field("Files", "multipleAttachments")
        for number, (table, other) in enumerate(zip(self.tables[:10], self.tables[10:], strict=True)):
            link_id = table.add_link("Items", other, "Used by")
            table.add_field(
                "Total", "formula", formula="{Price} / {Qty}" if number % 2 else "{Price} * {Qty}"
            )
            table.add_field("Label", "formula", formula='{Name} & " " & {Stage}', result=TEXT)
            table.add_field("Count", "count", recordLinkFieldId=link_id)
            self._add_through_link(table, "Sum", "rollup", other.field("Qty"))
            self._add_through_link(table, "Names", "multipleLookupValues", other.field("Name"))
            self._add_through_link(table, "Stages", "multipleLookupValues", other.field("Stage"))
        for table in self.tables:
            for number, record_id in enumerate(table.sorted_ids()):
                filled = [name for name in self._editable(table) if self.dice.random() < 0.6]
                table.update(record_id, {name: self._value(table, name, number) for name in filled})

    def new_cells(self, table, record_id, number):
        """One field gets a new value, or is cleared in one edit of ten."""
        while True:
            name = self.dice.choice(self._editable(table))
            value = self._value(table, name, number) if self.dice.random() < 0.9 else None
            if value != table.records[record_id].cells.get(table.field(name)["id"]):
                return {name: value}

    def wait_for_changes(self):
        """The formula with the clock is right only from the nightly scan until midnight."""
        self.story.wait(DAY - self.story.now() % DAY - MINUTE)
        super().wait_for_changes()

    def _add_through_link(self, table, name, kind, source):
        result = {key: source[key] for key in ("type", "options") if key in source}
        link_id = table.field("Items")["id"]
        table.add_field(
            name, kind, recordLinkFieldId=link_id, fieldIdInLinkedTable=source["id"], result=result
        )

    def _editable(self, table):
        return [name for name in (*FIELDS, "Files", "Items") if table.find_field(name)]

    def _value(self, table, name, number):
        dice = self.dice
        match name:
            case "Qty" | "Price":
                return dice.choice([number, number + 0.5])
            case "Due":
                return f"2026-04-{dice.randint(10, 30)}"
            case "Done":
                return True
            case "Owner":
                return dice.choice(PEOPLE)
            case "Stage":
                return dice.choice(STAGES)
            case "Tags":
                return dice.sample(STAGES, dice.randint(1, 3))
            case "Files":
                return dice.sample(self.files, dice.randint(1, 2))
            case "Items":
                other = table.base.tables[table.field(name)["options"]["linkedTableId"]]
                return dice.sample(other.sorted_ids(), dice.randint(1, 3))
        return f"{name} {number}"
