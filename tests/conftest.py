import logging
import os
from contextlib import closing

import pytest
from syrupy.extensions.json import JSONSnapshotExtension

pytest.register_assert_rewrite("tests.harness")

from .harness.databases import SERVER, new_postgres  # noqa: E402
from .harness.process import Served  # noqa: E402
from .harness.story import Story  # noqa: E402
from .harness.sync_host import query  # noqa: E402
from .harness.warehouses import ALL_WAREHOUSES, MYSQL, Delta, DuckDb, MariaDb  # noqa: E402

# This is the safety net. The test of telemetry runs without it, and gives dlt an address on loopback.
os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"


@pytest.fixture
def story(caplog):
    caplog.set_level(logging.INFO, "source_airtable_native")
    story = Story()
    yield story
    story.close()


@pytest.fixture
def served(tmp_path):
    served = Served(tmp_path)
    yield served
    served.close()


@pytest.fixture
def snapshot_json(snapshot):
    return snapshot.use_extension(JSONSnapshotExtension)


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    if not SERVER:
        pytest.skip("PostgreSQL: set TEST_POSTGRES_URL to a server's URL, or run .ci/run")
    with new_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/airtable.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres")
    )


@pytest.fixture
def sql_story(database, caplog):
    """A story with the change feed, whose host is `sync`. `sql` queries its database."""
    caplog.set_level(logging.INFO, "source_airtable_native")
    with closing(Story(database=database)) as story:
        story.token.scopes.add("webhook:manage")
        story.sql = lambda sql: query(database, sql)
        yield story


@pytest.fixture(params=[DuckDb, MariaDb, Delta], ids=["duckdb", "mariadb", "delta"])
def warehouse(request, tmp_path):
    if request.param is MariaDb and not MYSQL:
        pytest.skip("MariaDB: set TEST_MYSQL_URL to a server's URL, or run .ci/run")
    if request.param is Delta and not ALL_WAREHOUSES:
        pytest.skip("Delta tables: set ALL_WAREHOUSES=1, or run .ci/run")
    with closing(request.param(tmp_path)) as warehouse:
        yield warehouse
