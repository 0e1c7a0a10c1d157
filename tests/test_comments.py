"""A table's comments."""

import pytest

from source_airtable_native.errors import SettingsError

from .harness.story import HOUR, PLAIN


@pytest.fixture
def table(story):
    story.config["advanced"]["discover_comments"] = True
    table = story.table(PLAIN, 1000)
    table.resource = f"{story.base.id}/{table.id}/comments"
    for record in list(table.records)[:3]:
        table.comment(record, "First")
    return table


def texts(story, table):
    return sorted((row["recordId"], row["text"]) for row in story.rows(table.resource).values())


def truth(table):
    return sorted((id, c["text"]) for id, each in table.comments.items() if id in table.records for c in each)


def test_comments_are_discovered_beside_their_table(story, table):
    found = story.host.discover()[-1]

    assert found["resourceConfig"] == {"name": f"Shop/Items/{table.id}/comments", "id": table.resource}
    assert (found["recommendedName"], found["key"]) == (f"Shop/Items/{table.id}_comments", ["/id"])


def test_1000_records_with_comments_on_three_cost_13_calls_and_a_schema(story, table):
    story.capture(table.resource)

    assert len(story.calls()) == 14
    assert texts(story, table) == truth(table) != []


def test_edits_and_deletes_arrive(story, table):
    story.capture(table.resource)
    story.sent(table.resource)
    edited, emptied, deleted, new = list(table.records)[:4]

    table.comments[edited][0]["text"] = "Edited"
    table.comments[emptied].clear()
    table.delete(deleted)
    for number in range(120):
        table.comment(new, f"Reply {number}")
    story.restart(then=2 * HOUR)

    assert texts(story, table) == truth(table) != []
    assert len(story.sent(table.resource)) == 123


def test_a_skipped_record_keeps_its_comments_and_one_deleted_midway_stops_nothing(story, table):
    story.capture(table.resource)
    story.switches.skip_rate = 0.9
    doomed = next(iter(table.records))
    story.on_call(lambda: table.delete(doomed), when=lambda call: doomed in call.path)

    story.wait(HOUR + 60)

    assert texts(story, table) == truth(table) and len(truth(table)) == 2


def test_a_lost_scope_is_named_and_deletes_nothing(story, table, caplog):
    story.capture(table.resource)
    story.token.scopes.remove("data.recordComments:read")

    story.wait(2 * HOUR)

    assert "data.recordComments:read" in caplog.text
    assert texts(story, table) == truth(table) != []


def test_a_lost_scope_costs_two_calls_a_try_and_its_return_is_noticed(story, table):
    story.lift_budget()
    table.comment(min(table.records), "Early")
    story.capture(table.resource)
    story.token.scopes.remove("data.recordComments:read")
    story.wait(HOUR)
    story.calls()

    story.wait(HOUR)
    assert len([call for call in story.calls() if "/meta/" not in call.path]) == 2

    story.token.scopes.add("data.recordComments:read")
    table.comment(max(table.records), "Late")
    story.wait(HOUR)
    assert texts(story, table) == truth(table)


def test_validate_names_the_scope_and_options_that_do_not_apply(story, table):
    story.token.scopes.remove("data.recordComments:read")
    story.bind(table.resource, fields=["Name"])

    with pytest.raises(SettingsError, match=r"(?s)fields is for records only.*data\.recordComments:read"):
        story.host.publish()
