"""The sentences about files, which the log, `sync`, `plan` and `status` share."""

from ..state.files import FileSummary

_HOW_TO_KEEP = "To keep the files, give a folder or a bucket to --attachments or attachments.url."

EXPIRY_ADVICE = f"The links of attachments expire after two hours. {_HOW_TO_KEEP}"


def expiry_notice(attachments: int) -> str:
    """Says how to keep the files of attachments that were not copied."""
    counted = "1 attachment" if attachments == 1 else f"{attachments:,} attachments"
    return f"The links of {counted} expire in two hours. {_HOW_TO_KEEP}"


def files_notice(summary: FileSummary) -> str:
    """How many files and bytes are stored and pending."""
    notice = (
        f"Attachments in {summary.url}: {summary.stored:,} stored ({_size(summary.stored_bytes)}), "
        f"{summary.pending:,} pending ({_size(summary.pending_bytes)})"
    )
    if summary.lost:
        notice += f", {summary.lost:,} no longer to be had"
    return f"{notice}. {summary.problem}".strip()


def _size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'bytes' else 1}f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
