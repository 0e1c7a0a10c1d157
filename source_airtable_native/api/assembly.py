"""Assembles a capture from its source and its destination, and runs it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..airtable.meter import Attempt, Lane
from ..engine.bindings import Binding
from ..engine.budget.gate import Gate
from ..engine.capture import Capture, write_with_count
from ..engine.connection import Connection
from ..engine.destination import Destination
from ..engine.discovery.choice import BindingChoice, choose_bindings
from ..engine.discovery.names import NameResolver
from ..engine.discovery.patterns import TablePatterns, fits
from ..engine.feed.webhook import feed_is_off
from ..engine.options import RunOptions
from ..engine.progress import Progress
from ..engine.schedule.workspaces import note_stored_sizes
from ..engine.state.files import FileSummary
from ..engine.state.state import State
from ..engine.table.documents import digest_of
from ..engine.tasks import gather
from ..errors import ConnectorError, Failure, SettingsError, as_connector_error
from ..settings.models import Resource
from ..settings.parsing import parse_settings
from ..settings.resource_id import ResourceId, without_table_id
from ..settings.service import ServiceOptions
from .source import Source

Watch = Callable[[Callable[[], Progress]], AbstractContextManager[None]]
"""Surrounds a run, and may ask for its progress at any time."""

Prepare = Callable[[Connection, BindingChoice, State], Awaitable[None]]


@dataclass
class Outcome:
    """How a run has gone so far. It is filled in however the run ends."""

    capture: Capture | None = None
    """None until the run has started."""
    bindings: list[Binding] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    deferrals: dict[ResourceId, float] = field(default_factory=dict)
    """When the changes arrive that the budget has held back, by binding."""
    calls: int = 0
    files: FileSummary | None = None
    """None unless the files of attachments are copied."""
    expiring: int = 0
    """How many attachments first loads have sent without copying their files."""


@dataclass(frozen=True)
class Run:
    """What a front end asks of one run."""

    options: RunOptions = field(default_factory=RunOptions)
    resync: Sequence[str] = ()
    """The names of the tables to send again."""
    watch: Watch | None = None
    prepare: Prepare | None = None
    """Runs after the bindings are chosen, and before any is read."""
    keeps_tokens_fresh: bool = False
    """Whether OAuth tokens are renewed even while nothing is due."""
    service: ServiceOptions = field(default_factory=ServiceOptions)
    outcome: Outcome = field(default_factory=Outcome)


async def run_capture(source: Source, destination: Destination, run: Run) -> Outcome:
    """Captures the source into the destination, until cancelled or, with `once`, for one pass."""
    if not (run.service.listen or run.service.metrics):
        return await _capture(source, destination, run)
    from .service.servers import serving

    if run.service.listen and feed_is_off(source.settings.endpoint):
        raise SettingsError(
            "Pings come from the change feed, which is off. Set advanced.change_feed to auto."
        )
    async with serving(run.service, lambda: run.outcome.capture):
        return await _capture(source, destination, run)


async def _capture(source: Source, destination: Destination, run: Run) -> Outcome:
    finished = False
    problem = ""
    try:
        state = await destination.open()
        try:
            check_catalog(source, state)
            async with source.connect(state) as connection:
                capture = await _assemble(connection, source, destination, state, run)
                run.outcome.capture = capture
                await _run(connection, capture, run)
        except Exception as error:
            problem = str(as_connector_error(error))
            raise
        finished = True
    finally:
        await destination.close(finished=finished, problem=problem)
    return run.outcome


async def _assemble(
    connection: Connection, source: Source, destination: Destination, state: State, run: Run
) -> Capture:
    turn = asyncio.Lock()

    async def store() -> None:
        async with turn:
            await write_with_count(destination, state, gate, [])

    spending = state.common.spending
    note_stored_sizes(state)
    gate = Gate(connection, spending, run.options.share, destination.form.in_large_batches)
    gate.store = store
    connection.meter.gate = gate
    # Names are resolved for a first load. A start that keeps failing must not use up the budget.
    settings = _settings_hash(source, run)
    lane = Lane.SPARE if spending.start_failed else Lane.UPKEEP
    attempt = Attempt(lane if settings == spending.last_start else Lane.EXEMPT)
    spending.last_start = settings
    spending.start_failed = True
    try:
        with connection.meter.charging(attempt):
            choice = await choose_bindings(connection, source.settings, state)
            if choice.problems:
                raise SettingsError(*choice.problems)
            resync: set[ResourceId] = set()
            for name in run.resync:
                resync |= await _resolve_resync(connection, name, choice, state)
            if run.prepare:
                await run.prepare(connection, choice, state)
    except ConnectorError:
        if connection.calls:
            gate.is_finished = True
            await store()
        raise
    spending.start_failed = False
    _remember_catalog(source, state)
    options = replace(
        run.options, resync=resync, files_url=source.files_url(state), ping_url=run.service.public_url
    )
    if options.once:
        options = replace(options, settings_hash=_whole_settings_hash(source, state, options))
    return Capture(connection, destination, state, choice, options, gate)


def _settings_hash(source: Source, run: Run) -> str:
    """A hash of the names that a start has to resolve."""
    settings = source.settings
    names = [(binding.resource.name, binding.resource.id) for binding in settings.bindings]
    return digest_of({"names": names, "options": settings.table_options, "resync": run.resync})


def _whole_settings_hash(source: Source, state: State, options: RunOptions) -> str:
    """A hash of all that can change how a table's schema is read. It holds the hash key only as a hash."""
    settings = source.settings
    everything = {
        "endpoint": settings.endpoint.model_dump(mode="json", exclude={"credentials"}),
        "bindings": [binding.resource.model_dump(mode="json") for binding in settings.bindings],
        "exclusions": [exclusion.text for exclusion in state.common.exclusions],
        "files": options.files_url,
    }
    return digest_of(everything)


async def _run(connection: Connection, capture: Capture, run: Run) -> None:
    jobs = [capture.run]
    if run.keeps_tokens_fresh:
        jobs.append(connection.auth.keep_fresh)
    try:
        with run.watch(capture.progress) if run.watch else nullcontext():
            await gather(job() for job in jobs)
    finally:
        run.outcome.bindings = capture.bindings
        run.outcome.failures = capture.failures
        run.outcome.deferrals = capture.deferrals
        run.outcome.calls = connection.calls
        run.outcome.files = capture.files.ledger.summary if capture.files.store else None
        run.outcome.expiring = capture.expiring


async def _resolve_resync(
    connection: Connection, name: str, choice: BindingChoice, state: State
) -> set[ResourceId]:
    """A name with `*` stands for the captured tables that fit it."""
    if "*" in name:
        names = {resource_id: entry.identity.name for resource_id, entry in state.entries.items()}
        fitting = {id for id, each in names.items() if fits(name, each, without_table_id(each), str(id))}
        if names and not fitting:
            raise SettingsError(f'--resync: "{name}" fits no captured table. `status` lists them.')
        return fitting
    try:
        resource = parse_settings(Resource, {"name": name}, "The name")
        resource_id = await NameResolver(connection, state.binding_pins()).resolve(resource)
    except SettingsError as error:
        raise SettingsError(f"--resync: {error}") from None
    is_listed = any(binding.id == resource_id for binding in choice.listed)
    is_discovered = choice.settings.discovers and resource_id not in dict(choice.disabled)
    is_chosen = TablePatterns(state.common.tables, state.common.pins).has_matched(resource_id)
    if not (is_listed or (is_discovered and is_chosen)):
        raise SettingsError(f'--resync: "{name}" is not captured. `status` lists the tables that are.')
    return {resource_id}


def check_catalog(source: Source, state: State) -> None:
    """Refuses a run that forgets its file, because it would capture all that the file left out."""
    catalog = source.catalog
    if not catalog:
        return
    path = catalog.path.resolve() if catalog.path else None
    if state.common.catalog and not catalog.was_named:
        before = Path(state.common.catalog)
        has_moved = path and path.name == before.name and not before.exists()
        if path != before.resolve() and not has_moved:
            raise SettingsError(
                f"Capture {source.settings.name} was set up by {before}, and this run could capture what "
                "that file leaves out. Give that file, or its successor, as FILE."
            )


def _remember_catalog(source: Source, state: State) -> None:
    if not source.catalog:
        return
    path = source.catalog.path.resolve() if source.catalog.path else None
    leaves_something_out = source.settings.bindings or source.settings.endpoint.bases
    state.common.catalog = str(path) if leaves_something_out else ""
