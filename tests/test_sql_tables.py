"""The tables that `sync` keeps, on both databases."""

import json

import pytest

from source_airtable_native.destinations.tabular.layout import Layout

from .harness.story import MINUTE, PLAIN
from .harness.sync_host import cells


@pytest.fixture
def story(sql_story):
    return sql_story


def short(airtable_id):
    return airtable_id[-6:].lower()


def test_columns_are_typed_and_an_errored_cell_is_null(story, database):
    fields = {"Name": "singleLineText", "Qty": "number", "Stars": "rating", "Done": "checkbox", "Due": "date"}
    fields |= {"At": "dateTime", "Tags": "multipleSelects", "Empty": "email"}
    table = story.table(fields | {"Ratio": {"type": "formula", "formula": "1 / 0"}})
    at = "2026-01-05T10:00:07.000Z"
    table.create({"Name": "Kit", "Qty": 0.1, "Stars": 4, "Due": "2026-02-03", "At": at, "Tags": ["a"]})
    story.capture(table)

    assert cells(story) == [
        {"name": "Kit", "qty": 0.1, "stars": 4, "done": False, "due": "2026-02-03", "at": at}
        | {"tags": '["a"]', "empty": None, "ratio": None}
    ]
    if database.startswith("sqlite"):
        types = story.sql("SELECT type FROM pragma_table_info('shop__items')")
        expected = (
            "TEXT DATETIME DATETIME JSON TEXT TEXT REAL INTEGER BOOLEAN DATE DATETIME JSON TEXT TEXT REAL"
        )
    else:
        where = "table_name = 'shop__items' ORDER BY ordinal_position"
        types = story.sql(f"SELECT udt_name AS type FROM information_schema.columns WHERE {where}")
        expected = (
            "text timestamptz timestamptz jsonb text numeric int8 bool date timestamptz jsonb text numeric"
        )
    assert " ".join(row["type"] for row in types) == expected


def test_awkward_field_names_get_legal_and_distinct_columns(story):
    long = "x" * 80
    names = [
        "# Orders",
        "Cost $",
        "Cost €",
        "2024 Plan",
        "id",
        "select",
        'x"; DROP TABLE y; --',
        "名前",
        "住所",
    ]
    names += ["किताब", "✔️", "xmin", "100%?", "firstName", f"{long}aaaaaaaaaa", f"{long}bbbbbbbbbb", "é" * 40]
    table = story.table(dict.fromkeys(names, "singleLineText"))
    table.create({name: name for name in names})
    story.capture(table)

    def suffixed(stem, name):
        return f"{stem}_{short(table.field(name)['id'])}"

    winner = min(("Cost $", "Cost €"), key=lambda name: table.field(name)["id"])
    costs = ["cost" if name == winner else suffixed("cost", name) for name in ("Cost $", "Cost €")]
    assert list(cells(story)[0]) == [
        *("num_orders", *costs, "_2024_plan", suffixed("id", "id"), "select_"),
        *(
            "x_drop_table_y",
            "名前",
            "住所",
            "किताब",
            suffixed("field", "✔️"),
            suffixed("xmin", "xmin"),
            "_100_pct",
        ),
        *(
            "first_name",
            suffixed("x" * 56, names[-3]),
            suffixed("x" * 56, names[-2]),
            suffixed("é" * 28, names[-1]),
        ),
    ]
    story.assert_exact(table)


def test_awkward_table_names(story):
    party, target = story.table(PLAIN, 1, "🎉"), story.table(PLAIN, 2, "🎯")
    copied = story.sandbox.copy_base(story.base, "Shop").tables[party.id]
    reserved = story.table(PLAIN, 3, base=story.sandbox.add_base("SQLite"))
    story.capture(party, target, copied, reserved)

    assert story.binding(target).collection.name() == f"shop__table_{short(target.id)}"
    assert len({binding.collection.name() for binding in story.host.bindings}) == 4
    story.assert_exact(party, target, copied, reserved)


def test_a_rename_breaks_no_query_and_shows_in_the_catalog(story):
    table = story.table(PLAIN, 1)
    story.capture(table)

    story.base.name = "Store"
    table.rename("Things")
    table.change_field("Qty", name="Quantity")
    table.add_field("Qty", "formula", formula="7")
    story.restart(then=5 * MINUTE)

    assert cells(story) == [{"name": "Item 0", "qty": 0, f"qty_{short(table.field('Qty')['id'])}": 7}]
    (row,) = story.sql("SELECT * FROM _airtable_catalog WHERE sql_column = 'qty'")
    assert (row["base_name"], row["table_name"], row["field_name"]) == ("Store", "Things", "Quantity")


def test_values_that_do_not_fit_go_to_siblings(story):
    table = story.table({"Name": "singleLineText", "Total": "formula", "Due": "date"})
    first, second = table.create_many(
        [{"Name": "a", "Total": 12.5}, {"Name": "b", "Total": [1, 2], "Due": "soon"}]
    )
    story.capture(table)

    one, two = cells(story, order="name")
    assert (one["total"], one["total__json"]) == (12.5, None)
    assert (two["total"], json.loads(two["total__json"]), two["due__text"]) == (None, [1, 2], "soon")

    table.update_many({first: {"Total": "none"}, second: {"Total": 3}})
    story.wait(5 * MINUTE)
    story.assert_exact(table)


def test_a_nul_character_is_kept(story, database):
    table = story.table({"Name": "singleLineText", "Tags": "multipleSelects"})
    table.create({"Name": "a\x00b", "Tags": ["\x00"]})
    story.capture(table)

    (row,) = cells(story)
    if database.startswith("sqlite"):
        assert (row["name"], json.loads(row["tags"])) == ("a\x00b", ["\x00"])
    else:
        assert (json.loads(row["name__text"]), json.loads(row["tags__text"])) == ("a\x00b", ["\x00"])


def test_soft_deletes_and_history_go_on_when_a_run_forgets_them(story):
    table = story.table(PLAIN, 1)
    (record,) = table.records
    story.capture(table)
    story.host.layout = Layout(soft_deletes=True, history=True)
    story.restart()
    story.host.layout = Layout()
    story.binding(table).backfill += 1  # Sending it again is no new version.
    story.restart()

    table.update(record, {"Qty": 1})
    story.wait(5 * MINUTE)
    table.delete(record)
    story.wait(5 * MINUTE)

    (row,) = cells(story)
    old, new = story.sql("SELECT * FROM shop__items__history ORDER BY _valid_from")
    assert (old["qty"], new["qty"], row["qty"]) == (0, 1, 1)
    assert (
        old["_valid_from"] < old["_valid_to"] == new["_valid_from"] < new["_valid_to"] == row["_deleted_at"]
    )

    table.restore(record)
    story.wait(5 * MINUTE)
    assert cells(story)[0]["_deleted_at"] is None
    assert len(story.sql("SELECT * FROM shop__items__history WHERE _valid_to IS NULL")) == 1


def test_child_tables_and_flattened_objects(story):
    table = story.table(PLAIN | {"Owner": "singleCollaborator", "Files": "multipleAttachments"})
    table.add_field("Parts", "multipleRecordLinks", linkedTableId=table.id)
    bolt, nut = table.create_many([{"Name": "Bolt"}, {"Name": "Nut"}])
    owner, file = {"id": "usr1", "name": "Kit", "level": 2}, {"id": "att1", "filename": "a.txt", "pages": 3}
    kit = table.create({"Name": "Set", "Parts": [nut, bolt], "Owner": owner, "Files": [file]})
    story.host.layout = Layout(child_tables=True)
    story.capture(table)

    row = cells(story, order="name")[-1]
    assert (row["owner_id"], row["owner_email"], row["owner_level"]) == ("usr1", None, 2)
    assert cells(story, "shop__items__parts", "position") == [
        {"record_id": kit, "position": 1, "linked_id": nut},
        {"record_id": kit, "position": 2, "linked_id": bolt},
    ]
    assert story.sql("SELECT id, filename, pages FROM shop__items__files") == [file]

    table.delete(nut)
    table.update(kit, {"Owner": None})
    story.wait(5 * MINUTE)
    assert cells(story, "shop__items__parts", "position") == [
        {"record_id": kit, "position": 1, "linked_id": bolt}
    ]
    assert cells(story, order="name")[-1]["owner_id"] is None

    table.delete(kit)
    story.wait(5 * MINUTE)
    assert story.sql("SELECT * FROM shop__items__files") == []


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize(
    "damage",
    ["DROP TABLE shop__items", "ALTER TABLE shop__items DROP COLUMN qty", "DROP TABLE shop__items__history"],
)
def test_what_was_dropped_is_loaded_again(story, caplog, damage, running):
    table = story.table(PLAIN, 3)
    story.host.layout = Layout(history=True)
    story.capture(table)
    if not running:
        story.host.kill()

    story.sql(damage)
    table.rename("Things")
    table.delete(min(table.records))
    table.create({"Qty": 9})
    story.wait(6 * MINUTE) if running else story.restart(then=6 * MINUTE)

    story.assert_exact(table)
    current = story.sql("SELECT id FROM shop__items__history WHERE _valid_to IS NULL")
    assert sorted(row["id"] for row in current) == table.sorted_ids()
    assert "was dropped, so it is loaded again" in caplog.text


@pytest.mark.parametrize("replaces_ours", [False, True])
def test_someone_elses_table_is_never_touched(story, caplog, replaces_ours):
    table = story.table(PLAIN, 3)
    story.bind(table)
    if replaces_ours:
        story.publish()
        story.sql("DROP TABLE shop__items")
    story.sql("CREATE TABLE shop__items (id TEXT PRIMARY KEY, created_time TEXT, _synced_at TEXT, name TEXT)")
    story.sql("INSERT INTO shop__items (id) VALUES ('mine')")

    table.create({})
    story.wait(6 * MINUTE) if replaces_ours else story.publish()

    assert story.sql("SELECT id FROM shop__items") == [{"id": "mine"}]
    assert f"leaves it alone and writes to shop__items_{short(table.id)}" in caplog.text
    story.assert_exact(table)


def test_a_kill_in_any_transaction_loses_and_repeats_nothing(story):
    story.switches.page_cap = 2
    table = story.table(PLAIN, 7)
    story.host.layout = Layout(history=True)
    story.bind(table)

    for statements in range(30):
        story.host.kill_after = 150 * statements
        story.restart(then=10)
    story.host.kill_after = None
    story.restart()

    story.assert_exact(table)
    assert len(story.sent(table)) == len(story.sql("SELECT id FROM shop__items__history")) == 7


def test_listed_metadata_gets_tables_too(story):
    table = story.table(PLAIN)
    story.capture("bases", "tables")

    assert cells(story, "bases") == [{"name": "Shop", "permission_level": "create"}]
    assert story.sql("SELECT id, name FROM tables") == [
        {"id": f"{story.base.id}/{table.id}", "name": "Items"}
    ]


def test_a_dropped_child_table_that_no_schema_declares(story):
    table = story.table({"Name": "singleLineText", "Odd": "hologram"})
    table.create({"Odd": [{"x": 1}]})
    story.host.layout = Layout(child_tables=True)
    story.capture(table)
    story.sql("DROP TABLE shop__items__odd")

    for number in (2, 3, 4):
        table.create({"Odd": [{"x": number}]})
        story.restart(then=6 * MINUTE)

    assert sorted(row["x"] for row in story.sql("SELECT x FROM shop__items__odd")) == [1, 2, 3, 4]


def test_a_column_that_the_user_added_is_left_alone(story):
    table = story.table(PLAIN, 1)
    story.host.layout = Layout(history=True)
    story.capture(table)
    for name, column in (("shop__items", "notes"), ("shop__items__history", "more")):
        story.sql(f"ALTER TABLE {name} ADD COLUMN {column} TEXT DEFAULT 'mine'")

    for name in ("Notes", "More"):
        table.add_field(name, "formula", formula="7")
    story.wait(6 * MINUTE)

    story.assert_exact(table)
    assert cells(story)[0]["notes"] == "mine"
    assert {row["more"] for row in story.sql("SELECT more FROM shop__items__history")} == {"mine"}


def test_dropped_marks_and_history_columns_are_filled_again_and_new_urls_are_no_version(story):
    table = story.table(PLAIN | {"Files": "multipleAttachments"})
    kept, gone = table.create_many([{"Qty": 1, "Files": [{"id": "att1"}]}, {}])
    story.host.layout = Layout(soft_deletes=True, history=True)
    story.capture(table)
    table.delete(gone)
    story.wait(6 * MINUTE)

    story.sql("ALTER TABLE shop__items DROP COLUMN _deleted_at")
    story.restart()
    story.assert_exact(table)
    assert len(story.sql(f"SELECT id FROM shop__items__history WHERE id = '{kept}'")) == 1

    story.sql("ALTER TABLE shop__items__history DROP COLUMN qty")
    story.restart()
    assert story.sql("SELECT qty FROM shop__items__history WHERE _valid_to IS NULL") == [{"qty": 1}]
