"""`sync` into DuckDB, MariaDB and Delta tables. Every run begins with an empty working folder."""

import json
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from source_airtable_native.api.stored import Store
from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.destinations.warehouse import dataset

from .harness.files import stored_files
from .harness.host import Killed
from .harness.story import DAY, HOUR, MINUTE, PLAIN, Story, is_read
from .harness.warehouses import ALL_WAREHOUSES, Delta, DuckDb

only_duckdb = pytest.mark.parametrize("warehouse", [DuckDb], indirect=True, ids=["duckdb"])


@pytest.fixture
def story(warehouse):
    """A story with the change feed. `sync` makes one run after some minutes, and gives its report."""
    with closing(Story(database=warehouse)) as story:
        story.token.scopes.add("webhook:manage")

        def sync(after=5 * MINUTE):
            story.wait(after)
            story.restart(then=5 * MINUTE)
            return story.host.reports[-1]

        story.sync = sync
        yield story


def by_name(warehouse, table="shop__items"):
    return {row["name"]: row for row in warehouse.rows(table)}


def retype_after_a_soft_delete(story):
    """Leaves a retype for the next run to carry out. "Item 2" is soft-deleted."""
    table = story.table(PLAIN, 3)
    story.host.layout = Layout(soft_deletes=True)
    story.bind(table)
    story.sync()
    table.delete(list(table.records)[-1])
    story.sync()
    table.change_field("Qty", type="singleLineText")
    return table


def test_edits_cleared_cells_deletes_and_renames_are_merged(story, warehouse):
    table = story.table(PLAIN, 150)
    empty = story.table(PLAIN, 0, "Empty")
    story.bind(table, empty)
    assert story.sync().ok
    story.assert_exact(table)
    assert warehouse.rows("shop__empty") == []

    first, second, third, *_ = table.records
    table.update(first, {"Qty": None})
    table.update(second, {"Name": "Edited"})
    table.delete(third)
    table.create({"Name": "New"})
    table.rename("Things")
    table.change_field("Qty", name="Amount")
    report = story.sync()

    story.assert_exact(table)
    assert [(each.added, each.changed, each.deleted) for each in report.tables] == [(1, 2, 1), (0, 0, 0)]
    assert report.tables[0].sql_table == "shop__items" and "amount" not in warehouse.types("shop__items")
    assert sum(map(is_read, story.calls())) <= 3
    assert story.host.verify().equal


def test_an_idle_run_reads_no_table_and_loads_at_most_twice(story):
    story.bind(story.table(PLAIN, 3), story.table(PLAIN, 3, "Others"))
    story.sync()
    story.sync()

    with (
        patch.object(dataset, "read_rows", side_effect=AssertionError),
        patch.object(dataset.Dataset, "load", autospec=True, side_effect=dataset.Dataset.load) as load,
    ):
        report = story.sync()

    assert report.ok and not any(map(is_read, story.calls())) and 1 <= load.call_count <= 2


def test_values_keep_their_types_and_their_text(story, warehouse):
    fields = {"Name": "singleLineText", "Price": "currency", "Share": "percent", "Stars": "rating"}
    fields |= {"Done": "checkbox", "Day": "date", "At": "dateTime", "Tags": "multipleSelects"}
    fields |= {
        "Note": "multilineText",
        "Order": "singleLineText",
        "Größe #": "number",
        "名前": "singleLineText",
    }
    table = story.table(fields | {"New": "futureType"})
    usual = {
        "Price": 0.1,
        "Share": 1 / 3,
        "Stars": 4,
        "Done": True,
        "Day": "1066-10-14",
        "Tags": ["a'", "😀"],
    }
    usual |= {
        "At": "2026-01-05T10:00:07.123Z",
        "Order": "2026-01-05T10:00:07Z",
        "Größe #": 1e-20,
        "名前": "007",
    }
    table.create({"Name": "usual", "Note": "😀'\\%s {x} :y\n" * 7000, "New": "word", **usual})
    table.create({"Name": "odd", "Price": 1 / 3, "Note": "a\x00b", "Order": "\uf02612", "New": 3})
    story.bind(table)

    assert story.sync().ok

    usual_row, odd_row = (by_name(warehouse)[name] for name in ("usual", "odd"))
    columns = ("price", "share", "stars", "done", "day", "at", "order_", "größe_num", "名前")
    assert [usual_row[name] for name in columns] == [value for key, value in usual.items() if key != "Tags"]
    assert usual_row["note"] == "😀'\\%s {x} :y\n" * 7000 and json.loads(usual_row["tags"]) == usual["Tags"]
    assert [json.loads(row["new"]) for row in (usual_row, odd_row)] == [["word"], [3]]
    assert odd_row["price"] == 0.333333333 and json.loads(odd_row["price__json"]) == [1 / 3]
    assert [json.loads(odd_row[name]) for name in ("note__text", "order__text")] == ["a\x00b", "\uf02612"]
    types = warehouse.types("shop__items")
    assert types["price"].startswith("decimal") and types["share"] == types["größe_num"] == "double"
    assert story.host.verify().equal


def test_soft_deletes_keep_values_through_a_retype(story, warehouse):
    table = story.table({"Name": "singleLineText", "Qty": "singleLineText"})
    kept, gone = (table.create({"Name": name, "Qty": qty}) for name, qty in (("kept", "1"), ("gone", "2")))
    story.host.layout = Layout(soft_deletes=True)
    story.bind(table)
    story.sync()

    story.host.layout = Layout()
    table.delete(gone)
    story.sync()
    table.change_field("Qty", type="number")
    table.update(kept, {"Qty": 5})
    assert story.sync().ok

    rows = by_name(warehouse)
    assert warehouse.types("shop__items")["qty"] == "double"
    assert (rows["kept"]["qty"], rows["gone"]["qty"]) == (5, 2)
    assert rows["gone"]["_deleted_at"] and not rows["kept"]["_deleted_at"]
    assert not [name for name in warehouse.tables() if "backup" in name]

    table.restore(gone)
    story.sync()
    assert not by_name(warehouse)["gone"]["_deleted_at"] and story.host.verify().equal


@only_duckdb
@pytest.mark.parametrize("steps", range(5, 32, 3) if ALL_WAREHOUSES else [14])
def test_a_kill_during_a_retype_loses_no_soft_deleted_row(story, warehouse, steps):
    table = retype_after_a_soft_delete(story)
    story.host.kill_after = steps * story.host.BYTES_PER_STEP
    with suppress(Killed):
        story.sync()
    story.host.kill_after = None
    assert story.sync().ok

    story.assert_exact(table)
    assert by_name(warehouse)["Item 2"]["qty"] == "2"


@pytest.mark.parametrize("steps", [2, 5, 6, 7] if ALL_WAREHOUSES else [6])
def test_after_a_kill_the_next_run_is_incremental_and_exact(story, steps):
    tables = [story.table(PLAIN, 250, name) for name in ("Items", "Others")]
    story.bind(*tables)
    story.sync()
    story.sync()
    for table in tables:
        table.update(min(table.records), {"Name": "Meanwhile"})
        table.delete(max(table.records))
    story.host.kill_after = steps * story.host.BYTES_PER_STEP
    with suppress(Killed):
        story.sync()
    story.host.kill_after = None
    tables[0].update(min(tables[0].records), {"Name": "Later"})

    assert story.sync().ok

    story.assert_exact(*tables)
    assert sum(map(is_read, story.calls())) <= 2


@pytest.mark.parametrize("moment", ["rebuilding.take_awaited_kinds", "catalog.Catalog.forget"])
def test_a_kill_just_after_a_drop_loses_no_soft_deleted_row(story, warehouse, moment):
    retype_after_a_soft_delete(story)

    with patch(f"source_airtable_native.destinations.warehouse.{moment}", side_effect=Killed):
        story.sync()

    assert story.sync().ok and by_name(warehouse)["Item 2"]["qty"] == "2"


def test_names_that_a_destination_would_confuse_or_refuse_get_columns_of_their_own(story, warehouse):
    table = story.table({"Name": "singleLineText", "Straße": "number", "Strasse": "number", "𠮷田": "number"})
    record = table.create({"Name": "One", "Straße": 1, "Strasse": 2, "𠮷田": 3})
    story.bind(table)
    story.sync()
    if not isinstance(warehouse, Delta):
        warehouse.sql("ALTER TABLE shop__items ADD COLUMN mine DATE")
    table.add_field("Mine", "number")
    table.update(record, {"Mine": 4})

    assert story.sync().ok

    story.assert_exact(table)


def test_a_dropped_table_is_loaded_again_and_a_foreign_one_is_left_alone(story, warehouse):
    table = story.table(PLAIN, 3)
    story.bind(table)
    story.sync()
    warehouse.drop("shop__items")
    table.change_field("Qty", type="singleLineText")
    if not isinstance(warehouse, Delta):
        warehouse.sql("CREATE TABLE shop__others AS SELECT 1 AS mine")
    others = story.table(PLAIN, 2, "Others")
    story.bind(others)

    assert story.sync().ok

    story.assert_exact(table, others)
    assert isinstance(warehouse, Delta) or warehouse.rows("shop__others") == [{"mine": 1}]


def test_verify_finds_and_repairs_rows_that_were_changed_by_hand(story, warehouse):
    if isinstance(warehouse, Delta):
        pytest.skip("Delta tables have no SQL of their own")
    table = story.table(PLAIN, 4)
    missing, different, behind, _ = table.records
    story.host.layout = Layout(soft_deletes=True)
    story.bind(table)
    story.sync(after=0)
    warehouse.sql(f"DELETE FROM shop__items WHERE id = '{missing}'")
    warehouse.sql(f"UPDATE shop__items SET qty = 99 WHERE id = '{different}'")
    warehouse.sql("INSERT INTO shop__items (id, _dlt_id, _dlt_load_id) VALUES ('recByHand00000000', '', '')")
    table.update(behind, {"Qty": 7})
    new = table.create({"Name": "New"})

    (found,) = story.host.verify().tables
    assert (found.missing, found.different, found.extra) == ([missing], [different], ["recByHand00000000"])
    assert found.behind == sorted([behind, new])

    story.host.verify(repair=True)
    assert story.host.verify().equal and len(warehouse.rows("shop__items")) == 5
    story.assert_exact(table)


@only_duckdb
@pytest.mark.parametrize("every", [None, 10**9], ids=["running", "once"])
def test_the_scheduled_scan_repairs_rows(story, warehouse, every):
    table = story.table(PLAIN, 3)
    deleted, edited, untouched = table.records
    story.host.every = every
    story.capture(table, interval="PT12H")
    before = by_name(warehouse)["Item 2"]
    warehouse.sql(f"DELETE FROM shop__items WHERE id = '{deleted}'")
    warehouse.sql(f"UPDATE shop__items SET qty = 99 WHERE id = '{edited}'")

    story.wait(15 * HOUR)
    if every:
        assert story.sync().tables[0].repaired == 1

    story.assert_exact(table)
    assert by_name(warehouse)["Item 2"] == before and before["id"] == untouched


@only_duckdb
def test_a_table_whose_rows_are_refused_stops_no_other(story, warehouse):
    refused, other = (story.table(PLAIN, 2, name) for name in ("Items", "Others"))
    story.bind(refused, other)
    story.sync()
    warehouse.sql("ALTER TABLE shop__items ALTER qty SET NOT NULL")
    for table in (refused, other):
        table.update(min(table.records), {"Qty": None})

    report = story.sync()

    assert [bool(each.problem) for each in report.tables] == [True, False]
    assert "NOT NULL" in report.tables[0].problem
    story.assert_exact(other)
    state = Store(url=warehouse.url).read(None)
    assert [bool(entry.health.problem) for entry in state.entries.values()] == [True, False]

    warehouse.sql("ALTER TABLE shop__items ALTER qty DROP NOT NULL")
    assert story.sync(after=DAY).ok
    story.assert_exact(refused)


@only_duckdb
def test_a_running_sync_follows_edits_and_outlasts_its_file(story, warehouse):
    table = story.table(PLAIN, 3)
    story.host.every = None
    story.capture(table)
    table.update(min(table.records), {"Qty": 50})
    story.wait(5 * MINUTE)
    story.assert_exact(table)

    warehouse.path.unlink()
    story.wait(11 * MINUTE)

    story.assert_exact(table)


@only_duckdb
def test_calls_are_counted_although_every_run_is_killed(story):
    story.config["advanced"]["monthly_call_budget"] = 60
    story.bind(story.table(PLAIN, 900))
    before = len(story.sandbox.calls)

    for _ in range(8):
        story.restart(then=2)
        story.host.is_dead = True
        with suppress(Killed):
            story.host.kill()
        story.wait(HOUR)

    assert 10 < len(story.sandbox.calls) - before <= 60


@only_duckdb
def test_comments_and_attachments_are_kept(story, warehouse, tmp_path):
    table = story.table(PLAIN | {"Files": "multipleAttachments"})
    record = table.create({"Name": "One", "Files": [story.sandbox.upload("a.txt", b"content")]})
    table.comment(record, "First")
    story.config["attachments"] = {"url": str(tmp_path / "files")}
    story.config["advanced"]["discover_comments"] = True
    story.bind(table, f"{story.base.id}/{table.id}/comments")
    story.sync()

    table.comments[record].clear()
    table.comment(record, "Second")
    assert story.sync(after=2 * HOUR).ok

    (file,) = warehouse.rows("_airtable_files")
    assert stored_files(tmp_path / "files") == {file["location"]: b"content"} and file["sha256"]
    assert [row["text"] for row in warehouse.rows("shop__items__comments")] == ["Second"]
    assert story.host.verify().equal


@only_duckdb
def test_a_dataset_of_format_1_opens_whole(story, warehouse):
    warehouse.sql((Path(__file__).parent / "formats/duckdb-1.sql").read_text())
    story.sandbox.world.new_id("ach")  # The sample's webhook has this id, and is gone.
    table = story.table(PLAIN, 3)
    table.delete(list(table.records)[-1])
    table.change_field("Qty", name="Renamed")
    story.bind(table)
    before = by_name(warehouse)

    assert story.sync(after=DAY).ok

    assert by_name(warehouse) == before and before["Item 2"]["_deleted_at"]
    table.delete(min(table.records))
    story.sync()
    story.assert_exact(table)
    assert len(warehouse.rows("shop__items")) == 3
