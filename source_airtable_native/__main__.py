"""The entry point: Flow's protocol when there are no arguments, else a command."""

import signal
import sys


def main() -> None:
    # A container's first process ignores signals that it does not handle. Stopping as for Ctrl-C lets a
    # renewal of OAuth tokens finish.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))

    # Flow starts a process for every request, so its path imports none of the commands' libraries.
    if len(sys.argv) == 1 and not sys.stdin.isatty():
        from .flow.server import serve

        sys.exit(serve())

    from .cli.main import run_command

    run_command(sys.argv[1:] or ["--help"])


if __name__ == "__main__":
    main()
