"""The commands and their options. Each imports its own work, so that none pays for the others."""

import io
import re
import sys
from collections.abc import Callable, Coroutine
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from ..flow.exits import Exit, report
from ..safe_text import printable, without_secrets
from ..version import __version__
from . import options as shared
from .terminal import start_logging

_URL_OPTIONS = ("--to", "--from", "--attachments", "--public-url", "--listen", "--metrics")
_PORT = click.IntRange(0, 65535)


def _run(
    work: Callable[[], Coroutine[Any, Any, Exit]], dated: bool = False, for_programs: bool = False
) -> None:
    """Runs a command's work, and ends the process with its exit code."""
    import asyncio

    start_logging(dated, for_programs)
    try:
        code = asyncio.run(work())
    except (Exception, KeyboardInterrupt) as error:
        code = report(error)
    sys.exit(code)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Keeps an exact copy of Airtable, for the fewest API calls.

    To begin, set AIRTABLE_TOKEN and run `sync --once`. Without an account, run `demo`.

    A command's FILE is a catalog of settings, by default acmeCapture.yaml. Without one, it covers all that
    the token can read. With no command, the program serves Estuary Flow's protocol on stdin and stdout.
    """


@cli.command()
def spec() -> None:
    """Print the settings' JSON schemas, as Flow gets them."""
    from ..flow.spec import spec
    from ..output import json_line, write_stdout

    write_stdout(json_line(spec()))


@cli.command()
@shared.on_catalog
@click.option("--write", is_flag=True, help="Add the tables that FILE lacks, or create it.")
def discover(file: Path | None, name: str | None, write: bool) -> None:
    """List what the token can read. Piped, and without --write, it prints Flow's response."""
    from .protocol import run_discover

    _run(lambda: run_discover(file, name, write))


@cli.command()
@shared.on_catalog
@shared.on_store
@click.option("--json", "as_json", is_flag=True, help="Print Flow's response.")
def validate(
    file: Path | None,
    name: str | None,
    state: Path | None,
    url: str | None,
    schema: str | None,
    as_json: bool,
) -> None:
    """Check the settings, the token and every table.

    Names mean what they do in the database or state file, if that holds the capture.
    """
    from ..api.stored import Store
    from .protocol import run_validate

    _run(lambda: run_validate(file, name, Store(state, url, schema), as_json))


@cli.command()
@shared.on_source
@click.option(
    "--state", type=shared.FILE, help="Keep the state in this file, so that a restart repeats nothing."
)
@shared.once
@shared.resync
@shared.as_service
def capture(state: Path | None, once: bool, resync: tuple[str, ...], **options: Any) -> None:
    """Print changed records as JSON lines, as Flow gets them."""
    from .protocol import run_capture_command

    source = shared.take_source(options)
    service = shared.take_service(options, once)
    _run(lambda: run_capture_command(source(), state, once, resync, service()), dated=True, for_programs=True)


@cli.command()
@shared.on_source
@shared.on_store
@shared.as_json
def plan(state: Path | None, url: str | None, schema: str | None, as_json: bool, **options: Any) -> None:
    """Show how each table would be read, and the calls a month.

    Names mean what they do in the database or state file, if that holds the capture.
    """
    from ..api.stored import Store
    from .plan import run_plan

    source = shared.take_source(options)
    _run(lambda: run_plan(source(), Store(state, url, schema), as_json))


@cli.command()
@click.option("--to", metavar="URL", help=shared.DATABASE_HELP)
@shared.on_source
@shared.once
@shared.resync
@shared.schema
@click.option(
    "--soft-deletes",
    is_flag=True,
    help="Keep a deleted record's row, with _deleted_at. It cannot be switched off.",
)
@click.option(
    "--history", is_flag=True, help="Keep every version in <table>__history. It cannot be switched off."
)
@click.option(
    "--child-tables",
    is_flag=True,
    help="Give links and lists of objects tables of their own. It cannot be switched off.",
)
@click.option("--retype-columns", is_flag=True, help="Give existing columns the types that new ones get.")
@click.option(
    "--purge-excluded", is_flag=True, help="First erase all stored values of private fields, for good."
)
@shared.as_service
@click.option("--json", "as_json", is_flag=True, help="Print the summary, and the log, as JSON.")
def sync(
    to: str | None,
    once: bool,
    resync: tuple[str, ...],
    purge_excluded: bool,
    retype_columns: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Keep the tables in a database or a warehouse.

    URL is sqlite:///FILE, postgresql://..., duckdb:///FILE, mysql://... or dlt:NAME, such as dlt:snowflake.

    The database remembers --soft-deletes, --history and --child-tables, so a later run that leaves them out
    keeps them.
    """
    from ..api import Layout
    from ..api.sync import SyncOptions
    from .sync import run_sync

    source = shared.take_source(options)
    service = shared.take_service(options, once)
    settings = partial(SyncOptions, to, once, resync, Layout(**options), purge_excluded, retype_columns)
    _run(lambda: run_sync(source(), settings(service()), as_json), dated=True, for_programs=as_json)


@cli.command()
@shared.on_catalog
@shared.from_url
@shared.schema
@click.option("--repair", is_flag=True, help="Also fix what differs. No sync may be running.")
@shared.as_json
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
@shared.from_url
@shared.schema
@shared.stored_capture
def dbt_sources(url: str | None, schema: str | None, name: str | None) -> None:
    """Print a dbt sources.yml for the tables that sync keeps."""
    from ..api.stored import Store
    from .sync import run_dbt_sources

    _run(lambda: run_dbt_sources(Store(url=url, schema=schema), name))


@cli.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@shared.from_url
@shared.schema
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
@shared.on_store
@shared.stored_capture
@click.option("--max-age", metavar="D", help="Fail if a table's last success is older, such as PT1H or 1h.")
@shared.as_json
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
        if re.match(r"(--[\w-]+=)?[\w+]+://", argument) and option not in _URL_OPTIONS:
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
