"""A column holds its field's current values, and a new one is ready to query."""

import json
import random
import sqlite3
from contextlib import closing
from itertools import permutations

import pytest

from source_airtable_native.destinations.tabular.layout import Layout
from source_airtable_native.destinations.tabular.names import free_name
from source_airtable_native.destinations.tabular.values import natural_reading

from .harness.databases import new_postgres
from .harness.story import HOUR, MINUTE, PLAIN, Story
from .harness.sync_host import cells, query

AT = "2026-01-05T10:00:07.000Z"
SAMPLES = {
    "singleLineText": ["007", "12.5", "true", "a, b"],
    "number": [0, 12.5, -3, 1e21],
    "currency": [0.1, 7],
    "rating": [1, 5],
    "checkbox": [True, False],
    "date": ["2026-02-03"],
    "dateTime": [AT, "2026-02-03T00:00:00.000Z"],
    "multipleSelects": [["Red"], ["Red", "Blue"]],
    "singleCollaborator": [{"id": "usr1", "name": "Kit"}],
    "multipleAttachments": [[{"id": "att1", "filename": "a.txt"}]],
    "hologram": [[{"x": 1}], 4],
}
ALL_OPTIONS = Layout(soft_deletes=True, history=True, child_tables=True)


@pytest.fixture
def story(sql_story):
    return sql_story


def kinds(story, table="shop__items"):
    rows = story.sql(f"SELECT sql_column, kind FROM _airtable_catalog WHERE sql_table = '{table}'")
    return {row["sql_column"]: row["kind"] for row in rows}


@pytest.mark.parametrize(
    ("value", "kind", "takes_first", "reading", "is_exact"),
    [
        ([12.5], "decimal", False, 12.5, True),
        ([1, 2], "decimal", False, None, False),
        ([1, 2], "decimal", True, 1, False),
        ([None, 2], "decimal", False, 2, False),
        (["Red", "Blue"], "text", False, "Red, Blue", False),
        ([1.0, True], "text", False, "1, true", False),
        ([{"id": 1}, {"id": 2}], "text", False, None, False),
        (["rec1", "rec2"], "text", True, "rec1", False),
        (5, "text", False, "5", True),
        ("5", "integer", False, 5, True),
        ("007", "decimal", False, 7, False),
        ("1_0", "decimal", False, None, False),
        ("nan", "decimal", False, None, False),
        (2.5, "integer", False, None, False),
        (AT, "date", False, "2026-01-05", False),
        ("2026-01-05", "datetime", False, "2026-01-05T00:00:00.000Z", True),
        ("soon", "date", False, None, False),
    ],
)
def test_natural_readings(value, kind, takes_first, reading, is_exact):
    assert natural_reading(value, kind, takes_first) == (reading, is_exact)


def test_every_retype_between_any_two_types_leaves_the_values_in_the_column(story):
    """Each ordered pair of types has a field of its own. History must keep whatever the field held."""
    dice = random.Random(1)
    pairs = {f"{old} to {new}": (old, new) for old, new in permutations(SAMPLES, 2)}
    table = story.table({"Name": "singleLineText"} | {name: old for name, (old, _) in pairs.items()})
    fresh = story.table({name: new for name, (_, new) in pairs.items()}, name="Fresh")
    before = [{name: dice.choice(SAMPLES[old]) for name, (old, _) in pairs.items()} for _ in range(4)]
    ids = table.create_many(before)
    story.host.layout = Layout(history=True)
    story.capture(table, fresh)

    for name, (_, new) in pairs.items():
        table.change_field(name, type=new)
    table.update_many(
        {id: {name: dice.choice(SAMPLES[new]) for name, (_, new) in pairs.items()} for id in ids}
    )
    story.wait(6 * MINUTE)

    assert kinds(story).items() >= kinds(story, "shop__fresh").items()
    story.assert_exact(table)
    assert story.host.verify().equal
    siblings = [name for name in kinds(story) if name.endswith(("__text", "__json"))]
    assert not any(row[name] is not None for row in cells(story) for name in siblings)
    columns = {
        row["field_name"]: row["sql_column"]
        for row in story.sql(
            "SELECT * FROM _airtable_catalog WHERE sql_table = 'shop__items' AND slot = field_id"
        )
    }
    for version in story.sql("SELECT * FROM shop__items__history WHERE _valid_to IS NOT NULL"):
        for name, value in before[ids.index(version["id"])].items():
            assert_kept(value, *(version.get(columns[name] + tail) for tail in ("", "__text", "__json")))


def assert_kept(value, shown, text, exact):
    """The old value is in a sibling as it was, or its column shows it in another form."""
    if isinstance(value, list) and isinstance(value[0], dict) and "filename" in value[0]:
        assert "a.txt" in (exact or shown)
    elif exact is not None or text is not None:
        assert (text if exact is None else json.loads(exact)) == value
    else:
        item = value[0] if isinstance(value, list) and len(value) == 1 else value
        forms = [
            item,
            [item],
            json.dumps(item),
            f"{item}T00:00:00.000Z",
            str(item).removesuffix("T00:00:00.000Z"),
        ]
        forms += [json.loads(item)] if item in ("12.5", "true") else []
        forms += ["1e21"] if item == 1e21 else []
        assert shown in forms or json.loads(shown) in forms, (value, shown)


def test_a_broken_formula_gets_its_type_once_it_is_repaired_and_keeps_it_while_broken(story):
    table = story.table(PLAIN, 1)
    table.add_field("Label", "formula", formula='"Paid"', isValid=False, result=None)
    story.capture(table)
    assert kinds(story)["label"] == "json"

    for is_valid in (True, False, True):
        table.change_field("Label", isValid=is_valid, result={"type": "singleLineText"} if is_valid else None)
        story.wait(6 * MINUTE)
        assert kinds(story)["label"] == "text"

    assert len(story.sql("SELECT id FROM shop__items WHERE label = 'Paid'")) == 1


def test_lists_get_their_natural_reading_and_are_counted(served, database):
    colours = {"type": "rollup", "result": {"type": "singleLineText"}}
    table = served.base.add_table("Items", {"Name": "singleLineText", "Total": "formula", "Colours": colours})
    table.create_many([{"Total": [12.5], "Colours": ["Red", "Blue"]}, {"Total": 3}])
    served.catalog()

    assert "2 values that did not match" in served.run("sync", "--once", "--to", database).stdout

    (row,) = query(database, "SELECT sum(total) AS total, max(colours) AS colours FROM shop__items")
    assert row == {"total": 15.5, "colours": "Red, Blue"}
    (row,) = query(database, "SELECT * FROM shop__items WHERE colours IS NOT NULL")
    assert json.loads(row["colours__json"]) == ["Red", "Blue"] and "total__json" not in row


@pytest.mark.parametrize("by_renaming", [False, True])
def test_a_field_that_is_created_again_takes_over_its_column(story, by_renaming):
    table = story.table({"Name": "singleLineText", "Status": "number"})
    record = table.create({"Status": 1})
    story.host.layout = ALL_OPTIONS
    story.capture(table)

    if by_renaming:
        table.add_field("Status copy")
        table.update(record, {"Status copy": "Paid"})
    table.delete_field("Status")
    story.wait(6 * MINUTE)
    if by_renaming:
        table.change_field("Status copy", name="Status")
    else:
        table.update(record, {table.add_field("Status"): "Paid"})
    story.wait(6 * MINUTE)

    (row,) = cells(story)
    assert row["status"] == "Paid" == row.get("status_copy", "Paid") and len(row) == 3 + by_renaming
    versions = [row["status"] for row in cells(story, "shop__items__history", "_valid_from")]
    assert (versions[0], versions[-1]) == ("1", "Paid")
    assert story.host.verify().equal


def test_a_view_blocks_a_retype_but_not_the_rows(served, postgres):
    table = served.base.add_table("Items", PLAIN)
    first, second = table.create_many([{"Name": "a", "Qty": 5}, {"Name": "b", "Qty": 6}])
    served.catalog()
    served.env["SYNC_URL"] = postgres
    served.run("sync", "--once", "--history")
    query(postgres, "CREATE VIEW totals AS SELECT sum(qty) AS total FROM shop__items")
    table.change_field("Qty", type="singleLineText")
    table.update_many({first: {"Qty": "7"}, second: {"Qty": "many"}})

    said = served.run("sync", "--once", code=3).stderr

    assert "view totals. Drop the view, run `sync`, and create the view again." in said
    rows = query(postgres, "SELECT qty, qty__text FROM shop__items ORDER BY name")
    assert rows == [{"qty": 7, "qty__text": None}, {"qty": None, "qty__text": "many"}]
    assert "blocked" in served.run("status", "--max-age", "1h").stdout
    assert "view totals" in query(postgres, "SELECT problem FROM _airtable_status")[0]["problem"]
    served.run("verify")

    query(postgres, "DROP VIEW totals")
    assert "0 calls" in served.run("sync", "--once", "--budget", "5").stdout
    rows = query(postgres, "SELECT qty, qty__text FROM shop__items ORDER BY name")
    assert rows == [{"qty": "7", "qty__text": None}, {"qty": "many", "qty__text": None}]
    assert query(postgres, "SELECT problem FROM _airtable_status") == [{"problem": None}]


def test_a_running_sync_retypes_as_soon_as_a_constraint_no_longer_blocks_it(postgres):
    with closing(Story(database=postgres)) as story:
        table = story.table(PLAIN, 2)
        story.capture(table)
        query(postgres, "ALTER TABLE shop__items ADD CONSTRAINT positive CHECK (qty >= 0)")
        table.change_field("Qty", type="singleLineText")
        story.wait(20 * MINUTE)
        assert "depends on its type" in query(postgres, "SELECT * FROM _airtable_status")[0]["problem"]

        query(postgres, "ALTER TABLE shop__items DROP CONSTRAINT positive")
        story.wait(20 * MINUTE)

        story.assert_exact(table)


def test_a_retype_in_sqlite_keeps_the_users_views_indexes_triggers_and_columns(tmp_path):
    url = f"sqlite:///{tmp_path}/airtable.db"
    with closing(Story(database=url)) as story:
        table = story.table(PLAIN, 2)
        story.capture(table)
        query(url, "ALTER TABLE shop__items ADD COLUMN mine TEXT DEFAULT 'x'")
        query(url, "CREATE VIEW quantities AS SELECT qty, mine FROM shop__items ORDER BY qty")
        query(url, "CREATE INDEX by_qty ON shop__items (qty)")
        query(url, "CREATE TRIGGER watch AFTER DELETE ON shop__items BEGIN SELECT 1; END")

        table.change_field("Qty", type="singleLineText")
        story.wait(20 * MINUTE)

    assert query(url, "SELECT * FROM quantities") == [{"qty": "0", "mine": "x"}, {"qty": "1", "mine": "x"}]
    assert len(query(url, "SELECT 1 FROM sqlite_master WHERE name IN ('by_qty', 'watch')")) == 2


def test_money_adds_up_exactly_and_descriptions_become_comments(served, postgres):
    table = served.base.add_table("Items", {"Name": "singleLineText", "Amount": "currency"})
    table.description = "What we sell."
    table.field("Amount")["description"] = "In euros, 100% net."
    table.create_many([{"Amount": 0.1}] * 3)
    served.catalog()

    served.run("sync", "--once", "--to", postgres)

    assert query(postgres, "SELECT sum(amount)::text AS sum FROM shop__items") == [{"sum": "0.3"}]
    sql = "SELECT obj_description(oid) AS whole, col_description(oid, 6) AS one FROM pg_class"
    sql += " WHERE relname = 'shop__items'"
    assert query(postgres, sql) == [{"whole": "What we sell.", "one": "In euros, 100% net."}]


def test_a_single_link_and_its_lookups_are_scalars_until_it_allows_several(story, database):
    customers = story.table(PLAIN | {"Tags": "multipleSelects"}, name="Customers")
    first, second = customers.create_many([{"Qty": 5, "Tags": ["a", "b"]}, {"Qty": 6}])
    orders = story.table({"Name": "singleLineText"})
    link = orders.add_field(
        "Customer", "multipleRecordLinks", linkedTableId=customers.id, prefersSingleRecordLink=True
    )
    for name in ("Qty", "Tags"):
        source = customers.field(name)
        options = {
            "recordLinkFieldId": link,
            "fieldIdInLinkedTable": source["id"],
            "result": {"type": source["type"]},
        }
        orders.add_field(name, "multipleLookupValues", **options)
    orders.create_many([{"Name": "a", "Customer": [first]}, {"Name": "b", "Customer": [second, first]}])
    story.host.layout = Layout(child_tables=True)
    story.capture(orders, customers)

    one, two = cells(story, order="name")
    assert (one["customer"], one["qty"], json.loads(one["tags"]), one["customer__json"]) == (
        first,
        5,
        ["a", "b"],
        None,
    )
    assert (two["customer"], two["qty"], json.loads(two["customer__json"])) == (second, 6, [second, first])
    assert len(story.sql("SELECT linked_id FROM shop__items__customer")) == 3
    assert [row["value"] for row in cells(story, "shop__customers__tags", "position")] == ["a", "b"]
    links = story.sql("SELECT * FROM _airtable_catalog WHERE sql_column IN ('customer', 'linked_id')")
    assert [row["linked_sql_table"] for row in links] == ["shop__customers"] * 2
    is_sqlite = database.startswith("sqlite")
    indexes = str(
        story.sql(
            "SELECT sql FROM sqlite_master WHERE type = 'index'" if is_sqlite else "SELECT * FROM pg_indexes"
        )
    )
    assert "(customer)" in indexes.replace('"', "") and "(linked_id)" in indexes.replace('"', "")

    orders.change_field("Customer", prefersSingleRecordLink=False)
    story.wait(6 * MINUTE)

    assert json.loads(cells(story, order="name")[0]["customer"]) == [first]
    assert story.host.verify().equal


def test_errored_cells_are_listed(story):
    table = story.table(PLAIN | {"Per Unit": {"type": "formula", "formula": "1 / {Qty}"}}, 2)
    story.capture(table)

    rows = story.sql("SELECT _errored_fields FROM shop__items ORDER BY qty")

    assert rows == [{"_errored_fields": '["per_unit"]'}, {"_errored_fields": None}]


@pytest.mark.parametrize("backwards", [False, True])
def test_names_can_be_guessed_and_typed_whatever_the_order_of_the_fields(story, backwards):
    names = {
        "User": "user_",
        "Order": "order_",
        "# Orders": "num_orders",
        "Orders": "orders",
        "Margin %": "margin_pct",
    }
    names |= {"Margin": "margin", "İndirim": "indirim", "Price": "price"}
    fields = [*names, "Price ($)"]
    table = story.table(dict.fromkeys(reversed(fields) if backwards else fields, "singleLineText"))
    table.create({name: name for name in fields})
    story.capture(table)

    assert story.sql(f"SELECT {', '.join(names.values())} FROM shop__items") == [
        {b: a for a, b in names.items()}
    ]


def test_no_keyword_of_either_database_needs_quotes_as_a_name(postgres):
    words = {row["word"] for row in query(postgres, "SELECT word FROM pg_get_keywords()")}
    words |= {"autoincrement", "isnull", "notnull", "raise", "indexed", "glob", "regexp", "pragma", "vacuum"}
    names = [free_name(word, "", lambda _: False) for word in sorted(words)]
    columns = ", ".join(f'{number} AS "{name}"' for number, name in enumerate(names))
    sql = f"SELECT {', '.join(names)} FROM (SELECT {columns}) AS probe"

    assert list(query(postgres, sql)[0].values()) == list(range(len(names)))
    with closing(sqlite3.connect(":memory:")) as connection:
        assert connection.execute(sql).fetchone() == tuple(range(len(names)))


@pytest.mark.parametrize("kind", ["checkbox", "singleLineText", "multipleSelects"])
def test_adding_an_empty_field_makes_no_versions(story, kind):
    table = story.table(PLAIN | {"Done": "checkbox"}, 3)
    story.host.layout = ALL_OPTIONS
    story.capture(table)

    table.add_field("New", kind)
    story.wait(6 * MINUTE)

    assert len(story.sql("SELECT new FROM shop__items__history")) == 3


def test_history_stays_in_order_whatever_the_hosts_clock(story):
    table = story.table(PLAIN, 1)
    story.host.layout = Layout(history=True)
    story.capture(table)

    for number, error in enumerate([10 * MINUTE, 0, -HOUR]):
        story.host_clock_error = error
        table.update(min(table.records), {"Qty": 10 + number})
        story.restart(then=6 * MINUTE)

    versions = cells(story, "shop__items__history", "_valid_from")
    assert [version["qty"] for version in versions] == [0, 10, 11, 12]
    assert all(
        version["_valid_from"] < version["_valid_to"] < "2026-01-05T10:20" for version in versions[:-1]
    )


def test_a_map_keyed_by_ids_is_not_flattened(story):
    table = story.table(PLAIN, 1)
    users = {f"usr{number:014}": {"type": "user"} for number in range(2100)}
    table.comment(min(table.records), "Everyone, look.")["mentioned"] = users
    story.config["advanced"]["discover_comments"] = True
    story.host.layout = Layout(child_tables=True)

    story.capture(f"{story.base.id}/{table.id}/comments")

    (row,) = cells(story, "shop__items__comments")
    assert json.loads(row["mentioned"]) == users and len(row) < 20


def test_an_edit_to_another_cell_rewrites_no_child_row(story, database):
    table = story.table(PLAIN | {"Tags": "multipleSelects"})
    record = table.create({"Tags": ["a", "b", "c"]})
    story.host.layout = Layout(child_tables=True)
    story.capture(table)
    if database.startswith("sqlite"):
        for event in ("UPDATE", "DELETE"):
            story.sql(
                f"CREATE TRIGGER no_{event} BEFORE {event} ON shop__items__tags "
                "BEGIN SELECT RAISE(ABORT, 'no'); END"
            )
    versions = (
        "SELECT rowid FROM shop__items__tags"
        if database.startswith("sqlite")
        else "SELECT xmin FROM shop__items__tags"
    )
    before = story.sql(versions)

    table.update(record, {"Qty": 1})
    story.wait(6 * MINUTE)

    story.assert_exact(table)
    assert story.sql(versions) == before and len(before) == 3


def test_the_servers_formats_and_encoding_change_nothing(served, postgres):
    fields = {
        "Name": "singleLineText",
        "At": "dateTime",
        "Due": "date",
        "Qty": "number",
        "Who": "singleCollaborator",
    }
    table = served.base.add_table("Items", fields)
    table.create_many(
        [{"Name": "é", "At": AT, "Due": "2026-02-03", "Qty": 1e21, "Who": {"name": "K", "id": "u"}}] * 30
    )
    served.frozen_at = served.sandbox.world.clock()
    served.catalog()
    for setting in ("datestyle = 'SQL, DMY'", "timezone = 'Asia/Kolkata'", "extra_float_digits = -5"):
        query(postgres, f"ALTER DATABASE {postgres.rpartition('/')[2]} SET {setting}")

    files = []
    for url in (postgres, "sqlite:///airtable.db"):
        served.run("sync", "--once", "--to", url)
        served.run("export", "out", "--from", url)
        lines = (served.folder / "out/shop__items.csv").read_text().splitlines()
        files.append([line.split(",")[:2] + line.split(",")[3:] for line in lines])  # Without `_synced_at`.
    assert files[0] == files[1] and len(files[0]) == 31

    table.add_field("名前")
    table.update(min(table.records), {"名前": "日本"})
    with new_postgres("ENCODING 'LATIN1' TEMPLATE template0") as narrow:
        served.run("sync", "--once", "--to", narrow)
        served.run("verify", "--from", narrow)
        (row,) = query(narrow, f"SELECT * FROM shop__items WHERE id = '{min(table.records)}'")
    assert row["name"] == "é" and json.loads(list(row.values())[-1]) == "日本"


def test_a_second_column_keeps_its_child_table_and_flattened_keys_filled(story):
    fields = {"Tags": "multipleSelects", "Owner": "singleCollaborator"}
    table = story.table(PLAIN | fields | {f"{name} copy": kind for name, kind in fields.items()})
    record = table.create({"Tags copy": ["a", "b"], "Owner copy": {"id": "usr1"}})
    story.host.layout = ALL_OPTIONS
    story.capture(table)
    for name in fields:
        table.delete_field(name)
    story.wait(6 * MINUTE)

    for name in fields:
        table.change_field(f"{name} copy", name=name)
    for owner in ("usr1", "usr2"):
        table.update(record, {"Owner": {"id": owner}})
        story.wait(6 * MINUTE)

        assert cells(story)[0]["owner_id"] == owner
        assert len(story.sql("SELECT value FROM shop__items__tags")) == 2
        assert story.host.verify().equal


def test_retype_columns_works_although_the_budget_defers_the_table(served, postgres):
    served.base.add_table("Items", PLAIN).create({"Qty": 0.1})
    served.catalog()
    served.env["SYNC_URL"] = postgres
    served.run("sync", "--once")
    query(postgres, "ALTER TABLE shop__items ALTER COLUMN qty TYPE double precision")
    query(postgres, "UPDATE _airtable_catalog SET kind = 'number', details = NULL WHERE sql_column = 'qty'")

    assert "deferred" in served.run("sync", "--once", "--budget", "12", "--retype-columns").stderr

    assert query(postgres, "SELECT pg_typeof(qty)::text AS type FROM shop__items") == [{"type": "numeric"}]
