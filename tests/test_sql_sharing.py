"""`sync` is a good guest in a database: behind a pooler, through outages, and beside other users."""

import os
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest

from source_airtable_native.destinations.sql import postgres_connection
from source_airtable_native.destinations.tabular.layout import Layout

from .harness.cluster import Cluster
from .harness.network import Network, with_port
from .harness.story import HOUR, MINUTE, PLAIN, Story, is_read, rows
from .harness.sync_host import query

psycopg = pytest.importorskip("psycopg")

EVERYTHING = ("--history", "--child-tables", "--soft-deletes")


@pytest.fixture
def pooled(postgres):
    if not (port := os.environ.get("TEST_PGBOUNCER_PORT")):
        pytest.skip("PgBouncer: run .ci/run")
    return with_port(postgres, port)


@pytest.fixture
def cluster():
    if not (programs := os.environ.get("TEST_POSTGRES_BIN")):
        pytest.skip("A PostgreSQL server to restart: run .ci/run")
    with closing(Cluster(programs)) as cluster:
        yield cluster


@pytest.fixture
def network(postgres):
    with closing(Network(postgres)) as network:
        yield network


@contextmanager
def syncing(url, count=3):
    with closing(Story(database=url)) as story:
        story.token.scopes.add("webhook:manage")
        story.host.layout = Layout(history=True)
        table = story.table(PLAIN, count)
        story.capture(table)
        yield story, table


def test_everything_works_behind_a_transaction_pooler(served, postgres, pooled):
    table = served.base.add_table("Items", PLAIN | {"Tags": "multipleSelects"})
    served.catalog()
    served.env["SYNC_URL"] = pooled
    with psycopg.connect(pooled) as first, psycopg.connect(pooled) as second:  # Fills the pool.
        first.execute("SELECT 1")
        second.execute("SELECT 1")

    for run in range(1, 4):
        table.create_many([{"Tags": ["a"]}] * 700)
        served.run("sync", "--once", *EVERYTHING)
        assert len(query(postgres, "SELECT 1 FROM shop__items__history")) == 700 * run
    for command in (["verify"], ["status"], ["export", "out"], ["dbt-sources"]):
        served.run(*command)

    assert (
        query(pooled, "SELECT * FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()") == []
    )
    assert query(pooled, "SELECT * FROM pg_prepared_statements") == []
    assert query(pooled, "SHOW lock_timeout") == [{"lock_timeout": "0"}]


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_running_sync_waits_for_a_restart_without_calling_airtable(cluster, caplog, mode):
    with syncing(cluster.url) as (story, table):
        cluster.stop(mode)
        table.create({})
        story.wait(10 * MINUTE)
        story.calls()
        story.wait(20 * MINUTE)
        assert story.calls() == [] and "Waiting for the database" in caplog.text

        cluster.start()
        story.wait(10 * MINUTE)

        story.assert_exact(table)


def test_a_single_run_gives_up_on_a_database_that_stays_away(cluster):
    with closing(Story(database=cluster.url)) as story:
        story.host.every = HOUR
        story.bind(story.table(PLAIN, 3))
        story.on_call(cluster.stop)
        story.restart(then=2 * MINUTE)

    (error,) = story.host.reports
    assert error.temporary and "Nothing is lost" in str(error)


@pytest.mark.parametrize("mishap", ["cut", "freeze"])
def test_a_running_sync_goes_on_after_a_cut_or_frozen_connection(network, monkeypatch, mishap):
    monkeypatch.setattr(postgres_connection, "PATIENCE", 0.3)
    with syncing(network.url) as (story, table):
        getattr(network, mishap)()
        table.create({})
        story.wait(6 * MINUTE)

        story.assert_exact(table)


def test_a_slow_statement_is_not_taken_for_a_frozen_connection(postgres, monkeypatch):
    monkeypatch.setattr(postgres_connection, "PATIENCE", 0.3)
    with syncing(postgres) as (story, table):
        body = "BEGIN PERFORM pg_sleep(1); RETURN NEW; END"
        query(postgres, f"CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
        query(
            postgres, "CREATE TRIGGER slow BEFORE INSERT ON shop__items FOR EACH ROW EXECUTE FUNCTION slow()"
        )
        table.create({})
        story.wait(6 * MINUTE)

        story.assert_exact(table)


def test_a_commit_whose_answer_is_lost_is_not_stored_twice(network):
    with syncing(network.url) as (story, table):
        network.loses_answer_to = b"Edited"
        table.update(min(table.records), {"Name": "Edited"})
        story.wait(6 * MINUTE)

        assert network.loses_answer_to is None
        assert len(query(network.url, "SELECT 1 FROM shop__items__history")) == 4
        assert story.host.verify().equal


def test_a_writer_that_has_been_replaced_stores_nothing_more(postgres):
    with syncing(postgres) as (story, table):
        query(postgres, "UPDATE _airtable_writers SET holder = 'another', renewed_at = now()")
        table.create({})
        stop = threading.Event()

        def keep_alive():
            while not stop.wait(0.1):
                query(postgres, "UPDATE _airtable_writers SET renewed_at = now()")

        threading.Thread(target=keep_alive, daemon=True).start()
        with pytest.raises(Exception, match="Another `sync` is writing"):
            story.wait(6 * MINUTE)
        stop.set()

        assert len(story.copy(table)) == 3


def test_a_running_sync_starts_over_when_its_database_is_wiped(database, tmp_path):
    with syncing(database) as (story, table):
        if database.startswith("sqlite"):
            (tmp_path / "airtable.db").unlink()
        else:
            query(database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")

        story.wait(10 * MINUTE)

        story.assert_exact(table)


def test_a_new_field_waits_for_a_report_and_holds_up_no_reader_and_no_other_table(served, postgres):
    held, other = (served.base.add_table(name, PLAIN) for name in ("Held", "Other"))
    served.catalog()
    served.run("sync", "--once", "--to", postgres)
    held.add_field("New")
    other.create({})
    stop = threading.Event()
    failures = []

    def read():
        with psycopg.connect(postgres, autocommit=True, options="-c lock_timeout=2s") as reader:
            while not stop.wait(0.01):
                try:
                    reader.execute("SELECT * FROM shop__held", prepare=False)
                except psycopg.Error as error:
                    failures.append(error)

    with psycopg.connect(postgres) as report:
        report.execute("SELECT * FROM shop__held")
        reader = threading.Thread(target=read)
        reader.start()
        said = served.run("sync", "--once", "--to", postgres, code=75).stderr
        stop.set()
        reader.join()
        report.execute("SELECT * FROM shop__other")

    assert "Updated Shop/Other" in said and "is busy" in said and failures == []
    served.run("sync", "--once", "--to", postgres)
    query(postgres, "SELECT new FROM shop__held")


OBSTACLES = {
    "not null": "ALTER TABLE shop__odd ADD COLUMN mine TEXT NOT NULL",
    "unique": "CREATE UNIQUE INDEX ON shop__odd (qty)",
    "foreign key": "CREATE TABLE known (name TEXT UNIQUE); "
    "ALTER TABLE shop__odd ADD FOREIGN KEY (name) REFERENCES known (name)",
    "narrowed type": "ALTER TABLE shop__odd ALTER COLUMN name TYPE varchar(1)",
    "another type": "ALTER TABLE shop__odd ALTER COLUMN name TYPE integer USING NULL",
    "trigger": "CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql "
    "AS 'BEGIN RAISE EXCEPTION ''no''; END'; "
    "CREATE TRIGGER no BEFORE INSERT ON shop__odd__history FOR EACH ROW EXECUTE FUNCTION no()",
    "index too large": "CREATE INDEX ON shop__odd (name)",
    "row too wide": "SELECT 1",
    "too many columns": "SELECT 1",
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_whatever_stops_one_tables_write_stops_no_other(postgres, obstacle):
    with closing(Story(database=postgres)) as story:
        odd, other = story.table(PLAIN, name="Odd"), story.table(PLAIN, name="Other")
        story.host.layout = Layout(history=True)
        story.capture(odd, other)
        query(postgres, OBSTACLES[obstacle])
        more = [
            odd.add_field(f"Text {n}")
            for n in range({"row too wide": 450, "too many columns": 1600}.get(obstacle, 0))
        ]
        odd.create_many(
            [{"Name": story.dice.randbytes(3000).hex(), "Qty": 1} | dict.fromkeys(more, "x" * 22)] * 2
        )
        other.create_many(rows(2))

        story.wait(20 * MINUTE)

        story.assert_exact(other)
        problems = query(postgres, "SELECT problem FROM _airtable_status ORDER BY sql_table")
        assert "refuses its rows" in problems[0]["problem"] and problems[1]["problem"] is None


@pytest.mark.parametrize("feed", ["auto", "off"])
def test_an_idle_run_makes_under_100_round_trips(served, network, feed):
    for number in range(20):
        table = served.base.add_table(f"Table {number}", PLAIN | {"Files": "multipleAttachments"})
        table.create_many(rows(60))
    served.config["advanced"]["change_feed"] = feed
    served.catalog()
    served.run("sync", "--once", "--to", network.url, *EVERYTHING)
    network.round_trips = 0

    served.run("sync", "--once", "--to", network.url)

    assert 0 < network.round_trips < 100


def test_history_does_not_scan_its_table_for_each_record_after_a_small_table_is_analysed(postgres):
    with syncing(postgres) as (story, table):
        query(postgres, "ANALYZE")
        table.create_many(rows(5000))
        story.wait(10 * MINUTE)
        story.assert_exact(table)

    time.sleep(0.2)  # A backend reports its counts as it ends.
    (read,) = query(postgres, "SELECT sum(seq_tup_read) AS rows FROM pg_stat_user_tables")
    assert read["rows"] < 150 * 5000


def test_after_a_single_run_the_sqlite_file_can_be_read_without_the_right_to_write(served):
    served.base.add_table("Items", PLAIN).create({})
    served.catalog()

    served.run("sync", "--once")

    # Reading a file with a write-ahead log would have to create two more beside it.
    with closing(sqlite3.connect(f"file:{served.folder}/airtable.db?mode=ro", uri=True)) as reader:
        assert reader.execute("SELECT count(*) FROM shop__items").fetchone() == (1,)
        assert [path.name for path in served.folder.glob("airtable.db-*")] == []


@pytest.mark.parametrize("every", [None, HOUR])
def test_a_database_that_is_deleted_again_and_again_is_loaded_at_growing_pauses(tmp_path, every):
    file = tmp_path / "airtable.db"
    with closing(Story(database=f"sqlite:///{file}")) as story:
        table = story.table(PLAIN, 3)
        story.host.every = every
        story.bind(table)
        story.on_call(lambda: [each.unlink() for each in tmp_path.glob("airtable.db*")], times=10**6)

        story.restart(then=HOUR / 2)

        assert 3 < sum(map(is_read, story.calls())) < 15
        assert not every or "That keeps happening" in str(story.host.reports[0])
        story.sandbox.faults.clear()
        story.wait(HOUR)
        story.assert_exact(table)
