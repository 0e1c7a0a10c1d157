"""MySQL and MariaDB, for which dlt's default types are too small."""

from typing import Any

import dlt
import pymysql  # noqa: F401  # SQLAlchemy would look for it only when it connects.
from dlt.destinations.impl.sqlalchemy.type_mapper import MysqlVariantTypeMapper
from sqlalchemy import URL, make_url
from sqlalchemy.dialects import mysql
from sqlalchemy.exc import ArgumentError

from ...errors import SettingsError


class _Types(MysqlVariantTypeMapper):
    """TEXT holds only 64 kB, the server's character set may lack emoji, and ids differ by letter case."""

    def db_type_from_text_type(self, column: Any, table: Any) -> Any:
        if length := column.get("precision"):
            return mysql.VARCHAR(length, charset="utf8mb4", collation="utf8mb4_bin")
        return mysql.LONGTEXT(charset="utf8mb4")


def mysql_destination(url: str) -> tuple[Any, str]:
    """The destination for a URL, and its label. A dataset is a database there, so the URL need name none."""
    try:
        parts: URL = make_url(f"mysql+pymysql://{url.partition('://')[2]}")
    except (ArgumentError, ValueError):
        raise SettingsError("That is no MySQL URL. Write mysql://user:password@host:port.") from None
    if not parts.host or "@" in parts.host:
        raise SettingsError("That is no MySQL URL. Write mysql://user:password@host, with %40 for an @.")
    credentials = parts.set(database=parts.database or "information_schema").render_as_string(
        hide_password=False
    )
    destination = dlt.destinations.sqlalchemy(credentials, create_primary_keys=True, type_mapper=_Types)
    return destination, f"mysql://{parts.host}:{parts.port or 3306}"
