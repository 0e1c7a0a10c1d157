"""Which records Airtable returns for the conditions that the connector puts into `filterByFormula`."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import pytest

from source_airtable_native.airtable import formulas
from source_airtable_native.airtable.formulas import PAGE_SIZE, PREFIXES

from .fields import plain_table, timed_table


@pytest.fixture(scope="module")
def table(scratch):
    return plain_table(scratch)


@pytest.fixture(scope="module")
def ids(table):
    """The ids of all the table's records, of which there are at least ten."""
    table.create(*[{}] * 10)
    return sorted(table.read())


def with_other_case(record_id):
    return "rec" + record_id.removeprefix("rec").swapcase()


def test_an_id_is_rec_and_fourteen_letters_or_digits(ids):
    assert [record_id for record_id in ids if not re.fullmatch("rec[0-9A-Za-z]{14}", record_id)] == []


def test_a_list_of_ids_matches_exactly_those_records(table, ids):
    assert sorted(table.read(formulas.id_in(ids[:3]))) == ids[:3]


def test_a_list_of_a_hundred_ids_is_accepted(table, ids):
    unknown = [f"rec{number:014}" for number in range(PAGE_SIZE - 2)]

    (condition,) = formulas.id_batches([*unknown, *ids[-2:]])

    assert sorted(table.read(condition)) == ids[-2:]


def test_a_deleted_id_in_a_list_is_left_out_without_an_error(table, ids):
    (deleted,) = table.create({})
    table.delete(deleted)

    assert list(table.read(formulas.id_in([deleted, ids[0]]))) == [ids[0]]


def test_a_list_of_ids_heeds_letter_case(table, ids):
    assert table.read(formulas.id_in(map(with_other_case, ids))) == {}


def test_ranges_of_ids_divide_a_table_in_byte_order(table, ids):
    bounds = sorted({0, PREFIXES.index(ids[3][:5]), PREFIXES.index(ids[7][:5]), len(PREFIXES)})

    for start, end in pairwise(bounds):
        expected = [record_id for record_id in ids if record_id[:5] in PREFIXES[start:end]]
        assert sorted(table.read(formulas.id_between(start, end))) == expected


def test_a_range_of_ids_heeds_letter_case(table, ids):
    prefix = next(with_other_case(record_id[:5]) for record_id in ids if not record_id[3:5].isdigit())
    index = PREFIXES.index(prefix)

    matched = table.read(formulas.id_between(index, index + 1))

    assert sorted(matched) == [record_id for record_id in ids if record_id.startswith(prefix)]


@dataclass(frozen=True)
class Timeline:
    """Two records that were created together. One of them was edited five seconds later."""

    untouched: str
    edited: str
    created: float

    @property
    def ids(self):
        return {self.untouched, self.edited}

    @property
    def between(self):
        """A time that lies between the two, however Airtable rounds them."""
        return self.created + 2


@pytest.fixture(scope="module")
def timed(scratch):
    return timed_table(scratch)


@pytest.fixture(scope="module")
def timeline(scratch, timed):
    untouched, edited = timed.create({"Note": "first"}, {"Note": "first"})
    created = datetime.fromisoformat(timed.read()[edited]["createdTime"]).timestamp()
    scratch.wait(5)
    timed.update({edited: {"Note": "second"}})
    return Timeline(untouched, edited, created)


@pytest.fixture(params=["function", "field"])
def modified(request, timed):
    """The expression for a record's modified time, from LAST_MODIFIED_TIME() or from a field."""
    if request.param == "function":
        return formulas.modified_time(None)
    timed.require("Modified")
    return formulas.modified_time(timed.fields["Modified"]["id"])


def test_a_record_that_was_never_edited_counts_as_modified_when_it_was_created(timed, timeline, modified):
    condition = formulas.after(modified, timeline.created - 2)

    assert timed.read(condition).keys() >= timeline.ids


def test_modified_after_a_time_matches_only_the_records_edited_since(timed, timeline, modified):
    condition = formulas.after(modified, timeline.between)

    assert timed.read(condition).keys() & timeline.ids == {timeline.edited}


def test_modified_before_a_time_matches_only_the_records_not_edited_since(timed, timeline, modified):
    condition = formulas.before(modified, timeline.between)

    assert timed.read(condition).keys() & timeline.ids == {timeline.untouched}


def test_windows_of_time_and_ids_combine_with_and_and_or(timed, timeline, modified):
    window = formulas.all_of(
        formulas.after(modified, timeline.created - 2),
        formulas.before(modified, timeline.between),
    )
    either = formulas.any_of(window, formulas.after(modified, timeline.created + 3600))

    condition = formulas.all_of(either, formulas.id_in([timeline.untouched, timeline.edited]))

    assert list(timed.read(condition)) == [timeline.untouched]
