"""Errors reach the parent of a worker process whole."""

import pickle

import pytest

from source_airtable_native.errors import DestinationError, Failure, SettingsError, TablesFailed


def tables_failed():
    return TablesFailed([Failure("one", "Shop/Items", SettingsError("The table is gone."))])


@pytest.mark.parametrize(
    "error",
    [SettingsError("One.", "Two."), DestinationError("The disk is full."), tables_failed()],
)
def test_an_error_survives_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert type(copy) is type(error)
    assert str(copy) == str(error)
    assert copy.temporary == error.temporary


def test_the_failures_of_tables_survive_pickling():
    [failure] = pickle.loads(pickle.dumps(tables_failed())).failures
    assert failure.name == "Shop/Items"
    assert list(failure.error.problems) == ["The table is gone."]
