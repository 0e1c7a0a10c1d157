"""The entry point: Flow's protocol when there are no arguments, else a command."""

import sys

from .shutdown import handle_signals


def main() -> None:
    """Serves Flow or runs a command, and ends the process."""
    handle_signals()

    # Flow starts a process for every request, so its path imports none of the commands' libraries.
    if len(sys.argv) == 1 and not sys.stdin.isatty():
        from .flow.server import serve

        sys.exit(serve())

    from .cli.main import run_command

    run_command(sys.argv[1:] or ["--help"])


if __name__ == "__main__":
    main()
