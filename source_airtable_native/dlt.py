"""Airtable as a source for your own dlt pipeline. It needs the `dlt` extra."""

from functools import partial
from importlib.util import find_spec
from typing import Any, Literal

from .arguments import Budget, Names, Rate, StrPath, public, source_of
from .errors import missing_extra
from .settings.validators import as_list


@public
def airtable_source(
    *,
    catalog: StrPath | None = None,
    capture: str | None = None,
    token: str | None = None,
    budget: Budget = None,
    rate: Rate = None,
    attachments: StrPath | None = None,
    table: Names = (),
    exclude_field: Names = (),
    include_field: Names = (),
    resync: Names = (),
    soft_deletes: bool = False,
    table_format: Literal["delta", "iceberg"] | None = None,
    strict: bool = False,
) -> Any:
    """A dlt source that merges what has changed since the destination's last load.

    It takes the options of `sync`. `table_format` is for a folder or a bucket, which by default gets Delta
    tables. A table that cannot be read gets a warning in dlt's log, or with `strict` fails the whole run.
    """
    if not find_spec("dlt"):
        raise missing_extra("airtable_source", "dlt")
    from .api.dlt_source import dlt_source

    source = partial(
        source_of, catalog, capture, token, budget, rate, attachments, table, exclude_field, include_field
    )
    return dlt_source(
        source, resync=as_list(resync), soft_deletes=soft_deletes, table_format=table_format, strict=strict
    )
