"""Refuses the uses of `airtable_source` in which dlt would make the destination differ from Airtable."""

from typing import Any

import dlt

from ...errors import SettingsError
from .catalog import SCHEMA_NAME


def check_current_pipeline() -> None:
    """Looks at the pipeline that is extracting the source."""
    pipeline: Any = dlt.current.pipeline()
    package: Any = dlt.current.load_package_state()
    emptied = package["state"].get("dropped_tables") or package["state"].get("truncated_tables")
    if emptied or dlt.current.resource().write_disposition != "merge":
        raise SettingsError(
            "airtable_source yields only changes, which must be merged. Leave out dlt's write_disposition "
            "and refresh. To load a table again, use resync."
        )
    if not pipeline.config.restore_from_destination:
        raise SettingsError(
            "airtable_source keeps its state in the destination. Switch dlt's restore_from_destination on."
        )
    waiting = [*pipeline.list_extracted_load_packages(), *pipeline.list_normalized_load_packages()]
    is_waiting = any(pipeline.get_load_package_info(each).schema_name == SCHEMA_NAME for each in waiting)
    state = dlt.current.source_state()
    if is_waiting or state.get("load_id") == package["load_id"]:
        raise SettingsError(
            "airtable_source compares Airtable with the destination, so its last extraction must be loaded "
            "first. Run the pipeline once more, and give one source all of the tables."
        )
    state["load_id"] = package["load_id"]
