"""Adds discovered bindings and their collections to a catalog file, keeping its comments."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from ..destinations.lines.schemas import document_schema
from ..engine.discovery.resources import Found
from ..files import replacing
from ..settings.resource_id import ResourceId
from .flow_checks import has_flow_identity
from .reading import Catalog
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
    name = catalog.settings.name
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = read_yaml(path, yaml) if path.exists() else yaml.load(_NEW_CATALOG % json.dumps(name))
    document["captures"][name] = document["captures"][name] or {}
    # An empty `[]` or `{}` would put all that is added on one line.
    bindings = document["captures"][name].get("bindings") or []
    collections = document.get("collections") or {}

    schemas = _SharedSchemas(collections)
    updated = _give_identities(catalog, listed_ids, bindings, collections, schemas)
    is_for_flow = "endpoint" in document["captures"][name]
    for resource in new:
        bindings.append({"resource": resource.settings()})
        if is_for_flow:
            target = catalog.settings.target_for(resource.collection)
            bindings[-1]["target"] = target
            collections.setdefault(target, _collection(resource.id, schemas))
    if not (new or updated):
        return
    document["captures"][name]["bindings"] = bindings
    if collections:
        document["collections"] = collections
    with replacing(path) as file:
        yaml.dump(document, file)


def _give_identities(
    catalog: Catalog,
    ids: list[ResourceId | None],
    bindings: list[Any],
    collections: Any,
    schemas: "_SharedSchemas",
) -> bool:
    """Gives an id to each binding that Flow's discovery would not recognize. True if there was one."""
    updated = False
    for binding, listed, flow_path, resource_id in zip(
        bindings, catalog.settings.bindings, catalog.flow_paths, ids, strict=True
    ):
        # Publishing gives an enabled binding its identity, unless it has another connector's.
        if not resource_id or has_flow_identity(listed, flow_path) or not (listed.disabled or flow_path):
            continue
        binding["resource"]["id"] = str(resource_id)
        binding["resource"].pop("_meta", None)
        collection = collections.get(listed.collection.name)
        if flow_path and collection:
            collection.pop("schema", None)
            collection.update(_collection(resource_id, schemas))
        updated = True
    return updated


class _SharedSchemas:
    """Lets the file spell out each schema once. Further collections get a YAML alias of it."""

    def __init__(self, collections: Any) -> None:
        specs = [spec for spec in collections.values() if isinstance(spec, dict)]
        schemas = (spec.get(key) for spec in specs for key in ("writeSchema", "readSchema"))
        self._named = {
            schema.anchor.value: schema
            for schema in schemas
            if isinstance(schema, CommentedMap) and schema.anchor.value
        }

    def get(self, name: str, schema: Any) -> Any:
        """The file's copy of a schema. One that the user has edited is left to its own collections."""
        while name in self._named and self._named[name] != schema:
            name += "_new"
        if name not in self._named:
            # Through JSON, since the values that it shares within itself would become aliases too.
            self._named[name] = CommentedMap(json.loads(json.dumps(schema)))
            self._named[name].yaml_set_anchor(name, always_dump=True)
        return self._named[name]


def _collection(resource_id: ResourceId, schemas: _SharedSchemas) -> Any:
    key = CommentedSeq(resource_id.key_pointers)
    key.fa.set_flow_style()
    return {
        "key": key,
        "writeSchema": schemas.get(resource_id.kind.name, document_schema(resource_id)),
        "readSchema": schemas.get("inferred", _READ_SCHEMA),
    }
