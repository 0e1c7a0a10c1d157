"""A simulated Airtable. It shares no code with the connector, so that it cannot share its mistakes."""

from .bases import Base
from .calls import Call, Reply, Switches, Token, refusal
from .service import TOKEN, Sandbox
from .tables import Table

__all__ = ["TOKEN", "Base", "Call", "Reply", "Sandbox", "Switches", "Table", "Token", "refusal"]
