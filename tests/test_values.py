"""What arrives for each kind of cell."""

import json

import pytest

from source_airtable_native.sandbox import Reply

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED

RATIO = {"Name": "singleLineText", "A": "number", "B": "number"} | {
    "Ratio": {"type": "formula", "formula": "{A} / {B}"}
}


@pytest.mark.parametrize("cursor", [{}, {"Modified": "lastModifiedTime"}])
def test_cleared_cells_are_cleared(story, cursor):
    table = story.table({"Note": "multilineText", "Done": "checkbox", "Tags": "multipleSelects"} | cursor)
    record = table.create({"Note": "x", "Done": True, "Tags": ["a"]})
    story.capture(table)

    table.update(record, {"Note": "", "Done": False, "Tags": []})
    story.wait(15 * MINUTE)

    cells = story.rows(table)[record]["fields"]
    assert (cells["Note"], cells["Done"], cells["Tags"]) == (None, False, None)


def test_zero_is_not_empty_and_precision_is_only_for_display(story):
    table = story.table(PLAIN)
    zero, absent, fraction = table.create_many([{"Qty": 0}, {}, {"Qty": 2.5}])
    story.capture(table)

    quantities = {id: row["fields"]["Qty"] for id, row in story.rows(table).items()}
    assert json.dumps([quantities[zero], quantities[absent], quantities[fraction]]) == "[0, null, 2.5]"


def test_empty_records_tables_and_columns_are_captured_or_declared(story):
    sparse, empty = story.table(PLAIN), story.table(PLAIN, name="Empty")
    record = sparse.create({})
    story.capture(sparse, empty)

    assert story.rows(sparse)[record]["fields"] == {"Name": None, "Qty": None}
    (declared,) = story.binding(empty).collection.sourced_schemas
    assert declared["properties"]["fields"]["properties"] == {
        "Name": {"type": ["string", "null"]},
        "Qty": {"type": ["number", "null"]},
    }


def test_an_error_clears_the_old_value_once_and_is_omitted_after_that(story):
    table = story.table(RATIO)
    record = table.create({"A": 4, "B": 2})
    story.capture(table)
    assert story.sent(table)[0]["fields"]["Ratio"] == 2

    table.update(record, {"A": 0, "B": 0})
    story.wait(15 * MINUTE)
    (broken,) = story.sent(table)
    assert broken["fields"]["Ratio"] is None
    assert broken["_meta"] == {"op": "u", "erroredFields": ["Ratio"]}

    table.update(record, {"Name": "Still broken"})
    story.wait(15 * MINUTE)
    assert "Ratio" not in story.sent(table)[0]["fields"]

    table.update(record, {"A": 9, "B": 3})
    story.wait(15 * MINUTE)
    assert story.rows(table)[record]["fields"]["Ratio"] == 3
    assert story.rows(table)[record]["_meta"] == {"op": "u"}


def test_a_new_record_omits_its_errored_cell(story):
    table = story.table(RATIO)
    table.create({"A": 1})
    story.capture(table)

    (document,) = story.sent(table)
    assert document["fields"] == {"Name": None, "A": 1, "B": None}
    assert document["_meta"] == {"op": "c", "erroredFields": ["Ratio"]}


def test_a_restored_record_does_not_revive_the_value_from_before_its_error(story):
    table = story.table(RATIO)
    record = table.create({"A": 4, "B": 2})
    story.capture(table)
    table.delete(record)
    story.wait(15 * MINUTE)

    table.restore(record)
    table.update(record, {"B": 0})
    story.wait(15 * MINUTE)

    assert story.sent(table)[-1]["fields"]["Ratio"] is None


def test_errors_inside_a_lookup_become_null(story):
    table = story.table({"Name": "singleLineText", "Found": "multipleLookupValues"})
    record = table.create({"Found": [4, {"error": "#ERROR!"}, None]})
    story.capture(table)

    assert story.rows(table)[record]["fields"]["Found"] == [4, None, None]


def test_values_that_only_look_like_errors_pass(story):
    table = story.table({"Name": "singleLineText", "Summary": "aiText"})
    summary = {"state": "error", "errorType": "emptyDependency", "value": None, "isStale": False}
    record = table.create({"Name": '{"error":"#ERROR!"}', "Summary": summary})
    story.capture(table)

    assert story.rows(table)[record]["fields"] == {"Name": '{"error":"#ERROR!"}', "Summary": summary}


def test_a_new_attachment_url_is_not_a_change_but_a_new_attachment_is(story):
    table = story.table({"Name": "singleLineText", "Files": "multipleAttachments"})
    photo = {"id": "att00000000000001", "filename": "a.png", "type": "image/png"}
    record = table.create({"Files": [photo]})
    story.capture(table)
    assert story.sent(table)[0]["fields"]["Files"][0]["url"]

    story.wait(3 * HOUR)
    assert story.sent(table) == []

    table.update(record, {"Files": [photo | {"filename": "b.png"}]})
    story.wait(15 * MINUTE)
    assert len(story.sent(table)) == 1


def test_a_rollup_is_refreshed_on_schedule_as_a_patch(story):
    orders = story.table(POLLED, name="Orders")
    order = orders.create({"Qty": 9})
    customers = story.table({"Name": "singleLineText", "Modified": "lastModifiedTime"}, name="Customers")
    link = customers.add_field("Orders", "multipleRecordLinks", linkedTableId=orders.id)
    customers.add_field(
        "Total", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=orders.field("Qty")["id"]
    )
    customers.create({"Name": "Kit", "Orders": [order]})
    story.capture(customers)
    story.wait(2 * HOUR)
    story.sent(customers)

    orders.update(order, {"Qty": 12})
    story.wait(DAY)

    (patch,) = story.sent(customers)
    assert patch["fields"] == {"Modified": "2026-01-05T10:00:00.000Z", "Total": 12}
    story.assert_exact(customers)


def test_half_a_surrogate_pair_does_not_make_a_page_unreadable(story):
    table = story.table(PLAIN)
    story.bind(table)
    story.host.publish()
    cells = {table.field("Name")["id"]: "cut \ud83d, whole \U0001f389", table.field("Qty")["id"]: 1e21}
    page = {"records": [{"id": "rec1", "createdTime": "2026-01-01T00:00:00.000Z", "fields": cells}]}
    story.on_call(Reply(200, json.dumps(page).encode()))
    story.restart()

    assert story.rows(table)["rec1"]["fields"] == {"Name": "cut \ufffd, whole \U0001f389", "Qty": 1e21}
