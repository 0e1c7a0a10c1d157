"""Lookups and rollups follow their source within one interval, however Airtable tells of them."""

from contextlib import closing

import pytest

from source_airtable_native.sandbox import refusal

from .harness.story import HOUR, MINUTE, POLLED, Story, body, is_read
from .harness.sync_host import refuse_rows

FEEDS = {
    "no feed": None,
    "named in the payload": {},
    "named by the system": {"computed_by_system": True},
    "not named": {"computed_in_payloads": False},
}


def compute(table, name, kind, link, other, field):
    table.add_field(name, kind, recordLinkFieldId=link, fieldIdInLinkedTable=other.field(field)["id"])


def chain(story):
    """Regions sum up their customers, who sum up their orders. Orders look up their customer's name."""
    regions, customers, orders = (
        story.table(POLLED, 400, name) for name in ("Regions", "Customers", "Orders")
    )
    compute(customers, "Total", "rollup", customers.add_link("Orders", orders, "Customer"), orders, "Qty")
    compute(
        regions, "Total", "rollup", regions.add_link("Customers", customers, "Region"), customers, "Total"
    )
    compute(orders, "For", "multipleLookupValues", orders.field("Customer")["id"], customers, "Name")
    customers.update(min(customers.records), {"Orders": orders.sorted_ids()[:3]})
    regions.update(min(regions.records), {"Customers": [min(customers.records)]})
    story.wait(2 * HOUR)
    return regions, customers, orders


@pytest.mark.parametrize("feed", FEEDS)
def test_a_chain_of_rollups_and_a_lookup_follow_an_edit(story, feed):
    if FEEDS[feed] is not None:
        story.token.scopes.add("webhook:manage")
        vars(story.switches).update(FEEDS[feed])
    regions, customers, orders = chain(story)
    story.capture(regions, customers, orders)
    story.wait(11 * MINUTE)

    for table, cells in ((orders, {"Qty": 1000}), (customers, {"Name": "Renamed"})):
        story.calls()
        table.update(min(table.records), cells)
        story.wait(5 * MINUTE)

        story.assert_exact(regions, customers, orders)
        assert all("filterByFormula" in body(call) for call in story.calls() if is_read(call))


def test_one_single_run_follows_the_whole_chain(tmp_path):
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        tables = chain(story)
        story.host.every = HOUR
        story.capture(*tables)

        tables[2].update(min(tables[2].records), {"Qty": 1000})
        story.restart()

        story.assert_exact(*tables)


def test_a_rollup_follows_although_its_table_refused_rows_in_the_same_batch(sql_story):
    story = sql_story
    story.token.scopes.remove("webhook:manage")
    regions, customers, orders = chain(story)
    story.capture(regions, orders, customers)
    story.host.write_time = 5
    stop_refusing = refuse_rows(story.host.url, "shop__customers")
    customers.update(max(customers.records), {"Qty": 13})
    orders.update(min(orders.records), {"Qty": 1000})
    story.wait(5 * MINUTE)

    story.sql(stop_refusing)
    story.wait(10 * MINUTE)

    story.assert_exact(regions, customers, orders)


def test_an_edit_of_many_linked_records_fetches_each_once(story):
    parts, kits = story.table(POLLED, 4000, "Parts"), story.table(POLLED, 4000, "Kits")
    link = kits.add_link("Parts", parts, "Kits")
    kits.update_many({kit: {link: [part]} for kit, part in zip(kits.records, parts.records, strict=True)})
    compute(kits, "Total", "rollup", link, parts, "Qty")
    story.wait(2 * HOUR)
    story.capture(parts, kits)
    story.wait(10 * MINUTE)
    story.calls()

    parts.update_many({part: {"Qty": -1} for part in parts.records})
    story.wait(5 * MINUTE)

    assert sum(kits.id in call.path for call in story.calls()) <= 42
    story.assert_exact(parts, kits)


def test_a_kill_before_the_linked_records_are_read_loses_nothing(story):
    regions, customers, orders = chain(story)
    story.capture(regions, customers, orders)
    orders.update(min(orders.records), {"Qty": 1000})
    story.on_call(refusal(500, "SERVER_ERROR"), when=lambda call: b"RECORD_ID()=" in call.content, times=99)
    story.wait(5 * MINUTE)
    story.sandbox.faults.clear()

    story.restart(then=6 * MINUTE)

    story.assert_exact(regions, customers, orders)
