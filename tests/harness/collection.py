"""A Flow collection: checks schemas and documents, and reduces documents by the schema's annotations."""

import json
from collections import defaultdict
from functools import cache

import jsonschema_rs

KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "const", "format"),
    *("if", "then", "else", "oneOf", "allOf", "$ref", "title", "description", "default"),
    *("minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength", "minItems"),
    *("reduce", "secret", "advanced", "order", "discriminator"),
}
FORMATS = {"date", "date-time", "duration"}
PLACEHOLDER = "DocUUIDPlaceholder-329Bb50aa48EAa9ef"


def subschemas(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("oneOf", ())]
    for child in children + [schema[key] for key in ("items", "if", "then", "else") if key in schema]:
        yield from subschemas(child)


def check_schema(schema, closed=False):
    for node in subschemas(schema):
        assert not {key for key in node if not key.startswith("x-")} - KEYWORDS, node
        assert node.get("format", "date") in FORMATS, node
        if closed and "properties" in node:
            assert node["additionalProperties"] is False, "a sourced schema must be closed"


@cache
def _validator(text):
    return jsonschema_rs.validator_for(json.loads(text), validate_formats=True)


def validator(schema):
    return _validator(json.dumps(schema))


def holds_error(value):
    if isinstance(value, dict):
        return list(value) in (["error"], ["specialValue"]) or any(map(holds_error, value.values()))
    return isinstance(value, list) and any(map(holds_error, value))


class Collection:
    def __init__(self, name, key, schema):
        check_schema(schema)
        self.name, self.key, self.schema = name, key, schema
        self.generation = 1
        self.documents = []
        self.sourced_schemas = []
        self._live = set()
        self._valid, self._condition = validator(schema), validator(schema["if"])

    def spec(self):
        template = {"name": f"{self.name}/{self.generation:016x}"}
        return {"name": self.name, "key": self.key, "writeSchema": self.schema, "partitionTemplate": template}

    def reset(self):
        self.generation += 1
        self.documents.clear()
        self._live.clear()

    def key_of(self, document):
        return "/".join(document[pointer[1:]] for pointer in self.key)

    def append(self, document):
        self._valid.validate({**document, "_meta": {**document["_meta"], "uuid": PLACEHOLDER}})
        assert not holds_error(document.get("fields")), document
        key = self.key_of(document)
        if document["_meta"]["op"] == "d":
            assert key in self._live, f"a tombstone for {key}, which the destination does not have"
            self._live.remove(key)
        else:
            self._live.add(key)
        self.documents.append(document)

    def required(self):
        """The root properties that Flow infers as required: those of every sourced schema and document."""
        declared = [schema.get("required", ()) for schema in self.sourced_schemas]
        sets = [set(names) for names in (*declared, *self.documents)]
        return set.intersection(*sets) if sets else set()

    def rows(self, dice, flow_document=True):
        """What a materialization holds. The dice choose its transactions, and soft or hard deletes.

        Without `flow_document` it rebuilds a stored row from its root-level columns. At depth 2, an object
        has such a column only if it is required.
        """
        required = set() if flow_document else self.required() | {"_meta"}
        by_key = defaultdict(list)
        for document in self.documents:
            by_key[self.key_of(document)].append(document)
        hard, rows = dice.random() < 0.5, {}
        for key, documents in by_key.items():
            row = None
            while documents:
                size = dice.randint(1, len(documents))
                folded, *rest = documents[:size]
                documents = documents[size:]
                for document in rest:
                    folded = self._reduce(folded, document)
                if row and not flow_document:
                    row = {k: v for k, v in row.items() if k in required or not isinstance(v, dict)}
                row = folded if row is None else self._reduce(row, folded)
                self._valid.validate(row)
                if hard and self._root(folded).get("delete"):
                    row = None
            if row and row["_meta"]["op"] != "d":
                rows[key] = row
        return rows

    def _root(self, document):
        return self.schema["then" if self._condition.is_valid(document) else "else"]["reduce"]

    def _reduce(self, left, right):
        return _reduce(left, right, {**self.schema, "reduce": self._root(right)})


def _reduce(left, right, schema):
    if schema.get("reduce", {}).get("strategy") != "merge":
        return right
    children = schema.get("properties", {})
    return left | {k: _reduce(left[k], v, children.get(k, {})) if k in left else v for k, v in right.items()}
