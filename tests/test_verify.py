"""`verify` proves the copy right, and `--repair` and the scheduled scans make it so."""

import json

import pytest
from ruamel.yaml import YAML

from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.sandbox import TOKEN

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, is_read, rows
from .harness.sync_host import query

FIELDS = {"Tags": "multipleSelects", "Files": "multipleAttachments", "Owner": "singleCollaborator"}
CELLS = {"Tags": ["a", "b"], "Files": [{"id": "att1", "filename": "a"}], "Owner": {"id": "usr1"}}
FOREIGN = "INSERT INTO shop__items (id) VALUES ('mine')"
DAMAGE = {
    "UPDATE shop__items SET qty = 99 WHERE id = '{id}'": "different",
    "UPDATE shop__items SET name = NULL WHERE id = '{id}'": "different",
    "UPDATE shop__items SET owner_id = 'usr2' WHERE id = '{id}'": "different",
    "UPDATE shop__items SET tags = '[]' WHERE id = '{id}'": "different",
    "UPDATE shop__items SET _deleted_at = _synced_at WHERE id = '{id}'": "different",
    "UPDATE shop__items__files SET filename = 'b' WHERE record_id = '{id}'": "different",
    "DELETE FROM shop__items__tags WHERE record_id = '{id}' AND position = 2": "different",
    "INSERT INTO shop__items__tags VALUES ('{id}', 7, 'c')": "different",
    "DELETE FROM shop__items WHERE id = '{id}'": "missing",
}


@pytest.fixture
def story(sql_story):
    return sql_story


def loaded(story, fields=PLAIN, count=250, **settings):
    table = story.table(fields | FIELDS)
    table.create_many(row | CELLS for row in rows(count))
    story.host.layout = Layout(soft_deletes=True, history=True, child_tables=True)
    story.capture(table, **settings)
    return table


def damage(story, table):
    """Damages a record in each way, and returns the ids that `verify` should list."""
    expected = {"missing": [], "different": []}
    for record_id, (sql, kind) in zip(table.sorted_ids()[::20], DAMAGE.items(), strict=False):
        story.sql(sql.format(id=record_id))
        expected[kind].append(record_id)
    return expected


def findings(report):
    (table,) = report.tables
    return {
        kind: ids for kind in ("missing", "different", "extra", "behind") if (ids := getattr(table, kind))
    }


def test_verify_finds_each_kind_of_damage_beside_a_running_sync_for_one_scan_and_repairs_it(story):
    table = loaded(story)
    story.calls()
    assert story.host.verify().equal
    assert sum(map(is_read, story.calls())) == 3

    expected = damage(story, table)
    story.sql(FOREIGN)
    story.sql("INSERT INTO shop__items__tags VALUES ('orphan', 1, 'c')")
    edited, deleted = table.sorted_ids()[-2:]
    table.update(edited, {"Qty": -1})
    table.delete(deleted)
    expected |= {"extra": ["mine", "orphan"], "behind": sorted([edited, deleted, table.create({})])}
    assert findings(story.host.verify()) == findings(story.host.verify()) == expected

    story.host.kill()
    assert findings(story.host.verify(repair=True)) == expected

    assert story.host.verify().equal
    assert len(story.sql("SELECT id FROM shop__items__history")) == 252
    story.sent(table)
    story.restart(then=HOUR)
    story.assert_exact(table)
    assert story.sent(table) == []


@pytest.mark.parametrize("mode", ["feed", "poll", "full refresh"])
def test_a_scheduled_scan_repairs_rows_for_no_further_calls_and_reports_foreign_ones(story, caplog, mode):
    story.lift_budget()
    story.config["advanced"]["change_feed"] = "auto" if mode == "feed" else "off"
    table = loaded(story, POLLED if mode == "poll" else PLAIN, interval="PT6H")
    story.wait(DAY)
    story.calls()
    story.wait(DAY)
    usual_calls = len(story.calls())
    damage(story, table)
    story.sql(FOREIGN)

    story.wait(DAY)

    assert len(story.calls()) <= usual_calls + 1  # The daily look at the webhooks can fall on either side.
    assert findings(story.host.verify()) == {"extra": ["mine"]} and "Repaired" in caplog.text
    assert (
        "inserted rows into its table (1)" in story.sql("SELECT problem FROM _airtable_status")[0]["problem"]
    )
    story.host.kill()
    story.host.verify(repair=True)
    assert story.sql("SELECT problem FROM _airtable_status") == [{"problem": None}]


def test_a_truncated_table_is_filled_again(story):
    table = loaded(story, count=5)
    story.sql("DELETE FROM shop__items")
    assert findings(story.host.verify())["missing"] == table.sorted_ids()

    story.wait(DAY)

    story.assert_exact(table)


@pytest.mark.parametrize("loss", ["DROP TABLE shop__items", "ALTER TABLE shop__items DROP COLUMN qty"])
def test_a_dropped_table_or_column_is_damage_and_is_repaired(story, loss):
    table = loaded(story, count=5)
    story.host.kill()
    story.sql(loss)

    assert story.host.verify().tables[0].is_damaged
    story.host.verify(repair=True)

    story.assert_exact(table)
    assert story.host.verify().equal


@pytest.mark.parametrize("settings", [{}, {"capture_deletes": False}], ids=["soft deletes", "kept"])
def test_rows_that_the_settings_keep_are_equal_and_no_repair_touches_them(story, settings):
    table = loaded(story, count=5, **settings)
    table.delete(min(table.records))
    story.wait(6 * MINUTE)
    story.host.kill()

    assert story.host.verify(repair=True).equal
    assert len(story.sql("SELECT id FROM shop__items")) == 5


def test_a_record_that_a_scan_skips_is_neither_extra_nor_behind(story):
    loaded(story)
    story.switches.skip_rate = 0.2

    assert story.host.verify().equal


def test_edits_that_a_running_sync_stores_meanwhile_are_no_damage(story):
    table = loaded(story, interval="PT1S")
    story.switches.latency = 1

    def edit():
        table.update(story.dice.choice(table.sorted_ids()), {"Qty": story.dice.random()})
        table.create({})
        table.delete(story.dice.choice(table.sorted_ids()))

    story.on_call(edit, when=lambda call: True, times=10**6)
    for _ in range(5):
        assert findings(story.host.verify()).keys() <= {"behind"}


def test_comments_and_metadata_are_verified_too(story):
    table = story.table(PLAIN, 2)
    comment = table.comment(min(table.records), "Hello")
    story.config["advanced"]["discover_comments"] = True
    story.capture("bases", "tables", f"{story.base.id}/{table.id}/comments")
    story.host.kill()
    assert story.host.verify().equal

    story.sql("UPDATE shop__items__comments SET text = 'Bye'")
    story.sql("INSERT INTO bases (id) VALUES ('mine')")
    bases, _, comments = story.host.verify(repair=True).tables

    assert (bases.extra, comments.different) == (["mine"], [comment["id"]])
    assert story.host.verify().equal


def test_tables_of_a_withdrawn_base_are_named_and_fail_as_in_sync(served):
    served.base.add_table("Items", PLAIN).create({})
    served.sandbox.add_base("Depot").add_table("Stock", PLAIN).create({})
    served.catalog()
    served.run("sync", "--once")
    served.sandbox.tokens[TOKEN].withdrawn.add(served.base.id)

    report = json.loads(served.run("verify", "--json", code=3).stdout)

    assert (report["equal"], report["skipped"]) == (False, ["Shop/Items"])
    assert "could not be compared" in served.run("verify", code=3).stdout
    assert "can't be read" in served.run("plan", code=3).stdout
    assert "Can't read base" in served.run("validate", code=2).stderr
    assert "Can't read base" in served.run("sync", "--once", code=3).stderr


def test_the_commands_exit_codes_and_json(served):
    table = served.base.add_table("Items", PLAIN | {"Salary": "singleLineText"})
    record = table.create({"Salary": "a fortune"})
    served.catalog({"name": "Shop/Items", "exclude_fields": ["Salary"]})
    assert "Run `sync` first" in served.run("verify", "--repair", code=2).stderr
    served.run("sync", "--once")
    file = served.folder / "airtable.db"
    assert "equals Airtable" in served.run("verify").stdout

    table.update(record, {"Qty": 1})
    before = file.read_bytes()
    served.run("verify", code=75)
    assert file.read_bytes() == before

    query(f"sqlite:///{file}", FOREIGN)
    found = {
        "name": "shop__items",
        "records": 1,
        "missing": [],
        "different": [],
        "extra": ["mine"],
        "behind": [record],
    }
    assert json.loads(served.run("verify", "--json", code=4).stdout) == {"equal": False, "tables": [found]}
    served.run("verify", "--repair")
    served.run("verify")
    assert b"fortune" not in file.read_bytes()

    served.base.delete_table(table)
    assert "has no table" in served.run("verify", code=3).stderr


def test_dbt_sources_describe_keys_links_and_freshness(served, database):
    customers, orders = (served.base.add_table(name, PLAIN) for name in ("Customers", "Orders"))
    orders.add_field("No", "multipleRecordLinks", linkedTableId=customers.id, prefersSingleRecordLink=True)
    orders.field("Qty")["description"] = "{{ env_var('SECRET') }}"
    served.catalog()
    served.run("sync", "--once", "--child-tables", "--to", database)

    text = served.run("dbt-sources", "--from", database).stdout

    (source,) = YAML(typ="safe").load("%YAML 1.1\n---\n" + text)["sources"]
    tables = {table["name"]: table for table in source["tables"]}
    columns = {column["name"]: column for column in tables["shop__orders"]["columns"]}
    assert tables.keys() == {"shop__customers", "shop__orders", "shop__orders__no"}
    assert columns["id"]["data_tests"] == ["unique", "not_null"]
    assert "'shop__customers'" in columns["no"]["data_tests"][0]["relationships"]["arguments"]["to"]
    assert "{{ env_var" not in columns["qty"]["description"]
    (row,) = query(database, tables["shop__orders"]["config"]["loaded_at_query"])
    assert row["last_success"]


def test_a_repair_says_so_if_the_rows_still_differ(served, postgres):
    served.base.add_table("Items", PLAIN).create({"Qty": 2.5})
    served.catalog()
    served.run("sync", "--once", "--to", postgres)
    query(postgres, "ALTER TABLE shop__items ALTER COLUMN qty TYPE integer")

    assert "still differ" in served.run("verify", "--repair", "--from", postgres, code=3).stderr
