"""Choosing tables and fields on the command line, and the shorter catalog."""

import json
from pathlib import Path

import pytest

from source_airtable_native.engine.discovery.patterns import fits
from source_airtable_native.sandbox import TOKEN

from .harness.process import documents
from .harness.story import PLAIN, rows
from .harness.sync_host import query


@pytest.fixture
def office(served):
    """Bases Shop and HR. `sync` runs without a file, and gives the names of the SQL tables."""
    served.env["AIRTABLE_TOKEN"] = TOKEN
    served.hr = served.sandbox.add_base("HR")
    served.staff = served.hr.add_table("Staff", PLAIN | {"Salary": "number", "A/B": "number"})
    served.staff.add_field("Monthly", "formula", formula="{Salary} / 12")
    served.staff.create({"Name": "One", "Salary": 987654, "A/B": 13579})
    for name in ("Items", "In/Out"):
        served.base.add_table(name, PLAIN).create_many(rows(2))
    served.sql = lambda sql: query(f"sqlite:///{served.folder}/airtable.db", sql)

    def sync(*options):
        served.run("sync", "--once", *options)
        return {
            row["sql_table"] for row in served.sql("SELECT * FROM _airtable_status WHERE problem IS NULL")
        }

    served.sync = sync
    return served


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("*", "Anything", True),
        (" deals ", "Deals", True),
        ("De*s", "Deals", True),
        ("Deal", "Deals", False),
        ("Deal?", "Deals", False),
        ("Why?", "Why?", True),
        ("[Old] *", "[old] deals", True),
        ("[D]eals", "Deals", False),
    ],
)
def test_only_the_star_is_special(pattern, name, expected):
    assert fits(pattern, name) is expected


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["Shop/*"], {"shop__items", "shop__in_out"}),
        (["shop / in/out"], {"shop__in_out"}),
        (["*/Staff", "Shop/It*"], {"hr__staff", "shop__items"}),
        (["*"], {"hr__staff", "shop__items", "shop__in_out"}),
    ],
)
def test_table_chooses_tables(office, patterns, expected):
    assert office.sync(*(f"--table={pattern}" for pattern in patterns)) == expected


def test_a_base_that_is_not_chosen_costs_no_call(office):
    office.sync("--table", "Shop/*")

    assert not [call for call in office.sandbox.calls if office.hr.id in call.path]


def test_the_choice_is_remembered_outlasts_renames_and_can_be_replaced(office):
    office.sync("--table", "HR/Staff", "--table", "Shop/I*")
    office.staff.rename("People")
    office.hr.name = "Personnel"
    office.base.name = "Store"
    office.base.add_table("Invoices", PLAIN)
    office.base.add_table("Other", PLAIN)
    chosen = {"hr__staff", "shop__items", "shop__in_out", "store__invoices"}

    assert office.sync() == chosen
    assert office.sync("--table", "HR/Staff", "--table", "Shop/I*") == chosen
    assert office.sync("--table", "Store/Other") == {"store__other"}
    assert office.sync("--table", "*") == chosen | {"store__other"}


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--table", "Shop/Itemz", 'Did you mean "Shop/Items"?'),
        ("--table", "Items", "Write <base>/<table>"),
        ("--table", "", "Write <base>/<table>"),
        ("--exclude-field", "HR/Staff/Salry", 'Did you mean "Salary"?'),
        ("--exclude-field", "HR/Salary", "Write <base>/<table>/<field>"),
        ("--exclude-field", "/", "Write <base>/<table>/<field>"),
        ("--resync", "HR/*", "fits no captured table"),
        ("--resync", "HR/Staff", "is not captured"),
    ],
)
def test_a_mistake_is_refused_and_not_remembered(office, option, value, message):
    office.sync("--table", "Shop/Items")

    assert message in office.run("sync", "--once", option, value, code=2).stderr
    assert office.sync() == {"shop__items"}


def test_exclusions_add_up_until_they_are_undone(office):
    office.sync("--exclude-field", "hr/staff/salary")
    office.staff.change_field("Salary", name="Pay")
    office.sync("--exclude-field", "HR/Staff/A/B")
    office.staff.create({"Name": "Two", "Pay": 987654, "A/B": 13579})
    office.sync()

    stored = office.sql("SELECT * FROM hr__staff")
    assert len(stored) == 2 and {row["a_b"] for row in stored} == {None}
    assert not {"salary", "pay", "monthly"} & stored[0].keys()
    assert office.run("verify").stdout

    office.sync("--include-field", "HR/Staff/Salary")
    assert office.sql("SELECT DISTINCT pay, a_b FROM hr__staff") == [{"pay": 987654, "a_b": None}]


def test_an_exclusion_counts_although_its_table_is_not_chosen(office):
    teams = office.hr.add_table("Teams", PLAIN)
    link = teams.add_field("Members", "multipleRecordLinks", linkedTableId=office.staff.id)
    salary = office.staff.field("Salary")["id"]
    teams.add_field("Pay", "multipleLookupValues", recordLinkFieldId=link, fieldIdInLinkedTable=salary)
    teams.create({"Members": list(office.staff.records)})

    options = ("--table", "HR/Teams", "--exclude-field", "HR/Staff/Salary")
    output = office.run("capture", "--once", *options).stdout

    assert len(documents(output)) == 1 and "987654" not in output


def test_purge_erases_what_the_option_excludes(office):
    office.sync("--history")

    office.sync("--exclude-field", "HR/Staff/Salary", "--purge-excluded")

    assert b"987654" not in json.dumps(office.sql("SELECT * FROM hr__staff__history")).encode()


def test_resync_takes_a_pattern(office):
    office.run("capture", "--once", "--state", "state.json")

    output = office.run("capture", "--once", "--state", "state.json", "--resync", "shop/*").stdout

    assert len(documents(output)) == 4


def test_a_catalog_needs_neither_endpoint_nor_target(office):
    catalog = "captures:\n  mine:\n    bindings:\n      - resource: {name: Shop/Items}\n"
    (office.folder / "acmeCapture.yaml").write_text(catalog)

    assert office.sync() == {"shop__items"}
    assert "catalog lists its tables" in office.run("sync", "--once", "--table", "HR/*", code=2).stderr


def test_listing_tables_in_the_shipped_catalog_selects_only_those(office):
    shipped = (Path(__file__).parent.parent / "acmeCapture.yaml").read_text()
    (office.folder / "acmeCapture.yaml").write_text(f"{shipped}      - resource: {{name: HR/Staff}}\n")

    assert office.sync() == {"hr__staff"}


def test_an_exclusion_also_covers_a_table_that_takes_the_name(office):
    options = ("--table", "HR/Staff", "--exclude-field", "HR/Staff/Salary")
    office.sync(*options)
    office.staff.rename("Staff old")
    office.hr.add_table("Staff", PLAIN | {"Salary": "number"}).create({"Salary": 987654})

    names = office.sync(*options)

    assert len(names) == 2 and not any("salary" in office.sql(f"SELECT * FROM {name}")[0] for name in names)
