import logging
import os
import uuid
from urllib.parse import urlsplit

import pytest
from syrupy.extensions.json import JSONSnapshotExtension

pytest.register_assert_rewrite("tests.harness")

from .harness.process import Served  # noqa: E402
from .harness.story import Story  # noqa: E402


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
    if not (server := os.environ.get("TEST_POSTGRES_URL")):
        pytest.skip("PostgreSQL: set TEST_POSTGRES_URL to a server's URL, or run .ci/run")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/airtable.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres")
    )
