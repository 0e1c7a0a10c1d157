"""What a payload says of a record that is created, changed or deleted, and of who did it."""

from datetime import datetime

import pytest

from .fields import plain_table, timed_table
from .scratch import NAME


@pytest.fixture(scope="module")
def table(scratch):
    return plain_table(scratch)


@pytest.fixture(scope="module")
def new(table, feed):
    """The entry of a new record whose Amount is empty, and the record's REST form."""
    (record_id,) = table.create({"Note": "new"})
    return feed.created(table, record_id), table.read()[record_id]


@pytest.fixture(scope="module")
def edits(table, feed):
    """The entries of four edits to one record, which are read only after the last."""
    (record_id,) = table.create({"Note": "first", "Amount": 1})
    for row in ({"Note": "second"}, {"Amount": 2}, {"Amount": None}, {"Note": "third"}):
        table.update({record_id: row})
    return [
        feed.changed(table, record_id, "Note"),
        feed.changed(table, record_id, "Amount"),
        feed.changed(table, record_id, "Amount", number=2),
        feed.changed(table, record_id, "Note", number=2),
    ]


def filled(cells):
    return {name: value for name, value in cells.items() if value is not None}


def test_a_created_record_has_all_its_filled_cells_and_no_others(new):
    entry, record = new

    assert filled(entry.cells) == record["fields"] == {"Name": NAME, "Note": "new"}


def test_a_created_record_has_the_created_time_of_its_rest_form(new):
    entry, record = new

    assert entry.created_time == record["createdTime"]


def test_a_created_time_is_in_whole_seconds(new):
    _, record = new

    assert record["createdTime"].endswith(".000Z")


def test_current_holds_only_the_changed_cells(edits):
    assert edits[0].cells == {"Note": "second"}


def test_unchanged_holds_all_other_filled_cells(edits):
    assert edits[1].unchanged == {"Name": NAME, "Note": "second"}


def test_an_empty_cell_is_null_or_left_out_in_unchanged(edits):
    assert edits[3].unchanged.get("Amount") is None


def test_a_cleared_cell_is_null_in_current(edits):
    assert edits[2].cells == {"Amount": None}


def test_cells_are_those_at_the_change_and_not_at_the_read(edits):
    assert edits[0].unchanged.get("Amount") == 1
    assert edits[1].cells == {"Amount": 2}


def test_a_changed_record_has_no_created_time(edits):
    assert [entry.created_time for entry in edits] == [None] * 4


def test_later_edits_have_higher_transaction_numbers_and_no_earlier_times(edits):
    numbers = [entry.payload["baseTransactionNumber"] for entry in edits]
    times = [datetime.fromisoformat(entry.payload["timestamp"]) for entry in edits]

    assert numbers == sorted(set(numbers))
    assert times == sorted(times)


def test_a_write_through_the_api_has_the_source_public_api(edits):
    assert edits[0].payload["actionMetadata"]["source"] == "publicApi"


def test_the_actor_is_the_owner_of_the_token(scratch, edits):
    user = edits[0].payload["actionMetadata"]["sourceMetadata"]["user"]

    assert user["id"] == scratch.user_id()
    assert "@" in user["email"]


def test_one_call_that_changes_several_records_is_one_transaction(table, feed):
    record_ids = table.create({}, {}, {})

    table.update({record_id: {"Note": record_id} for record_id in record_ids})

    entries = [feed.changed(table, record_id, "Note") for record_id in record_ids]
    assert [entry.cells["Note"] for entry in entries] == record_ids
    assert len({entry.payload["baseTransactionNumber"] for entry in entries}) == 1


def test_a_payload_names_the_deleted_records_and_they_are_gone_by_then(table, feed):
    kept, *deleted = table.create({}, {}, {})

    table.delete(*deleted)

    changes = [feed.destroyed(table, record_id)["changedTablesById"][table.id] for record_id in deleted]
    assert all(kept not in change["destroyedRecordIds"] for change in changes)
    assert table.read().keys() & {kept, *deleted} == {kept}


def test_the_last_modified_time_is_in_current_in_its_rest_form(scratch, feed):
    table = timed_table(scratch)
    table.require("Modified")
    (record_id,) = table.create({"Note": "first"})
    scratch.wait(2)

    table.update({record_id: {"Note": "second"}})

    entry = feed.changed(table, record_id, "Modified")
    assert entry.cells["Modified"] == table.cells(record_id)["Modified"]
