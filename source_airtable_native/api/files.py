"""What `plan` and `status` say of the files of attachments."""

from dataclasses import dataclass

from ..engine.files.notices import files_notice
from ..engine.state.files import FileSummary


@dataclass(frozen=True)
class FilesReport:
    """The files and bytes that are done and pending. The field names are those of `--json`."""

    url: str
    stored: int
    stored_bytes: int
    pending: int
    pending_bytes: int
    failing: int
    """Those of the pending files whose last try failed."""
    lost: int
    """The files that were gone from Airtable before they could be copied."""
    summary: str


def report_files(stored: FileSummary, url: str) -> FilesReport | None:
    """The report for the files that go to a place, or None without one."""
    if not url:
        return None
    summary = stored if stored.url == url else FileSummary(url=url)
    return FilesReport(**summary.model_dump(exclude={"is_on", "problem"}), summary=files_notice(summary))
