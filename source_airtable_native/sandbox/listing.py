"""The endpoint that lists records: filters, pages and offsets."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from . import cells
from .calls import Call, Json, not_found, refusal
from .files import signed
from .formulas import InvalidFormula, earliest_change, id_pattern, named_ids, parse, truthy
from .functions import CellError, text
from .model import Record
from .tables import Table
from .world import World, iso

_BODY_KEYS = {"offset", "pageSize", "maxRecords", "filterByFormula", "fields", "returnFieldsByFieldId"}
_BODY_KEYS |= {"view", "sort", "cellFormat", "recordMetadata"}


@dataclass
class _Walk:
    ids: list[str]
    """Frozen by the first request. The cells are read live."""
    positions: dict[str, int]
    """Where each offset that was handed out goes on."""
    used: float


class Listing:
    def __init__(self, world: World) -> None:
        self._world = world
        self._walks: dict[str, _Walk] = {}

    def drop_offsets(self) -> None:
        """As a restart of Airtable's server does."""
        self._walks.clear()

    async def page(self, table: Table, call: Call) -> Json:
        options = _options(call)
        size = options.get("pageSize", 100)
        if not 0 < size <= 100:
            raise refusal(422, "INVALID_PAGE_SIZE_ARGUMENT", "pageSize must be between 1 and 100")
        wanted = {_field_id(table, key) for key in options.get("fields") or ()}

        if options.get("cellFormat") == "string" and {"timeZone", "userLocale"} - call.query.keys():
            raise refusal(422, "INVALID_REQUEST_UNKNOWN", "cellFormat string needs timeZone and userLocale")

        now, switches = self._world.clock(), self._world.switches
        if offset := options.get("offset"):
            name = offset.partition("/")[0]
            if not name.startswith("itr") or "/" not in offset:
                raise refusal(422, "INVALID_OFFSET_VALUE", f"The value of offset {offset} is invalid")
            walk = self._walks.get(name)
            if not walk or offset not in walk.positions or now - walk.used > switches.offset_lifetime:
                raise refusal(422, "LIST_RECORDS_ITERATOR_NOT_AVAILABLE")
            start, walk.used = walk.positions[offset], now
        else:
            name, start = self._world.new_id("itr"), 0
            walk = _Walk(await self._select(table, options), {}, now)
            self._walks = {k: w for k, w in self._walks.items() if now - w.used <= switches.offset_lifetime}

        end = start + min(size, switches.page_cap)
        records = [record for id in walk.ids[start:end] if (record := table.visible(id))]
        answer: Json = {"records": [show(table, record, options, wanted) for record in records]}
        if end < len(walk.ids):
            answer["offset"] = f"{name}/{walk.ids[end - 1]}"
            walk.positions[answer["offset"]] = end
            self._walks[name] = walk
        return answer

    async def _select(self, table: Table, options: Json) -> list[str]:
        switches, dice = self._world.switches, self._world.dice
        named = None
        formula = options.get("filterByFormula")
        if formula and not (switches.ignores_time_filter and "CREATED_TIME()" in formula):
            try:
                named = named_ids(root := parse(formula))
                ids = table.sorted_ids() if named is None else sorted(named)
                if pattern := id_pattern(root):
                    ids = list(filter(re.compile(pattern).search, ids))
                if earliest := earliest_change(root, partial(_is_modified_time, table)):
                    ids = [id for id in ids if _was_touched_since(table.records.get(id), earliest)]
                ids = await _matching(table, ids, formula)
            except (InvalidFormula, re.error) as error:
                message = f"The formula for filtering records is invalid: {error}"
                raise refusal(422, "INVALID_FILTER_BY_FORMULA", message) from None
        else:
            ids = table.sorted_ids()
        if key := options.get("view"):
            view = next((view for id, view in table.views.items() if key in (id, view["name"])), None)
            if not view:
                raise refusal(422, "VIEW_NAME_NOT_FOUND", f"View {key} not found")
            with suppress(InvalidFormula):  # Airtable drops a condition whose field is deleted.
                ids = await _matching(table, ids, view["formula"])
        if switches.skip_rate and named is None and len(ids) > switches.page_cap:
            ids = [id for id in ids if dice.random() >= switches.skip_rate]
        if switches.shuffled:
            ids = dice.sample(ids, len(ids))
        for order in reversed(options.get("sort") or ()):
            rank = partial(_rank, table, _field_id(table, order["field"]))
            ids = sorted(ids, key=rank, reverse=order.get("direction") == "desc")
        return ids[: options.get("maxRecords")]


def show(table: Table, record: Record, options: Json, wanted: set[str]) -> Json:
    shown = table.shown(record)
    if wanted:
        shown = {field_id: value for field_id, value in shown.items() if field_id in wanted}
    if options.get("cellFormat") == "string":
        shown = {id: _displayed(cells.with_link_names(table, id, value)) for id, value in shown.items()}
    if not options.get("returnFieldsByFieldId"):
        shown = {table.fields[field_id]["name"]: value for field_id, value in shown.items()}
    answer = {"id": record.id, "createdTime": iso(record.created), "fields": shown}
    if "commentCount" in (options.get("recordMetadata") or ()):
        return {**answer, "commentCount": len(table.comments.get(record.id, ()))}
    return answer


def _with_links(table: Table, comment: Json) -> Json:
    files = [signed(table.world, file) for file in comment.get("attachments", ())]
    return comment | {"attachments": files} if files else comment


def comments(table: Table, record_id: str, call: Call) -> Json:
    if record_id not in table.records:
        raise not_found()
    newest_first = [_with_links(table, comment) for comment in table.comments.get(record_id, [])[::-1]]
    start = int(call.query.get("offset", ["0"])[0])
    end = start + table.world.switches.page_cap
    return {"comments": newest_first[start:end], "offset": str(end) if end < len(newest_first) else None}


def _displayed(value: Any) -> str:
    """A rough likeness: Airtable does not specify this format."""
    if isinstance(value, list):
        return ", ".join(map(_displayed, value))
    if isinstance(value, dict) and "filename" in value:
        return f"{value['filename']} ({value['url']})"
    return "checked" if value is True else text(value)


def _rank(table: Table, field_id: str, record_id: str) -> tuple[bool, float, str]:
    value = table.cell(table.visible(record_id) or table.records[record_id], field_id)
    return (
        (value is not None, value, "")
        if isinstance(value, int | float)
        else (value is not None, 0, text(value))
    )


async def _matching(table: Table, ids: list[str], formula: str) -> list[str]:
    evaluate = cells.evaluator(table, formula)
    matches = []
    for index, record_id in enumerate(ids, 1):
        try:
            if (record := table.visible(record_id)) and truthy(evaluate(record)):
                matches.append(record_id)
        except CellError:
            pass  # An error hides the record without any sign.
        if index % 200 == 0:
            await asyncio.sleep(0)  # Other calls must be timed as they arrive.
    return matches


def _is_modified_time(table: Table, name: str) -> bool:
    field = table.find_field(name)
    return field is not None and field["type"] == "lastModifiedTime"


def _was_touched_since(record: Record | None, time: float) -> bool:
    if not record:
        return False
    return record.created >= time or (
        record.edited is not None and max(record.edited.values(), default=0) >= time
    )


def _field_id(table: Table, key: str) -> str:
    field = table.find_field(key)
    if not field or key not in (field["id"], field["name"]):
        raise refusal(422, "UNKNOWN_FIELD_NAME", f'Unknown field name: "{key}"')
    return str(field["id"])


def _options(call: Call) -> Json:
    if call.method == "POST":
        # An offset in the query string is ignored here, as it is by Airtable.
        body: Json = orjson.loads(call.content or b"{}")
        if body.keys() - _BODY_KEYS:
            raise refusal(422, "INVALID_REQUEST_UNKNOWN", "Invalid request: parameter validation failed.")
        return body
    options: Json = {key: values[0] for key, values in call.query.items()}
    options |= {key: int(options[key]) for key in ("pageSize", "maxRecords") if key in options}
    options["returnFieldsByFieldId"] = options.get("returnFieldsByFieldId") in ("true", "1")
    options["fields"], options["recordMetadata"] = (
        call.query.get("fields[]"),
        call.query.get("recordMetadata[]"),
    )
    options["sort"] = [
        {"field": field, "direction": options.get(key.replace("[field]", "[direction]"))}
        for key, field in sorted(options.items())
        if re.fullmatch(r"sort\[\d+\]\[field\]", key)
    ]
    return options
