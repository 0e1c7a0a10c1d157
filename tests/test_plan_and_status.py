"""`plan`, `status`, `--resync` and the exit codes."""

import json
import re

import pytest

from source_airtable_native.sandbox import TOKEN, refusal

from .harness.process import documents
from .harness.story import PLAIN, POLLED, rows


@pytest.fixture
def tables(served):
    dated = PLAIN | {"Day": {"type": "lastModifiedTime", "result": {"type": "date"}}}
    tables = [served.base.add_table(name, fields) for name, fields in (("Polled", POLLED), ("Dated", dated))]
    tables[0].create_many(rows(2000))
    tables[1].create_many(rows(40))
    served.catalog({"name": "Shop/Polled"}, {"name": "Shop/Dated"})
    return tables


@pytest.mark.parametrize("shuffled", [False, True])
def test_plan_says_how_and_why_for_a_few_calls(served, tables, shuffled):
    served.sandbox.switches.shuffled = shuffled
    served.sandbox.tokens[TOKEN].scopes.remove("webhook:manage")

    report = json.loads(served.run("plan", "--json").stdout)

    polled, dated = report["bindings"]
    assert (polled["read"], polled["records_estimated"]) == ("poll", True)
    assert polled["records"] == pytest.approx(2000, rel=0.5)
    assert (dated["read"], dated["records"], dated["records_estimated"]) == ("full refresh", 40, False)
    assert "holds the date but not the time" in dated["why"]
    assert "webhook:manage" in dated["advice"][0] and "Add a Last modified time" in dated["advice"][1]
    assert report["plans"]["Team"]["fits"] and not report["plans"]["Free"]["fits"]
    assert report["calls_made"] == len(served.sandbox.calls) <= 7


def test_plan_creates_no_webhook(served, tables):
    shown = served.run("plan").stdout

    assert re.search(r"Shop/Polled +feed +~[\d,]+ +5m", shown) and "is an estimate" in shown
    assert served.base.webhooks.hooks == {}


def once(served, *arguments, code=0):
    return served.run("capture", "--once", "--state", "s.json", *arguments, code=code)


def test_status_tells_why_a_table_is_stale(served, tables):
    once(served)
    assert "Shop/Dated" in served.run("status", "--state", "s.json", "--max-age", "1h").stdout
    served.base.delete_table(tables[1])

    assert '"error", "msg": "Shop/Dated failed' in once(served, code=3).stderr

    report = json.loads(
        served.run("status", "--state", "s.json", "--json", "--max-age", "PT0S", code=1).stdout
    )
    polled, dated = report["bindings"]
    assert (polled["read"], polled["waiting"]) == ("feed", None)
    assert dated["stale"] and "Restore the table" in dated["waiting"]
    assert report["calls_this_month"] == len(served.sandbox.calls)


def test_status_tells_of_a_discovered_table_that_has_gone(served, tables):
    served.catalog()
    once(served)
    served.base.delete_table(tables[1])
    once(served)

    assert "Shop/Dated: No longer copied" in served.run("status", "--state", "s.json").stdout


def test_status_tells_of_a_rejected_token(served, tables):
    once(served)
    served.sandbox.tokens.clear()
    once(served, code=2)

    assert "rejected the access token" in served.run("status", "--state", "s.json").stdout


def test_the_monthly_cap_ends_a_single_run_at_once(served, tables):
    served.sandbox.switches.monthly_cap_reached = True

    assert "monthly cap" in once(served, code=75).stderr
    assert len([call for call in served.sandbox.calls if call.status == 429]) == 1


def test_a_token_that_may_not_list_bases_is_a_bad_setting(served, tables):
    async def refuse(call):
        raise refusal(403, "INVALID_PERMISSIONS_OR_MODEL_NOT_FOUND")

    served.sandbox.faults.append(refuse)

    assert "schema.bases:read" in once(served, code=2).stderr


def test_resync_sends_one_table_again(served, tables):
    once(served)

    sent = documents(once(served, "--resync", "Shop/Dated").stdout)

    assert {document["id"] for document in sent} == tables[1].records.keys()
    assert "names no table" in once(served, "--resync", "Shop/Typo", code=2).stderr


def test_a_single_run_without_state_leaves_no_webhook_behind(served, tables):
    assert len(documents(served.run("capture", "--once").stdout)) == 2040
    assert served.base.webhooks.hooks == {}


def test_plan_status_and_the_log_say_which_budget_applies_and_what_it_defers(served, tables):
    planned = served.run("plan", "--budget", "300").stdout
    assert "The budget is 300 calls a month, because the settings state it" in planned
    assert re.search(r"changes are read every \d+h", planned) and "for change feed" in planned
    served.sandbox.calls.clear()
    assert "The budget is 50,000 calls a month, because a base holds" in once(served).stderr

    calls_before = len(served.sandbox.calls)
    said = once(served, "--budget", calls_before + 3).stderr

    assert re.search(r"deferred Shop/\w+, Shop/\w+, until .* UTC.*monthly_call_budget", said)
    status = json.loads(served.run("status", "--state", "s.json", "--json").stdout)
    assert "deferred" in status["slowdown"] and status["bindings"][0]["deferred_until"]
    assert sum(status["calls_by_purpose"].values()) == calls_before == len(served.sandbox.calls)
    assert "Deferred until" in served.run("status", "--state", "s.json").stdout


def test_a_stated_budget_stops_a_first_load_and_says_what_is_not_loaded(served, tables):
    said = once(served, "--budget", "12", code=75).stderr

    assert "Shop/Polled failed. This month's budget of 12 calls is spent" in said
    assert len(served.sandbox.calls) == 12
    once(served, "--budget", "auto")


def test_a_new_exclusion_that_a_spent_budget_holds_up_fails_the_run(served, tables):
    once(served)
    served.catalog({"name": "Shop/Polled"}, {"name": "Shop/Dated", "exclude_fields": ["Qty"]})

    assert "Shop/Dated failed. This month's budget" in once(served, "--budget", "5", code=75).stderr


def test_status_calls_a_healthy_first_load_loading(served, tables):
    served.sandbox.switches.latency = 0.2
    tables[0].create_many([{}] * 5000)
    with served.start("capture", "--state", "s.json") as process:
        next(line for line in process.stdout if "captured" in line)
        shown = served.run("status", "--state", "s.json").stdout
        process.kill()

    assert " loading " in shown and "waiting" not in shown


def test_a_scheduled_run_is_not_expected_to_keep_running(served, tables):
    said = once(served).stderr
    state = served.folder / "s.json"
    state.write_text(re.sub(r'"synced_at":[0-9.]+', '"synced_at":1700000000', state.read_text()))

    shown = served.run("status", "--state", "s.json").stdout

    assert " ok " in shown and "waiting" not in shown and "While nobody edits" not in said + shown
