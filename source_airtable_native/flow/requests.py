"""The parts of Flow's requests that the connector reads. Keys at their default are left out of them."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from ..errors import SettingsError
from ..settings.capture import CollectionSpec
from ..settings.resource_id import ResourceId


class Message(BaseModel):
    """A part of a request, whose keys are in camel case. Unknown keys are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True, defer_build=True)


class Projection(Message):
    """A location in a collection's documents that can become a column."""

    ptr: str = ""
    explicit: bool = False


class Collection(Message):
    """The collection that a binding writes to."""

    name: str = ""
    key: list[str] = []
    write_schema: Any = None
    projections: list[Projection] = []
    partition_template: dict[str, Any] | None = None

    @property
    def identity(self) -> str:
        """The name of its journals, which holds a generation id that a reset of the collection changes."""
        return str((self.partition_template or {}).get("name") or self.name)

    def as_spec(self) -> CollectionSpec:
        """What the connector's checks need of it."""
        explicit = {projection.ptr for projection in self.projections if projection.explicit}
        projections = {projection.ptr: projection.ptr in explicit for projection in self.projections}
        return CollectionSpec(self.name, tuple(self.key), self.write_schema, projections)


class BindingSpec(Message):
    """One binding of a capture."""

    resource_config: dict[str, Any] = {}
    resource_path: list[str] = []
    collection: Collection | None = None
    collection_index: int = 0
    backfill: int = 0
    state_key: str = ""

    @property
    def published_id(self) -> ResourceId | None:
        """The id that an earlier validate gave it. Estuary's connector has the name there instead."""
        return ResourceId.find(self.resource_path[0]) if self.resource_path else None


class CaptureSpec(Message):
    """A capture. A discover request has only its config."""

    config: dict[str, Any] = {}
    bindings: list[BindingSpec] = []
    inactive_bindings: list[BindingSpec] = []
    linked_collections: list[Collection] = []
    secrets: Any = None
    connector_type: Any = None

    def collection(self, binding: BindingSpec) -> Collection:
        """A binding's collection, which the request holds either in the binding or in a shared list."""
        linked = self.linked_collections[binding.collection_index :]
        return binding.collection or (linked[0] if linked else Collection())


class Validate(CaptureSpec):
    """A capture that is about to be published."""

    last_capture: CaptureSpec | None = None


class Range(Message):
    """The part of a capture that one shard runs."""

    key_begin: int = 0
    key_end: int = 0
    r_clock_begin: int = 0
    r_clock_end: int = 0


class Open(Message):
    """The request that starts a capture."""

    capture: CaptureSpec
    range: Range | None = None
    state: Any = None


M = TypeVar("M", bound=Message)


def read_request(model: type[M], kind: str, body: Any) -> M:
    """Reads the body of a request of some kind. Raises SettingsError if it is malformed."""
    try:
        return model.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(
            f"The {kind} request is malformed at {'.'.join(map(str, first['loc'])) or 'its top'}: "
            f"{first['msg']}. Send it as Flow's capture protocol defines it."
        ) from None
