"""Log lines as Flow reads them: one JSON object each, on stderr."""

import json
import logging
import os
from datetime import UTC, datetime

from ..safe_text import without_secrets

_LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "warn": logging.WARNING, "error": logging.ERROR}
_NAMES = {logging.DEBUG: "debug", logging.INFO: "info", logging.WARNING: "warn"}


class JsonFormatter(logging.Formatter):
    """Writes a record's time, its level, its message, and the `fields` in its `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = without_secrets(self.formatException(record.exc_info))
        level = _NAMES.get(record.levelno, "error")
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps(
            {"time": time, "level": level, "msg": without_secrets(record.getMessage()), "fields": fields}
        )


def json_handler() -> logging.Handler:
    """A handler that writes JSON lines to stderr."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    return handler


def log_to(handler: logging.Handler) -> None:
    """Sends the connector's log to a handler.

    The libraries' logs are left out, since they can hold secrets.
    """
    level = _LEVELS.get(os.environ.get("LOG_LEVEL", "").lower(), logging.INFO)
    logger = logging.getLogger("source_airtable_native")
    # Events are how Flow learns the status, so they pass at every level.
    handler.addFilter(lambda record: record.levelno >= level or "eventType" in getattr(record, "fields", {}))
    logger.setLevel(min(level, logging.INFO))
    logger.handlers = [handler]
    logger.propagate = False
