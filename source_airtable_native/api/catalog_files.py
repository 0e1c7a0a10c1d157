"""The commands that work on a catalog file: `discover --write` and `validate`."""

import logging
from pathlib import Path

from ..catalog.flow_checks import disabled_binding_problems
from ..catalog.reading import DEFAULT_FILE, catalog_without_file, find_default_file
from ..catalog.writing import write_catalog
from ..engine.discovery.choice import choose_bindings, unlisted_bindings
from ..engine.discovery.resources import discover
from .discover import Discovered
from .source import Source, load_source
from .stored import Store
from .validate import Validated, validate_source

log = logging.getLogger(__name__)


async def write_discovered(file: Path | None, capture: str | None, store: Store) -> Discovered:
    """Adds a binding to the catalog for each resource that it lacks. It creates the file if need be."""
    path = file or find_default_file() or DEFAULT_FILE
    source = load_source(path, capture) if path.exists() else Source.of(catalog_without_file(capture, None))
    assert source.catalog is not None
    state = store.read_if_any(source.settings.name)
    async with source.connect(state) as connection:
        found = await discover(connection, state.common.pins)
        choice = await choose_bindings(connection, source.settings, state)
        unlisted = {binding.id for binding in await unlisted_bindings(connection, choice, state, found)}
    for problem in choice.problems:
        log.warning("%s", problem)
    new = [resource for resource in found if resource.id in unlisted]
    write_catalog(path, source.catalog, choice.ids, new)
    log.info("Added %d of %d bindings to %s.", len(new), len(found), path)
    return Discovered(found)


async def validate_catalog(file: Path | None, capture: str | None, store: Store) -> Validated:
    """Checks the file, the token and every binding. Raises SettingsError with all problems together."""
    source = load_source(file, capture, allow_problems=True)
    assert source.catalog is not None
    state = store.read_if_any(source.settings.name)
    problems = [*source.catalog.problems, *disabled_binding_problems(source.catalog, state.binding_pins())]
    return await validate_source(source, state=state, problems=problems)
