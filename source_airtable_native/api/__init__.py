"""What each command does, with typed results. It is the only way from a front end to the engine."""

from ..destinations.changes import Change
from ..destinations.tabular.layout import Layout
from ..engine.connection import Seams
from ..engine.options import WHOLE_RANGE
from ..engine.progress import BindingProgress, Progress, Reading

__all__ = ["WHOLE_RANGE", "BindingProgress", "Change", "Layout", "Progress", "Reading", "Seams"]
