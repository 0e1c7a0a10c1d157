"""The pure decisions: how a table is read, and what a sync does next."""

from dataclasses import replace
from itertools import product

import pytest

from source_airtable_native.airtable.schema import Field
from source_airtable_native.engine.read_mode import ReadMode, ScanReason
from source_airtable_native.engine.table.strategy import (
    Action,
    CursorField,
    Facts,
    choose_mode,
    find_cursor_field,
    next_step,
)
from source_airtable_native.settings.models import Resource

FEED = Facts(ReadMode.FEED, feed_is_current=True)
FEED_DOWN = Facts(ReadMode.FEED)
POLL = Facts(ReadMode.POLL)
FULL_REFRESH = Facts(ReadMode.FULL_REFRESH)
HALF_DONE = {"has_unfinished_scan": True, "has_finished_slices": True}


def steps_of_a_sync(facts):
    steps = []
    while (step := next_step(facts)).action is not Action.DONE:
        steps.append((step.reason or step.action).name)
        assert len(steps) < 5, "the sync never ends"
        facts = replace(facts, taken=facts.taken | {step.action})
        if step.action is Action.RESUME:
            facts = replace(facts, has_unfinished_scan=False, has_finished_slices=False)
    return steps


@pytest.mark.parametrize(
    ("facts", "steps"),
    [
        (FEED, ["FETCH"]),
        (FEED_DOWN, ["POLL"]),
        (POLL, ["POLL"]),
        (FULL_REFRESH, ["FULL_REFRESH"]),
        (replace(FEED, owes_look_back=True), ["FETCH", "POLL"]),
        (replace(FEED, scan_beats_fetch=True), ["MANY_CHANGES"]),
        (replace(FEED, schedule_is_due=True), ["SCHEDULE"]),
        (replace(POLL, schedule_is_due=True), ["SCHEDULE"]),
        (replace(POLL, has_unfinished_scan=True), ["UNFINISHED"]),
        (replace(FEED, **HALF_DONE), ["RESUME", "FETCH"]),
        (replace(FULL_REFRESH, **HALF_DONE), ["RESUME", "POLL"]),
        (replace(POLL, schedule_is_due=True, **HALF_DONE), ["RESUME", "SCHEDULE"]),
        (replace(FEED, has_feed_gap=True, **HALF_DONE), ["FEED_GAP"]),
        (replace(FEED, has_feed_gap=True, affords_scan=False), ["FETCH", "POLL"]),
        (replace(FEED, has_feed_gap=True, schedule_is_due=True), ["FEED_GAP"]),
        (replace(POLL, scan_request=ScanReason.FIELDS_CHANGED, affords_scan=False), ["POLL"]),
        (replace(POLL, scan_request=ScanReason.FIRST_LOAD, affords_scan=False), ["FIRST_LOAD"]),
        (replace(FULL_REFRESH, affords_scan=False), ["POLL"]),
        (replace(FEED, affords_scan=False, **HALF_DONE), ["FETCH"]),
        (replace(FEED, affords_scan=False, scan_beats_fetch=True), ["MANY_CHANGES"]),
        (replace(POLL, affords_scan=False, schedule_is_due=True), ["POLL"]),
        (
            replace(POLL, scan_request=ScanReason.MANY_CHANGES, taken=frozenset({Action.POLL})),
            ["MANY_CHANGES"],
        ),
    ],
)
def test_the_steps_of_a_sync(facts, steps):
    assert steps_of_a_sync(facts) == steps


def test_every_sync_reads_something_and_ends():
    flags = ["schedule_is_due", "feed_is_current", "scan_beats_fetch", "owes_look_back", *HALF_DONE]
    for mode, *values in product(ReadMode, *[(False, True)] * len(flags)):
        assert steps_of_a_sync(Facts(mode, **dict(zip(flags, values, strict=True))))


@pytest.mark.parametrize(
    ("settings", "cursor_id", "has_feed", "mode"),
    [
        ({}, None, True, ReadMode.FEED),
        ({}, "fld1", True, ReadMode.FEED),
        ({}, "fld1", False, ReadMode.POLL),
        ({}, None, False, ReadMode.FULL_REFRESH),
        ({"sync_mode": "incremental"}, None, False, ReadMode.POLL),
        ({"sync_mode": "full_refresh"}, "fld1", True, ReadMode.FULL_REFRESH),
        ({"max_records": 5}, "fld1", True, ReadMode.FULL_REFRESH),
        ({"sort": [{"field": "Qty"}]}, "fld1", True, ReadMode.FULL_REFRESH),
    ],
)
def test_the_read_mode(settings, cursor_id, has_feed, mode):
    assert choose_mode(Resource(name="A/B", **settings), CursorField(cursor_id, ""), has_feed).mode is mode


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"result": {"type": "dateTime"}}, "shows what changed"),
        ({"result": {"type": "dateTime"}, "referencedFieldIds": ["fld2"]}, "watches only some fields"),
        ({"result": {"type": "date"}}, "not the time"),
        ({"result": {"type": "dateTime"}, "isValid": False}, "not valid"),
        ({"result": None}, "not valid"),
    ],
)
def test_the_cursor_field(options, words):
    cursor = find_cursor_field([Field("fld1", "Modified", "lastModifiedTime", options)])

    assert words in cursor.why
    assert (cursor.id == "fld1") == (words == "shows what changed")
