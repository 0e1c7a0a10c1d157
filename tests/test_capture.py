"""Loading, polling, refreshing and restarting."""

import json

import pytest

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, body, is_read

AGE = {"Today": {"type": "formula", "formula": "TODAY()", "result": {"type": "date"}}}


def test_a_table_with_a_cursor_field_is_loaded_and_then_polled(story):
    table = story.table(POLLED, 250)
    story.capture(table)
    assert len(story.sent(table)) == 250
    story.wait(2 * HOUR)
    story.calls()

    edited = next(iter(table.records))
    table.update(edited, {"Qty": -1})
    created = table.create({"Name": "New"})
    story.wait(5 * MINUTE)

    assert {doc["id"]: doc["_meta"]["op"] for doc in story.sent(table)} == {edited: "u", created: "c"}
    assert len([call for call in story.calls() if is_read(call)]) == 1
    story.assert_exact(table)


def test_a_full_refresh_sends_only_differences(story):
    table = story.table(PLAIN, 250)
    story.capture(table)
    story.sent(table)
    edited, deleted = list(table.records)[:2]

    table.update(edited, {"Qty": -1})
    table.delete(deleted)
    story.wait(HOUR)

    assert [(doc["id"], doc["_meta"]["op"]) for doc in story.sent(table)] == [(edited, "u"), (deleted, "d")]
    story.assert_exact(table)


def test_a_delete_on_a_polled_table_arrives_with_the_scheduled_scan(story):
    table = story.table(POLLED, 3)
    story.capture(table, schedule="0 12 * * *")
    story.sent(table)
    deleted = next(iter(table.records))

    table.delete(deleted)
    story.wait(HOUR + 55 * MINUTE)
    assert story.sent(table) == []
    story.wait(DAY)
    assert story.sent(table) == [{"id": deleted, "fields": {}, "_meta": {"op": "d"}}]


def test_without_a_schedule_a_weekly_scan_finds_deletes_and_sends_no_patches(story):
    table = story.table(POLLED | AGE, 3)
    story.capture(table, schedule="", interval="PT6H")
    story.sent(table)
    deleted = next(iter(table.records))

    table.delete(deleted)
    story.wait(7 * DAY + HOUR)

    assert story.sent(table) == [{"id": deleted, "fields": {}, "_meta": {"op": "d"}}]


def test_firings_that_were_missed_while_stopped_run_once(story):
    table = story.table(POLLED | AGE, 3)
    story.capture(table)
    story.host.kill()
    story.wait(3 * DAY)
    story.sent(table)

    story.restart(then=HOUR)

    scans = [call for call in story.calls() if is_read(call) and "filterByFormula" not in body(call)]
    assert len(scans) == 1
    assert [doc["fields"]["Today"] for doc in story.sent(table)] == ["2026-01-08"] * 3


@pytest.mark.parametrize("fields", [POLLED, PLAIN])
def test_a_restart_repeats_nothing(story, fields):
    table = story.table(fields, 21)
    story.capture(table)
    assert len(story.sent(table)) == 21

    story.restart()
    assert not [call for call in story.calls() if is_read(call)]
    story.wait(2 * HOUR)
    assert story.sent(table) == []


def test_an_explicit_interval_is_honoured(story):
    table = story.table(PLAIN, 3)
    story.capture(table, interval="PT2H")
    story.calls()

    story.wait(DAY)

    assert len([call for call in story.calls() if is_read(call)]) == 12


def test_the_tables_of_a_base_share_one_schema_read(story):
    story.lift_budget()
    tables = [story.table(POLLED, 1, f"Table {number}") for number in range(4)]
    story.capture(*tables)
    story.calls()

    story.wait(HOUR)

    assert len([call for call in story.calls() if call.path.endswith("/tables")]) == 12


def test_bases_load_side_by_side_within_the_rate_limits(story):
    story.switches.latency = 0.05
    bases = [story.sandbox.add_base(f"Base {number}") for number in range(12)]
    tables = [story.table(PLAIN, 1000, base=base) for base in bases]
    story.capture(*tables)

    calls = story.calls()
    assert 429 not in {call.status for call in calls}
    assert calls[-1].time - calls[0].time < 5
    story.assert_exact(*tables)


def test_state_costs_at_most_51_bytes_a_record(story):
    table = story.table(PLAIN | {"Broken": {"type": "formula", "formula": "1 / 0"}}, 1000)
    story.capture(table)
    before = len(json.dumps(story.host.state, separators=(",", ":")))

    table.create_many([{}] * 1000)
    story.wait(15 * MINUTE)

    assert round((len(json.dumps(story.host.state, separators=(",", ":"))) - before) / 1000) <= 51


def test_metadata_is_replaced_whole_and_deleted(story):
    kept, dropped = story.table(name="Kept"), story.table(name="Dropped")
    other = story.sandbox.add_base("Other")
    story.table(base=other)
    story.capture("bases", "tables")
    assert len(story.rows("tables")) == 3

    kept.delete_field("Qty")
    story.base.delete_table(dropped)
    story.token.withdrawn.add(other.id)
    story.wait(HOUR)

    assert [row["name"] for row in story.rows("bases").values()] == ["Shop"]
    (row,) = story.rows("tables").values()
    assert row == {"baseId": story.base.id, **kept.definition(), "_meta": {"op": "u"}}
