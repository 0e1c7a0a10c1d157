"""The HTTP servers of a capture that runs as a service. Importing them needs the `service` extra."""

from ...errors import missing_extra

try:
    import aiohttp  # noqa: F401
    import prometheus_client  # noqa: F401
except ImportError:
    raise missing_extra("Serving pings or metrics", "service") from None
