"""`make live`: runs the contract tests against the base that AIRTABLE_LIVE_BASE names."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
from requests import HTTPError

from source_airtable_native.catalog.endpoint import default_api_url
from source_airtable_native.errors import SettingsError

from .feed import Feed
from .fields import plain_table
from .relay import MOST_CALLS, Relay
from .report import Report
from .scratch import BaseInUse, Scratch

_FOLDER = Path(__file__).parent
_GAP = 0.25
"""Seconds between calls, which keeps them under Airtable's five a second."""
_SCOPES = "data.records:read, data.records:write, schema.bases:read, schema.bases:write and webhook:manage"
_NOT_STARTED = 2


class Live:
    """The pytest plugin through which the `scratch` fixture finds the real base."""

    def __init__(self, scratch):
        self.__name__ = "live"
        self.scratch = scratch


def main():
    """Returns 0 if no assumption failed, 1 if one did or the run was cut short, and 2 if it did not start."""
    try:
        token, base_id = _take_variables()
        url = default_api_url()
    except SettingsError as error:
        print(error, file=sys.stderr)
        return _NOT_STARTED
    print(f"Testing against the base {base_id} at {url}, in at most {MOST_CALLS} calls.", flush=True)
    relay = Relay(url, token, gap=_GAP)
    try:
        code = _run(relay, base_id)
    finally:
        relay.close()
        print(f"Calls: {len(relay.calls)} of at most {relay.limit}.")
        for path in relay.webhooks:
            print(f"Can't delete the webhook {path}. It expires in a week.", file=sys.stderr)
    return code


def _take_variables():
    """Returns the token and the base's id. The token leaves the environment, so no child inherits it."""
    token = os.environ.pop("AIRTABLE_LIVE_TOKEN", "").strip()
    base_id = os.environ.get("AIRTABLE_LIVE_BASE", "").strip()
    if not token or not base_id:
        raise SettingsError(
            "`make live` writes to a real Airtable base, and needs two variables. Set AIRTABLE_LIVE_BASE to "
            "the id of a new, empty base, and AIRTABLE_LIVE_TOKEN to a token for it with the scopes "
            f"{_SCOPES}."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise SettingsError("AIRTABLE_LIVE_TOKEN holds more than a token. Copy the token again.")
    if not re.fullmatch(r"app[0-9A-Za-z]{14}", base_id):
        raise SettingsError(
            "AIRTABLE_LIVE_BASE is not the id of a base. Copy the part of its URL that begins with app."
        )
    return token, base_id


def _run(relay, base_id):
    scratch = Scratch(relay, base_id, time.sleep)
    try:
        scratch.claim()
        _check_writing(scratch)
    except BaseInUse as reason:
        print(f"The base is in use: {reason}. Nothing was written. Use a new, empty base.", file=sys.stderr)
        return _NOT_STARTED
    except HTTPError as error:
        print(
            f"Can't prepare the base. The answer was {error.response.status_code} {error.response.text}\n"
            f"Check that the token has this base, with the Creator role and the scopes {_SCOPES}.",
            file=sys.stderr,
        )
        return _NOT_STARTED
    report = Report(relay)
    arguments = [str(_FOLDER), f"--ignore={_FOLDER / 'test_live.py'}", "-q", "-rN", "--tb=short"]
    arguments += ["-n0"]  # Workers of xdist would not have the plugins, and would test the sandbox instead.
    arguments += ["-Wignore::pytest.PytestAssertRewriteWarning"]  # httpx has imported a plugin, anyio.
    code = pytest.main(arguments, plugins=[Live(scratch), report])
    print("", *report.lines(), sep="\n")
    return int(code != pytest.ExitCode.OK or relay.has_refused)


def _check_writing(scratch):
    """Makes each kind of write once, so that a missing scope is not reported as failed assumptions."""
    Feed(scratch).close()
    table = plain_table(scratch)
    table.delete(*table.create({}))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The webhooks are then deleted too.
    sys.exit(main())
