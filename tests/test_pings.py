"""A running `sync` that Airtable tells of its changes, on virtual time."""

from contextlib import closing

import pytest

from source_airtable_native.sandbox import refusal

from .harness.story import DAY, HOUR, MINUTE, PLAIN, Story, source


@pytest.fixture
def story(tmp_path, caplog):
    """`items` has over 1,000 records, so the automatic budget is 50,000."""
    with closing(Story(database=f"sqlite:///{tmp_path}/airtable.db")) as story:
        story.token.scopes.add("webhook:manage")
        story.items = story.table(PLAIN, 1001)
        story.others = story.table(PLAIN, 3, "Others")
        story.bind(story.items, story.others)
        story.use_pings()
        yield story


def edit(story, table=None):
    table = table or story.others
    table.update(min(table.records), {"Qty": round(story.now())})


def is_fresh(story):
    return story.copy(story.others) == source(story.others)


def urls(story):
    return [hook.url for hook in story.base.webhooks.hooks.values()]


@pytest.mark.parametrize("repeats", [0, 2])
def test_an_edit_and_a_delete_arrive_within_seconds_for_three_calls(story, repeats):
    story.switches.ping_repeats = repeats
    story.restart(then=2 * HOUR + 10 * MINUTE)
    story.calls()

    edit(story)
    story.wait(3)
    assert is_fresh(story)
    story.wait(5 * MINUTE)
    assert len(story.calls()) == 3  # The payloads, the record, and the record again after a minute.

    story.others.delete(max(story.others.records))
    story.wait(3)
    assert is_fresh(story)


def test_old_pings_that_are_sent_again_in_turn_cost_nothing(story):
    seen = []

    async def remember(*ping):
        seen.append(ping)
        return await story.host.take_ping(*ping)

    story.sandbox.world.post_ping = remember
    story.restart(then=2 * HOUR + 10 * MINUTE)
    for _ in range(2):
        edit(story)
        story.wait(2 * MINUTE)
    story.calls()

    for ping in seen * 5:
        assert story.loop.run_until_complete(story.host.take_ping(*ping))
        story.wait(5)

    assert len(seen) == 2 and story.calls() == []


def test_an_edit_that_shows_late_arrives_after_a_minute(story):
    story.restart(then=2 * HOUR + 10 * MINUTE)
    story.switches.visibility_delay = 30

    edit(story)
    story.wait(70)

    assert is_fresh(story)


def test_an_idle_base_is_polled_hourly(story):
    story.restart(then=2 * HOUR + 10 * MINUTE)
    story.calls()

    story.wait(10 * HOUR)

    assert len(story.calls()) == 10 + 5  # The payloads, and the schema every second time.


@pytest.mark.parametrize("fault", ["dropped", "disabled"])
def test_when_pings_stop_it_polls_as_usual_until_they_are_back(story, caplog, fault):
    story.restart(then=2 * HOUR + 10 * MINUTE)
    if fault == "dropped":
        story.switches.ping_drop_rate = 1
    else:
        story.base.webhooks.stop_pings()
    edit(story)
    story.wait(HOUR)
    assert is_fresh(story) and caplog.text.count("has changed without a ping") == 1

    edit(story)
    story.wait(5 * MINUTE + 5)
    assert is_fresh(story)

    story.switches.ping_drop_rate = 0
    story.wait(HOUR)
    edit(story)
    story.wait(3)
    assert is_fresh(story)
    story.wait(10 * MINUTE)
    story.calls()
    story.wait(4 * HOUR)
    assert len(story.calls()) <= 4 + 3  # The payloads, and the schema.


def test_a_url_that_leads_nowhere_is_reported_within_minutes(story, caplog):
    story.restart(then=10 * MINUTE)
    story.switches.ping_drop_rate = 1

    edit(story)
    story.wait(11 * MINUTE)

    assert is_fresh(story) and "Check that Airtable can reach --public-url" in caplog.text


def test_restarts_and_a_changed_url_need_no_scan_and_leave_one_webhook_with_pings(story, caplog):
    story.use_pings("")
    story.restart()
    for url in ("https://a.example.com", "https://a.example.com", "https://b.example.com"):
        story.use_pings(url)
        story.restart(then=6 * MINUTE)
        edit(story)
        story.wait(3)
        assert urls(story).count(url) == 1 and is_fresh(story)
    assert "may have missed" not in caplog.text
    story.wait(5 * MINUTE)

    story.use_pings("")
    story.restart(then=6 * MINUTE)
    assert not any(story.items.id in call.path for call in story.calls())
    story.wait(2 * DAY)
    assert list(filter(None, urls(story))) == ["https://b.example.com"]


def test_a_webhook_whose_creation_seemed_to_fail_is_replaced(story):
    def create_and_fail():
        story.base.webhooks.create(
            {"options": {"filters": {"dataTypes": ["tableData"]}}}, story.host.ping_url
        )
        raise refusal(503, "SERVICE_UNAVAILABLE")

    story.on_call(
        create_and_fail, when=lambda call: call.method == "POST" and call.path.endswith("/webhooks")
    )
    story.restart(then=HOUR)
    edit(story)
    story.wait(3)

    assert len(urls(story)) == 1 and is_fresh(story)


def test_a_webhook_of_another_capture_is_left_alone_and_serves_where_no_other_can_be_had(story, caplog):
    filters = {"dataTypes": ["tableData", "tableFields", "tableMetadata"]}
    includes = {"includeCellValuesInFieldIds": "all"}
    story.base.webhooks.create({"options": {"filters": filters, "includes": includes}})
    story.base.permission = "edit"
    story.restart(then=2 * HOUR)
    edit(story)
    story.wait(5 * MINUTE + 5)
    assert is_fresh(story) and "sends no pings" in caplog.text

    story.base.permission = "create"
    story.restart(then=6 * MINUTE)

    assert urls(story) == [None, story.host.ping_url]


def test_someone_typing_all_day_keeps_to_the_pace_of_the_budget(story):
    story.config["advanced"]["monthly_call_budget"] = 3000
    story.restart(then=HOUR)
    story.calls()

    for _ in range(DAY // 30):
        edit(story)
        story.wait(30)
    story.wait(2 * HOUR)

    assert is_fresh(story) and 100 < len(story.calls()) < 3000 / 4 + 2 * 3000 / 26


def test_a_ping_that_comes_while_the_tables_are_being_found_is_followed(story):
    story.host.discovers = True
    story.host.unlisted = list(story.host.bindings)
    story.restart(then=10 * MINUTE + 5)
    story.on_call(5, when=lambda call: call.path.endswith("/meta/bases"))
    story.restart(then=2)

    edit(story)
    story.wait(10)

    assert is_fresh(story)


def test_after_an_outage_it_does_not_wait_for_the_hourly_poll(story):
    story.restart(then=2 * HOUR + 10 * MINUTE)
    ends = story.now() + 40
    story.on_call(refusal(503, "SERVICE_UNAVAILABLE"), when=lambda call: call.time < ends, times=100)

    edit(story)
    story.wait(6 * MINUTE)

    assert is_fresh(story)


def test_a_delete_without_a_ping_just_before_the_hourly_poll_ends_the_trust_in_pings(story):
    story.restart(then=3 * HOUR - 10)
    story.switches.ping_drop_rate = 1
    story.others.delete(max(story.others.records))
    story.wait(2 * MINUTE)

    edit(story)
    story.wait(5 * MINUTE)

    assert is_fresh(story)
