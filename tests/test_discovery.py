"""Which resources are found, what they are called, and what a name means."""

import pytest

from source_airtable_native.airtable.errors import ReadError
from source_airtable_native.errors import SettingsError
from source_airtable_native.sandbox import refusal

from .harness.story import PLAIN


def names(story, key="recommendedName"):
    return [binding[key] for binding in story.host.discover()[2:]]


def validated(story, name, **keys):
    request = {"config": story.config, "bindings": [{"resourceConfig": {"name": name}, **keys}]}
    return story.host.request("validate", request)["validated"]["bindings"][0]["resourcePath"]


def test_two_bases_of_one_name_give_two_bindings_and_two_collections(story):
    first = story.sandbox.add_base("CRM")
    people = story.table(count=2, name="People", base=first)
    second = story.sandbox.copy_base(first, "CRM")
    copied = second.tables[people.id]
    copied.update(next(iter(copied.records)), {"Name": "Only in the copy"})

    assert sorted(names(story)) == sorted(f"CRM_{base.id}/People/{people.id}" for base in (first, second))
    story.capture(people, copied)
    story.assert_exact(people, copied)
    assert validated(story, f"CRM {second.id}/People/{people.id}") == [f"{second.id}/{people.id}"]
    with pytest.raises(SettingsError, match="fits several tables"):
        validated(story, "CRM/People")


def test_names_that_flow_would_normalise_alike_get_distinct_collections(story):
    first = story.sandbox.add_base("Q1 deals")
    story.table(base=first)
    story.sandbox.copy_base(first, "q1 deals!")

    assert len({name.lower() for name in names(story)}) == 2


@pytest.mark.parametrize(
    "name",
    ["A/B/C / D/{table}", "A/B/C / D", "{base}/C / D", " a/b/c/d ", "Stale/Stale/{table}", "{base}/{table}"],
)
def test_a_name_is_enough(story, name):
    base = story.sandbox.add_base("A/B")
    table = story.table(name="C / D", base=base)
    story.table(name="C", base=base)

    assert validated(story, name.format(base=base.id, table=table.id)) == [f"{base.id}/{table.id}"]


def test_a_published_name_stays_pinned_through_a_rename(story):
    table = story.table(count=1)
    binding = story.host.bind(story.host.discover()[2])
    binding.resource = {"name": "Shop/Items"}
    story.publish()

    table.rename("Archive")
    story.table(name="Items")
    story.publish()

    assert binding.path == [f"{story.base.id}/{table.id}"]


def test_bases_that_cannot_be_read_are_named_in_the_log(story, caplog):
    for name, permission in {"Open": "read", "Shut": "none", "Face": "interfaceOnly", "Odd": "edit"}.items():
        base = story.sandbox.add_base(name, permission)
        story.table(base=base)
    story.on_call(refusal(403, "INVALID_PERMISSIONS"), when=lambda call: call.base_id == base.id)

    assert [name.split("/")[0] for name in names(story)] == ["Open"]
    assert all(f'Skipped base "{name}"' in caplog.text for name in ("Shut", "Face", "Odd"))


def test_discovery_fails_rather_than_leave_a_base_out(story):
    story.table()
    story.on_call(refusal(500, "SERVER_ERROR"), when=lambda call: call.base_id, times=99)

    with pytest.raises(ReadError, match="try again later"):
        story.host.discover()


def test_discovery_follows_the_listing_past_a_thousand_bases(story):
    for number in range(1000):
        story.sandbox.add_base(f"Closed {number}", "none")
    last = story.table(PLAIN, base=story.sandbox.add_base("Last"))

    assert names(story) == [f"Last/Items/{last.id}"]


def test_discovery_does_not_grow_with_the_fields(story):
    story.table({f"Field {number}": "number" for number in range(200)})

    # 200 bases of 30 such tables must stay under Flow's 64 MiB.
    assert len(str(story.host.discover()[2])) * 200 * 30 < 8 * 2**20


def test_a_write_schema_that_would_refuse_tombstones_is_refused(story):
    story.table()
    schema = {"$defs": {"flow://connector-schema": {"required": ["id", "createdTime", "fields"]}}}

    with pytest.raises(SettingsError, match="Discover again"):
        validated(story, "Shop/Items", collection={"name": "a/b", "key": ["/id"], "writeSchema": schema})
