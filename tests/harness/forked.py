"""Runs a command in a process of its own, forked from one that has imported the connector.

Importing takes most of a short command's time, and the tests run hundreds of commands.
"""

import multiprocessing
import os
import pkgutil
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import source_airtable_native

_CONTEXT = multiprocessing.get_context("forkserver")
_MODULES = pkgutil.walk_packages(source_airtable_native.__path__, "source_airtable_native.")
# dlt and Arrow take so much address space that the tests of memory limits would fail.
_LIGHT_MODULES = [module.name for module in _MODULES if not re.search("warehouse|dlt|parquet", module.name)]
_CONTEXT.set_forkserver_preload([__name__, "pytest", *_LIGHT_MODULES])


def run_forked(arguments, folder, env, stdin, limits):
    """Returns the exit code, stdout and stderr. `limits` maps RLIMIT constants to their values."""
    with tempfile.TemporaryDirectory() as name:
        streams = Path(name)
        (streams / "in").write_text(stdin, encoding="utf-8")
        process = _CONTEXT.Process(target=_run_main, args=(arguments, folder, env, streams, limits))
        process.start()
        process.join(timeout=60)
        process.kill()
        process.join()
        return process.exitcode, (streams / "out").read_text("utf-8"), (streams / "err").read_text("utf-8")


def _run_main(arguments, folder, env, streams, limits):
    from source_airtable_native.__main__ import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for descriptor, name in enumerate(("in", "out", "err")):
        os.dup2(os.open(streams / name, os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["source-airtable-native", *arguments]
    for limit, value in limits.items():
        resource.setrlimit(limit, (value, value))
    main()
