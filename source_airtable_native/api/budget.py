"""What `plan`, `status` and the report of `sync` say of the budget."""

from dataclasses import dataclass
from datetime import UTC, datetime

from ..engine.budget.accounts import Accounts


@dataclass(frozen=True)
class WorkspaceBudget:
    """One budget. The field names are those of `--json`."""

    id: str | None
    """None for a stated budget, and where Airtable has not named the workspace or was not asked."""
    bases: list[str]
    monthly_call_budget: int
    """0 means no limit."""
    calls_this_month: int


def report_workspaces(accounts: Accounts) -> list[WorkspaceBudget]:
    """A report for each budget."""
    workspaces = accounts.spending.workspaces if accounts.is_automatic else {}
    reports = []
    for account in accounts:
        workspace_id = workspaces.get(account.bases[0]) if account.bases else None
        reports.append(WorkspaceBudget(workspace_id or None, account.bases, account.limit, account.calls))
    return reports


def iso_time(moment: float | None) -> str | None:
    """A time as the reports give it."""
    return None if moment is None else datetime.fromtimestamp(round(moment), UTC).isoformat()
