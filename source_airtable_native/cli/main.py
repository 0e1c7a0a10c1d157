"""The commands and their options. Each imports its own work, so that none pays for the others."""

import io
import re
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .. import __version__
from ..errors import SettingsError
from ..flow.exits import Exit, report
from ..safe_text import printable, without_secrets
from .terminal import start_logging

if TYPE_CHECKING:
    from .catalog import Catalog

F = TypeVar("F", bound=Callable[..., Any])

_PATH = click.Path(dir_okay=False, path_type=Path)
_once = click.option("--once", is_flag=True, help="Read every binding once, then end.")

_resync = click.option(
    "--resync", metavar="NAME", multiple=True, help="Send <base>/<table> again. May be repeated."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_schema = click.option("--schema", metavar="NAME", help="The PostgreSQL schema. For sync it may hold {base}.")


def _database(option: str) -> Callable[[F], F]:
    return click.option(
        option,
        "url",
        metavar="URL",
        envvar="SYNC_URL",
        default="sqlite:///airtable.db",
        help="The database. By default $SYNC_URL, else sqlite:///airtable.db.",
    )


def _on_catalog(command: F) -> F:
    command = click.option("--capture", "name", metavar="NAME", help="Which capture, if FILE has several.")(
        command
    )
    return click.argument("file", required=False, type=_PATH)(command)


def _catalog(file: Path | None, name: str | None) -> "Catalog":
    from .catalog import load

    catalog = load(file, name)
    if catalog.problems:
        raise SettingsError(*catalog.problems)
    return catalog


def _run(work: Callable[[], Coroutine[Any, Any, Exit]], dated: bool = False) -> None:
    import asyncio

    start_logging(dated)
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
@click.option("--write", is_flag=True, help="Add new bindings and their collections to FILE, or create it.")
def discover(file: Path | None, name: str | None, write: bool) -> None:
    """List what the token can read. Piped, it prints the discovered response."""
    from .catalog import DEFAULT_FILE, default_file, without_file
    from .protocol import run_discover

    path = file or default_file() or DEFAULT_FILE
    new = write and not path.exists()
    _run(lambda: run_discover(without_file(name) if new else _catalog(file, name), path if write else None))


@cli.command()
@_on_catalog
def validate(file: Path | None, name: str | None) -> None:
    """Check the settings, the token and every binding."""
    from .catalog import load
    from .protocol import run_validate

    _run(lambda: run_validate(load(file, name)))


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

    _run(lambda: run_capture(_catalog(file, name), state, once, resync), dated=True)


@cli.command()
@_on_catalog
@_json
def plan(file: Path | None, name: str | None, as_json: bool) -> None:
    """Show how each table would be read, and the calls a month."""
    from .plan import run_plan

    _run(lambda: run_plan(_catalog(file, name), as_json))


@cli.command()
@_on_catalog
@_database("--to")
@_once
@_resync
@_schema
@click.option("--soft-deletes", is_flag=True, help="Keep a deleted record's row, with _deleted_at.")
@click.option("--history", is_flag=True, help="Keep every version in <table>__history.")
@click.option("--child-tables", is_flag=True, help="Give links and lists of objects tables of their own.")
@click.option(
    "--purge-excluded",
    "purge",
    is_flag=True,
    help="First erase all stored values of private fields, for good.",
)
def sync(
    file: Path | None,
    name: str | None,
    url: str,
    once: bool,
    resync: tuple[str, ...],
    purge: bool,
    **layout: Any,
) -> None:
    """Keep the tables in SQLite or PostgreSQL.

    The database remembers --schema, --soft-deletes, --history and --child-tables.
    """
    from ..sql.books import Layout
    from .sql import run_sync

    _run(lambda: run_sync(_catalog(file, name), url, Layout(**layout), once, resync, purge), dated=True)


@cli.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@_database("--from")
@_schema
@click.option("--raw", is_flag=True, help="Leave text that a spreadsheet would run as a formula as it is.")
def export(folder: Path, url: str, schema: str | None, raw: bool) -> None:
    """Write the tables that sync keeps as CSV."""
    from .sql import run_export

    _run(lambda: run_export(folder, url, schema, raw))


@cli.command()
@click.option("--state", type=_PATH, help="The state file of a capture, instead of a database.")
@_database("--from")
@_schema
@click.option("--capture", "name", metavar="NAME", help="Which capture, if the database has several.")
@click.option("--max-age", metavar="D", help="Fail if a table's last success is older, such as PT1H or 1h.")
@_json
def status(
    state: Path | None, url: str, schema: str | None, name: str | None, max_age: str | None, as_json: bool
) -> None:
    """Show how fresh each table is, and what it waits for."""
    from .sql import stored_state
    from .state_file import read_state
    from .status import run_status

    _run(
        lambda: run_status(read_state(state) if state else stored_state(url, schema, name), max_age, as_json)
    )


@cli.command()
@click.option(
    "--client-id", required=True, envvar="AIRTABLE_CLIENT_ID", help="Of your own OAuth integration."
)
@click.option(
    "--client-secret", envvar="AIRTABLE_CLIENT_SECRET", help="Better given as $AIRTABLE_CLIENT_SECRET."
)
@click.option("--scope", "scopes", multiple=True, help="May be repeated. By default, all four that are used.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8790, show_default=True, help="For the redirect."
)
def login(client_id: str, client_secret: str | None, scopes: tuple[str, ...], port: int) -> None:
    """Sign in with OAuth, instead of using a token."""
    from ..config import SCOPES
    from .login import authorize, finish_login

    client_id = client_id.strip()
    _run(lambda: finish_login(client_id, client_secret, authorize(client_id, scopes or SCOPES, port)))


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


def run_command(arguments: list[str]) -> None:
    # Taken for a path, a database URL would be quoted in a message, password and all.
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.match(r"(--[\w-]+=)?[\w+]+://", argument) and not {before, argument.partition("=")[0]} & {
            "--to",
            "--from",
        }:
            click.echo("Error: Put a database URL after --to (for sync) or --from, or in SYNC_URL.", err=True)
            sys.exit(Exit.BAD_SETTINGS)
    try:
        sys.exit(cli(arguments, prog_name="source-airtable-native", standalone_mode=False))
    except click.ClickException as error:
        # Click quotes the argument that it objects to.
        message = io.StringIO()
        error.show(message)
        for line in message.getvalue().splitlines():
            click.echo(printable(without_secrets(line)), err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(Exit.INTERRUPTED)
