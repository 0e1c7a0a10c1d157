"""A capture's progress as Prometheus metrics."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ...engine.progress import Progress
from ...settings.resource_id import without_table_id

_STARTING = Progress(bindings=[], calls=0, budget_left=None, pending_files=0, pings=0)
_LABELS = ["table", "id"]


def render_metrics(progress: Progress | None) -> bytes:
    """The text for `/metrics`. The counters begin at 0 with each run."""
    return generate_latest(_Collector(progress or _STARTING))


@dataclass(frozen=True)
class _Collector:
    progress: Progress

    def collect(self) -> Iterator[Metric]:
        progress = self.progress
        yield CounterMetricFamily("airtable_calls", "Calls to Airtable.", progress.calls)
        yield CounterMetricFamily("airtable_pings", "Signed pings from Airtable.", progress.pings)
        yield GaugeMetricFamily("airtable_files_pending", "Files still to be copied.", progress.pending_files)
        if progress.budget_left is not None:
            yield GaugeMetricFamily(
                "airtable_budget_left_calls", "Calls left this month.", progress.budget_left
            )

        last_success = GaugeMetricFamily(
            "airtable_table_last_success_timestamp_seconds",
            "When a table was last synced, or 0.",
            labels=_LABELS,
        )
        failing = GaugeMetricFamily("airtable_table_failing", "1 if it is failing.", labels=_LABELS)
        changes = CounterMetricFamily("airtable_table_changes", "Changed records stored.", labels=_LABELS)
        failures = CounterMetricFamily("airtable_table_failures", "Syncs that failed.", labels=_LABELS)
        for binding in progress.bindings:
            labels = [without_table_id(binding.name), binding.id]
            last_success.add_metric(labels, binding.last_success or 0)
            failing.add_metric(labels, binding.is_failing)
            changes.add_metric(labels, binding.changes)
            failures.add_metric(labels, binding.failures)
        yield from (last_success, failing, changes, failures)
