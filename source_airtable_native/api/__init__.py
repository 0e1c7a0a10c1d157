"""What each command does, with typed results. It is the only way from a front end to the engine."""

from ..destinations.changes import Change
from ..engine.capture import Progress
from ..engine.connection import Seams
from ..engine.options import WHOLE_RANGE
from ..sql.books import Layout

__all__ = ["WHOLE_RANGE", "Change", "Layout", "Progress", "Seams"]
