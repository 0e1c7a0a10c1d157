"""Large tables are read in slices, side by side."""

from collections import Counter

import pytest

from .harness.story import HOUR, MINUTE, PLAIN, POLLED, body, is_read
from .harness.workloads import write_as_an_app


def reads(story):
    return [call for call in story.calls() if is_read(call)]


def slice_of(call):
    formula = body(call).get("filterByFormula", "")
    return formula if "REGEX_MATCH" in formula else None


def load(story, count, latency, fields=POLLED):
    story.switches.latency = latency
    table = story.table(fields, count)
    story.capture(table)
    story.wait(2 * MINUTE)
    story.assert_exact(table)
    return reads(story)


@pytest.mark.parametrize(("count", "pages"), [(1, 1), (100, 1), (101, 2), (1000, 10), (1500, 15)])
def test_a_small_table_costs_no_extra_call(story, count, pages):
    assert len(load(story, count, latency=1)) == pages


@pytest.mark.parametrize(("latency", "slices"), [(0.1, 2), (0.6, 4), (1, 6)])
def test_a_large_table_keeps_the_pacer_busy_with_as_few_slices_as_that_takes(story, latency, slices):
    story.config["advanced"]["max_requests_per_second"] = 5
    calls = load(story, 9000, latency)

    assert len({slice_of(call) for call in calls} - {None}) == slices
    assert len(calls) <= 99
    assert len(calls) / (calls[-1].time - calls[0].time) > 4.3
    assert {call.status for call in calls} == {200}


def test_pages_in_random_order_are_sliced_after_a_sample(story):
    story.switches.shuffled = True

    calls = load(story, 20_000, latency=0.6)

    assert any(map(slice_of, calls)) and len(calls) < 230


def test_a_misleading_first_page_costs_calls_but_no_records(story):
    table = story.table(POLLED)
    table.create_many([{}] * 150, [f"rec00{number:012}" for number in range(1, 151)])
    table.create_many([{}] * 3, ["rec00000000000000", "reczzzzzzzzzzzzzz", "recZz000000000000"])
    story.capture(table)

    story.assert_exact(table)


def test_each_slice_finds_its_own_deletes(story):
    story.lift_budget()
    story.switches.latency = 0.6
    table = story.table(PLAIN, 6000)
    story.capture(table)
    for record in table.sorted_ids()[::500] + table.sorted_ids()[-1:]:
        table.delete(record)
    story.switches.skip_rate = 0.01
    story.calls()

    story.wait(15 * MINUTE)

    story.assert_exact(table)
    assert all("filterByFormula" in body(call) for call in reads(story))


@pytest.mark.parametrize("fields", [POLLED, PLAIN])
def test_a_killed_load_resumes_without_its_finished_slices_and_catches_up_with_them(story, fields):
    table = story.table(fields, 30_000)
    story.wait(2 * HOUR)
    story.bind(table)
    story.publish(then=40)
    story.host.kill()
    before = Counter(map(slice_of, reads(story)))
    table.update(min(table.records), {"Qty": -1})

    story.restart()

    after = Counter(map(slice_of, reads(story)))
    assert len(before.keys() - after.keys()) >= 2
    assert after.total() < 220
    assert len(story.sent(table)) == 30_001
    story.assert_exact(table)


@pytest.mark.parametrize(("fields", "feed"), [(POLLED, False), (PLAIN, False), (PLAIN, True)])
def test_an_edit_overtakes_the_load_of_another_table(story, fields, feed):
    story.switches.latency = 0.6
    story.token.scopes |= {"webhook:manage"} if feed else set()
    large, small = story.table(POLLED, 20_000, "Large"), story.table(fields, 5, "Small")
    story.bind(large)
    story.bind(small, interval="PT3S")
    story.publish(then=10)

    for number in range(4):
        small.update(min(small.records), {"Qty": 100 + number})
        story.wait(3 + 2)
        story.assert_exact(small)
    assert len(story.sent(large)) < 20_000


def test_busy_polls_do_not_starve_a_load(story):
    polled = [story.table(POLLED, 1, f"Table {number}") for number in range(12)]
    large = story.table(POLLED, 2000, "Large")
    story.bind(*polled, interval="PT1S")
    story.capture(large)

    story.assert_exact(large)


def test_a_load_uses_four_calls_a_second_and_leaves_the_fifth_to_an_app(story):
    table = story.table(PLAIN, 9000)
    story.bind(table)
    story.host.publish()
    story.restart(then=0)

    writes = write_as_an_app(story, table, every=1)

    calls = [call for call in story.calls() if is_read(call)]
    assert writes == [200] * 25 and {call.status for call in calls} == {200}
    assert 3.8 < len(calls) / (calls[-1].time - calls[0].time) <= 4.1
