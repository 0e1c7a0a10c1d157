"""The promise itself: whatever happens, the destination ends up equal to the source.

For a longer search: HISTORIES=10000 pytest -n auto tests/test_promise.py
"""

import os

import pytest

from .harness.histories import explore, replay
from .harness.warehouses import ALL_WAREHOUSES, DuckDb

HISTORIES = int(os.environ.get("HISTORIES", "100" if ALL_WAREHOUSES else "60"))
WAREHOUSE_HISTORIES = int(os.environ.get("WAREHOUSE_HISTORIES", "10" if ALL_WAREHOUSES else "1"))
PARTS = 10


@pytest.mark.parametrize("part", range(PARTS))
def test_the_destination_equals_the_source(part):
    for seed in range(part, HISTORIES, PARTS):
        failure = explore(seed)
        assert failure is None, failure


@pytest.mark.parametrize("seed", range(WAREHOUSE_HISTORIES))
def test_a_warehouse_equals_the_source(seed):
    failure = explore(seed, DuckDb)
    assert failure is None, failure


def test_a_kill_at_the_moment_that_a_slice_fails_ends_the_capture():
    replay(1986, [("wait", {"span": 22}), ("kill", {"coarse": 45, "fine": 16}), ("hit_cap", {})])


def test_a_silently_renamed_choice_arrives_within_the_hour_at_a_long_interval():
    replay(181, [("rename_choice", {"which": 43, "number": 0})])


def test_a_soft_delete_leaves_no_child_rows_where_someone_has_deleted_their_row():
    edit_row = ("edit_row", {"which": 45, "record": 4, "kind": 50})
    replay(5355, [("check", {}), edit_row, ("delete", {"which": 33, "record": 25})])
