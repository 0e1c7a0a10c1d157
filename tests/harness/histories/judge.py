"""What must hold in every history: at each step, when things are calm, and in the end."""

from contextlib import suppress

from ..files import stored_files
from ..story import DAY, HOUR, MINUTE, is_attachment, source
from .budget_judge import BudgetJudge
from .private_fields import MARKER
from .world import SECRET

COMPUTED = ("formula", "rollup", "multipleLookupValues", "lastModifiedTime")


class Judge:
    def __init__(self, world):
        self.world = world
        self.story = world.story
        self.host = world.host
        self.budget = BudgetJudge(world)
        self.plant_markers = self.budget.plant_markers
        self.forget_markers = self.budget.forget_markers

    def begin(self):
        self.host.on_commit = self._check_document
        self.budget.begin()

    # What must hold at every step

    def _check_document(self, binding, document):
        table = next((table for table in self.world.tables if self.story.binding(table) is binding), None)
        if not table:
            return
        assert SECRET not in str(document) or not self.world.choices[table].get("secret"), (
            "leaked an excluded field"
        )
        assert MARKER not in str(document), "leaked a private field"
        if document["_meta"]["op"] == "d":
            self.world.note_absences()
            assert document["id"] in self.world.was_absent[table], f"deleted the live record {document['id']}"

    def _check_rate(self):
        for base_id in self.story.sandbox.bases:
            times = [call.time for call in self.story.sandbox.calls if call.base_id == base_id]
            assert all(later - time >= 1 for time, later in zip(times, times[5:], strict=False)), "too fast"

    # What must hold when things are calm

    def check(self):
        """Within two intervals, all that needs no scheduled scan has arrived."""
        self.world.calm()
        if self.world.payloads_have_changed:
            self.world.owed_tables.update([*self.world.tables, *self.world.elsewhere])
        if self.world.budget != 0:
            self._check_under_budget()
            return
        self.story.wait(
            max(0, self.world.calm_after - self.story.now()) + 2 * self.world.interval + 5 * MINUTE
        )
        if self.world.has_pings:
            self.story.wait(2 * HOUR)  # What no ping announces waits for the safety poll, or for the schema.
        if self.world.is_warehouse:
            for _ in range(2):
                self.story.restart(then=self.world.interval)
        self.world.retyped = False
        self._excuse_late_edits()
        for table in self.world.tables:
            if table not in self.world.owed_tables:
                self._check_fresh(table)
        if self.world.elsewhere and self.world.interval < 15 * MINUTE:
            self.story.wait(10 * MINUTE)  # Those tables state no interval, so theirs may be 15 minutes.
        for table in self.world.elsewhere:
            if table not in self.world.owed_tables:
                _assert_equal(self.story.copy(table), source(table), f"{table.name} is stale")
        if self.world.owed_tables:
            self._check_after_schedule()

    def _check_under_budget(self):
        """Every table is read in time, and one that is not said to wait for a scan is then fresh."""
        world = self.world
        self.story.wait(max(0, world.calm_after - self.story.now()) + HOUR)
        self._excuse_late_edits()
        self.budget.wait_for_recovery()
        read = set(self.budget.check_waits())
        # An edit that no payload announces waits for the schema, which a slowed table reads less often.
        if not self.story.switches.silent_option_changes:
            for table in read.intersection(self.budget.check_waits()) - world.owed_tables:
                if not self.budget.entry(table).health.next_scan_at:
                    self._check_fresh(table)

    def _excuse_late_edits(self):
        """The feed looks again after a minute, and not after an hour."""
        heard = any("/webhooks" in call.path and call.status == 200 for call in self.story.sandbox.calls)
        if self.world.hidden_long and heard:
            self.world.owed_tables.update(self.world.tables)
        self.world.hidden_long = False

    def _check_fresh(self, table):
        copy, truth = (
            {id: cells for id, cells in side.items() if id not in self.world.owed_records}
            for side in (self.world.copy(table), self.world.truth(table))
        )
        polled = any(field["type"] == "lastModifiedTime" for field in table.fields.values())
        mode = self.story.binding(table).resource.get("sync_mode")
        polled = mode == "incremental" or (polled and mode != "full_refresh")
        has_feed = self.world.feed_all_along and table.base.webhooks.live()
        if polled and not has_feed and table in self.world.tables:
            # A poll sees neither deletes nor computed values, but it does see a record leave the filter.
            assert not (copy.keys() - truth.keys()) & table.records.keys(), "kept a record that has left"
            computed = {field["name"] for field in table.fields.values() if field["type"] in COMPUTED}
            copy, truth = (
                {id: {k: v for k, v in side[id].items() if k not in computed} for id in truth if id in side}
                for side in (copy, truth)
            )
        _assert_equal(copy, truth, f"{table.name} is stale")

    def _check_after_schedule(self):
        """After the scheduled scan the destination equals the source, and nothing is owed any more."""
        story = self.story
        story.sandbox.faults.clear()
        if self.world.budget != 0:
            self._wait_for_budget()
        elif self.world.nightly or self.world.elsewhere or self.world.is_warehouse:
            self.host.kill()
            story.wait(DAY)
            story.restart(then=10 * MINUTE)
        else:
            story.wait(3 * HOUR + 10 * MINUTE)
        self._check_equal()
        self.world.owed_tables.clear()
        self.world.owed_records.clear()

    def _wait_for_budget(self):
        """Lets the capture run until it is exact. Until then, it must say that it is not."""
        self.story.wait(max(0, self.world.calm_after - self.story.now()) + HOUR)
        began = self.story.now()
        deadline = began + self.budget.time_to_read_everything()
        while self.story.now() < deadline:
            with suppress(AssertionError):
                self._check_equal()
                return
            if self.story.now() > began + 2 * DAY:
                self.budget.check_that_something_waits()
            self.story.wait(DAY)

    def _check_equal(self):
        story = self.story
        for table in self.world.tables:
            _assert_equal(self.world.copy(table), self.world.truth(table), f"{table.name} is wrong")
            bare = self.world.copy(table, flow_document=False)
            _assert_equal(bare, self.world.truth(table), f"{table.name} is wrong without flow_document")
        for table in self.world.elsewhere:
            _assert_equal(story.copy(table), source(table), f"{table.name} is wrong")
        if self.world.folder:
            self._check_files()
        if self.world.comments:
            orders = self.world.tables[0]
            texts = {
                each["id"]: each["text"] for id in orders.records for each in orders.comments.get(id, ())
            }
            copied = {id: row["text"] for id, row in story.rows(self.world.comments).items()}
            _assert_equal(copied, texts, "The comments are wrong")

    def _check_files(self):
        """Every file that the copy names is stored, no file is stored twice, and each has the right bytes."""
        stored = stored_files(self.world.folder)
        by_id = {location.split("/")[1]: content for location, content in stored.items()}
        assert len(by_id) == len(stored), f"stored twice: {list(stored)}"
        assert all(content == self.story.sandbox.world.uploads[id][1] for id, content in by_id.items())
        for row in self.story.rows(self.world.tables[1]).values():
            for cell in row["fields"].values():
                files = [each for each in cell if is_attachment(each)] if isinstance(cell, list) else []
                assert all(file["location"] in stored for file in files), f"not stored: {files}"

    def settle(self):
        """In the end the destination equals the source, and then nothing more is sent."""
        story = self.story
        self._check_after_schedule()
        resources = [binding.path[0] for binding in self.host.bindings]
        for resource in resources:
            story.sent(resource)
        story.restart(then=self.world.interval + MINUTE)
        # Under a budget, a scan that sends the same records again may still be owed.
        assert self.world.budget != 0 or not any(map(story.sent, resources)), "repeated itself"
        self.budget.check_limits()
        if self.world.database:
            self._check_with_verify()
        self._check_rate()
        if self.world.private:
            self.world.private.check(self.world.database)

    def _check_with_verify(self):
        """`verify` is a second judge. Under a budget, a scan may still be owed."""
        self.host.kill()
        self.story.wait(1)
        report = self.host.verify()
        assert not report.failures, report.failures
        assert report.equal or self.world.budget != 0, report
        assert self.world.has_edited_rows or not any(table.is_damaged for table in report.tables), report


def _assert_equal(copy, truth, what):
    wrong = {
        id: (copy.get(id), truth.get(id))
        for id in copy.keys() | truth.keys()
        if copy.get(id) != truth.get(id)
    }
    assert not wrong, f"{what}. By id, (copy, source): {wrong}"
