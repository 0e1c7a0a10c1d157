"""Records that are taken from the change feed's payloads, without a fetch."""

import statistics
from contextlib import closing
from unittest.mock import patch

import pytest

from source_airtable_native.api.status import read_status
from source_airtable_native.api.stored import Store
from source_airtable_native.sandbox import refusal

from .harness.histories.payload_forms import FORMS
from .harness.realistic import RealisticWorkload
from .harness.story import DAY, HOUR, MINUTE, PLAIN, Story, is_read
from .harness.sync_host import query

FIELDS = PLAIN | {"Notes": "richText", "Half": {"type": "formula", "formula": "6 / {Qty}"}}
ROUND = 5 * MINUTE


@pytest.fixture
def story(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        story.token.scopes.add("webhook:manage")
        story.lift_budget()
        yield story


def trusted_table(story, fields=FIELDS, count=5, name="Items", **settings):
    """A captured table whose usual kinds of cell have agreed with three fetches."""
    table = story.table(fields, count, name)
    table.update_many(
        {id: {"Qty": 1} | ({"Notes": "a\n"} if "Notes" in fields else {}) for id in table.records}
    )
    story.wait(2 * MINUTE)
    story.capture(table, **settings)
    story.wait(ROUND)
    for name, value in (("Qty", 2), ("Name", "Edited")):
        table.update_many({id: {name: value} for id in table.sorted_ids()[:3]})
        story.wait(ROUND)
    story.wait(ROUND)
    story.calls()
    return table


def fetches_for(story, table, cells):
    """Edits one record, checks that the copy follows within a round, and counts the reads that this took."""
    table.update(min(table.records), cells)
    story.wait(ROUND)
    story.assert_exact(table)
    return sum(map(is_read, story.calls()))


def status_of(story):
    with patch("time.time", story.now):
        return read_status(Store(url=story.host.url), None, None).bindings[0]


def hooks(story):
    """Whether each of the base's live webhooks has cells."""
    return ["includes" in hook.specification["options"] for hook in story.base.webhooks.live()]


def test_a_round_of_changes_to_many_tables_costs_one_call(story):
    tables = [trusted_table(story, name=f"Table {number}") for number in range(3)]
    for _ in range(3):
        tables[0].create({"Name": "New", "Qty": 3, "Notes": "b\n"})
    story.wait(2 * ROUND)
    story.calls()

    for table in tables:
        table.update(min(table.records), {"Qty": 4})
        table.delete(max(table.records))
        table.create({"Name": "New", "Qty": 3})
    story.wait(ROUND)

    assert [call.path.rpartition("/")[2] for call in story.calls() if "/meta/" not in call.path] == [
        "payloads"
    ]
    story.assert_exact(*tables)
    assert status_of(story).cells_from_feed and story.host.verify().equal


def test_a_new_kind_of_cell_is_fetched_three_times(story):
    table = trusted_table(story)

    assert fetches_for(story, table, {"Qty": 0}) == 1
    assert "'Half' have not yet agreed with three fetches" in status_of(story).why_fetched
    table.update_many({id: {"Qty": 0} for id in table.sorted_ids()[1:3]})
    story.wait(2 * ROUND)
    story.calls()

    assert fetches_for(story, table, {"Name": "Still errored"}) == 0
    errored = query(story.host.url, "SELECT id FROM shop__items WHERE _errored_fields LIKE '%half%'")
    assert len(errored) == 3


@pytest.mark.parametrize(
    ("switch", "value"), [*FORMS, ("other_tables_in_payloads", False), ("computed_in_payloads", False)]
)
def test_a_realistic_base_is_exact_after_every_round_whatever_form_payloads_have(switch, value):
    with closing(RealisticWorkload(4, monthly_call_budget=0)) as work:
        setattr(work.story.switches, switch, value)
        work.story.switches.split_payloads = switch == "stale_unchanged"
        tables = [work.tables[number] for number in (1, 7, 11, 17)]
        work.tables = tables
        work.start()
        work.story.wait(2 * MINUTE)
        work.count_fetches()

        for _ in range(12):
            for table in tables * 4:
                work.change(table, deletes=False)
            work.story.wait(ROUND)
            work.story.assert_exact(*tables)

        concerns_every_table = switch in ("ignores_includes", "terse_collaborators")
        assert (work.fetched_edits == len(work.edit_delays)) == concerns_every_table


def test_a_fetch_that_fails_after_a_delete_was_taken_is_made_in_the_next_round(story):
    table = trusted_table(story)
    table.delete(max(table.records))
    table.update(min(table.records), {"Qty": 0})
    story.on_call(refusal(503, "SERVICE_UNAVAILABLE"), times=5)

    story.wait(3 * ROUND)

    story.assert_exact(table)


def test_adding_rollups_does_not_prove_that_payloads_name_what_follows_an_edit(story):
    story.switches.other_tables_in_payloads = False
    orders, customers = story.table(PLAIN, 9, "Orders"), story.table(PLAIN, 5, "Customers")
    link = customers.add_link("Orders", orders, "Customer")
    pairs = list(zip(customers.sorted_ids(), orders.sorted_ids(), strict=False))
    customers.update_many({customer: {"Orders": [order]} for customer, order in pairs})
    story.capture(orders, customers)
    source = orders.field("Qty")["id"]
    for number in range(3):
        customers.add_field(f"Sum {number}", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=source)
        story.wait(2 * ROUND)
    for customer, order in pairs:  # Each of the kinds agrees.
        customers.update(customer, {"Qty": 50})
        story.wait(ROUND)
        customers.update(customer, {"Name": order})
        story.wait(ROUND)

    customers.update(min(customers.records), {"Orders": [max(orders.records)]})
    orders.update(max(orders.records), {"Qty": 999})
    story.wait(ROUND)

    story.assert_exact(orders, customers)


def test_a_form_that_changes_later_is_repaired_by_the_scan_and_no_longer_trusted(story):
    table = trusted_table(story)
    story.switches.rich_text_loses_newline = True
    table.update(min(table.records), {"Qty": 3})
    story.wait(ROUND)
    assert story.copy(table)[min(table.records)]["Notes"] == "a"

    story.wait(DAY)

    story.assert_exact(table)
    for number in range(5):
        assert fetches_for(story, table, {"Qty": 10 + number})
        story.wait(2 * ROUND)
    assert "'Notes' have differed" in status_of(story).why_fetched


def test_a_formula_with_the_clock_has_only_three_records_checked_after_each_scan(story):
    table = trusted_table(story, PLAIN | {"Day": {"type": "formula", "formula": "TODAY()"}})
    story.wait(DAY)
    table.update(min(table.records), {"Qty": 3})
    story.wait(DAY - story.now() % DAY + HOUR)
    story.calls()

    fetched = []
    for number in range(5):
        table.update(min(table.records), {"Qty": 10 + number})
        story.wait(2 * ROUND)
        fetched.append(any(map(is_read, story.calls())))

    assert fetched == [True, True, True, False, False]


@pytest.mark.parametrize("cause", ["edit", "lag"])
def test_a_difference_that_a_later_edit_or_a_lagging_read_explains_costs_no_trust(story, cause):
    table = trusted_table(story)
    first, second, third = table.sorted_ids()[:3]

    def change():
        story.switches.visibility_delay = 30 if cause == "lag" else 0
        table.update(first, {"Name": None, "Qty": 5})  # An emptied cell is a new kind, so this is fetched.
        story.switches.visibility_delay = 0

    story.on_call(change, when=lambda call: call.path.endswith("/payloads"))
    story.on_call(lambda: table.update(first, {"Qty": 6}), times=cause == "edit")
    story.wait(4 * ROUND)
    story.calls()
    table.update_many({second: {"Qty": 7}, third: {"Qty": 7}})
    story.wait(ROUND)

    story.assert_exact(table)
    assert not any(map(is_read, story.calls()))


@pytest.mark.parametrize("change", ["edit", "create"])
def test_a_scan_that_lags_behind_a_taken_payload_is_made_good_a_minute_later(story, change):
    table = trusted_table(story, count=150)
    table.create_many([{"Name": "New", "Qty": 3}] * 3)
    story.wait(DAY - story.now() % DAY - 5 * MINUTE - 2)

    def make_change():
        story.switches.visibility_delay = 30
        if change == "edit":
            table.update_many({id: {"Qty": 9} for id in table.records})
        else:
            table.create({"Name": "Late", "Qty": 3})

    story.on_call(make_change, when=lambda call: call.path.endswith("/payloads"))
    story.wait(3 * ROUND)

    story.assert_exact(table)


def test_a_payload_that_is_older_than_a_scan_never_replaces_what_that_has_read(story):
    table = trusted_table(story)
    record = min(table.records)
    story.on_call(lambda: table.update(record, {"Qty": 3}))
    story.wait(DAY - story.now() % DAY - 4 * MINUTE)
    assert story.copy(table)[record]["Qty"] == 3
    story.calls()

    story.wait(ROUND)

    assert any(map(is_read, story.calls())) and story.copy(table)[record]["Qty"] == 3


def test_attachments_in_a_payload_that_is_an_hour_old_are_fetched(story):
    table = trusted_table(story, PLAIN | {"Files": "multipleAttachments"})
    files = [story.sandbox.upload("a.txt", b"a")]
    table.update_many({id: {"Files": files} for id in table.records})
    story.wait(2 * ROUND)
    story.calls()
    assert fetches_for(story, table, {"Qty": 3}) == 0

    story.host.kill()
    table.update(min(table.records), {"Qty": 4})
    story.wait(2 * HOUR)
    story.restart()

    assert sum(map(is_read, story.calls())) == 1


@pytest.mark.parametrize(
    "settings", [{"filter_by_formula": "{Qty} > 0"}, {"record_metadata": ["commentCount"]}]
)
def test_what_only_airtable_can_work_out_is_fetched(story, settings):
    table = trusted_table(story, **settings)

    assert fetches_for(story, table, {"Qty": 3}) == 1
    assert "only Airtable can work out" in status_of(story).why_fetched


@pytest.mark.parametrize("has_free_slot", [True, False])
def test_a_field_that_becomes_private_is_never_read_from_a_webhook_with_cells(story, has_free_slot):
    table = trusted_table(story)
    (with_cells,) = story.base.webhooks.hooks
    while not has_free_slot and len(story.base.webhooks.hooks) < 10:
        story.base.webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
    story.host.kill()
    table.update(min(table.records), {"Qty": 3})

    story.binding(table).resource["exclude_fields"] = ["Notes"]
    story.restart(then=2 * ROUND)

    assert not any(f"{with_cells}/payloads" in call.path for call in story.calls())
    assert story.copy(table)[min(table.records)]["Qty"] == 3
    assert "private fields" in status_of(story).why_fetched and hooks(story).count(True) == has_free_slot


@pytest.mark.parametrize("has_free_slot", [True, False])
@pytest.mark.parametrize("failing_call", range(5))
def test_a_webhook_without_cells_is_read_to_its_end_and_replaced_without_a_scan(
    story, caplog, has_free_slot, failing_call
):
    table = story.table(PLAIN, 300)
    with patch("source_airtable_native.engine.privacy.rules.Privacy.guards", return_value=True):
        story.capture(table, schedule="off")
        story.wait(ROUND)
    story.host.kill()
    while not has_free_slot and len(story.base.webhooks.hooks) < 10:
        story.base.webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
    story.wait(DAY)
    table.update(min(table.records), {"Qty": -1})
    story.on_call(lambda: table.delete(max(table.records)), when=lambda call: True, skip=failing_call)
    story.on_call(refusal(503, "SERVICE_UNAVAILABLE"), when=lambda call: True, skip=failing_call)
    caplog.set_level("INFO", "source_airtable_native")

    story.restart(then=1.5)
    story.restart(then=3 * ROUND)

    story.assert_exact(table)
    assert "Scanning" not in caplog.text
    assert "without cells" in status_of(story).why_fetched if not has_free_slot else True in hooks(story)


@pytest.mark.parametrize(("records", "scans"), [(1, False), (5, True)])
def test_a_page_of_payloads_that_is_too_large_is_read_in_parts_or_else_skipped(story, records, scans):
    table = trusted_table(story, count=300)

    with patch("source_airtable_native.airtable.webhooks._LARGEST_PAGE", 30_000):
        for number in range(20):
            table.update_many({id: {"Name": str(number) * 5000} for id in table.sorted_ids()[:records]})
        story.wait(ROUND)

    story.assert_exact(table)
    assert sum(map(is_read, story.calls())) == (3 if scans else 0)


def test_cells_beyond_the_limit_on_memory_are_fetched(story):
    table = trusted_table(story, count=500)
    for record_id in table.sorted_ids()[:60]:
        table.update(record_id, {"Name": "x" * 99_000})

    story.wait(ROUND)

    story.assert_exact(table)
    (fetch,) = filter(is_read, story.calls())
    assert 10 < fetch.content.count(b"RECORD_ID") < 30


def test_an_idle_single_run_costs_one_call_when_the_budget_is_tight(story):
    del story.config["advanced"]["monthly_call_budget"]
    story.host.every = 15 * MINUTE
    story.host.discovers = True
    table = story.table(PLAIN, 5)
    story.capture(table)
    story.wait(3 * DAY)

    costs = [report.calls for report in story.host.reports if report.calls]
    assert costs[2:10] == [3] * 8 and statistics.median(costs[-20:]) == 1

    table.change_field("Qty", name="Amount")
    table.update(min(table.records), {"Amount": 7})
    story.wait(3 * HOUR)
    story.assert_exact(table)
