"""The commands and their options. Each imports its own work, so that none pays for the others."""

import io
import re
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..flow.exits import Exit, report
from ..safe_text import printable, without_secrets
from ..version import __version__
from .terminal import start_logging

if TYPE_CHECKING:
    from ..api.source import Source

F = TypeVar("F", bound=Callable[..., Any])

_FILE = click.Path(dir_okay=False, path_type=Path)
_PORT = click.IntRange(0, 65535)
_DATABASE_HELP = "The database. By default $SYNC_URL, else sqlite:///airtable.db."

_once = click.option("--once", is_flag=True, help="Read every binding once, then end.")
_resync = click.option(
    "--resync", metavar="NAME", multiple=True, help="Load <base>/<table> again. May hold *, and be repeated."
)
_budget = click.option(
    "--budget", type=int, metavar="N", help="The most calls in a calendar month. 0 means no limit."
)
_attachments = click.option(
    "--attachments", metavar="URL", help="Copy attachments' files to this folder or bucket. It is remembered."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_schema = click.option(
    "--schema",
    metavar="NAME",
    help="The PostgreSQL schema, which for sync may hold {base}; or a warehouse's dataset.",
)
_from = click.option("--from", "url", metavar="URL", help=_DATABASE_HELP)
_stored_capture = click.option(
    "--capture", "name", metavar="NAME", help="Which capture, if the database has several."
)
_state_to_read = click.option(
    "--state", type=_FILE, help="The state file of a capture, instead of a database."
)


def _on_catalog(command: F) -> F:
    """Adds the catalog file, and the choice of its capture."""
    command = click.option("--capture", "name", metavar="NAME", help="Which capture, if FILE has several.")(
        command
    )
    return click.argument("file", required=False, type=_FILE)(command)


def _on_store(command: F) -> F:
    """Adds the options that say where a capture's state is."""
    return _state_to_read(_from(_schema(command)))


def _on_source(command: F) -> F:
    """Adds the catalog file and the options that override it."""
    options = (
        click.option(
            "--table",
            multiple=True,
            metavar="NAME",
            help="Copy only <base>/<table>. May hold *, and be repeated. It is remembered.",
        ),
        click.option(
            "--exclude-field",
            multiple=True,
            metavar="NAME",
            help="Leave out <base>/<table>/<field>. May be repeated. It is remembered.",
        ),
        click.option(
            "--include-field", multiple=True, metavar="NAME", help="Undo an earlier --exclude-field."
        ),
        _budget,
        _attachments,
    )
    for option in reversed(options):
        command = option(command)
    return _on_catalog(command)


def _take_source(options: dict[str, Any]) -> Callable[[], "Source"]:
    """Takes out the options of `_on_source`, and gives a function that loads the source."""
    from ..api.source import load_source
    from ..settings.capture import TableOptions

    tables = TableOptions(options.pop("table"), options.pop("exclude_field"), options.pop("include_field"))
    return partial(
        load_source,
        options.pop("file"),
        options.pop("name"),
        budget=options.pop("budget"),
        attachments=options.pop("attachments"),
        table_options=tables,
    )


def _run(work: Callable[[], Coroutine[Any, Any, Exit]], dated: bool = False) -> None:
    """Runs a command's work, and ends the process with its exit code."""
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
    from ..flow.spec import spec
    from ..output import json_line, write_stdout

    write_stdout(json_line(spec()))


@cli.command()
@_on_catalog
@click.option("--write", is_flag=True, help="Add new bindings and their collections to FILE, or create it.")
def discover(file: Path | None, name: str | None, write: bool) -> None:
    """List what the token can read. Piped, it prints the discovered response."""
    from .protocol import run_discover

    _run(lambda: run_discover(file, name, write))


@cli.command()
@_on_catalog
@_on_store
def validate(
    file: Path | None, name: str | None, state: Path | None, url: str | None, schema: str | None
) -> None:
    """Check the settings, the token and every binding.

    Names mean what they do in the database or state file, if that holds the capture.
    """
    from ..api.stored import Store
    from .protocol import run_validate

    _run(lambda: run_validate(file, name, Store(state, url, schema)))


@cli.command()
@_on_source
@click.option("--state", type=_FILE, help="Keep the state in this file, so that a restart repeats nothing.")
@_once
@_resync
def capture(state: Path | None, once: bool, resync: tuple[str, ...], **options: Any) -> None:
    """Print documents and checkpoints, as Flow would get them."""
    from .protocol import run_capture_command

    source = _take_source(options)
    _run(lambda: run_capture_command(source(), state, once, resync), dated=True)


@cli.command()
@_on_source
@_on_store
@_json
def plan(state: Path | None, url: str | None, schema: str | None, as_json: bool, **options: Any) -> None:
    """Show how each table would be read, and the calls a month.

    Names mean what they do in the database or state file, if that holds the capture.
    """
    from ..api.stored import Store
    from .plan import run_plan

    source = _take_source(options)
    _run(lambda: run_plan(source(), Store(state, url, schema), as_json))


@cli.command()
@click.option("--to", metavar="URL", help=_DATABASE_HELP)
@_on_source
@_once
@_resync
@_schema
@click.option("--soft-deletes", is_flag=True, help="Keep a deleted record's row, with _deleted_at.")
@click.option("--history", is_flag=True, help="Keep every version in <table>__history.")
@click.option("--child-tables", is_flag=True, help="Give links and lists of objects tables of their own.")
@click.option("--retype-columns", is_flag=True, help="Give existing columns the types that new ones get.")
@click.option(
    "--purge-excluded", is_flag=True, help="First erase all stored values of private fields, for good."
)
def sync(
    to: str | None,
    once: bool,
    resync: tuple[str, ...],
    purge_excluded: bool,
    retype_columns: bool,
    **options: Any,
) -> None:
    """Keep the tables in a database or a warehouse.

    URL is sqlite:///FILE, postgresql://..., duckdb:///FILE, mysql://... or dlt:NAME, such as dlt:snowflake.

    The database remembers --schema, --soft-deletes, --history and --child-tables. They cannot be
    switched off.
    """
    from ..api import Layout
    from ..api.sync import SyncOptions
    from .sync import run_sync

    source = _take_source(options)
    settings = SyncOptions(to, once, resync, Layout(**options), purge_excluded, retype_columns)
    _run(lambda: run_sync(source(), settings), dated=True)


@cli.command()
@_on_catalog
@_from
@_schema
@click.option("--repair", is_flag=True, help="Also fix what differs. No sync may be running.")
@_json
def verify(
    file: Path | None, name: str | None, url: str | None, schema: str | None, repair: bool, as_json: bool
) -> None:
    """Compare the stored rows with Airtable, cell by cell.

    It exits with 0 if they are equal, 4 if someone has changed rows, and 75 if they are only behind.
    """
    from ..api.stored import Store
    from .verify import run_verify

    _run(lambda: run_verify(file, name, Store(url=url, schema=schema), repair, as_json))


@cli.command()
@_from
@_schema
@_stored_capture
def dbt_sources(url: str | None, schema: str | None, name: str | None) -> None:
    """Print a dbt sources.yml for the tables that sync keeps."""
    from ..api.stored import Store
    from .sync import run_dbt_sources

    _run(lambda: run_dbt_sources(Store(url=url, schema=schema), name))


@cli.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@_from
@_schema
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "parquet"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="Parquet files are typed.",
)
@click.option("--raw", is_flag=True, help="Leave text that a spreadsheet would run as a formula as it is.")
@click.option("--bom", is_flag=True, help="Begin each CSV file with the mark that Excel needs for UTF-8.")
def export(folder: Path, url: str | None, schema: str | None, file_format: str, raw: bool, bom: bool) -> None:
    """Write the tables that sync keeps as CSV or Parquet."""
    from ..api.stored import Store
    from .sync import run_export

    _run(lambda: run_export(folder, Store(url=url, schema=schema), file_format, raw, bom))


@cli.command()
@_on_store
@_stored_capture
@click.option("--max-age", metavar="D", help="Fail if a table's last success is older, such as PT1H or 1h.")
@_json
def status(
    state: Path | None,
    url: str | None,
    schema: str | None,
    name: str | None,
    max_age: str | None,
    as_json: bool,
) -> None:
    """Show how fresh each table is, and what it waits for."""
    from ..api.stored import Store
    from .status import run_status

    _run(lambda: run_status(Store(state, url, schema), name, max_age, as_json))


@cli.command()
@click.option(
    "--client-id", required=True, envvar="AIRTABLE_CLIENT_ID", help="Of your own OAuth integration."
)
@click.option(
    "--client-secret", envvar="AIRTABLE_CLIENT_SECRET", help="Better given as $AIRTABLE_CLIENT_SECRET."
)
@click.option("--scope", "scopes", multiple=True, help="May be repeated. By default, all four that are used.")
@click.option("--port", type=_PORT, default=8790, show_default=True, help="For the redirect.")
def login(client_id: str, client_secret: str | None, scopes: tuple[str, ...], port: int) -> None:
    """Sign in with OAuth, instead of using a token."""
    from .login import run_login

    _run(lambda: run_login(client_id, client_secret, scopes, port))


@cli.command()
def demo() -> None:
    """Watch the engine follow a simulated Airtable."""
    from .demo import run_demo

    _run(run_demo)


@cli.command()
@click.option("--port", type=_PORT, default=8787, show_default=True, help="0 takes any.")
@click.option(
    "--records", type=click.IntRange(0, 10**6), default=240, show_default=True, help="Sample orders."
)
def sandbox(port: int, records: int) -> None:
    """Serve a simulated Airtable on loopback."""
    from .sandbox import run_sandbox

    _run(lambda: run_sandbox(port, records))


def _has_stray_url(arguments: list[str]) -> bool:
    """Whether a database URL stands where a path is expected."""
    for before, argument in pairwise(["", *arguments]):
        option = argument.partition("=")[0] if argument.startswith("--") else before
        if re.match(r"(--[\w-]+=)?[\w+]+://", argument) and option not in ("--to", "--from", "--attachments"):
            return True
    return False


def run_command(arguments: list[str]) -> None:
    """Runs the command that the arguments name, and ends the process."""
    if _has_stray_url(arguments):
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
