"""Table-driven tests of the logic that does no I/O."""

import asyncio
import copy
import random
import re
from contextlib import closing
from itertools import pairwise

import pytest

from source_airtable_native.airtable.formulas import PREFIXES, id_between
from source_airtable_native.airtable.pacing import Pacer
from source_airtable_native.airtable.schema import Table
from source_airtable_native.destinations.tabular.names import snake_case
from source_airtable_native.engine.pins import find_namesake
from source_airtable_native.engine.privacy.rules import TablePrivacy
from source_airtable_native.engine.state.model import Entry, Position, Scan
from source_airtable_native.engine.state.state import State
from source_airtable_native.engine.table.documents import compare
from source_airtable_native.engine.table.projection import project
from source_airtable_native.settings.durations import format_duration, parse_duration
from source_airtable_native.settings.filters import with_field_ids
from source_airtable_native.settings.models import Resource
from source_airtable_native.settings.resource_id import ResourceId

from .harness.host import check_folding, merge_patch
from .harness.virtual_time import VirtualLoop


@pytest.mark.parametrize("text", ["bases", "tables", "app1/tbl2", "app1/tbl2/comments"])
def test_a_resource_id_reads_back_as_it_is_written(text):
    assert str(ResourceId.parse(text)) == text


@pytest.mark.parametrize("text", ["", "app1", "app1/tbl2/", "Bases", "app1/tbl2/tables", "tbl2/app1"])
def test_other_text_is_no_resource_id(text):
    assert ResourceId.find(text) is None


@pytest.mark.parametrize(
    ("text", "seconds", "shown"),
    [
        ("PT5M", 300, "5m"),
        (" 1h 30m ", 5400, "1h 30m"),
        ("p1dt1s", 86401, "1d"),
        ("0.5s", 0.5, "0s"),
        ("P2W", 1_209_600, "14d"),
    ],
)
def test_durations(text, seconds, shown):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, shown)


@pytest.mark.parametrize(
    ("formula", "pinned"),
    [
        ("{Qty} > 2", "{fld1} > 2"),
        ("AND(Qty, {Other})", "AND({fld1}, {Other})"),
        ('{Qty} = "{Qty}"', '{fld1} = "{Qty}"'),
        ("Qty (1)", "Qty (1)"),
        (r"{a\}b}", "{fld2}"),
    ],
)
def test_names_in_a_filter_become_ids(formula, pinned):
    assert with_field_ids(formula, {"Qty": "fld1", "a}b": "fld2"}.get) == pinned


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("First Name", "first_name"),
        ("firstName", "first_name"),
        ("  a--b ", "a_b"),
        ("किताब", "किताब"),
        ("🎉", ""),
    ],
)
def test_snake_case(text, name):
    assert snake_case(text) == name


@pytest.mark.parametrize(
    ("name", "table_names", "namesake"),
    [
        ("Shop/Staff", ["Staff", "Teams"], "Staff"),
        (" shop / STAFF/tblAAAAAAAAAAAAAA", ["Staff"], "Staff"),
        ("Shop/A/B", ["B", "A/B"], "A/B"),
        ("Shop/Old Staff", ["Staff"], None),
    ],
)
def test_the_table_that_has_taken_a_deleted_ones_name(name, table_names, namesake):
    schema = {f"tbl{n}": Table("app1", f"tbl{n}", each, b"") for n, each in enumerate(table_names)}

    found = find_namesake(name, ResourceId("app1", "tblGone"), schema)

    assert (found and found.name) == namesake


@pytest.mark.parametrize("slices", [2, 7, 60])
def test_slices_divide_all_ids_without_overlap(slices):
    edges = [len(PREFIXES) * index // slices for index in range(slices + 1)]
    patterns = [re.compile(id_between(start, end).split('"')[1]) for start, end in pairwise(edges)]

    assert {sum(bool(pattern.match(prefix)) for pattern in patterns) for prefix in PREFIXES} == {1}


def projection_of(**entry):
    fields = [{"id": "fld1", "name": "A", "type": "number"}, {"id": "fld2", "name": "F", "type": "formula"}]
    table = Table.of("app1", {"id": "tbl1", "name": "T", "fields": fields})
    return project(table, Resource(name="T"), Entry.load(entry, {}), TablePrivacy())


ERROR = {"error": "#ERROR!"}


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        (None, {"fld1": 1}, {"A": 1, "F": None}),
        (None, {"fld2": ERROR}, {"A": None}),
        ({"fld1": 1}, {"fld1": 1}, None),
        ({"fld1": 1}, {}, {"A": None, "F": None}),
        ({"fld1": 1, "fld2": 1}, {"fld1": 1, "fld2": 2}, {"F": 2}),
        ({"fld2": 1}, {"fld2": ERROR}, {"F": None}),
        ({"fld2": ERROR}, {"fld1": 1, "fld2": ERROR}, {"A": 1}),
        ({"fld2": ERROR}, {"fld2": {"specialValue": "NaN"}}, None),
    ],
)
def test_what_a_change_to_a_record_sends(before, after, fields):
    def compared(cells, sent):
        record = {"id": "rec1", "createdTime": "", "fields": cells}
        return compare(record, projection_of(), sent, returning=False, patches=True)

    update = compared(after, None if before is None else compared(before, None)[1])

    assert (update and update[0]["fields"]) == fields


def test_the_merge_patches_of_random_changes_fold_and_add_up_to_the_state():
    dice = random.Random(1)
    resource_id = ResourceId("app1", "tbl1")
    state = State(None)
    entry = state.entries[resource_id] = Entry()
    stored, nulled = {}, set()
    for _ in range(300):
        entry.reading.scan = dice.choice([None, Scan(), Scan(slices=2, done=[1])])
        entry.feed.position = dice.choice([None, Position(hook="ach1", next=dice.randrange(3), at=1)])
        entry.feed.recheck_later = {f"rec{n}": 1.0 for n in dice.sample(range(3), dice.randrange(3))}

        patch = state.take_change(resource_id).as_merge_patch()
        check_folding(patch, nulled)
        merge_patch(stored, patch)

        assert State(copy.deepcopy(stored)).entries[resource_id] == entry


def test_a_call_that_leaves_late_holds_back_the_fifth_after_it():
    async def departures():
        pacer = Pacer(5)
        calls = [await pacer.wait(bulk=False)]
        calls[0].time += 0.15
        calls += [await pacer.wait(bulk=False) for _ in range(5)]
        return [call.time for call in calls]

    with closing(VirtualLoop()) as loop:
        times = loop.run_until_complete(departures())

    assert 1 < times[5] - times[0] < 1.02


def test_a_call_that_is_still_connecting_holds_back_the_fifth_after_it():
    async def departures():
        loop = asyncio.get_running_loop()
        pacer = Pacer(5)
        calls = [await pacer.wait(bulk=False)]
        calls[0].is_under_way = True
        loop.call_later(1.5, lambda: vars(calls[0]).update(time=loop.time(), is_under_way=False))
        calls += [await pacer.wait(bulk=False) for _ in range(5)]
        return [call.time for call in calls]

    with closing(VirtualLoop()) as loop:
        times = loop.run_until_complete(departures())

    assert times[0] >= 1.5 and 1 < times[5] - times[0] < 1.02
