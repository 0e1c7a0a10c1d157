"""The change feed."""

import pytest

from source_airtable_native.sandbox import refusal

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, body, is_read


@pytest.fixture(autouse=True)
def scope(story):
    story.token.scopes.add("webhook:manage")


def reads(story):
    return [call for call in story.calls() if is_read(call)]


def hooks(story):
    return list(story.base.webhooks.hooks)


@pytest.mark.parametrize("fields", [POLLED, PLAIN])
def test_edits_creates_deletes_and_rollups_arrive_within_one_interval(story, fields):
    orders = story.table(fields | {"Stage": {"type": "singleSelect", "choices": ["Won"]}}, 250, "Orders")
    edited, deleted = list(orders.records)[:2]
    customers = story.table(fields, name="Customers")
    link = customers.add_field("Orders", "multipleRecordLinks", linkedTableId=orders.id)
    customers.add_field(
        "Sum", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=orders.field("Qty")["id"]
    )
    customers.create({"Orders": [edited]})
    story.capture(orders, customers)
    story.wait(5 * MINUTE)
    story.calls()

    orders.update(edited, {"Qty": 50, "Stage": "Won"})
    orders.delete(deleted)
    orders.create({})
    story.wait(5 * MINUTE)

    story.assert_exact(orders, customers)
    assert len(story.calls()) == 3  # the payloads, and one fetch for each table


def test_an_idle_base_costs_one_call_an_interval_and_its_schema_hourly(story):
    story.capture(*(story.table(PLAIN, 3, name) for name in "ABCDE"))
    story.wait(5 * MINUTE)
    story.calls()

    story.wait(3 * HOUR)

    assert len(story.calls()) == 36 + 3


def test_a_schema_change_is_noticed_at_the_next_interval(story):
    table = story.table(PLAIN, 3)
    story.capture(table)

    table.change_field("Qty", name="Quantity")
    story.wait(5 * MINUTE)

    story.assert_exact(table)


def test_a_choice_renamed_without_a_payload_is_noticed_within_the_hour(story):
    story.switches.silent_option_changes = True
    table = story.table(PLAIN | {"Stage": {"type": "singleSelect", "choices": ["Won"]}})
    table.create({"Stage": "Won"})
    story.capture(table)

    table.rename_choice("Stage", "Won", "Closed")
    story.wait(HOUR)

    story.assert_exact(table)


def test_clock_formulas_cost_no_fetch_and_wait_for_the_schedule(story):
    table = story.table(PLAIN | {"Day": {"type": "formula", "formula": "TODAY()"}}, 3)
    story.capture(table, schedule="5 0 * * *")
    story.wait(5 * MINUTE)
    story.calls()

    story.base.recompute_clocks()
    story.wait(HOUR)
    assert reads(story) == []

    story.wait(14 * HOUR)
    story.assert_exact(table)


@pytest.mark.parametrize("is_404", [False, True])
def test_a_record_deleted_while_the_webhook_is_lost(story, is_404):
    story.switches.lost_hook_is_404 = is_404
    table = story.table(POLLED, 3)
    story.capture(table)

    story.base.webhooks.hooks.clear()
    table.delete(min(table.records))
    story.wait(5 * MINUTE)

    story.assert_exact(table)
    assert len(hooks(story)) == 1


def test_an_error_payload_brings_a_new_webhook_and_a_scan(story):
    table = story.table(POLLED, 3)
    story.capture(table)
    (broken,) = hooks(story)

    story.base.webhooks.break_all()
    table.delete(min(table.records))
    story.wait(5 * MINUTE)

    story.assert_exact(table)
    assert len(hooks(story)) == 1 and broken not in hooks(story)


def test_a_named_record_that_does_not_load_at_first_is_fetched_again_even_after_a_restart(story):
    table = story.table(PLAIN, 1)
    story.capture(table)
    story.wait(3 * MINUTE)

    story.switches.visibility_delay = 3 * MINUTE
    table.update(min(table.records), {"Qty": 7})
    table.create({})
    story.wait(2 * MINUTE)
    assert len(story.copy(table)) == 1
    story.restart(then=5 * MINUTE)

    story.assert_exact(table)
    story.calls()
    story.wait(HOUR)
    assert reads(story) == []


def test_the_last_keystroke_arrives_even_if_it_shows_after_its_payload(story):
    table = story.table(PLAIN, 1)
    story.capture(table, interval="PT1S")

    table.update(min(table.records), {"Name": "Ki"})
    story.switches.visibility_delay = 30
    table.update(min(table.records), {"Name": "Kit"})
    story.wait(MINUTE + 2)

    story.assert_exact(table)


@pytest.mark.parametrize("one_by_one", [False, True])
def test_20000_changes_cost_about_200_reads_and_other_tables_keep_moving(story, one_by_one):
    story.lift_budget()
    large, small = story.table(PLAIN, 20_000, "Large"), story.table(PLAIN, 1, "Small")
    story.wait(2 * HOUR)
    story.bind(large)
    story.capture(small, interval="PT10S")
    story.wait(6 * MINUTE)
    story.calls()

    edits = {record: {"Qty": -1} for record in large.records}
    for batch in [dict([edit]) for edit in edits.items()] if one_by_one else [edits]:
        large.update_many(batch)
    story.wait(3 * MINUTE + 5)
    small.create({})
    story.wait(12)
    story.assert_exact(small)
    assert len(story.sent(large)) < 40_000

    story.wait(MINUTE)
    story.assert_exact(large)
    assert 200 <= len([call for call in story.calls() if "payloads" not in call.path]) <= 216


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [("scope", "webhook:manage"), ("role", "Creator"), ("slots", "no free webhook slot")],
)
def test_without_a_webhook_it_polls_says_why_once_and_tries_daily(story, caplog, obstacle, words):
    table = story.table(POLLED, 1)
    if obstacle == "scope":
        story.token.scopes.remove("webhook:manage")
    elif obstacle == "role":
        story.base.permission = "edit"
    else:
        for _ in range(10):
            story.base.webhooks.create({"options": {"filters": {"dataTypes": ["tableData"]}}})
    story.capture(table)

    table.create({})
    story.wait(5 * MINUTE)
    story.assert_exact(table)
    story.wait(2 * DAY)
    story.restart()
    assert caplog.text.count(words) == 1

    story.token.scopes.add("webhook:manage")
    story.base.permission = "create"
    story.base.webhooks.hooks.clear()
    story.wait(DAY + 10 * MINUTE)
    assert len(hooks(story)) == 1


def test_twenty_restarts_that_lose_their_state_share_one_webhook(story):
    story.capture(story.table(PLAIN, 1))

    for _ in range(20):
        story.host.kill()
        story.host.state = {}
        story.restart(then=10)

    assert len(hooks(story)) == 1


def test_eight_days_off_bring_a_new_webhook_and_a_scan(story):
    table = story.table(POLLED, 3)
    story.capture(table, schedule="0 0 1 1 *")
    (expired,) = hooks(story)
    story.host.kill()
    story.wait(7.5 * DAY)
    table.delete(min(table.records))
    story.wait(DAY / 2)

    story.restart()

    story.assert_exact(table)
    assert len(hooks(story)) == 1 and expired not in hooks(story)


def test_a_binding_that_was_off_for_over_a_week_scans_while_the_others_go_on(story):
    off, on = story.table(POLLED, 3, "Off"), story.table(POLLED, 3, "On")
    story.capture(off, on, schedule="0 0 1 1 *", interval="PT6H")
    story.binding(off).disable = True
    story.publish()
    off.delete(min(off.records))
    story.wait(8 * DAY)

    story.binding(off).disable = False
    story.publish(then=6 * HOUR)

    story.assert_exact(off)
    assert not [call for call in reads(story) if on.id in call.path]


def test_tables_are_polled_while_only_the_feed_is_down(story):
    story.lift_budget()
    table = story.table(POLLED, 3)
    story.capture(table)
    story.on_call(refusal(500, "SERVER_ERROR"), when=lambda call: "webhooks" in call.path, times=10**6)

    table.create({})
    story.wait(15 * MINUTE)
    story.assert_exact(table)

    table.delete(min(table.records))
    story.sandbox.faults.clear()
    story.wait(5 * MINUTE)
    story.assert_exact(table)


def test_a_withdrawn_base_keeps_its_webhook_and_needs_no_scan(story):
    story.lift_budget()
    table = story.table(PLAIN, 3)
    story.capture(table)
    story.token.withdrawn.add(story.base.id)
    table.delete(min(table.records))
    story.wait(HOUR)
    story.calls()

    story.token.withdrawn.clear()
    story.wait(5 * MINUTE)

    story.assert_exact(table)
    assert all("filterByFormula" in body(call) for call in reads(story))


def test_off_never_touches_webhooks(story):
    story.config["advanced"]["change_feed"] = "off"
    table = story.table(PLAIN, 1)
    story.capture(table)
    story.wait(DAY)

    story.assert_exact(table)
    assert not [call for call in story.sandbox.calls if "webhooks" in call.path]


def test_a_restart_with_nothing_due_costs_one_call_a_base(story):
    story.capture(*(story.table(PLAIN, 3, name) for name in "ABCDE"))

    story.restart()

    assert len(story.calls()) == 1


def test_an_edit_just_before_the_webhook_that_shows_late(story):
    table = story.table(PLAIN, 1)
    story.switches.visibility_delay = 30
    table.update(min(table.records), {"Qty": 7})
    story.capture(table)

    story.wait(5 * MINUTE)

    story.assert_exact(table)


@pytest.mark.parametrize("url", [None, "https://hooks.invalid"])
def test_another_integrations_webhook_is_left_alone(story, url):
    options = {"filters": {"dataTypes": ["tableData", "tableFields", "tableMetadata"]}}
    options |= {} if url else {"includes": {"includePreviousCellValues": True}}
    theirs = story.base.webhooks.create({"options": options}, url)["id"]

    story.capture(story.table(PLAIN, 1))
    story.wait(HOUR)

    assert len(hooks(story)) == 2 and not any(theirs in call.path for call in story.calls())


@pytest.mark.parametrize("times", [1, 10**6])
def test_refused_payloads_cost_no_webhook_and_no_repeated_scans(story, caplog, times):
    table = story.table(POLLED, 2000)
    story.wait(2 * HOUR)
    story.capture(table)
    before = hooks(story)
    story.calls()
    story.on_call(refusal(403, "INVALID_PERMISSIONS"), when=lambda call: "payloads" in call.path, times=times)

    table.create({})
    story.wait(HOUR)

    story.assert_exact(table)
    assert hooks(story) == before and len(story.calls()) < (20 if times == 1 else 55)
    assert ("refuses to hand over" in caplog.text) == (times > 1)


def test_a_waiting_binding_costs_the_others_no_scan_at_a_restart(story):
    gone, busy = story.table(PLAIN, 1, "Gone"), story.table(PLAIN, 500, "Busy")
    story.capture(gone, busy)
    story.base.delete_table(gone)
    for number in range(1500):
        busy.update(min(busy.records), {"Qty": number})
        story.wait(1)
    story.wait(HOUR)

    story.restart(then=5 * MINUTE)

    assert len(story.calls()) <= 5


def test_a_choice_that_is_added_used_and_renamed_without_a_payload(story):
    story.switches.silent_option_changes = True
    table = story.table(PLAIN | {"Stage": {"type": "singleSelect", "choices": ["New"]}}, 1)
    story.capture(table)
    table.change_field("Stage", choices=[*table.field("Stage")["options"]["choices"], "Wno"])
    table.update(min(table.records), {"Stage": "Wno"})
    story.wait(15 * MINUTE)

    table.rename_choice("Stage", "Wno", "Won")
    story.wait(HOUR + 5 * MINUTE)

    story.assert_exact(table)


def test_a_rollup_that_yields_no_payload_arrives_with_the_schedule(story):
    story.switches.computed_in_payloads = False
    orders, customers = story.table(PLAIN, 1, "Orders"), story.table(PLAIN, name="Customers")
    link = customers.add_field("Orders", "multipleRecordLinks", linkedTableId=orders.id)
    customers.add_field(
        "Sum", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=orders.field("Qty")["id"]
    )
    customer = customers.create({"Orders": list(orders.records)})
    story.capture(customers, schedule="0 12 * * *")
    story.wait(10 * MINUTE)

    orders.update(min(orders.records), {"Qty": 9})
    story.wait(HOUR)
    assert story.copy(customers)[customer]["Sum"] == 0

    story.wait(HOUR)
    story.assert_exact(customers)
