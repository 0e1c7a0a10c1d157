"""Collects the outcome of each assumption in a live run, and prints them."""

from collections import defaultdict

import pytest

_NOT_REACHED = "the run stopped before it"


class Report:
    """A pytest plugin that notes each test's outcome, and stops the run when the calls are used up."""

    def __init__(self, relay):
        self._relay = relay
        self._outcomes = {}
        """By node id: `held`, `failed` or `skipped`, and the reason for a skip."""

    def pytest_collection_finish(self, session):
        self._outcomes = {item.nodeid: ("skipped", _NOT_REACHED) for item in session.items}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if self._relay.has_refused:
            # A test that was refused a call says nothing of its assumption.
            item.session.shouldstop = f"The limit of {self._relay.limit} calls is reached."
        elif report.when == "teardown":
            pass
        elif report.skipped:
            self._outcomes[item.nodeid] = ("skipped", report.longrepr[2].removeprefix("Skipped: "))
        elif report.failed:
            self._outcomes[item.nodeid] = ("failed", "")
        elif report.when == "call":
            self._outcomes[item.nodeid] = ("held", "")
        return report

    def lines(self):
        """One line for each test and outcome, with its cases, and then the totals."""
        lines = []
        totals = []
        for wanted in ("held", "skipped", "failed"):
            cases = defaultdict(list)
            for node_id, (outcome, reason) in self._outcomes.items():
                if outcome == wanted:
                    name, _, case = node_id.partition("::test_")[2].removesuffix("]").partition("[")
                    cases[name.replace("_", " "), reason].append(case)
            for (name, reason), listed in cases.items():
                detail = f" ({', '.join(listed)})" if any(listed) else ""
                lines.append(f"{wanted:8} {name}{detail}" + (f": {reason}" if reason else ""))
            totals.append(f"{sum(map(len, cases.values()))} {wanted}")
        return [*lines, "", f"Assumptions: {', '.join(totals)}."]
