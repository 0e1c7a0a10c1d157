"""How a webhook is listed, and how its payloads are paged."""

import pytest

from .feed import OPTIONS
from .fields import plain_table


@pytest.fixture(scope="module")
def payloads(scratch, feed):
    """All payloads of a new webhook, after three writes."""
    table = plain_table(scratch)
    (record_id,) = table.create({})
    table.update({record_id: {"Note": "edited"}})
    table.delete(record_id)
    feed.destroyed(table, record_id)
    return feed.page()["payloads"]


@pytest.fixture(scope="module")
def listed(scratch, feed, payloads):
    webhooks = scratch.api.get(scratch.base.urls.webhooks)["webhooks"]
    return next(webhook for webhook in webhooks if webhook["id"] == feed.id)


def test_the_cursor_starts_at_one_and_reading_does_not_use_payloads_up(feed, payloads):
    assert len(payloads) >= 3
    assert feed.page(cursor=1)["payloads"] == payloads


def test_a_page_starts_at_its_cursor_and_returns_the_number_of_the_next_payload(feed, payloads):
    page = feed.page(cursor=2)

    assert page["payloads"] == payloads[1:]
    assert page["cursor"] == len(payloads) + 1


def test_limit_shortens_a_page_which_then_says_that_there_is_more(feed, payloads):
    page = feed.page(cursor=2, limit=1)

    assert page["payloads"] == [payloads[1]]
    assert (page["cursor"], page["mightHaveMore"]) == (3, True)


def test_with_nothing_new_the_cursor_is_echoed(feed, payloads):
    end = len(payloads) + 1

    page = feed.page(cursor=end)

    assert (page["payloads"], page["cursor"], page["mightHaveMore"]) == ([], end, False)


def test_a_listed_webhook_has_the_number_of_its_next_payload(listed, payloads):
    assert listed["cursorForNextPayload"] == len(payloads) + 1


def test_a_listed_webhook_is_enabled_and_has_the_options_that_it_was_given(listed):
    options = listed["specification"]["options"]

    assert listed["isHookEnabled"]
    assert list(options["filters"]) == ["dataTypes"]
    assert sorted(options["filters"]["dataTypes"]) == OPTIONS["filters"]["dataTypes"]
    assert {key: value for key, value in options["includes"].items() if value} == OPTIONS["includes"]
