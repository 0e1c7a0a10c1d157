import logging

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
