"""The commands and their options. Each imports its own work, so that none pays for the others."""

import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .. import __version__
from ..flow.exits import Exit, report
from .terminal import start_logging

if TYPE_CHECKING:
    from .catalog import Catalog

F = TypeVar("F", bound=Callable[..., Any])

_PATH = click.Path(dir_okay=False, path_type=Path)
_once = click.option("--once", is_flag=True, help="Read every binding once, then end.")

_resync = click.option(
    "--resync", metavar="NAME", multiple=True, help="Send this table again. May be repeated."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _on_catalog(command: F) -> F:
    command = click.option("--capture", "name", metavar="NAME", help="Which capture, if FILE has several.")(
        command
    )
    return click.argument("file", required=False, type=_PATH)(command)


def _catalog(file: Path | None, name: str | None) -> "Catalog":
    from .catalog import load

    return load(file, name)


def _run(work: Callable[[], Coroutine[Any, Any, Exit]]) -> None:
    import asyncio

    start_logging()
    try:
        code = asyncio.run(work())
    except (Exception, KeyboardInterrupt) as error:
        code = report(error)
    sys.exit(code)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Keeps an exact copy of Airtable, for the fewest API calls.

    FILE is a Flow catalog, by default acmeCapture.yaml. With AIRTABLE_TOKEN set and no file, the commands
    cover all that the token can read. With no command, it serves Flow's protocol on stdin and stdout.
    """


@cli.command()
def spec() -> None:
    """Print the spec response, with the settings' schemas."""
    import orjson

    from ..flow.spec import spec

    click.echo(orjson.dumps(spec()))


@cli.command()
@_on_catalog
@click.option("--write", is_flag=True, help="Add new bindings and their collections to FILE.")
def discover(file: Path | None, name: str | None, write: bool) -> None:
    """Print the tables that the token can read."""
    from .protocol import run_discover

    _run(lambda: run_discover(_catalog(file, name), write))


@cli.command()
@_on_catalog
def validate(file: Path | None, name: str | None) -> None:
    """Check the settings, the token and every binding."""
    from .protocol import run_validate

    _run(lambda: run_validate(_catalog(file, name)))


@cli.command()
@_on_catalog
@click.option("--state", type=_PATH, help="Keep the state in this file, so that a restart repeats nothing.")
@_once
@_resync
def capture(
    file: Path | None, name: str | None, state: Path | None, once: bool, resync: tuple[str, ...]
) -> None:
    """Print documents and checkpoints, as Flow would get them."""
    from .protocol import run_capture

    _run(lambda: run_capture(_catalog(file, name), state, once, resync))


@cli.command()
@_on_catalog
@_json
def plan(file: Path | None, name: str | None, as_json: bool) -> None:
    """Show how each table would be read, and the calls a month."""
    from .plan import run_plan

    _run(lambda: run_plan(_catalog(file, name), as_json))


@cli.command()
@click.option("--state", type=_PATH, required=True, help="The state file of a capture.")
@click.option("--max-age", metavar="D", help="Fail if a table's last success is older, such as PT1H or 1h.")
@_json
def status(state: Path, max_age: str | None, as_json: bool) -> None:
    """Show how fresh each table is, and what it waits for."""
    from .status import run_status

    _run(lambda: run_status(state, max_age, as_json))


@cli.command()
def demo() -> None:
    """Watch the engine follow a simulated Airtable."""
    from .demo import run_demo

    _run(run_demo)


@cli.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8787, show_default=True, help="0 takes any.")
@click.option(
    "--records", type=click.IntRange(0, 10**6), default=240, show_default=True, help="Sample orders."
)
def sandbox(port: int, records: int) -> None:
    """Serve a simulated Airtable on loopback."""
    from .sandbox import run_sandbox

    _run(lambda: run_sandbox(port, records))
