"""Airtable fails in every way it is known to."""

from itertools import pairwise

import pytest

from source_airtable_native.airtable.errors import BadToken
from source_airtable_native.sandbox import Reply, refusal

from .harness.story import HOUR, MINUTE, PLAIN, POLLED, body, is_read


def continues(call):
    return "offset" in body(call)


@pytest.mark.parametrize(
    "fault",
    [
        20,
        ConnectionResetError(),
        Reply(502, b"<html>Bad gateway</html>"),
        Reply(403, b"<html>Blocked by the proxy</html>"),
        Reply(200, b"<html>Sign in to the network</html>"),
        Reply(200, b'{"records": [{"id": "rec'),
        Reply(200, {}),
        refusal(500, "SERVER_ERROR"),
        refusal(422, "LIST_RECORDS_ITERATOR_NOT_AVAILABLE"),
    ],
    ids=repr,
)
def test_all_pages_arrive_once(story, fault):
    table = story.table(PLAIN, 450)
    story.on_call(fault, when=continues, skip=1)
    story.capture(table)

    assert [document["_meta"]["op"] for document in story.sent(table)] == ["c"] * 450
    story.assert_exact(table)


def test_retry_after_is_honoured(story):
    table = story.table(PLAIN, 150)
    story.on_call(Reply(503, {"error": {"type": "RETRIABLE_ERROR"}}, {"retry-after": "40"}), when=continues)
    story.capture(table)

    refused, retried = [call for call in story.calls() if continues(call)]
    assert retried.time - refused.time >= 40


def test_a_scan_that_fails_midway_deletes_nothing_and_is_tried_again(story, caplog):
    story.lift_budget()
    table = story.table(PLAIN, 1000)
    story.capture(table)
    assert len(story.sent(table)) == len(table.records)
    story.calls()

    story.on_call(refusal(500, "SERVER_ERROR"), skip=3, times=10**6)
    story.wait(HOUR)
    assert story.sent(table) == []
    assert "is waiting. Can't reach Airtable" in caplog.text
    assert len(story.calls()) < 40

    story.sandbox.faults.clear()
    table.create({})
    story.wait(15 * MINUTE)
    story.assert_exact(table)


def test_a_record_that_a_walk_skips_is_not_deleted(story):
    table = story.table(PLAIN, 300)
    story.capture(table)
    assert len(story.sent(table)) == len(table.records)

    story.switches.skip_rate = 0.1
    story.wait(HOUR)

    assert story.sent(table) == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Reply(200, {"records": [], "offset": "itr1/rec1"}), "same page offset twice"),
        (refusal(422, "LIST_RECORDS_ITERATOR_NOT_AVAILABLE"), "keeps losing its place"),
        (refusal(404, "NOT_FOUND"), "data.records:read"),
    ],
)
def test_a_walk_that_cannot_end_is_an_error_and_not_a_loop(story, caplog, fault, words):
    table = story.table(PLAIN, 150)
    story.on_call(fault, when=continues, times=10**6)
    story.capture(table)

    assert words in caplog.text
    assert len(story.calls()) < 15


def test_a_429_pauses_that_base_alone(story):
    limited = story.table(PLAIN, 1000)
    free = story.table(PLAIN, 1000, base=story.sandbox.add_base("Other"))
    story.on_call(
        refusal(429, "RATE_LIMIT_REACHED"), when=lambda c: continues(c) and c.base_id == story.base.id
    )
    story.bind(limited, free)
    story.publish(then=25)
    story.assert_exact(free)

    story.wait(MINUTE)
    story.assert_exact(limited)
    calls = [call for call in story.calls() if call.base_id == story.base.id]
    assert [b.time - a.time > 30 for a, b in pairwise(calls) if a.status == 429] == [True]


def test_a_load_finishes_beside_another_client_with_few_penalties(story):
    table = story.table(PLAIN, 10_000)
    story.bind(table)
    story.host.publish()
    story.switches.other_client_rate = 3
    story.restart(then=4 * MINUTE)

    story.assert_exact(table)
    assert len([call for call in story.calls() if call.status == 429]) <= 3


def test_the_monthly_cap_is_named_and_tried_hourly(story, caplog):
    story.lift_budget()
    tables = [story.table(POLLED, 1, name) for name in "ABC"]
    story.capture(*tables)
    story.calls()

    story.switches.monthly_cap_reached = True
    tables[0].create({})
    story.wait(6 * HOUR)
    assert "monthly cap" in caplog.text
    assert 6 <= len([call for call in story.calls() if is_read(call)]) <= 18

    story.switches.monthly_cap_reached = False
    story.wait(HOUR + MINUTE)
    story.assert_exact(*tables)


def test_a_revoked_token_ends_the_capture(story):
    story.capture(story.table())
    story.sandbox.tokens.clear()

    with pytest.raises(BadToken, match="create a new one"):
        story.wait(5 * MINUTE)
