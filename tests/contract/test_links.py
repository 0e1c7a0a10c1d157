"""How links travel in payloads, with their other ends and the cells that are computed through them."""

import pytest

from .fields import NUMBER, TEXT
from .scratch import NAME


@pytest.fixture(scope="module")
def items(scratch):
    return scratch.table("items", {"Note": TEXT, "Amount": NUMBER})


@pytest.fixture(scope="module")
def orders(scratch, items):
    orders = scratch.table("orders", {"Note": TEXT})
    link = orders.add_field("Items", {"type": "multipleRecordLinks", "options": {"linkedTableId": items.id}})
    through = {"recordLinkFieldId": link["id"]}
    amounts = through | {"fieldIdInLinkedTable": items.fields["Amount"]["id"]}
    notes = through | {"fieldIdInLinkedTable": items.fields["Note"]["id"]}
    computed = {
        "Count": {"type": "count", "options": through},
        "Amounts": {"type": "multipleLookupValues", "options": amounts},
        "Total": {"type": "rollup", "options": amounts | {"formula": "SUM(values)"}},
        "Notes": {"type": "rollup", "options": notes | {"formula": 'ARRAYJOIN(values, ", ")'}},
    }
    for name, field in computed.items():
        orders.offer_field(name, field)
    return orders


@pytest.fixture(scope="module")
def inverse(scratch, items, orders):
    """The name of the field that Airtable has added to the items."""
    definition = next(each for each in scratch.definitions() if each["id"] == items.id)
    items.fields = {field["name"]: field for field in definition["fields"]}
    inverse_id = orders.fields["Items"]["options"]["inverseLinkFieldId"]
    return next(name for name, field in items.fields.items() if field["id"] == inverse_id)


@pytest.fixture(scope="module")
def linked(items, orders, feed):
    """The REST form of an order that an edit has linked to two items, against the order of their ids."""
    item_ids = items.create({"Note": "one", "Amount": 1}, {"Note": "two", "Amount": 2})
    (order_id,) = orders.create({})
    orders.update({order_id: {"Items": sorted(item_ids, reverse=True)}})
    return orders.read()[order_id]


@pytest.fixture(scope="module")
def item_edited(items, orders, feed):
    """The id and the REST cells of an order, after the Amount of its item has become 7."""
    (item_id,) = items.create({"Amount": 1})
    (order_id,) = orders.create({"Items": [item_id]})
    items.update({item_id: {"Amount": 7}})
    return order_id, orders.cells(order_id)


def flattened(lookup):
    """A lookup's values, in the order of its links. An entry may be a list or a single value."""
    entries = [lookup["valuesByLinkedRecordId"][record_id] for record_id in lookup["linkedRecordIds"]]
    return [value for entry in entries for value in (entry if isinstance(entry, list) else [entry])]


def test_a_link_is_a_list_of_ids_and_names_in_its_rest_order(orders, feed, linked):
    cell = feed.changed(orders, linked["id"], "Items").cells["Items"]

    assert cell == [{"id": item_id, "name": NAME} for item_id in linked["fields"]["Items"]]


def test_a_new_link_is_reported_at_its_other_end(items, feed, linked, inverse):
    for item_id in linked["fields"]["Items"]:
        assert feed.changed(items, item_id, inverse).cells[inverse] == [{"id": linked["id"], "name": NAME}]


def test_a_removed_link_is_reported_at_its_other_end(items, orders, feed, inverse):
    (order_id,) = orders.create({})
    (item_id,) = items.create({inverse: [order_id]})

    orders.update({order_id: {"Items": []}})

    assert not feed.changed(items, item_id, inverse).cells[inverse]


def test_deleting_a_record_is_reported_in_the_records_that_linked_to_it(items, orders, feed):
    deleted, kept = items.create({}, {})
    (order_id,) = orders.create({"Items": [deleted, kept]})

    items.delete(deleted)

    assert feed.changed(orders, order_id, "Items").cells["Items"] == [{"id": kept, "name": NAME}]


def test_a_lookup_flattened_in_the_order_of_its_links_is_its_rest_form(orders, feed, linked):
    orders.require("Amounts")

    lookup = feed.changed(orders, linked["id"], "Amounts").cells["Amounts"]

    assert lookup["linkedRecordIds"] == linked["fields"]["Items"]
    assert flattened(lookup) == linked["fields"]["Amounts"]


@pytest.mark.parametrize("name", ["Count", "Total", "Notes"], ids=["count", "number rollup", "text rollup"])
def test_a_count_or_a_rollup_is_in_current_in_its_rest_form(orders, feed, linked, name):
    orders.require(name)

    assert feed.changed(orders, linked["id"], name).cells[name] == linked["fields"][name]


def test_an_edit_is_reported_in_the_lookups_of_another_table(orders, feed, item_edited):
    orders.require("Amounts")
    order_id, in_rest = item_edited

    assert flattened(feed.changed(orders, order_id, "Amounts").cells["Amounts"]) == in_rest["Amounts"] == [7]


def test_an_edit_is_reported_in_the_rollups_of_another_table(orders, feed, item_edited):
    orders.require("Total")
    order_id, in_rest = item_edited

    assert feed.changed(orders, order_id, "Total").cells["Total"] == in_rest["Total"] == 7
