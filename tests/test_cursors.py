"""No edit slips between two polls."""

import time

import pytest

from .harness.story import DAY, HOUR, MINUTE, POLLED, body


def test_blank_modified_times(story):
    story.switches.blank_modified_times = True
    table = story.table(POLLED, 2)
    story.capture(table)
    story.wait(2 * HOUR)

    table.create({"Name": "Never edited"})
    story.wait(5 * MINUTE)

    story.assert_exact(table)


def test_an_edit_during_a_long_first_load(story):
    table = story.table(POLLED, 500)
    story.wait(2 * HOUR)
    story.switches.latency = 50
    story.on_call(
        lambda: table.update(min(table.records), {"Qty": -1}), when=lambda call: "offset" in body(call)
    )
    story.capture(table)

    story.wait(15 * MINUTE)

    story.assert_exact(table)


def test_many_edits_in_the_second_of_a_poll_some_stamped_in_the_future(story):
    table = story.table(POLLED, 300)
    story.capture(table, interval="PT1S")
    story.wait(2 * MINUTE)

    for record in list(table.records):
        table.update(record, {"Qty": -1})
        story.wait(0.01)
    story.wait(5)

    story.assert_exact(table)


@pytest.mark.parametrize(("delay", "within"), [(30, 2 * MINUTE), (50 * MINUTE, 62 * MINUTE)])
def test_an_edit_that_becomes_visible_late(story, delay, within):
    table = story.table(POLLED, 3)
    story.capture(table, interval="PT20S")
    story.wait(5 * MINUTE)

    story.switches.visibility_delay = delay
    table.update(min(table.records), {"Qty": -1})
    story.wait(within)

    story.assert_exact(table)


@pytest.fixture
def two_hours_east(monkeypatch):
    monkeypatch.setenv("TZ", "EET-2")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("error", [0, 3 * HOUR, -400 * DAY])
def test_the_hosts_zone_and_clock_do_not_matter(story, two_hours_east, error):
    story.host_clock_error = error
    table = story.table(POLLED, 3)
    story.capture(table)

    table.create({})
    story.wait(5 * MINUTE)
    story.assert_exact(table)

    story.host_clock_error = -DAY
    table.create({})
    story.restart(5 * MINUTE)
    story.assert_exact(table)


def test_the_schedule_is_in_utc(story, two_hours_east):
    table = story.table(POLLED, 3)
    story.capture(table, schedule="0 13 * * *")
    table.delete(min(table.records))

    story.wait(2 * HOUR + 55 * MINUTE)
    assert len(story.copy(table)) == 3
    story.wait(10 * MINUTE)
    story.assert_exact(table)
