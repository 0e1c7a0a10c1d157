"""How the results and the errors of formula fields travel in payloads."""

import pytest

from .fields import NUMBER, TEXT

FORMULAS = {
    "Ratio": "{Top} / {Bottom}",
    "Label": '{Pattern} & ""',
    "Match": 'IF(REGEX_MATCH("a", {Pattern} & "|b"), 1, 2)',
}
START = {"Top": 6, "Bottom": 4, "Pattern": "a"}
ERRORS = {
    "Infinity": ("Ratio", {"Bottom": 0}, {"specialValue": "Infinity"}),
    "NaN": ("Ratio", {"Top": 0, "Bottom": 0}, {"specialValue": "NaN"}),
    "#ERROR!": ("Match", {"Pattern": "("}, {"error": "#ERROR!"}),
}


@pytest.fixture(scope="module")
def table(scratch):
    table = scratch.table("formulas", {"Note": TEXT, "Top": NUMBER, "Bottom": NUMBER, "Pattern": TEXT})
    for name, formula in FORMULAS.items():
        table.offer_field(name, {"type": "formula", "options": {"formula": formula}})
    for name in FORMULAS:
        table.require(name)
    return table


@pytest.fixture(scope="module")
def edited(table, feed):
    """The id and the REST cells of a record after an edit that changes Ratio and empties Label."""
    (record_id,) = table.create(START)
    table.update({record_id: {"Top": 10, "Pattern": None}})
    return record_id, table.cells(record_id)


@pytest.fixture(scope="module")
def failing(table, feed):
    """For each error, the REST form of a record that got it in one edit and kept it in the next."""
    ids = dict(zip(ERRORS, table.create(*[START] * len(ERRORS)), strict=True))
    table.update({ids[error]: edit for error, (_, edit, _) in ERRORS.items()})
    table.update({record_id: {"Note": "edited"} for record_id in ids.values()})
    records = table.read()
    return {error: records[record_id] for error, record_id in ids.items()}


def test_a_created_record_has_the_results_of_its_formulas(table, feed, edited):
    record_id, _ = edited

    cells = feed.created(table, record_id).cells

    assert {name: cells.get(name) for name in FORMULAS} == {"Ratio": 1.5, "Label": "a", "Match": 1}


def test_a_recomputed_formula_is_in_current_in_its_rest_form(table, feed, edited):
    record_id, in_rest = edited

    assert feed.changed(table, record_id, "Ratio").cells["Ratio"] == in_rest["Ratio"] == 2.5


def test_a_formula_is_recomputed_in_the_transaction_of_the_edit(table, feed, edited):
    record_id, _ = edited

    edit = feed.changed(table, record_id, "Top").payload
    result = feed.changed(table, record_id, "Ratio").payload

    assert result["baseTransactionNumber"] == edit["baseTransactionNumber"]


def test_a_formula_that_becomes_blank_is_null_in_current_and_absent_in_rest(table, feed, edited):
    record_id, in_rest = edited

    assert feed.changed(table, record_id, "Label").cells["Label"] is None
    assert "Label" not in in_rest


def test_unchanged_holds_the_results_of_formulas(table, feed, failing):
    unchanged = feed.changed(table, failing["NaN"]["id"], "Note").unchanged

    assert (unchanged.get("Label"), unchanged.get("Match")) == ("a", 1)


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_is_an_object_with_one_key_in_rest(failing, error):
    field, _, form = ERRORS[error]

    assert failing[error]["fields"].get(field) == form


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_has_its_rest_form_in_current(table, feed, failing, error):
    field, _, _ = ERRORS[error]
    record = failing[error]

    assert feed.changed(table, record["id"], field).cells[field] == record["fields"][field]


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_has_its_rest_form_in_unchanged(table, feed, failing, error):
    field, _, _ = ERRORS[error]
    record = failing[error]

    assert feed.changed(table, record["id"], "Note").unchanged.get(field) == record["fields"][field]
