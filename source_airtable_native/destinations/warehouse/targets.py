"""Turns a URL into a destination of dlt's."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dlt
from dlt.common.destination import Destination

from ...errors import SettingsError, missing_extra
from ..errors import NoDatabase
from ..urls import scheme_of
from .runtime import keep_telemetry_off, using_dlt

DEFAULT_DATASET = "airtable"

_OWN_PIPELINE = "source_airtable_native"
_TABLE_FORMATS = ("delta", "iceberg")


@dataclass(frozen=True)
class Target:
    """A dataset in a destination."""

    destination: Any
    dataset: str
    label: str
    """For messages. It holds no password."""
    pipeline_name: str = _OWN_PIPELINE
    staging: Any = None
    table_format: str | None = None
    """The format that the user has chosen for a folder or a bucket."""
    file: Path | None = None
    """DuckDB's file."""

    @property
    def kind(self) -> str:
        """dlt's name for this type of destination."""
        return str(Destination.to_name(self.destination.destination_type))


def target_of_url(url: str, dataset: str | None, *, read_only: bool) -> Target:
    """The target that `--to` or `--from` names, with `--schema`."""
    keep_telemetry_off()
    dataset = dataset or DEFAULT_DATASET
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,54}", dataset):
        raise SettingsError(
            "Here --schema names one dataset, with up to 55 letters, digits and _, and without {base}. "
            "Change it."
        )
    dataset = dataset.lower()
    url = url.strip()
    scheme = scheme_of(url)
    if scheme == "duckdb":
        return _duckdb(url.partition("://")[2], dataset, read_only)
    if scheme == "dlt":
        return _named(url.partition(":")[2].strip("/ ").lower(), dataset)
    try:
        from .mysql import mysql_destination
    except ImportError:
        raise missing_extra("MySQL", "dlt") from None
    destination, label = mysql_destination(url)
    return Target(destination, dataset, label)


def target_of_pipeline(pipeline: Any, table_format: str | None) -> Target:
    """The target that a user's own pipeline loads into."""
    if not pipeline.destination:
        raise SettingsError(
            "airtable_source compares Airtable with its destination. Give one to dlt.pipeline(destination=)."
        )
    label = f"dlt:{pipeline.destination.destination_name}"
    return Target(
        pipeline.destination,
        pipeline.dataset_name,
        label,
        pipeline.pipeline_name,
        pipeline.staging,
        table_format,
    )


def _duckdb(rest: str, dataset: str, read_only: bool) -> Target:
    if not rest.startswith("/") or rest[1:] in ("", ":memory:"):
        raise SettingsError(
            "DuckDB needs a file. Write duckdb:///file.duckdb or duckdb:////absolute/file.duckdb."
        )
    from dlt.destinations.impl.duckdb.configuration import DuckDbCredentials

    path = Path(rest[1:]).expanduser()
    if path.name.partition(".")[0].lower() in (dataset, f"{dataset}_staging"):
        raise SettingsError(
            f"DuckDB cannot tell the file {path.name} from the dataset {dataset}. Name the file otherwise, "
            "such as lake.duckdb, or give another --schema."
        )
    if read_only and not path.exists():
        raise NoDatabase(f"There is no database {path}. Check the URL, or run `sync` first.")
    if not path.parent.is_dir():
        raise SettingsError(f"There is no folder {path.parent}. Create it, or correct the URL.")
    credentials = DuckDbCredentials(str(path.absolute()), read_only=read_only)
    return Target(dlt.destinations.duckdb(credentials), dataset, str(path), file=path.absolute())


def _named(name: str, dataset: str) -> Target:
    # A name with dots would have dlt import any module, and one with other signs may be a secret.
    if not re.fullmatch(r"\w{1,60}", name):
        raise SettingsError(
            "Write only a name after dlt:, as in dlt:snowflake. Credentials go into dlt's own settings."
        )
    table_format = name if name in _TABLE_FORMATS else None
    with using_dlt(f"dlt:{name}", name):
        destination = Destination.from_reference("filesystem" if table_format else name)
        staging = Destination.from_reference(dlt.config.get("staging_type", str))
    return Target(destination, dataset, f"dlt:{name}", staging=staging, table_format=table_format)
