"""Keeps dlt quiet, and turns its errors into ours."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import dlt
from dlt.common.configuration.exceptions import ConfigFieldMissingException
from dlt.common.destination.exceptions import UnknownDestinationModule
from dlt.common.runtime.anon_tracker import disable_anon_tracker

from ...errors import ConnectorError, SettingsError
from ...safe_text import without_secrets
from ..errors import DatabaseUnavailable

log = logging.getLogger(__name__)

_SWITCH_INTERVAL = 0.0005
_LONGEST_CAUSE = 400
_REFUSED_LOGIN = re.compile(r"access denied|unknown database|authenticat|password", re.IGNORECASE)


def keep_telemetry_off() -> None:
    """dlt reports its use unless it is told not to. Here it does so only if the user has told it to."""
    if not dlt.config.get("runtime.dlthub_telemetry", bool):
        dlt.current.run_context().runtime_config.dlthub_telemetry = False
        disable_anon_tracker()


@contextmanager
def using_dlt(label: str, kind: str) -> Iterator[None]:
    """Surrounds our calls to dlt. `label` and `kind` are the destination's name and type, for messages."""

    def to_debug_log(record: logging.LogRecord) -> bool:
        log.debug("dlt: %s", record.getMessage())
        return False

    logging.getLogger("dlt").addFilter(to_debug_log)
    try:
        yield
    except Exception as error:
        raise _explained(error, label, kind) from None
    finally:
        logging.getLogger("dlt").removeFilter(to_debug_log)


@contextmanager
def yielding_to_calls() -> Iterator[None]:
    """Has a busy thread hand over Python's lock sooner. Each call to Airtable needs it many times."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(min(interval, _SWITCH_INTERVAL))
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


def _explained(error: BaseException, label: str, kind: str) -> ConnectorError:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        if causes[-1].__suppress_context__ and not causes[-1].__cause__:
            break
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ConnectorError):
            return cause
        if isinstance(cause, UnknownDestinationModule):
            return SettingsError(
                f"dlt has no destination {kind}. Write one such as dlt:snowflake, dlt:bigquery or dlt:delta."
            )
        if isinstance(cause, ConfigFieldMissingException):
            return SettingsError(
                f"dlt lacks settings for {label}: {', '.join(cause.fields)}. Add them to .dlt/secrets.toml "
                f"under [destination.{kind}], or set variables that begin with DESTINATION__{kind.upper()}__."
            )
        if isinstance(cause, ImportError):
            extras = " ".join(f'"{each}"' for each in getattr(cause, "dependencies", [f"dlt[{kind}]"]))
            return SettingsError(f"{label} needs a further library. Add it with: pip install {extras}")
    log.debug("dlt's traceback.", exc_info=error)
    text = getattr(causes[-1], "failed_message", None) or getattr(causes[-1], "retry_message", None)
    reason = " ".join(without_secrets(str(text or causes[-1])).split())[:_LONGEST_CAUSE].rstrip(".")
    if _REFUSED_LOGIN.search(reason):
        return SettingsError(f"{label} refuses the account: {reason}. Check its credentials and rights.")
    return DatabaseUnavailable(
        f"{label} reports: {reason}.", "Nothing is lost. Run it again when that is fixed."
    )
