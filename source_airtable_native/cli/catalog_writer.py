"""Adds discovered bindings and their collections to the catalog file, keeping its comments."""

import io
import json
from pathlib import Path

from ruamel.yaml import YAML

from ..engine.discovery import Found, key_of
from ..flow.schemas import document_schema
from .catalog import Catalog
from .files import replace_file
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


def add_bindings(path: Path, catalog: Catalog, resources: list[Found]) -> None:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = read_yaml(path, yaml) if path.exists() else yaml.load(_NEW_CATALOG % json.dumps(catalog.name))
    capture = document["captures"][catalog.name]
    # An empty `[]` or `{}` would put all that is added on one line.
    capture["bindings"] = capture.get("bindings") or []
    document["collections"] = document.get("collections") or {}
    for resource in resources:
        target = catalog.target_for(resource.collection)
        capture["bindings"].append({"resource": resource.settings(), "target": target})
        collection = {
            "key": key_of(resource.id),
            "writeSchema": document_schema(resource.id),
            "readSchema": _READ_SCHEMA,
        }
        # Through JSON, since values that are shared would be written as YAML aliases.
        document["collections"].setdefault(target, json.loads(json.dumps(collection)))
    text = io.BytesIO()
    yaml.dump(document, text)
    replace_file(path, text.getvalue())
