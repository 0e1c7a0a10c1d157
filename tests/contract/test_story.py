"""The commands follow the base through its change feed, and end with a copy that `verify` accepts."""

import json
import os

from ..harness.forked import run_forked
from ..harness.sync_host import query
from .fields import typed_table, typed_values


def write_catalog(scratch, folder):
    """Captures every table of the base, and no other base. The relay sets the pace."""
    config = {
        "credentials": {"access_token": scratch.relay.key},
        "bases": [scratch.base.id],
        "advanced": {"api_base_url": scratch.relay.url, "max_requests_per_second": 1000},
    }
    catalog = {"captures": {"acmeCo/airtable": {"endpoint": {"connector": {"config": config}}}}}
    (folder / "acmeCapture.yaml").write_text(json.dumps(catalog))


def test_sync_follows_creates_edits_and_deletes_through_the_feed_and_verify_agrees(scratch, tmp_path):
    def run(*arguments):
        env = {"PATH": os.environ["PATH"], "AIRTABLE_API_URL": scratch.relay.url}
        env |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "TMPDIR"), str(tmp_path))
        code, out, err = run_forked(list(arguments), tmp_path, env, "", {})
        assert code == 0, out + err

    def sync():
        scratch.wait(3)  # A payload may be late.
        run("sync", "--once")

    def stored_notes():
        url = f"sqlite:///{tmp_path}/airtable.db"
        (found,) = query(url, "SELECT name FROM sqlite_master WHERE name LIKE '%contract_types'")
        return {row["id"]: row["note"] for row in query(url, f'SELECT id, note FROM "{found["name"]}"')}

    table = typed_table(scratch)
    values = typed_values(scratch.user_id())
    write_catalog(scratch, tmp_path)
    edited, cleared, deleted = table.create(values, values, values)
    first_call = len(scratch.relay.calls)
    sync()

    # Each kind of cell agrees in three records here, so the next round can take it from its payloads.
    table.update({record_id: {"Note": "seen"} for record_id in (edited, cleared, deleted)})
    sync()

    (created,) = table.create(values | {"Note": "created"})
    table.update({edited: {"Note": "edited", "singleSelect": "Red", "number": 2}})
    table.update({cleared: dict.fromkeys([*values, "Note"])})
    table.delete(deleted)
    sync()

    notes = stored_notes()
    assert [notes[created], notes[edited], notes[cleared]] == ["created", "edited", None]
    assert deleted not in notes
    assert any(path.endswith("/payloads") for path in scratch.relay.calls[first_call:])
    run("verify")
