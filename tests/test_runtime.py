"""Flow kills, backfills, resets, reorders, splits and stalls."""

import copy

from .harness.story import DAY, HOUR, MINUTE, PLAIN, POLLED, is_read


def operations(documents):
    return sorted(document["_meta"]["op"] for document in documents)


def test_a_kill_at_any_byte_loses_and_repeats_nothing(story):
    story.switches.page_cap = 2
    table = story.table(PLAIN, 3)
    story.capture(table)
    story.host.kill()
    table.delete(min(table.records))
    table.update(max(table.records), {"Qty": None})
    table.create({"Name": "New"})
    story.wait(HOUR)
    host, binding = story.host, story.binding(table)
    state, documents = copy.deepcopy(host.state), binding.collection.documents[:]
    host.output.clear()
    story.restart()
    ends = [index for index, byte in enumerate(host.output) if byte == ord("\n")]

    # Flow reads whole lines, so every byte within a line is alike.
    for cut in sorted({0, *(end + shift for end in ends for shift in (-20, 0, 1))}):
        host.kill()
        binding.collection.reset()
        binding.collection.generation = 1
        for document in documents:
            binding.collection.append(document)
        host.state, host.kill_after = copy.deepcopy(state), cut
        story.restart(then=10)
        host.kill_after = None
        story.restart(then=10)

        story.assert_exact(table)
        assert operations(binding.collection.documents[3:]) == ["c", "d", "u"]


def test_a_backfill_sends_everything_again_and_still_knows_what_is_gone(story):
    table = story.table(POLLED, 3)
    story.capture(table)
    story.sent(table)
    story.host.kill()
    size = len(str(story.host.state["airtable"]["bindings"]))

    table.delete(min(table.records))
    table.change_field("Qty", name="Quantity")
    story.binding(table).backfill += 1
    story.publish()

    assert operations(story.sent(table)) == ["d", "u", "u"]
    story.assert_exact(table)
    assert len(str(story.host.state["airtable"]["bindings"])) < size + 80


def test_a_reset_collection_starts_empty(story):
    table = story.table(POLLED, 3)
    story.capture(table)
    story.host.kill()

    table.delete(min(table.records))
    story.binding(table).collection.reset()
    story.binding(table).backfill += 1
    story.publish()
    story.restart(then=DAY)

    assert operations(story.sent(table)) == ["c", "c"]


def test_a_binding_switched_off_and_on_while_the_others_move_up(story):
    story.lift_budget()
    first, second = story.table(POLLED, 3, "First"), story.table(PLAIN, 3, "Second")
    story.capture(first, second)
    story.sent(first)

    story.binding(first).disable = True
    story.publish()
    first.delete(min(first.records))
    second.create({})
    story.wait(DAY)
    assert story.sent(first) == []

    story.binding(first).disable = False
    story.host.bindings.reverse()
    story.publish()
    assert operations(story.sent(first)) == ["d"]
    story.assert_exact(first, second)


def test_the_halves_of_a_split_shard_share_out_the_bases(story):
    story.lift_budget()
    tables = [story.table(POLLED, 1, base=story.sandbox.add_base(f"Base {n}")) for n in range(8)]
    story.capture("bases", *tables)
    story.host.kill()
    inherited, kept = story.host.state, []
    for table in tables:
        story.sent(table)
        table.create({})

    for half in ({"keyEnd": 2**31 - 1}, {"keyBegin": 2**31, "keyEnd": 2**32 - 1}):
        story.host.state, story.host.range = copy.deepcopy(inherited), half
        story.restart(then=5 * MINUTE)
        story.host.kill()
        kept.append(set(story.host.state["airtable"]["bindings"]))

    assert all(operations(story.sent(table)) == ["c"] for table in tables)
    assert "bases" in kept[0] and len(kept[1]) > 1 and not kept[0] & kept[1]


def test_a_stalled_reader_holds_the_engine_back(story):
    table = story.table(PLAIN, 10_000)
    story.bind(table)
    story.host.publish()
    story.on_call(lambda: setattr(story.host, "stalled_until", story.loop.time() + 10 * MINUTE), skip=5)

    story.restart(then=9 * MINUTE)
    assert len([call for call in story.calls() if is_read(call)]) < 35

    story.wait(3 * MINUTE)
    assert operations(story.sent(table)) == ["c"] * 10_000


def test_state_from_estuarys_connector_is_ignored(story):
    table = story.table(POLLED, 3)
    story.bind(table)
    story.binding(table).resource = {"name": f"Shop/Items/{table.id}", "interval": "PT5M"}
    story.host.state = {"bindingStateV1": {f"Shop%2FItems%2F{table.id}": {"inc": {"cursor": "2030-01-01"}}}}
    story.publish()

    story.assert_exact(table)


def test_the_table_that_would_pass_a_million_records_stops_and_the_others_go_on(story, caplog):
    small, large = story.table(POLLED, 10, "Small"), story.table(POLLED, 500, "Large")
    ledger = dict.fromkeys(map(str, range(1_000_000 - 150)), "")
    story.host.state = {"airtable": {"bindings": {"appOff/tblOff": {"ledger": ledger}}}}
    story.capture(small, large)

    small.create({})
    story.wait(5 * MINUTE)

    story.assert_exact(small)
    assert len(story.copy(large)) == 100
    assert "of at most 1,000,000 records" in caplog.text
    assert f"Large/{large.id} is waiting. It would take this shard past 1,000,000" in caplog.text


def test_a_table_at_the_limit_can_replace_its_records(story):
    table = story.table(PLAIN, 100)
    ledger = dict.fromkeys(map(str, range(1_000_000 - 150)), "")
    story.host.state = {"airtable": {"bindings": {"appOff/tblOff": {"ledger": ledger}}}}
    story.capture(table)

    for record in list(table.records):
        table.delete(record)
    table.create_many([{}] * 100)
    story.wait(30 * MINUTE)

    story.assert_exact(table)
