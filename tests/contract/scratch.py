"""The base that the tests write to, and the check that it holds nothing of anyone else's."""

import pyairtable
import pytest
from requests import HTTPError

DESCRIPTION = "Made by the contract tests of source-airtable-native, which delete its records."
"""Marks a table as the tests' own."""
NAME = "Made by a contract test"
"""The `Name` of every record that the tests make."""

_BLANK_TABLE = "Table 1"
_MOST_BLANK_RECORDS = 10


class BaseInUse(Exception):
    """The base holds something that the tests did not make."""


class Scratch:
    """Makes tables, fields and records through pyairtable, and reuses the tables of an earlier run."""

    def __init__(self, relay, base_id, wait):
        """`wait` lets a number of seconds pass on Airtable's clock."""
        self.relay = relay
        self.wait = wait
        self.api = pyairtable.Api(relay.key, endpoint_url=relay.url, retry_strategy=None, timeout=(5, 120))
        self.api.session.trust_env = False
        self.base = self.api.base(base_id)
        self._tables = {}

    def claim(self):
        """Raises BaseInUse, having written nothing, or else deletes the records of an earlier run."""
        definitions = self.definitions()
        for definition in definitions:
            if not _is_ours(definition) and definition["name"] != _BLANK_TABLE:
                raise BaseInUse(f'it has the table "{definition["name"]}", which the tests did not make')
        for definition in definitions:
            if not _is_ours(definition):
                self._check_blank(definition)
        tables = [ScratchTable(self, definition) for definition in definitions if _is_ours(definition)]
        leftovers = [(table, self._own_record_ids(table)) for table in tables]
        for table, record_ids in leftovers:
            table.delete(*record_ids)
        self._tables = {table.name: table for table in tables}

    def definitions(self):
        return self.api.get(self.base.urls.tables)["tables"]

    def table(self, name, fields):
        """The table with a `Name` and these editable fields, each given by name as its type and options."""
        name = f"Contract {name}"
        if name not in self._tables:
            listed = [{"name": "Name", "type": "singleLineText"}]
            listed += [{"name": key, **field} for key, field in fields.items()]
            body = {"name": name, "description": DESCRIPTION, "fields": listed}
            self._tables[name] = ScratchTable(self, self.api.post(self.base.urls.tables, json=body))
        table = self._tables[name]
        for key, field in fields.items():
            table.add_field(key, field)  # An older version of the tests may have made the table.
        return table

    def user_id(self):
        """The id of the token's owner."""
        return self.api.whoami()["id"]

    def _check_blank(self, definition):
        records = self.base.table(definition["id"]).all(max_records=_MOST_BLANK_RECORDS + 1)
        cells = [cell for record in records for cell in record["fields"].values()]
        if len(records) > _MOST_BLANK_RECORDS or not all(map(_is_empty_ai_text, cells)):
            raise BaseInUse(f'its table "{_BLANK_TABLE}" is not blank')

    def _own_record_ids(self, table):
        record_ids = []
        for page in table.client.iterate():
            if any(record["fields"].get("Name") != NAME for record in page):
                raise BaseInUse(f'its table "{table.name}" has a record that the tests did not make')
            record_ids += [record["id"] for record in page]
        return record_ids


class ScratchTable:
    """One of the tests' tables. Its cells are given and returned by field name."""

    def __init__(self, scratch, definition):
        self.id = definition["id"]
        self.name = definition["name"]
        self.fields = {field["name"]: field for field in definition["fields"]}
        self.client = scratch.base.table(self.id)
        self._api = scratch.api
        self._refusals = {}

    def add_field(self, name, field):
        """Adds a field, unless the table has one of that name. Returns its definition."""
        if name not in self.fields:
            self.fields[name] = self._api.post(self.client.urls.fields, json={"name": name, **field})
        return self.fields[name]

    def offer_field(self, name, field):
        """Adds a computed field if the API can. If not, `require` skips the tests that need it."""
        try:
            if name not in self._refusals:
                self.add_field(name, field)
        except HTTPError as error:
            if error.response.status_code != 422:
                raise
            self._refusals[name] = error.response.json()["error"]

    def require(self, name):
        if name in self._refusals:
            error = self._refusals[name]
            kind = error["type"] if isinstance(error, dict) else error
            pytest.skip(f'the API did not create the field "{name}" in "{self.name}": {kind}')

    def create(self, *rows):
        """Returns the ids of the new records."""
        return [record["id"] for record in self.client.batch_create({"Name": NAME} | row for row in rows)]

    def update(self, rows):
        """Takes the new cells by record id."""
        self.client.batch_update({"id": record_id, "fields": row} for record_id, row in rows.items())

    def delete(self, *record_ids):
        self.client.batch_delete(record_ids)

    def read(self, formula=None):
        """The first 100 records that match, by id. They are asked for by POST, as the connector does."""
        body = {"filterByFormula": formula} if formula else {}
        records = self._api.post(self.client.urls.records_post, json=body)["records"]
        return {record["id"]: record for record in records}

    def cells(self, record_id):
        """A record's cells in their REST form."""
        return self.read()[record_id]["fields"]

    def by_name(self, part):
        """The cells in a part of a payload, such as a created record or `current`."""
        names = {field["id"]: name for name, field in self.fields.items()}
        return {names.get(key, key): value for key, value in part.get("cellValuesByFieldId", {}).items()}


def _is_ours(definition):
    return definition.get("description") == DESCRIPTION


def _is_empty_ai_text(cell):
    """An AI text field gives even an empty record a cell."""
    return isinstance(cell, dict) and "state" in cell and not cell.get("value")
