"""The options that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..api.source import Source
    from ..settings.service import ServiceOptions

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
DATABASE_HELP = "The database. By default $SYNC_URL, else sqlite:///airtable.db."

once = click.option("--once", is_flag=True, help="Bring every table up to date once, then end.")
resync = click.option(
    "--resync", metavar="NAME", multiple=True, help="Load <base>/<table> again. May hold *, and be repeated."
)
_budget = click.option(
    "--budget", metavar="N", help="The most calls in a month; 0 for no limit. It is remembered, until auto."
)
_rate = click.option(
    "--rate",
    metavar="N",
    help="The most calls a second to one base, by default 4. It is remembered, until auto.",
)
_attachments = click.option(
    "--attachments", metavar="URL", help="Copy attachments' files to this folder or bucket. It is remembered."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
schema = click.option(
    "--schema",
    metavar="NAME",
    help="The PostgreSQL schema, which for sync may hold {base}; or a warehouse's dataset.",
)
from_url = click.option("--from", "url", metavar="URL", help=DATABASE_HELP)
stored_capture = click.option(
    "--capture", "name", metavar="NAME", help="Which capture, if the database has several."
)
_state_to_read = click.option(
    "--state", type=FILE, help="The state file of a capture, instead of a database."
)


def on_catalog(command: F) -> F:
    """Adds the catalog file, and the choice of its capture."""
    command = click.option("--capture", "name", metavar="NAME", help="Which capture, if FILE has several.")(
        command
    )
    return click.argument("file", required=False, type=FILE)(command)


def on_store(command: F) -> F:
    """Adds the options that say where a capture's state is."""
    return _state_to_read(from_url(schema(command)))


def on_source(command: F) -> F:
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
        _rate,
        _attachments,
    )
    for option in reversed(options):
        command = option(command)
    return on_catalog(command)


def as_service(command: F) -> F:
    """Adds the options for pings and metrics."""
    options = (
        click.option(
            "--listen", metavar="HOST:PORT", help="Take Airtable's pings here, to be fresh within seconds."
        ),
        click.option(
            "--public-url", metavar="URL", help="The https address under which Airtable reaches --listen."
        ),
        click.option("--metrics", metavar="HOST:PORT", help="Serve /healthz and Prometheus /metrics here."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def take_service(options: dict[str, Any], is_once: bool) -> Callable[[], "ServiceOptions"]:
    """Takes out the options of `as_service`, and gives a function that checks them."""
    from ..settings.service import parse_service

    return partial(
        parse_service, options.pop("listen"), options.pop("public_url"), options.pop("metrics"), is_once
    )


def take_source(options: dict[str, Any]) -> Callable[[], "Source"]:
    """Takes out the options of `on_source`, and gives a function that loads the source."""
    from ..api.source import load_source
    from ..settings.capture import TableOptions

    tables = TableOptions(options.pop("table"), options.pop("exclude_field"), options.pop("include_field"))
    return partial(
        load_source,
        options.pop("file"),
        options.pop("name"),
        budget=options.pop("budget"),
        rate=options.pop("rate"),
        attachments=options.pop("attachments"),
        table_options=tables,
    )
