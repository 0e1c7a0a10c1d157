"""The entry point: Flow's protocol when there are no arguments, else a command."""

import os
import signal
import sys

_GRACE = 5  # seconds


def _terminate(*_: object) -> None:
    """Stops as for Ctrl-C, so that a renewal of OAuth tokens can finish. Blocked output cannot prevent it."""
    signal.signal(signal.SIGALRM, lambda *_: os._exit(130))
    signal.alarm(_GRACE)
    signal.raise_signal(signal.SIGINT)


def main() -> None:
    # A container's first process ignores signals that it does not handle.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _terminate)

    # Flow starts a process for every request, so its path imports none of the commands' libraries.
    if len(sys.argv) == 1 and not sys.stdin.isatty():
        from .flow.server import serve

        sys.exit(serve())

    from .cli.main import run_command

    run_command(sys.argv[1:] or ["--help"])


if __name__ == "__main__":
    main()
