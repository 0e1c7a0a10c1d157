"""Fields, tables and bases change under a capture, whether it is running or stopped."""

import pytest

from .harness.story import HOUR, MINUTE, PLAIN, POLLED, body, is_read

FIELDS = POLLED | {
    "Stage": {"type": "singleSelect", "choices": ["New", "Won"]},
    "Double": {"type": "formula", "formula": "{Qty} * 2"},
}


def swap_names(table):
    table.change_field("Name", name="Spare")
    table.change_field("Qty", name="Name")
    table.change_field("Spare", name="Qty")


def reuse_name(table):
    table.change_field("Qty", name="Old")
    table.add_field("Qty", "formula", formula="{Old} + 100")


CHANGES = {
    "base renamed": lambda table: setattr(table.base, "name", "Store"),
    "table renamed": lambda table: table.rename("Things"),
    "field renamed": lambda table: table.change_field("Qty", name="Quantity"),
    "names swapped": swap_names,
    "name reused": reuse_name,
    "formula added": lambda table: table.add_field("Triple", "formula", formula="{Qty} * 3"),
    "field deleted under a formula": lambda table: table.delete_field("Qty"),
    "formula deleted": lambda table: table.delete_field("Double"),
    "field retyped": lambda table: table.change_field("Qty", type="singleLineText"),
    "formula made editable": lambda table: table.change_field("Double", type="number"),
    "formula edited": lambda table: table.change_field("Double", formula="{Qty} * 20"),
    "choice renamed": lambda table: table.rename_choice("Stage", "New", "Fresh"),
    "cursor renamed": lambda table: table.change_field("Modified", name="Edited {utc}"),
    "cursor deleted": lambda table: table.delete_field("Modified"),
}


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_copy_follows(story, change, stopped):
    table = story.table(FIELDS, 5)
    table.update_many({record: {"Stage": "New"} for record in table.records})
    story.capture(table)
    story.wait(2 * HOUR)
    if stopped:
        story.host.kill()

    CHANGES[change](table)
    story.restart(5 * MINUTE) if stopped else story.wait(5 * MINUTE)
    story.assert_exact(table)

    table.update(next(iter(table.records)), {"Stage": "Won"})
    story.wait(15 * MINUTE)
    story.assert_exact(table)


def test_records_are_keyed_by_id_and_not_by_their_primary_field(story):
    table = story.table(PLAIN)
    table.create_many([{"Name": "A"}, {"Name": "A"}, {}])
    story.capture(table)

    assert story.rows(table).keys() == table.records.keys()


def test_a_field_renamed_between_two_pages(story):
    table = story.table(POLLED, 250)
    story.on_call(
        lambda: table.change_field("Qty", name="Quantity"), when=lambda call: "offset" in body(call)
    )
    story.capture(table)
    story.wait(5 * MINUTE)

    story.assert_exact(table)
    assert {row["fields"]["Qty"] for row in story.rows(table).values()} == {None}


def test_a_field_added_between_two_pages_is_noticed_at_once(story):
    table = story.table(POLLED, 250)
    story.on_call(lambda: CHANGES["formula added"](table), when=lambda call: "offset" in body(call))
    story.capture(table)

    story.assert_exact(table)
    assert (
        "Triple" in story.binding(table).collection.sourced_schemas[-1]["properties"]["fields"]["properties"]
    )


def test_a_table_that_gains_a_cursor_field_is_polled(story):
    story.lift_budget()
    table = story.table(PLAIN, 250)
    story.capture(table)
    table.add_field("Modified", "lastModifiedTime")
    story.wait(2 * HOUR)
    story.calls()

    story.wait(HOUR)

    assert ["filterByFormula" in body(call) for call in story.calls() if is_read(call)] == [True] * 12


@pytest.mark.parametrize("flaw", ["date only", "some fields"])
def test_a_modified_time_that_misses_edits_is_not_a_cursor(story, flaw):
    table = story.table(PLAIN, 3)
    options = (
        {"result": {"type": "date"}} if flaw == "date only" else {"referencedFieldIds": [*table.fields][:1]}
    )
    table.add_field("Modified", "lastModifiedTime", **options)
    story.capture(table)
    story.wait(2 * HOUR)

    table.update(next(iter(table.records)), {"Qty": 99})
    story.wait(15 * MINUTE)

    story.assert_exact(table)


def test_unknown_types_and_missing_options_pass_through(story):
    table = story.table({"Ghost": "hologram", "Found": {"type": "multipleLookupValues", "result": None}})
    del table.fields[table.add_field("Old", "formula")]["options"]
    record = table.create({"Ghost": {"x": 1}, "Found": [1], "Old": "a"})
    story.capture(table)

    assert story.rows(table)[record]["fields"] == {"Ghost": {"x": 1}, "Found": [1], "Old": "a"}


def test_one_table_renamed_one_deleted_and_one_untouched(story, caplog):
    renamed, deleted, untouched = (story.table(PLAIN, 3, name) for name in "ABC")
    story.capture(renamed, deleted, untouched)

    renamed.rename("Z")
    story.base.delete_table(deleted)
    renamed.create({})
    untouched.create({})
    story.wait(15 * MINUTE)
    story.publish()  # The waiting binding does not block a publication.

    story.assert_exact(renamed, deleted, untouched)
    assert f"Shop/B/{deleted.id} is waiting. Base {story.base.id} has no table" in caplog.text
    assert story.binding(renamed).path in [found["resourcePath"] for found in story.host.discover()]


def test_a_base_withdrawn_and_given_back(story, caplog):
    story.lift_budget()
    table, other = story.table(POLLED, 3), story.table(POLLED, base=story.sandbox.add_base("Other"))
    story.capture(table, other)

    story.token.withdrawn.add(story.base.id)
    table.create({})
    other.create({})
    story.wait(3 * HOUR)
    story.assert_exact(other)
    assert len(story.copy(table)) == 3
    statuses = [
        record.getMessage() for record in caplog.records if "eventType" in getattr(record, "fields", ())
    ]
    assert "Waiting: Shop/Items" in statuses[-1] and "Add the base" in statuses[-1]

    story.token.withdrawn.clear()
    story.wait(5 * MINUTE)
    story.assert_exact(table)
    assert [record.getMessage() for record in caplog.records if "eventType" in getattr(record, "fields", ())][
        -1
    ] == ("Capturing 2 bindings.")


def test_a_new_choice_or_precision_costs_no_scan(story):
    table = story.table(FIELDS, 3)
    story.capture(table)
    story.calls()

    table.change_field("Stage", choices=[*table.field("Stage")["options"]["choices"], "Lost"])
    table.change_field("Qty", precision=2)
    table.update(min(table.records), {"Stage": "Lost"})
    story.wait(2 * HOUR)
    assert all("filterByFormula" in body(call) for call in story.calls() if is_read(call))

    table.rename_choice("Stage", "Lost", "Gone")
    story.restart(then=5 * MINUTE)
    story.assert_exact(table)
