"""What Flow's runtime and its materializations make of our checkpoints, documents and schemas."""

import json

import pytest

from .harness.host import check_folding
from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, source


def test_the_host_notices_checkpoints_that_do_not_fold():
    nulled = set()
    check_folding({"a": {"recent": None, "count": None}}, nulled)
    check_folding({"a": {"count": 1}}, nulled)

    with pytest.raises(AssertionError, match="recent"):
        check_folding({"a": {"recent": {"rec1": 1}}}, nulled)


@pytest.mark.parametrize("feed", [False, True])
def test_a_day_of_edits_never_sets_an_object_of_the_state_to_null(story, feed):
    story.lift_budget()
    story.token.scopes |= {"webhook:manage"} if feed else set()
    table = story.table(PLAIN, 3)
    story.capture(table)

    for number in range(12 * 24):
        story.wait(5 * MINUTE - 70)
        table.update(min(table.records), {"Qty": number})
        story.wait(70)
    story.wait(HOUR)

    story.assert_exact(table)
    assert [
        key for key in ("scan", "recent", "position") if f'"{key}":null' in story.host.output.decode()
    ] == []


def test_a_patch_keeps_the_other_cells_in_a_materialization_without_flow_document(story):
    table = story.table(POLLED | {"Day": {"type": "formula", "formula": "TODAY()"}}, 30)
    story.capture(table, schedule="5 0 * * *")
    table.delete(min(table.records))

    story.wait(2 * DAY)

    assert story.sent(table)[-1]["fields"].keys() == {"Modified", "Day"}
    assert story.copy(table, flow_document=False) == source(table)


@pytest.mark.parametrize(
    ("field", "items"),
    [
        ("multipleSelects", {"type": "string"}),
        ("multipleRecordLinks", {"type": "string"}),
        ("multipleAttachments", {"type": "object"}),
        ({"type": "multipleLookupValues", "result": {"type": "number"}}, {"type": ["number", "null"]}),
        (
            {"type": "multipleLookupValues", "result": {"type": "multipleSelects"}},
            {"type": ["string", "null"]},
        ),
        ({"type": "formula", "result": {"type": "multipleSelects"}}, {"type": ["string", "null"]}),
        ({"type": "multipleLookupValues", "result": None}, None),
    ],
    ids=json.dumps,
)
def test_a_list_declares_the_type_of_its_items(story, field, items):
    table = story.table({"Name": "singleLineText", "List": field})
    story.capture(table)

    (schema,) = story.binding(table).collection.sourced_schemas
    assert schema["properties"]["fields"]["properties"]["List"].get("items") == items
