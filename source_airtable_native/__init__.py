"""Keeps an exact copy of Airtable, for the fewest API calls.

The Python interface is loaded when it is first used, because Flow starts a process for every request.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__

if TYPE_CHECKING:
    from .airtable.errors import BadToken, ReadError
    from .api.plan import PlanReport
    from .api.status import StatusReport
    from .api.sync import SyncReport
    from .api.verify import VerifyReport
    from .destinations.changes import Change
    from .errors import ConnectorError, DestinationError, SettingsError, TablesFailed
    from .interface import changes, export, plan, status, sync, verify

__all__ = [
    "BadToken",
    "Change",
    "ConnectorError",
    "DestinationError",
    "PlanReport",
    "ReadError",
    "SettingsError",
    "StatusReport",
    "SyncReport",
    "TablesFailed",
    "VerifyReport",
    "__version__",
    "changes",
    "export",
    "plan",
    "status",
    "sync",
    "verify",
]

_MODULES = (".errors", ".airtable.errors", ".interface")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in (import_module(each, __name__) for each in _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
