"""People who edit a captured base for days, and how long their edits take to arrive."""

import asyncio
import random
import re
import statistics
from collections import Counter
from datetime import UTC, datetime

from source_airtable_native.sandbox import TOKEN

from .story import DAY, HOUR, PLAIN, POLLED, Story

APRIL = datetime(2026, 4, 1, tzinfo=UTC).timestamp()
"""A month of 30 days begins here."""


def all_day(moment):
    return True


def office_hours(moment):
    time = datetime.fromtimestamp(moment, UTC)
    return time.weekday() < 5 and 9 <= time.hour < 17


def write_as_an_app(story, table, every):
    """Writes to a record 25 times through the API, and returns the statuses."""
    path = f"/v0/{table.base.id}/{table.id}/{min(table.records)}"
    statuses = []
    for _ in range(25):
        story.wait(every)
        write = story.sandbox.answer("PATCH", path, {"authorization": f"Bearer {TOKEN}"}, b'{"fields": {}}')
        statuses.append(story.loop.run_until_complete(write)[0])
    return statuses


class Workload:
    """A story whose capture starts on the 1st of a month."""

    def __init__(
        self, tables=20, records=1000, *, bases=1, feed=True, fields=None, database=None, **advanced
    ):
        """Without `fields`, every second table has a Last modified time field."""
        self.story = story = Story(seed=1, database=database)
        self.dice = random.Random(2)
        story.switches.latency = 0.25
        story.config["advanced"] |= advanced
        if feed:
            story.token.scopes.add("webhook:manage")
        others = [story.sandbox.add_base(f"Base {number}") for number in range(1, bases)]
        self.tables = [
            story.table(fields or (POLLED if number % 2 else PLAIN), records, f"Table {number}", base)
            for base in (story.base, *others)
            for number in range(tables)
        ]
        self.edit_delays = []
        self.delete_delays = []
        self._edited = {}
        """The times of the edits that have not arrived, by record id."""
        self._deleted = {}
        self._arrived = set()
        self._edits = 0
        self._tasks = []
        self._fetched = Counter()
        """How many of each record's edits were waiting when it was last fetched."""
        self.fetched_edits = 0
        story.host.on_commit = self._note_arrival

    def start(self, *more_resources, **settings):
        story = self.story
        story.bind(*self.tables, **settings)
        if more_resources:
            story.bind(*more_resources)
        story.host.publish()
        story.wait(APRIL - story.now())
        story.restart(then=0)

    def count_fetches(self):
        """From now on, counts the edits that arrive only after a fetch of their record."""

        async def note_fetch(call):
            for record_id in re.findall(r"rec\w{14}", call.content.decode()):
                self._fetched[record_id] = len(self._edited.get(record_id, ()))

        self.story.sandbox.faults.append(note_fetch)

    def every(self, seconds, action):
        """Runs an action again and again. `seconds` may be a function that draws the next pause."""

        async def repeat():
            while True:
                await asyncio.sleep(seconds() if callable(seconds) else seconds)
                action()

        self._tasks.append(self.story.loop.create_task(repeat()))

    def edit(self, a_day, tables=None, when=all_day, deletes=True):
        """Changes records at random, at this rate while `when` holds. One change in 50 replaces a record."""

        def change():
            if when(self.story.now()):
                self.change(self.dice.choice(tables or self.tables), deletes)

        self.every(lambda: self.dice.expovariate(a_day / DAY), change)

    def change(self, table, deletes=True):
        self._edits += 1
        record_id = self.dice.choice(table.sorted_ids())
        if deletes and self._edits % 50 == 0:
            table.delete(record_id)
            self._edited.pop(record_id, None)
            if record_id in self._arrived:
                self._deleted[record_id] = self.story.now()
            record_id = table.create({"Qty": -self._edits})
        else:
            table.update(record_id, self.new_cells(table, record_id, self._edits))
        self.note_edit(record_id)

    def new_cells(self, table, record_id, number):
        """What the edit with this number writes. It must differ from what the record holds."""
        return {"Qty": -number}

    def note_edit(self, record_id):
        self._edited.setdefault(record_id, []).append(self.story.now())

    def run(self, days):
        """Lets the days pass, and returns their calls. Then the edits stop."""
        calls = 0
        for _ in range(round(days * DAY / HOUR)):
            self.story.wait(HOUR)
            calls += len(self.story.calls())
            self.story.forget_output()
        self.stop()
        return calls

    def wait_for_changes(self):
        """Waits until every change has arrived, which must take less than a week."""
        for _ in range(7 * 24):
            if not (self._edited or self._deleted):
                break
            self.story.wait(HOUR)
        self.story.assert_exact(*self.tables)

    def stop(self):
        for task in self._tasks:
            if task.done():
                task.result()
            task.cancel()
        self._tasks.clear()

    @property
    def mean_delay(self):
        return statistics.fmean(self.edit_delays)

    def close(self):
        self.stop()
        self.story.wait(0)
        self.story.close()

    def _note_arrival(self, binding, document):
        now = self.story.now()
        record_id = document.get("id")
        self._arrived.add(record_id)
        if document["_meta"]["op"] == "d" and record_id in self._deleted:
            self.delete_delays.append(now - self._deleted.pop(record_id))
        self.fetched_edits += self._fetched.pop(record_id, 0)
        self.edit_delays += [now - time for time in self._edited.pop(record_id, ())]
