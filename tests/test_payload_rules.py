"""The pure rules by which a payload's cells are converted, merged, compared and trusted."""

import pytest

from source_airtable_native.airtable.payload_cells import shape_of, to_rest
from source_airtable_native.airtable.payloads import Payload, RecordChange
from source_airtable_native.airtable.schema import Field
from source_airtable_native.engine.feed.trust import Kind, Trust
from source_airtable_native.engine.feed.versions import merged
from source_airtable_native.engine.state.created_time import created_time_of, digests_of, with_created_time
from source_airtable_native.engine.table.payload_records import LISTED, cells_of, judge

CHOICE = {"id": "sel1", "name": "Won", "color": "red"}
PERSON = {"id": "usr1", "email": "a@example.com"}
FILE = {"id": "att1", "url": "https://example.com/1", "size": 1}


def field(field_type, result=None):
    return Field("fld", "Field", field_type, {"result": {"type": result}} if result else {})


def lookup(**entries):
    return {"linkedRecordIds": list(entries), "valuesByLinkedRecordId": dict(sorted(entries.items()))}


@pytest.mark.parametrize(
    ("of", "in_payload", "in_rest"),
    [
        (field("number"), 0, 0),
        (field("singleLineText"), "", None),
        (field("checkbox"), False, None),
        (field("checkbox"), True, True),
        (field("singleSelect"), CHOICE, "Won"),
        (field("externalSyncSource"), CHOICE, "Won"),
        (field("multipleSelects"), [CHOICE], ["Won"]),
        (field("multipleSelects"), [], None),
        (field("multipleRecordLinks"), [{"id": "rec1", "name": "One"}], ["rec1"]),
        (field("createdBy"), PERSON | {"permissionLevel": "edit", "profilePicUrl": "x"}, PERSON),
        (field("multipleAttachments"), [FILE], [FILE]),
        (field("formula", "singleSelect"), {"error": "#ERROR!"}, {"error": "#ERROR!"}),
        (field("multipleLookupValues", "number"), lookup(z=1, a=[2, 3], m=None), [1, 2, 3, None]),
        (field("multipleLookupValues", "multipleSelects"), lookup(a=[CHOICE], b=[]), ["Won"]),
        (field("multipleLookupValues", "number"), lookup(a=lookup(c=1, b=2)), [1, 2]),
        (field("multipleLookupValues", "number"), lookup(), None),
        (field("multipleLookupValues"), {"linkedRecordIds": 1}, {"linkedRecordIds": 1}),
        (field("aNewType"), {"id": "x", "name": "y"}, {"id": "x", "name": "y"}),
    ],
)
def test_a_cell_is_converted_to_its_rest_form(of, in_payload, in_rest):
    assert to_rest(of, in_payload) == in_rest


@pytest.mark.parametrize(
    ("one", "other", "is_computed", "are_alike"),
    [
        (1, 2.5, True, True),
        (1, True, False, False),
        ("a", "#12", False, True),
        ("a", "#12", True, False),
        ("NaN", "#ERROR!", True, True),
        ("#7", "#ERROR!", True, False),
        ("#7", "#REF!", True, False),
        ("a", ["a"], True, False),
        (["a"], ["a", "b"], False, False),
        (["a", "b"], ["a", "b", "c"], False, True),
        (["a", "b"], ["a", None], True, False),
        (CHOICE, {"id": "sel2", "name": "New"}, False, False),
        (lookup(a=1, b=2), lookup(c=3, d=4), True, True),
        (lookup(a=1), lookup(a=[1]), True, False),
        (lookup(a=1, b=2), lookup(a=1, b=None), True, False),
    ],
)
def test_values_have_one_shape_only_if_they_must_convert_alike(one, other, is_computed, are_alike):
    assert (shape_of(one, is_computed) == shape_of(other, is_computed)) == are_alike


def version(*pieces, settled=0):
    """Each piece is a transaction's number, its `current` and its `unchanged`."""
    result = None
    for transaction, current, unchanged in pieces:
        change = RecordChange(current, unchanged)
        result = merged(result, change, Payload(transaction=transaction), settled=settled, size=1)
    return result


@pytest.mark.parametrize(
    ("pieces", "settled", "cells", "is_whole"),
    [
        ([(5, {"a": 2}, {"b": 1}), (6, {"b": 3}, {})], 0, {"b": 3}, True),
        ([(5, {"a": 2}, {"b": 1}), (5, {"b": 4}, {"a": 1})], 0, {"a": 2, "b": 4}, True),
        ([(5, {"a": None}, {}), (5, {"b": 4}, {"a": 1})], 0, {"a": None, "b": 4}, True),
        ([(5, {"b": 4}, {"a": 1})], 5, {"a": 1, "b": 4}, False),
        ([(5, {"b": 4}, {"a": 1}), (6, {"a": 3}, {"b": 4})], 5, {"a": 3, "b": 4}, True),
        ([(6, {"a": 1}, {}), (5, {"a": 2}, {})], 0, {"a": 2}, False),
        ([(0, {"a": 1}, {})], 0, {"a": 1}, False),
    ],
)
def test_the_pieces_of_a_transaction_are_merged_and_a_later_one_replaces_them(
    pieces, settled, cells, is_whole
):
    result = version(*pieces, settled=settled)

    assert (result.unchanged | result.current, result.is_whole) == (cells, is_whole)


@pytest.mark.parametrize(
    ("of", "current", "unchanged", "read", "needed", "agreed", "disagreed"),
    [
        (field("number"), {"fld": 1}, {}, 1, ["number"], {"number"}, set()),
        (field("number"), {"fld": 1}, {}, 1.0, ["number"], set(), {"number"}),
        (field("number"), {}, {"fld": 1}, 1, ["number"], {"number", LISTED}, set()),
        (field("number"), {}, {}, None, [LISTED], set(), set()),
        (field("number"), {}, {}, 1, [LISTED], set(), {LISTED}),
        (field("number"), {"fld": None}, {}, None, ["null"], {"null"}, set()),
        (field("count"), {"fld": None}, {}, {"error": "x"}, ["null", "emptied"], set(), {"null", "emptied"}),
        (field("richText"), {"fld": "a"}, {}, "a\n", ["text"], set(), {"text"}),
        (
            field("multipleAttachments"),
            {"fld": [FILE]},
            {},
            [FILE | {"url": "new", "location": "x"}],
            ["[{id, size, url}]"],
            {"[{id, size, url}]"},
            set(),
        ),
    ],
)
def test_what_a_cell_needs_and_what_a_fetch_proves(of, current, unchanged, read, needed, agreed, disagreed):
    (cell,) = cells_of(version((1, current, unchanged)), [of], known_empty=())

    verdict = judge([cell], {} if read is None else {"fld": read}, clock_fields=())

    assert list(cell.shapes) == needed
    assert {kind.shape for kind in verdict.agreed} == agreed
    assert {kind.shape for kind in verdict.disagreed} == disagreed


def test_a_field_that_no_record_fills_needs_no_trust_and_a_clock_proves_nothing():
    (empty,) = cells_of(version((1, {}, {})), [field("number")], known_empty={"fld"})
    clock = cells_of(version((1, {"fld": 1}, {})), [field("formula")], known_empty=())

    assert empty.shapes == () and not judge(clock, {"fld": 2}, clock_fields={"fld"}).disagreed


@pytest.mark.parametrize(
    ("history", "is_trusted"),
    [
        ("++", False),
        ("+++", True),
        ("+++-" + "+" * 99, False),
        ("+++-" + "+" * 100, True),
        ("+++?++", False),
        ("+++?+++", True),
        ("-?+++", False),
    ],
)
def test_trust_takes_three_agreements_and_a_hundred_after_a_disagreement(history, is_trusted):
    kind = Kind("number", "number")
    trust = Trust({})
    events = {
        "+": trust.note_agreement,
        "-": trust.note_disagreement,
        "?": lambda _: trust.start_over({"number"}),
    }

    for event in history:
        events[event]([kind])

    assert trust.trusts(kind) == is_trusted


@pytest.mark.parametrize(
    ("created_time", "is_kept"),
    [
        ("2026-01-05T10:00:07.000Z", True),
        ("1970-01-01T00:00:00.000Z", True),
        ("2105-12-31T23:59:59.000Z", True),
        ("2026-01-05T10:00:07.120Z", False),
        ("2026-01-05T10:00:07Z", False),
        ("1969-12-31T23:59:59.000Z", False),
        ("", False),
    ],
)
def test_the_ledger_keeps_a_created_time_exactly_or_not_at_all(created_time, is_kept):
    value = with_created_time("0123456789abcdef", created_time)

    assert digests_of(value) == "0123456789abcdef" and len(value) <= 16 + 7
    assert created_time_of(value) == (created_time if is_kept else "")
