"""Captures into a user's own dlt pipeline."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dlt
from dlt.common import logger

from ..destinations.warehouse.dataset import STATE_KEY, as_source
from ..destinations.warehouse.destination import WarehouseDestination
from ..destinations.warehouse.own_pipelines import check_current_pipeline
from ..destinations.warehouse.runtime import keep_telemetry_off
from ..destinations.warehouse.targets import target_of_pipeline
from ..engine.options import RunOptions
from ..errors import TablesFailed
from ..safe_text import printable
from .assembly import Run, run_capture
from .background import run_in_background
from .budget import iso_time
from .source import Source


def dlt_source(
    load_source: Callable[[], Source],
    *,
    resync: Sequence[str],
    soft_deletes: bool,
    table_format: str | None,
    strict: bool,
) -> Any:
    """A source that makes one pass when it is extracted. Until then it reads nothing."""

    def tables() -> Iterator[Any]:
        check_current_pipeline()
        source = load_source()
        target = target_of_pipeline(dlt.current.pipeline(), table_format)
        destination = WarehouseDestination(
            target, source.settings.name, soft_deletes=soft_deletes, once=True, only_gathers=True
        )
        try:
            run = Run(RunOptions(once=True), resync)
            outcome = run_in_background(lambda: run_capture(source, destination, run))
            if outcome.failures and (strict or not outcome.bindings):
                raise TablesFailed(outcome.failures)
            for failure in outcome.failures:
                logger.warning(printable(f"{failure.name} is not up to date. {failure.error}"))
            if outcome.deferrals:
                until = iso_time(min(outcome.deferrals.values()))
                logger.warning(
                    f"The call budget has deferred {len(outcome.deferrals):,} tables, until {until}."
                )
            destination.note_sizes()
            yield from destination.writer.extract(
                dlt.current.source_schema(), dlt.current.source_state(), STATE_KEY, destination.now
            )
        finally:
            destination.release()

    keep_telemetry_off()
    return as_source(tables)
