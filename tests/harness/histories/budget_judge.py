"""What must hold of the budget: its limits, the longest wait, and the truth of what is reported.

A marker is a new record. When it arrives shows when its table's changes were read.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from source_airtable_native.engine.budget.account import month_of, next_month
from source_airtable_native.errors import ConnectorError, TablesFailed
from source_airtable_native.settings.resource_id import ResourceId

from ..story import DAY, HOUR, MINUTE, body, is_read

ROUNDS_REMEMBERED = 8


@dataclass(frozen=True)
class Marker:
    record_id: str
    time: float


class BudgetJudge:
    def __init__(self, world):
        self.world = world
        self.story = world.story
        self.markers = {}
        """Each table's oldest marker that has not arrived."""

    def begin(self):
        self._first_call = len(self.story.sandbox.calls)
        if self.world.database and self.world.budget != 0:
            self.world.host.on_report = self._check_report

    @property
    def tables(self):
        return [*self.world.tables, *self.world.elsewhere]

    def entry(self, table):
        return self.world.stored_state().entries.get(ResourceId(table.base.id, table.id))

    def plant_markers(self):
        """Plants none while walks skip records, since only the scheduled scan may then bring one."""
        for table in self.tables if self.world.budget != 0 and not self.story.switches.skip_rate else ():
            if not self._is_waiting(table) and table.id in table.base.tables:
                self.markers[table] = Marker(table.create({}), self.story.now())

    def forget_markers(self):
        """Someone else has removed rows, so a missing marker proves nothing."""
        self.markers.clear()

    def check_limits(self):
        """No month passes its budget. The calls that belong to no base count towards one of the budgets."""
        for month, calls in self._calls_by_month().items():
            unplaced = calls.pop(None, 0)
            room = [self._limit(each) + self._exempt() - count for each, count in calls.items()]
            assert self.world.budget == 0 or (
                min(room, default=0) >= 0 and max(room, default=unplaced) >= unplaced
            ), f"passed the budget in {month}: {calls} and {unplaced}"

    def wait_for_recovery(self):
        """After a fault, the longest pause is a day. Then a retry still stands in line."""
        deadline = self.story.now() + self.time_to_read_everything()
        while any(entry.health.problem for entry in self.world.stored_state().captured().values()):
            assert self.story.now() < deadline, "a table never recovers"
            self.story.wait(6 * HOUR)

    def check_waits(self):
        """Plants markers, and checks that each arrives in time. Returns the tables that have been read."""
        self.plant_markers()
        began = self.story.now()
        paces = {each: self._even_pace(each) for each in map(self._budget_of, self.tables)}
        entries = self.world.stored_state().captured()
        # A table that is only ever scanned waits with the scans, and so does a new one for the search.
        waiting = read = [
            table
            for table in self.tables
            if (entry := entries.get(ResourceId(table.base.id, table.id)))
            and entry.health.synced_at
            and self.story.binding(table).resource.get("sync_mode") != "full_refresh"
            and paces[self._budget_of(table)]
        ]
        waited = 0
        while waiting := list(filter(self._is_waiting, waiting)):
            for table in waiting:
                budget = self._budget_of(table)
                round_cost = self._round_cost(budget)
                if self._calls_left(budget) < 2 * round_cost or month_of(began) != month_of(self.story.now()):
                    return []
                longest = max(self._usual_interval(), 2.5 * round_cost / paces[budget])
                longest += self.world.period
                assert waited <= longest + 2 * MINUTE, f"{table.name} waits {waited} s, not {longest} s"
            self.story.wait(max(5 * MINUTE, waited / 4))
            waited = self.story.now() - began
            self._check_stored_truth()
        return read

    def check_that_something_waits(self):
        state = self.world.stored_state()
        healths = [state.common.discovery.health, *(entry.health for entry in state.captured().values())]
        has_deferred_scan = any(entry.reading.scan_is_deferred for entry in state.captured().values())
        assert has_deferred_scan or any(each.deferred_until or each.problem for each in healths), (
            "wrong, silently"
        )

    def time_to_read_everything(self):
        """Time for two whole reads at a quarter of the even pace, after the 1st if little is left."""
        page_size = self.story.switches.page_cap
        calls = sum(len(table.records) // page_size + 4 for table in [*self.tables, self.world.tables[0]])
        limit = self.world.budget or 800
        is_short = any(self._even_pace(self._budget_of(each)) < limit / 60 / DAY for each in self.tables)
        until_the_1st = next_month(self.story.now()) - self.story.now()
        return 3 * DAY + 2 * calls / (limit / 4 / 30) * DAY + (until_the_1st if is_short else 0)

    def _check_report(self, report, began):
        """`up_to_date`, `ok` and the exit code of a single run are true of the rows."""
        if isinstance(report, ConnectorError) or self.story.switches.skip_rate:
            return
        by_id = {each.id: each for each in report.tables}
        for table, marker in list(self.markers.items()):
            stated = by_id.get(f"{table.base.id}/{table.id}")
            if (
                stated
                and marker.time < began
                and self._is_waiting(table)
                and table not in self.world.owed_tables
            ):
                assert stated.deferred_until or stated.problem, f"{table.name} is stale, silently"
                assert not report.up_to_date
                assert not report.ok or began - marker.time < 25 * HOUR, (
                    f"{table.name} is a day behind, and ok"
                )
        if report.failures and all("budget" in str(each.error) for each in report.failures):
            assert TablesFailed(report.failures).temporary, "the exit code is not 75"

    def _check_stored_truth(self):
        """What `status` reads from the state is true of the rows."""
        entries = self.world.stored_state().captured()
        period = self.world.period
        for table, marker in list(self.markers.items()):
            entry = entries.get(ResourceId(table.base.id, table.id))
            age = self.story.now() - marker.time - period
            if entry and age > self._usual_interval() + 20 * MINUTE and self._is_waiting(table):
                health = entry.health
                assert health.deferred_until or health.problem, f"{table.name} is stale, silently"
                assert age < 25 * HOUR + 20 * MINUTE or health.overdue or health.problem, (
                    "a day behind, and ok"
                )

    def _is_waiting(self, table):
        marker = self.markers.get(table)
        if marker and (
            marker.record_id not in self.world.truth(table) or marker.record_id in self.story.rows(table)
        ):
            del self.markers[table]
        return table in self.markers

    def _usual_interval(self):
        return HOUR if self.world.has_pings else max(self.world.interval, 15 * MINUTE)

    def _budget_of(self, table):
        return self._budget_of_base(table.base)

    def _budget_of_base(self, base):
        if self.world.budget is not None:
            return "stated"
        if base.workspace is self.world.paid_workspace:
            return "paid"
        return base.workspace.id if self.story.switches.names_workspaces else "unnamed"

    def _limit(self, budget):
        return self.world.budget or (50_000 if budget == "paid" else 800)

    def _exempt(self):
        return self.world.exempt_calls if self.world.budget is None else 0

    def _calls_by_month(self):
        months = defaultdict(Counter)
        for call in self.story.sandbox.calls[self._first_call :]:
            base = self.story.sandbox.bases.get(call.base_id)
            budget = (
                self._budget_of_base(base) if base else "stated" if self.world.budget is not None else None
            )
            months[month_of(call.time)][budget] += 1
        return months

    def _calls_left(self, budget):
        """A kill costs calls that were reserved and never made, so this goes by the capture's own count."""
        month = self.world.stored_state().common.spending.months.get(month_of(self.story.now()))
        bases = self.story.sandbox.bases
        counts = month.calls.items() if month else ()
        own = (count for id, count in counts if id not in bases or self._budget_of_base(bases[id]) == budget)
        return max(0, self._limit(budget) - sum(own))

    def _even_pace(self, budget):
        now = self.story.now()
        return min(self._limit(budget) / (30 * DAY), self._calls_left(budget) / (next_month(now) - now))

    def _round_cost(self, budget):
        """The calls for one read of the changes of each base: the most of its last few rounds."""
        rounds = defaultdict(Counter)
        for call in self.story.sandbox.calls[self._first_call :]:
            is_later_page = is_read(call) and "offset" in body(call) and "filterByFormula" not in body(call)
            if not (is_later_page or call.path.endswith("/comments") or b"commentCount" in call.content):
                began = next(reversed(rounds[call.base_id]), 0)
                rounds[call.base_id][began if call.time < began + 2 * MINUTE else call.time] += 1
        bases = [base for base in self.story.sandbox.bases.values() if self._budget_of_base(base) == budget]
        return sum(max(list(rounds[base.id].values())[-ROUNDS_REMEMBERED:], default=0) for base in bases)
