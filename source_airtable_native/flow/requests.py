"""The parts of Flow's requests that the connector reads. Keys at their default are left out of them."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True, defer_build=True)


class Projection(Message):
    ptr: str = ""
    explicit: bool = False


class Collection(Message):
    name: str = ""
    key: list[str] = []
    write_schema: Any = None
    projections: list[Projection] = []
    partition_template: dict[str, Any] | None = None

    @property
    def identity(self) -> str:
        """The journals' name holds a generation id, which a reset of the collection changes."""
        return str((self.partition_template or {}).get("name") or self.name)


class BindingSpec(Message):
    resource_config: dict[str, Any] = {}
    resource_path: list[str] = []
    collection: Collection | None = None
    collection_index: int = 0
    backfill: int = 0
    state_key: str = ""


class CaptureSpec(Message):
    config: dict[str, Any] = {}
    bindings: list[BindingSpec] = []
    inactive_bindings: list[BindingSpec] = []
    linked_collections: list[Collection] = []
    secrets: Any = None
    connector_type: Any = None

    def collection(self, binding: BindingSpec) -> Collection:
        linked = self.linked_collections[binding.collection_index :]
        return binding.collection or (linked[0] if linked else Collection())


class Validate(CaptureSpec):
    last_capture: CaptureSpec | None = None


class Range(Message):
    key_begin: int = 0
    key_end: int = 0
    r_clock_begin: int = 0
    r_clock_end: int = 0


class Open(Message):
    capture: CaptureSpec
    range: Range | None = None
    state: Any = None
