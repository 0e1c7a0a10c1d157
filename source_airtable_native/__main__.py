"""The entry point: Flow's protocol when there are no arguments, else a command."""

import os
import signal
import sys


def main() -> None:
    # A container's first process ignores signals that it does not handle. Dying at any moment is safe.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))

    # Flow starts a process for every request, so its path imports none of the commands' libraries.
    if len(sys.argv) == 1 and not sys.stdin.isatty():
        from .flow.server import serve

        sys.exit(serve())

    from .cli.main import cli

    cli(sys.argv[1:] or ["--help"], prog_name="source-airtable-native")


if __name__ == "__main__":
    main()
