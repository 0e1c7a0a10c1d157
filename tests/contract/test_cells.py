"""The form that a cell of each editable type has in a payload, compared with its REST form."""

import json

import pytest

from .fields import TYPES, typed_table, typed_values

pytestmark = pytest.mark.parametrize("type", TYPES)


@pytest.fixture(scope="module")
def table(scratch):
    return typed_table(scratch)


@pytest.fixture(scope="module")
def values(scratch):
    return typed_values(scratch.user_id())


@pytest.fixture(scope="module")
def created(table, values, feed):
    """The payload's cells and the REST cells of a record that was created with every value."""
    (record_id,) = table.create(values)
    return feed.created(table, record_id).cells, table.cells(record_id)


@pytest.fixture(scope="module")
def filled_in(table, values, feed):
    """The id and the REST cells of a record that got every value in an edit."""
    (record_id,) = table.create({})
    table.update({record_id: values})
    table.update({record_id: {"Note": "edited"}})
    return record_id, table.cells(record_id)


@pytest.fixture(scope="module")
def cleared(table, values, feed):
    """The id and the REST cells of a record that lost every value in an edit."""
    (record_id,) = table.create(values)
    table.update({record_id: dict.fromkeys(values)})
    return record_id, table.cells(record_id)


def assert_same_cell(field, in_payload, in_rest):
    """A choice is an object in a payload, and a collaborator has more keys. All else is the same."""
    if field["type"] in ("multipleSelects", "multipleCollaborators"):
        pairs = list(zip(in_payload, in_rest, strict=True))
    else:
        pairs = [(in_payload, in_rest)]
    for item, rest_item in pairs:
        if field["type"] in ("singleSelect", "multipleSelects"):
            choice_ids = {choice["name"]: choice["id"] for choice in field["options"]["choices"]}
            assert (item["id"], item["name"]) == (choice_ids[rest_item], rest_item)
        elif field["type"] in ("singleCollaborator", "multipleCollaborators"):
            extra_keys = {"permissionLevel", "profilePicUrl"} - rest_item.keys()
            assert {key: item[key] for key in item.keys() - extra_keys} == rest_item
        else:
            assert json.dumps(item, sort_keys=True) == json.dumps(rest_item, sort_keys=True)


def test_a_cell_of_a_created_record_matches_its_rest_form(table, created, type):
    in_payload, in_rest = created

    assert_same_cell(table.fields[type], in_payload[type], in_rest[type])


def test_a_cell_in_current_matches_its_rest_form(table, feed, filled_in, type):
    record_id, in_rest = filled_in

    entry = feed.changed(table, record_id, type)

    assert_same_cell(table.fields[type], entry.cells[type], in_rest[type])


def test_a_cell_in_unchanged_matches_its_rest_form(table, feed, filled_in, type):
    record_id, in_rest = filled_in

    entry = feed.changed(table, record_id, "Note")

    assert_same_cell(table.fields[type], entry.unchanged[type], in_rest[type])


def test_a_cleared_cell_is_null_in_current_and_absent_in_rest(table, feed, cleared, type):
    record_id, in_rest = cleared

    entry = feed.changed(table, record_id, type)

    assert entry.cells[type] is None
    assert type not in in_rest
