"""Runs a process against a sandbox on loopback, and measures it."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from source_airtable_native.sandbox import TOKEN
from tests.harness.process import COMMAND, Served

FIELDS = {
    "Name": "singleLineText",
    "Email": "email",
    "Note": "multilineText",
    "Qty": "number",
    "Price": "currency",
    "Done": "checkbox",
    "Due": "date",
    "Stage": "singleSelect",
    "Tags": "multipleSelects",
    "Modified": "lastModifiedTime",
}

# Linux counts a parent's memory into its child's peak, so a small process stands in between.
_METER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
measured = [time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000]
print(json.dumps(measured), file=sys.stderr)
sys.exit(code)
"""

_PYAIRTABLE = """
import json, sys, time, pyairtable
api = pyairtable.Api(sys.argv[1], endpoint_url=sys.argv[2])
began = time.perf_counter()
for name in sys.argv[4:]:
    for page in api.table(*name.split("/")).iterate(max_records=int(sys.argv[3])):
        for record in page:
            print(json.dumps(record))
print(time.perf_counter() - began)
"""


@dataclass
class Measured:
    seconds: float
    cpu: float
    megabytes: float
    output: Path

    def count(self, marker=b'{"captured"'):
        with self.output.open("rb") as file:
            return sum(line.startswith(marker) for line in file)


def row(number):
    return {
        "Name": f"Customer {number}",
        "Email": f"customer{number}@example.com",
        "Note": "Asked for a quote, and wants delivery before the end of the month.",
        "Qty": number % 97,
        "Price": number % 1000 / 4,
        "Done": number % 2 == 0,
        "Due": "2026-03-14",
        "Stage": "Negotiation",
        "Tags": ["wholesale", "north"],
    }


@contextmanager
def airtable(latency=None):
    """With a latency, the limits are on and 0.1 s of each call is spent in the base's queue."""
    with tempfile.TemporaryDirectory() as folder:
        served = Served(Path(folder))
        served.config["advanced"]["max_requests_per_second"] = 5 if latency else 100_000
        if latency:
            switches = served.sandbox.switches
            switches.latency, switches.queue_time, switches.rate_limits = latency, 0.1, True
        try:
            yield served
        finally:
            served.close()


def add_table(base, count, name="Table"):
    """Its records are a day old."""
    table, clock = base.add_table(name, FIELDS), base.world.clock
    base.world.clock = lambda: clock() - 86400
    table.create_many(map(row, range(count)))
    base.world.clock = clock
    table.sorted_ids()
    return table


def bind(served, tables):
    """By name alone, which is the slowest to start."""
    served.catalog(*({"name": f"{table.base.name}/{table.name}/{table.id}"} for table in tables))


def measure(served, command, stdin=None):
    served.sandbox.calls.clear()
    output = served.folder / "output"
    with output.open("wb") as file:
        pipes = {"stdin": stdin, "stdout": file, "stderr": subprocess.PIPE}
        result = subprocess.run(
            [sys.executable, "-c", _METER, *command], cwd=served.folder, env=served.env, **pipes
        )
    assert result.returncode == 0, result.stderr.decode()
    return Measured(*json.loads(result.stderr.splitlines()[-1]), output)


def ours(served, *arguments):
    return measure(served, [*COMMAND, *arguments])


def capture(served):
    return ours(served, "capture", "--once", "--state", "state.json")


def pyairtable(served, tables, most):
    """Its measurement, and its records a second without its start-up."""
    names = [f"{table.base.id}/{table.id}" for table in tables]
    measured = measure(served, [sys.executable, "-c", _PYAIRTABLE, TOKEN, served.url, str(most), *names])
    return measured, measured.count(b"{") / float(measured.output.read_bytes().splitlines()[-1])
