"""Excluded and hashed fields, and the fields that are derived from them."""

import hmac
import json

import pytest

from .harness.story import HOUR, MINUTE, PLAIN, body, is_read
from .harness.sync_host import query

KEY = "a key for tests"
SECRET = "a fortune"


def digest(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


def add_hr(base):
    """Staff with a salary and a formula of it, and teams that look that formula up."""
    staff = base.add_table("Staff", PLAIN | {"Salary": "singleLineText"})
    monthly = staff.add_field("Monthly", "formula", formula='{Salary} & " / 12"')
    teams = base.add_table("Teams", {"Name": "singleLineText"})
    link = teams.add_field("Members", "multipleRecordLinks", linkedTableId=staff.id)
    for name, source in (("Payroll", monthly), ("Names", staff.field("Name")["id"])):
        teams.add_field(name, "multipleLookupValues", recordLinkFieldId=link, fieldIdInLinkedTable=source)
    teams.create({"Name": "Roasters", "Members": [staff.create({"Name": "Kit", "Salary": SECRET})]})
    return staff, teams


def names(story, table):
    (cells,) = story.copy(table).values()
    return set(cells)


@pytest.fixture
def hr(story):
    story.config["advanced"]["hash_key"] = KEY
    return add_hr(story.base)


@pytest.mark.parametrize(("setting", "word"), [("exclude_fields", "excluded"), ("hash_fields", "hashed")])
def test_derived_fields_are_withheld_across_tables_and_named(story, hr, caplog, setting, word):
    staff, teams = hr
    story.bind(staff, **{setting: ["salary"]})
    story.capture(teams, "tables")

    assert names(story, staff) - {"Salary"} == {"Name"}
    assert names(story, teams) == {"Name", "Members", "Names"}
    for field in ("Monthly", "Payroll"):
        assert f'"{field}" is withheld, because it can reveal the {word} field "salary"' in caplog.text
        assert field.encode() not in story.host.output
    assert SECRET.encode() not in story.host.output


@pytest.mark.parametrize(
    ("options", "withheld"),
    [
        ({"type": "formula", "formula": "{Name}"}, False),
        ({"type": "formula", "referencedFieldIds": []}, False),
        ({"type": "formula"}, True),
        ({"type": "formula", "referencedFieldIds": None}, True),
        ({"type": "formula", "referencedFieldIds": None, "isValid": False}, False),
        ({"type": "button"}, True),
        ({"type": "hologram"}, True),
        ({"type": "aiText"}, True),
        ({"type": "aiText", "referencedFieldIds": ["<Name>"]}, False),
        ({"type": "aiText", "referencedFieldIds": ["<Monthly>"]}, True),
        ({"type": "aiText", "referencedFieldIds": [], "prompt": [{"field": {"fieldId": "<Salary>"}}]}, True),
        ({"type": "lastModifiedTime"}, False),
        ({"type": "lastModifiedTime", "referencedFieldIds": ["<Salary>"]}, True),
        ({"type": "createdTime"}, False),
    ],
    ids=str,
)
def test_which_fields_of_the_same_table_are_withheld(story, hr, options, withheld):
    staff, _ = hr
    text = json.dumps(options)
    for field in staff.fields.values():
        text = text.replace(f"<{field['name']}>", field["id"])
    new = staff.add_field("New", **json.loads(text))
    story.capture(staff, exclude_fields=["Salary"])

    assert {new not in body(call)["fields"] for call in story.calls() if is_read(call)} == {withheld}


def with_condition(kind, field, **options):
    filters = {"operator": "and", "operands": [{"operator": ">", "operands": [field, 100]}]}
    return {"type": kind, "recordLinkFieldId": "<link>", "filters": filters, **options}


@pytest.mark.parametrize(
    ("excluded", "field", "withheld"),
    [
        ("Staff/Salary", {"type": "rollup"}, True),
        ("Staff/Salary", {"type": "multipleLookupValues", "recordLinkFieldId": "<link>"}, True),
        ("Staff/Salary", {"type": "count", "recordLinkFieldId": "<link>"}, False),
        ("Staff/Salary", {"type": "formula", "formula": "{Members}"}, False),
        ("Staff/Name", {"type": "formula", "formula": "{Members}"}, True),
        ("Teams/Members", {"type": "count", "recordLinkFieldId": "<link>"}, True),
        ("Teams/Members", {"type": "count"}, True),
        ("Staff/Salary", with_condition("count", "<Salary>"), True),
        ("Staff/Salary", with_condition("count", "<Monthly>"), True),
        ("Staff/Salary", with_condition("count", "<Qty>"), False),
        ("Staff/Salary", with_condition("rollup", "<Salary>", fieldIdInLinkedTable="<Qty>"), True),
        (
            "Staff/Salary",
            with_condition("multipleLookupValues", "<Salary>", fieldIdInLinkedTable="<Qty>"),
            True,
        ),
    ],
    ids=str,
)
def test_which_fields_behind_a_link_are_withheld(story, hr, excluded, field, withheld):
    staff, teams = hr
    text = json.dumps(field).replace("<link>", teams.field("Members")["id"])
    for each in staff.fields.values():
        text = text.replace(f"<{each['name']}>", each["id"])
    new = teams.add_field("New", **json.loads(text))
    story.bind(staff, teams)
    table, name = excluded.split("/")
    story.binding(story.base.table(table)).resource["exclude_fields"] = [name]
    story.publish()

    (read,) = [call for call in story.calls() if is_read(call) and teams.id in call.path]
    assert (new not in body(read)["fields"]) == withheld


@pytest.mark.parametrize("as_text", [False, True])
def test_a_link_is_withheld_where_it_would_show_an_excluded_primary_field(story, hr, as_text):
    staff, teams = hr
    story.bind(staff, exclude_fields=["Name"])
    story.capture(
        teams, **({"cell_format": "string", "time_zone": "UTC", "user_locale": "en"} if as_text else {})
    )

    assert ("Members" in names(story, teams)) != as_text
    assert b"Kit" not in story.host.output


def test_only_the_kept_field_gets_through_and_fields_withholds_nothing(story, hr):
    staff, teams = hr
    story.bind(staff, fields=["Name"])
    story.capture(teams)
    assert "Payroll" in names(story, teams)

    story.binding(staff).resource |= {
        "fields": [],
        "exclude_fields": "Salary",
        "keep_derived_fields": "Monthly",
    }
    story.publish()

    assert names(story, staff) == {"Name", "Monthly"}
    assert "Payroll" not in names(story, teams)


@pytest.mark.parametrize("feed", [False, True])
def test_a_formula_that_is_pointed_at_an_excluded_field_during_a_read_is_not_sent(story, hr, feed):
    story.token.scopes |= {"webhook:manage"} if feed else set()
    story.switches.silent_option_changes = True
    staff, _ = hr
    staff.add_field("Label", "formula", formula="{Name}")
    story.capture(staff, exclude_fields=["Salary"])
    story.wait(10 * MINUTE)

    story.on_call(lambda: staff.change_field("Label", formula="{Salary}"))
    staff.update(min(staff.records), {"Qty": 1})
    story.wait(15 * MINUTE)

    assert names(story, staff) == {"Name", "Qty"}
    assert SECRET.encode() not in story.host.output


def test_a_withheld_formula_that_is_converted_to_text_stays_withheld(story, hr):
    staff, teams = hr
    story.bind(staff, exclude_fields=["Salary"])
    story.capture(teams)
    story.host.kill()

    staff.change_field("Monthly", type="singleLineText")
    story.restart(then=HOUR)

    assert SECRET in str(staff.contents()) and SECRET.encode() not in story.host.output


@pytest.mark.parametrize("flow_lists_it", [False, True])
def test_a_disabled_bindings_exclusions_still_count_under_flow(story, hr, flow_lists_it):
    staff, teams = hr
    story.bind(staff, exclude_fields=["Salary"])
    story.capture(teams, "tables")
    story.binding(staff).disable = True
    story.publish()
    story.host.extra = {} if flow_lists_it else {"inactiveBindings": []}

    staff.change_field("Salary", name="Pay")
    teams.update(min(teams.records), {"Name": "Packers"})
    story.restart(then=2 * HOUR)

    assert b"Packers" in story.host.output
    assert [word for word in (SECRET, "Salary", '"Pay"') if word.encode() in story.host.output] == []


def test_a_misspelt_exclusion_withholds_all_that_could_come_from_its_table(story, hr):
    staff, teams = hr
    story.bind(staff, exclude_fields=["Salry"])
    story.bind(teams)
    story.restart()

    assert story.copy(staff) == {}
    assert names(story, teams) == {"Name", "Members"}


@pytest.mark.parametrize("resource", ["", "/comments"])
def test_an_excluded_primary_field_is_never_requested(story, hr, resource):
    story.config["advanced"]["discover_comments"] = True
    staff, _ = hr
    story.bind(staff, exclude_fields=["Name"], filter_by_formula="{Qty} < 5", sync_mode="incremental")
    story.capture(*([f"{story.base.id}/{staff.id}{resource}"] if resource else []))
    staff.update(min(staff.records), {"Qty": 1})
    story.wait(HOUR)

    asked = [body(call)["fields"] for call in story.sandbox.calls if is_read(call)]
    assert len(asked) > 12 and all(each and staff.field("Name")["id"] not in each for each in asked)


@pytest.mark.parametrize(
    ("field_type", "value", "expected"),
    [
        ("email", "é@example.com", digest("é@example.com")),
        ("number", 12.5, digest("12.5")),
        ("checkbox", True, digest("true")),
        ("checkbox", False, None),
        ("email", None, None),
        ("multipleSelects", ["a", "b"], [digest("a"), digest("b")]),
        ("barcode", {"type": "upce", "text": "1"}, digest('{"text":"1","type":"upce"}')),
        ("multipleAttachments", [{"id": "att1"}], [digest('{"id":"att1"}')]),
    ],
)
def test_hashed_values(story, field_type, value, expected):
    story.config["advanced"]["hash_key"] = KEY
    table = story.table({"Name": "singleLineText", "Value": field_type})
    table.create({"Value": value})
    story.capture(table, hash_fields=["Value"])
    story.wait(3 * HOUR)

    (document,) = story.sent(table)
    declared = story.binding(table).collection.sourced_schemas[-1]["properties"]["fields"]["properties"][
        "Value"
    ]
    assert document["fields"]["Value"] == expected
    assert "string" in declared.get("items", declared)["type"]


def test_a_new_key_hashes_again_and_metadata_shows_no_choice(story):
    story.config["advanced"]["hash_key"] = "an earlier key"
    table = story.table({"Name": "singleLineText", "Band": {"type": "singleSelect", "choices": [SECRET]}})
    record = table.create({"Band": SECRET})
    story.bind("tables")
    story.capture(table, hash_fields=["Band"])

    story.config["advanced"]["hash_key"] = KEY
    story.publish()

    assert story.copy(table)[record] == {"Band": digest(SECRET)}
    assert SECRET.encode() not in story.host.output and KEY.encode() not in story.host.output


@pytest.mark.parametrize("disabled", [False, True])
def test_the_commands_withhold_and_name_fields_of_discovered_tables(served, disabled):
    add_hr(served.base)
    resource = {"name": "Shop/Staff", "exclude_fields": ["Salary"]}
    served.catalog({"resource": resource, "disable": disabled}, autoDiscover={"addNewBindings": True})
    captured = served.run("capture", "--once").stdout
    served.run("sync", "--once")
    served.run("export", "out")
    planned = served.run("plan").stdout
    served.run("discover", "--write")

    for said in (planned, served.run("validate").stderr):
        assert '"Payroll" is withheld, because it can reveal the excluded field "Salary"' in said
    stored = b"".join(
        path.read_bytes() for path in [*served.folder.glob("*.db*"), *served.folder.glob("out/*")]
    )
    for output in (captured.encode(), stored):
        assert b"Roasters" in output and SECRET.encode() not in output and b"Salary" not in output


def dump(database):
    tables = [row["sql_table"] for row in query(database, "SELECT sql_table FROM _airtable_tables")]
    return str(
        sorted(json.dumps(row) for table in tables for row in query(database, f"SELECT * FROM {table}"))
    )


@pytest.mark.parametrize("at_once", [False, True])
def test_history_is_kept_until_it_is_purged(served, database, at_once):
    staff, _ = add_hr(served.base)
    staff.add_field("Key")
    staff.add_field("Doctors", "multipleCollaborators")
    staff.add_field("Band", "singleSelect", choices=["Top band"])
    looks_hashed = "ab" * 32
    kept = staff.create({"Name": "Sam", "Key": looks_hashed, "Qty": 4242.25, "Band": "Top band"})
    gone = staff.create({"Name": "Max", "Salary": SECRET, "Qty": 4242.25, "Doctors": [{"name": "Dr No"}]})
    served.config["advanced"]["hash_key"] = KEY
    served.catalog({"name": "Shop/Staff"}, {"name": "Shop/Teams"}, {"name": "tables"})
    served.run("sync", "--once", "--history", "--soft-deletes", "--child-tables", SYNC_URL=database)
    staff.delete(gone)
    private = {
        "name": "Shop/Staff",
        "exclude_fields": ["Salary", "Doctors"],
        "hash_fields": ["Key", "Qty", "Band"],
    }
    secrets = [SECRET, "Dr No", looks_hashed, "4242.25", "Top band", "Monthly"]

    served.catalog(private | {"exclude_fields": ["Salry"]}, {"name": "Shop/Teams"}, {"name": "tables"})
    assert "Nothing was purged" in served.run("sync", "--purge-excluded", SYNC_URL=database, code=2).stderr
    served.catalog(private, {"name": "Shop/Teams"}, {"name": "tables"})
    if not at_once:
        assert (
            '"Salary" was captured, and is now excluded'
            in served.run("sync", "--once", SYNC_URL=database).stderr
        )
    assert all(secret in dump(database) for secret in secrets)

    served.run("sync", "--once", "--purge-excluded", SYNC_URL=database)

    everything = dump(database) + "".join(str(path.read_bytes()) for path in served.folder.glob("*.db*"))
    assert [secret for secret in secrets if secret in everything] == []
    versions = query(
        database, f"SELECT name, key FROM shop__staff__history WHERE id = '{kept}' ORDER BY _valid_from"
    )
    assert versions == [{"name": "Sam", "key": None}, {"name": "Sam", "key": digest(looks_hashed)}]
    before = dump(database)
    assert "Purged 0 stored" in served.run("sync", "--once", "--purge-excluded", SYNC_URL=database).stderr
    assert dump(database) == before


def sync(served, *bindings, purge=False):
    served.catalog(*bindings)
    return served.run("sync", "--once", "--history", *(["--purge-excluded"] if purge else [])).stderr


STAFF = {"name": "Shop/Staff", "exclude_fields": ["Salary"]}
TEAMS = {"name": "Shop/Teams"}


@pytest.mark.parametrize("removed", [False, True])
def test_a_purge_spares_a_kept_field_of_a_binding_that_no_longer_runs(served, removed):
    add_hr(served.base)
    teams = TEAMS | {"keep_derived_fields": ["Payroll"]}
    sync(served, STAFF, teams)

    sync(served, STAFF, *([] if removed else [{"resource": teams, "disable": True}]), purge=True)

    assert (
        SECRET in query(f"sqlite:///{served.folder}/airtable.db", "SELECT * FROM shop__teams")[0]["payroll"]
    )


def test_a_purge_erases_what_a_field_held_while_it_was_derived_and_only_once(served):
    staff, _ = add_hr(served.base)
    database = f"sqlite:///{served.folder}/airtable.db"
    sync(served, {"name": "Shop/Staff"}, TEAMS)
    sync(served, STAFF, TEAMS)
    staff.change_field("Monthly", formula="{Name}")

    said = sync(served, STAFF, TEAMS, purge=True)

    assert SECRET not in dump(database) and "To erase them" not in said
    assert query(database, "SELECT monthly__text FROM shop__staff") == [{"monthly__text": "Kit"}]
    assert "Purged 0 stored" in sync(served, STAFF, TEAMS, purge=True)


def test_a_purge_names_a_deleted_field_whose_id_then_erases_it(served):
    staff, _ = add_hr(served.base)
    monthly = staff.field("Monthly")["id"]
    sync(served, {"name": "Shop/Staff"})
    staff.delete_field("Monthly")

    said = sync(served, STAFF, purge=True)
    assert f"add {monthly} to the table's exclude_fields" in said and "To erase them, run" not in said
    sync(served, STAFF | {"exclude_fields": ["Salary", monthly]}, purge=True)

    assert SECRET not in dump(f"sqlite:///{served.folder}/airtable.db")


def test_a_purge_erases_links_that_were_captured_as_text(served):
    staff, _ = add_hr(served.base)
    sync(served, TEAMS | {"cell_format": "string", "time_zone": "UTC", "user_locale": "en"})

    sync(served, {"name": "Shop/Staff", "exclude_fields": ["Name"]}, TEAMS, purge=True)

    stored = dump(f"sqlite:///{served.folder}/airtable.db")
    assert "Kit" not in stored and min(staff.records) in stored


def test_a_purge_leaves_no_value_in_postgresqls_statistics(served, postgres):
    table = served.base.add_table("Staff", {"Name": "singleLineText", "Doctors": "multipleCollaborators"})
    table.create_many([{"Doctors": [{"name": "Dr No"}]}] * 20)
    served.catalog()
    served.run("sync", "--once", "--child-tables", SYNC_URL=postgres)
    query(postgres, "ANALYZE")
    statistics = "SELECT most_common_vals::text FROM pg_stats WHERE schemaname = 'public'"
    assert "Dr No" in str(query(postgres, statistics))

    served.catalog({"name": "Shop/Staff", "exclude_fields": ["Doctors"]})
    served.run("sync", "--once", "--purge-excluded", SYNC_URL=postgres)

    assert "Dr No" not in str(query(postgres, statistics))


def test_validate_finds_a_misspelt_exclusion_of_a_disabled_binding(served):
    staff, _ = add_hr(served.base)
    resource = STAFF | {"id": f"{served.base.id}/{staff.id}", "exclude_fields": ["Salry"]}
    served.catalog({"resource": resource, "disable": True})

    assert "no field 'Salry'" in served.run("validate", code=2).stderr


def test_a_purge_reaches_the_values_in_a_column_that_another_field_has_taken_over(served, database):
    staff = served.base.add_table("Staff", {"Name": "singleLineText", "Note": "multipleSelects"})
    record, deleted = staff.create_many([{"Note": [SECRET]}] * 2)
    old_id = staff.field("Note")["id"]
    served.env["SYNC_URL"] = database
    served.catalog({"name": "Shop/Staff"})
    served.run("sync", "--once", "--history", "--soft-deletes", "--child-tables")
    staff.delete(deleted)
    staff.delete_field("Note")
    staff.update(record, {staff.add_field("Note", "multipleSelects"): ["Harmless"]})
    served.run("sync", "--once")

    served.catalog({"name": "Shop/Staff", "exclude_fields": [old_id]})
    served.run("sync", "--once", "--purge-excluded")

    assert SECRET not in dump(database) and "Harmless" in dump(database)
