"""The part of a random history that plants a marker in a private field, and derives other fields from it."""

import hmac
import json
import logging
from pathlib import Path

from ..sync_host import query

MARKER = "Zq7marker"
HASH_KEY = "a key for tests"


class PrivateFields(logging.Handler):
    """It follows the derived fields by itself, and shares no code with the connector."""

    def __init__(self, story, orders, customers, setting):
        """`setting` is exclude_fields or hash_fields."""
        super().__init__()
        self.story = story
        self.orders = orders
        self.setting = setting
        self.field_id = orders.add_field("Private", "phoneNumber")
        self.links = {
            customers: (customers.field("Orders")["id"], orders),
            orders: (
                orders.add_field("Buyers", "multipleRecordLinks", linkedTableId=customers.id),
                customers,
            ),
        }
        self.tainted = {self.field_id}
        """The private field, and all that have ever been derived from it."""
        self.derive(orders, "Derived", 0)
        self.derive(customers, "Derived", 1)
        self.may_be_in_answers = setting == "hash_fields"
        self.leaks = []
        story.config["advanced"]["hash_key"] = HASH_KEY
        self._watch_answers()
        self._logger = logging.getLogger("source_airtable_native")
        self._level = self._logger.level
        self._logger.setLevel(logging.DEBUG)
        self._logger.addHandler(self)

    def close(self):
        self._logger.removeHandler(self)
        self._logger.setLevel(self._level)

    def emit(self, record):
        self.look_at(record.getMessage(), "a log line")

    def look_at(self, text, place):
        if MARKER in str(text):
            self.leaks.append(place)

    def _watch_answers(self):
        answer = self.story.sandbox.answer

        async def watched(method, target, *request):
            response = await answer(method, target, *request)
            # Airtable puts every changed cell into a webhook's payloads, whatever was asked for.
            if not self.may_be_in_answers and "/payloads" not in target:
                self.look_at(response, f"the answer to {target}")
            if self.orders.base.id in target and b'"unchanged"' in response[2]:
                self.leaks.append("a payload that the capture has asked to hold all cells")
            return response

        self.story.sandbox.answer = watched

    def derive(self, table, name, number):
        """Adds a field that reads a tainted one: of its own table, or through its link."""
        link_id, other = self.links[table]
        own = [id for id in table.fields if id in self.tainted]
        linked = [id for id in other.fields if id in self.tainted and link_id in table.fields]
        if linked and (number % 3 or not own):
            kind = "rollup" if number % 5 == 0 else "multipleLookupValues"
            source = linked[-1 - number % len(linked)]
            self.tainted.add(
                table.add_field(name, kind, recordLinkFieldId=link_id, fieldIdInLinkedTable=source)
            )
        elif own:
            formula = f'"<" & {{{own[-1 - number % len(own)]}}}'
            self.tainted.add(table.add_field(name, "formula", formula=formula))

    def repoint(self, field):
        """Turns a field that may be captured into a formula. A read that is under way gets its values."""
        self.may_be_in_answers = True
        new_type = "" if field["type"] == "formula" else "formula"
        self.orders.change_field(field["id"], type=new_type, formula=f"{{{self.field_id}}}")
        self.tainted.add(field["id"])
        options = {id: str(each.get("options")) for table in self.links for id, each in table.fields.items()}
        while more := {
            id for id in options.keys() - self.tainted if any(t in options[id] for t in self.tainted)
        }:
            self.tainted |= more

    def expected(self, table, cells):
        """A record of Airtable's as it must arrive, apart from the derived fields."""
        private = self.orders.fields[self.field_id]["name"]
        if table is self.orders and private in cells:
            cells = dict(cells)
            value = cells.pop(private)
            if self.setting == "hash_fields":
                cells[private] = hmac.new(HASH_KEY.encode(), value.encode(), "sha256").hexdigest()
        return self.without_derived(table, cells)

    def without_derived(self, table, cells):
        names = {field["name"] for id, field in table.fields.items() if id in self.tainted - {self.field_id}}
        return {name: value for name, value in cells.items() if name not in names}

    def check(self, database):
        host = self.story.host
        self.look_at(host.output, "the documents or checkpoints")
        self.look_at(json.dumps(host.state), "the state")
        if database and not isinstance(database, str):
            for name in database.tables():
                self.look_at(str(database.rows(name)), name)
        elif database and database.startswith("sqlite"):
            for path in Path(database.removeprefix("sqlite:///")).parent.iterdir():
                self.look_at(path.read_bytes(), path.name)
        elif database:
            for row in query(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
                self.look_at(str(query(database, f"SELECT * FROM {row['tablename']}")), row["tablename"])
        assert not self.leaks, f"the marker is in {self.leaks[0]}"
