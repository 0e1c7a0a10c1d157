"""Adds discovered bindings and their collections to the catalog file, keeping its comments."""

import io
import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..engine.discovery import Found
from ..flow.schemas import document_schema
from ..settings.resource_id import ResourceId
from .catalog import Catalog
from .files import replace_file
from .flow_checks import has_flow_identity
from .yaml_files import read_yaml

_READ_SCHEMA = {"allOf": [{"$ref": "flow://relaxed-write-schema"}, {"$ref": "flow://inferred-schema"}]}


_NEW_CATALOG = """\
captures:
  %s:
    endpoint:
      connector:
        image: source-airtable-native:local
        config:
          credentials:
            credentials_title: Private App Credentials
            access_token: "${AIRTABLE_TOKEN}"
    autoDiscover: {addNewBindings: true}
"""


def write_catalog(
    path: Path, catalog: Catalog, listed_ids: list[ResourceId | None], new: list[Found]
) -> None:
    """Adds the new resources, and brings the listed bindings up to date for Flow.

    `listed_ids` holds the id of each binding in the file, where it is known.
    """
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = read_yaml(path, yaml) if path.exists() else yaml.load(_NEW_CATALOG % json.dumps(catalog.name))
    capture = document["captures"][catalog.name]
    # An empty `[]` or `{}` would put all that is added on one line.
    capture["bindings"] = capture.get("bindings") or []
    collections = document.get("collections") or {}
    changed = bool(new)

    for binding, listed, resource_id in zip(capture["bindings"], catalog.bindings, listed_ids, strict=True):
        if not resource_id:
            continue
        # Publishing gives an enabled binding its identity, unless it has another connector's.
        if not has_flow_identity(listed) and (listed.disabled or listed.flow_path):
            binding["resource"]["id"] = str(resource_id)
            binding["resource"].pop("_meta", None)
            changed = True
        if listed.flow_path and not has_flow_identity(listed) and listed.target in collections:
            collections[listed.target].pop("schema", None)
            collections[listed.target].update(_collection(resource_id))

    for resource in new:
        target = catalog.target_for(resource.collection)
        capture["bindings"].append({"resource": resource.settings(), "target": target})
        collections.setdefault(target, _collection(resource.id))
    if not changed:
        return
    if collections:
        document["collections"] = collections
    text = io.BytesIO()
    yaml.dump(document, text)
    replace_file(path, text.getvalue())


def _collection(resource_id: ResourceId) -> Any:
    collection = {
        "key": resource_id.key_pointers,
        "writeSchema": document_schema(resource_id),
        "readSchema": _READ_SCHEMA,
    }
    # Through JSON, since values that are shared would be written as YAML aliases.
    return json.loads(json.dumps(collection))
