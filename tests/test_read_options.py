"""Read options, with scans, polls and the feed, in Flow and in SQL."""

import json
from contextlib import closing

import pytest

from source_airtable_native.airtable.errors import ReadError
from source_airtable_native.errors import SettingsError

from .harness.story import HOUR, MINUTE, PLAIN, POLLED, Story, body, is_read, source
from .harness.sync_host import query

SALARY = {"Salary": "singleLineText"}


@pytest.fixture(params=["scan", "poll", "feed", "feed into SQL"])
def shop(request, tmp_path):
    """A story with a table of five items, in each way of reading."""
    url = f"sqlite:///{tmp_path}/airtable.db" if "SQL" in request.param else None
    with closing(Story(database=url)) as story:
        story.token.scopes |= {"webhook:manage"} if "feed" in request.param else set()
        story.items = story.table((POLLED if request.param == "poll" else PLAIN) | SALARY, 5)
        story.ids = list(story.items.records)
        story.items.update(story.ids[0], {"Salary": "a fortune"})
        story.items.add_view("Large", "{Qty} > 2")
        yield story


def quantities(story):
    return sorted(cells.get("Qty") for cells in story.copy(story.items).values())


def change(story, **settings):
    resource = story.binding(story.items).resource
    resource |= settings
    for key in [key for key, value in resource.items() if value is None]:
        del resource[key]
    story.publish()


@pytest.mark.parametrize("setting", [{"view": "large"}, {"filter_by_formula": "{Qty} > 2"}])
def test_records_enter_and_leave(shop, setting):
    shop.capture(shop.items, **setting)
    assert quantities(shop) == [3, 4]

    shop.items.update_many({shop.ids[0]: {"Qty": 9}, shop.ids[4]: {"Qty": 1}})
    shop.wait(15 * MINUTE)
    assert quantities(shop) == [3, 9]

    change(shop, **dict.fromkeys(setting))
    shop.assert_exact(shop.items)


def test_a_filter_can_rest_on_a_field_that_is_not_captured(shop):
    shop.capture(shop.items, fields=["Name"], filter_by_formula="{Qty} > 3")

    shop.items.update_many({shop.ids[0]: {"Qty": 9}, shop.ids[4]: {"Qty": 1}})
    shop.wait(15 * MINUTE)

    assert list(shop.copy(shop.items).values()) == [{"Name": "Item 0"}]


def test_top_n(shop):
    shop.capture(shop.items, sort=[{"field": "Qty", "direction": "desc"}], max_records=2, page_size=1)
    assert quantities(shop) == [3, 4]

    shop.items.update(shop.ids[0], {"Qty": 9})
    shop.items.change_field("Qty", name="Quantity")
    shop.wait(15 * MINUTE)

    assert shop.copy(shop.items).keys() == {shop.ids[0], shop.ids[4]}


def test_deletes_can_be_held_back_and_caught_up_with(shop):
    shop.capture(shop.items, capture_deletes=False, schedule="0 * * * *")
    shop.items.delete(shop.ids[1])
    shop.wait(2 * HOUR)
    assert quantities(shop) == [0, 1, 2, 3, 4]

    change(shop, capture_deletes=True)
    shop.assert_exact(shop.items)


def test_chosen_fields_follow_renames_and_dropping_one_clears_it(shop):
    shop.capture(shop.items, fields=["name", " Qty "])
    shop.items.change_field("Qty", name="Quantity")
    shop.items.change_field("Salary", name="Qty")
    shop.restart(then=15 * MINUTE)
    assert shop.copy(shop.items)[shop.ids[0]] == {"Name": "Item 0", "Quantity": 0}

    change(shop, fields=["Name"])
    assert shop.copy(shop.items)[shop.ids[0]] == {"Name": "Item 0"}


def test_an_excluded_field_never_leaves_the_process(shop, caplog, tmp_path):
    caplog.set_level("DEBUG", "source_airtable_native")
    table, record = shop.items, shop.ids[0]
    shop.bind("tables")
    shop.capture(table, exclude_fields=["Salary"])

    table.change_field("Salary", name="Pay")
    table.add_field("Salary")
    table.update(record, {"Salary": "another fortune"})
    shop.wait(15 * MINUTE)
    table.change_field("Salary", name="Wage")
    shop.binding(table).backfill += 1
    shop.restart(then=HOUR)
    shop.host.kill()
    shop.binding(table).collection.reset()
    shop.restart(then=HOUR)
    shop.host.kill()

    assert shop.copy(table)[record].keys() - {"Modified"} == {"Name", "Qty"}
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    everything = (shop.host.output + stored).decode(errors="ignore") + caplog.text
    assert "Item 0" in everything
    assert [word for word in ("fortune", "Salary", '"Pay"', "Wage") if word in everything] == []


def test_cells_as_text(shop):
    shop.items.add_field("Files", "multipleAttachments")
    shop.items.update(shop.ids[1], {"Files": [{"id": "att1", "filename": "a.txt"}]})
    shop.capture(shop.items)

    change(shop, cell_format="string", time_zone="Europe/Paris", user_locale="fr")
    assert quantities(shop) == ["0", "1", "2", "3", "4"]
    shop.sent(shop.items)

    shop.wait(25 * HOUR)
    assert shop.sent(shop.items) == []


def test_changes_to_unselected_fields_cost_no_fetch(story):
    story.token.scopes.add("webhook:manage")
    table = story.table(PLAIN, 3)
    story.capture(table, fields=["Name"])
    story.wait(5 * MINUTE)
    story.calls()

    table.update(min(table.records), {"Qty": 50})
    story.wait(HOUR)

    assert not any(map(is_read, story.calls()))


def test_fields_by_id_and_comment_counts_come_and_go(story):
    story.items = table = story.table(PLAIN, 1)
    (record,) = table.records
    table.comment(record, "Hello")
    story.capture(table, return_fields_by_field_id=True, record_metadata=["commentCount"])
    assert story.rows(table)[record]["fields"] == dict(zip(table.fields, ["Item 0", 0], strict=True))

    table.comment(record, "Again")
    story.wait(15 * MINUTE)
    assert story.rows(table)[record]["commentCount"] == 2

    change(story, return_fields_by_field_id=None, record_metadata=None)
    assert story.rows(table)[record]["commentCount"] is None
    assert story.copy(table) == source(table)


@pytest.mark.parametrize(
    ("mode", "fields", "polls"), [("incremental", PLAIN, True), ("full_refresh", POLLED, False)]
)
def test_sync_mode(story, mode, fields, polls):
    table = story.table(fields, 3)
    story.capture(table, sync_mode=mode)
    story.calls()

    table.create({})
    story.wait(15 * MINUTE)

    story.assert_exact(table)
    assert {"filterByFormula" in body(call) for call in story.calls() if is_read(call)} == {polls}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"filter_by_formula": "TRUE()), OR(TRUE()"}, "not one whole expression"),
        ({"filter_by_formula": "1, 1"}, "not one whole expression"),
        ({"filter_by_formula": '{Name} = "a\\"'}, "stray"),
        ({"filter_by_formula": "{Name} = “(” ) + (“)”"}, "straight quotes"),
        ({"filter_by_formula": "{Nope} > 1"}, "Unknown field names: nope"),
        ({"hash_fields": ["Name"]}, "needs advanced.hash_key"),
        ({"keep_derived_fields": ["Nope"]}, "keep_derived_fields: the table has no field 'Nope'"),
        ({"view": "Nope"}, "no view 'Nope'"),
        ({"fields": ["Nope"]}, r"no field 'Nope'.*fld\w+ \(Qty\)"),
        ({"exclude_fields": ["Nope"]}, r"no field 'Nope'.*fld\w+ \(number\)"),
        ({"cell_format": "string"}, "needs time_zone"),
    ],
)
def test_validate_names_the_binding_and_the_objection(story, setting, words):
    story.bind(story.table(POLLED, 1), **setting)

    with pytest.raises(SettingsError, match=f'Binding "Shop/Items.*{words}'):
        story.host.publish()


def test_parentheses_in_texts_and_field_names_are_text(story):
    table = story.table({"Name (short)": "singleLineText", "Modified": "lastModifiedTime"})
    kept, _ = table.create_many([{"Name (short)": 'NOW() "),'}, {}])
    story.capture(table, filter_by_formula='{Name (short)} = "NOW() \\"),"')

    assert list(story.copy(table)) == [kept]


def test_a_broken_filter_waits_and_deletes_nothing_and_a_renamed_exclusion_blocks_no_publication(
    story, caplog
):
    broken, private = story.table(POLLED, 3, "Broken"), story.table(PLAIN | SALARY, 1, "Private")
    broken.add_field("Score", "formula", formula="{Qty} * 2")
    story.bind(broken, filter_by_formula="{Score} > 0")
    story.capture(private, exclude_fields=["Salary"])

    broken.delete_field("Qty")
    private.change_field("Salary", name="Pay")
    story.publish(then=HOUR)

    assert len(story.copy(broken)) == 2
    assert "is waiting. filter_by_formula: the field 'Score' is deleted or invalid" in caplog.text
    assert b'"Pay"' not in story.host.output


def test_bases_limits_discovery_and_a_stale_name_fails_it(story):
    story.table()
    other = story.sandbox.add_base("Other")
    things = story.table(base=other)
    story.config["bases"] = ["other"]
    assert [found["resourcePath"] for found in story.host.discover()[2:]] == [[f"{other.id}/{things.id}"]]
    story.capture("bases")

    other.name = "Renamed"
    story.restart(then=HOUR)

    assert [row["name"] for row in story.rows("bases").values()] == ["Renamed"]
    with pytest.raises(ReadError, match=f"no base 'other'.*{other.id}"):
        story.host.discover()


def test_options_reach_sql_through_the_commands(served):
    table = served.base.add_table("Items", PLAIN | SALARY)
    record, _ = table.create_many([{"Name": "Kit", "Qty": 3, "Salary": "a fortune"}, {"Qty": 1}])
    table.comment(record, "Hello")
    options = {
        "exclude_fields": "Salary",
        "filter_by_formula": "{Qty} > 2",
        "record_metadata": ["commentCount"],
    }
    served.catalog({"name": "Shop/Items", **options}, {"name": "Shop/Items/comments"})

    served.run("sync", "--once", "--child-tables")

    url = f"sqlite:///{served.folder}/airtable.db"
    (row,), (comment,) = (
        query(url, "SELECT * FROM shop__items"),
        query(url, "SELECT * FROM shop__items__comments"),
    )
    assert list(row.items())[4:] == [("name", "Kit"), ("qty", 3), ("comment_count", 1)]
    assert (comment["record_id"], comment["text"], comment["author_email"]) == (
        record,
        "Hello",
        "user@example.com",
    )
    planned = json.loads(served.run("plan", "--json", "--budget", "0").stdout)["bindings"]
    assert [(each["records"], each["calls_per_month"]) for each in planned] == [(1, 30), (2, 2 * 720)]


@pytest.mark.parametrize("formula", ["{qty} > 2", 'AND(Qty > 2, {Name} != "Qty")'])
def test_a_filter_follows_its_field_when_the_name_is_reused(shop, formula):
    shop.capture(shop.items, filter_by_formula=formula)

    shop.items.change_field("Qty", name="Old")
    shop.items.add_field("Qty", "number")
    shop.restart(then=15 * MINUTE)

    assert shop.copy(shop.items).keys() == set(shop.ids[3:])


@pytest.mark.parametrize("feed", [False, True])
def test_a_bulk_edit_outside_the_filter_costs_about_a_scan(story, feed):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    table = story.table(POLLED, 3000)
    story.wait(2 * HOUR)
    story.capture(table, filter_by_formula="{Qty} < 200")
    story.calls()

    table.update_many({record: {"Name": "Edited"} for record in table.records})
    story.wait(5 * MINUTE)

    assert {cells["Name"] for cells in story.copy(table).values()} == {"Edited"}
    assert len([call for call in story.calls() if is_read(call)]) <= 4


def test_records_that_are_kept_downstream_do_not_count_in_the_forecast(story, caplog):
    story.lift_budget()
    table = story.table(PLAIN, 1000)
    story.capture(table, capture_deletes=False)

    for record in list(table.records)[1:]:
        table.delete(record)
    story.wait(15 * MINUTE)
    story.restart()

    assert "about 5,790 calls" in caplog.text


def test_the_first_shard_hides_what_the_others_exclude(story):
    table = story.table(PLAIN | SALARY, 1)
    story.bind("tables")
    story.capture(table, exclude_fields=["Salary"])
    story.host.range = {"keyEnd": 1}
    story.restart()

    table.change_field("Salary", name="Pay")
    table.add_field("Salary")
    story.restart(then=HOUR)

    assert b'"Pay"' not in story.host.output
