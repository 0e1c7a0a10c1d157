"""The kinds of resource that can be captured, and the ids that identify them."""

import re
from dataclasses import dataclass, field

_TABLE_ID = re.compile(r"(app[0-9A-Za-z]+)/(tbl[0-9A-Za-z]+)(/comments)?")
_COMMON_SETTINGS = frozenset({"name", "id", "interval", "schedule", "capture_deletes"})


@dataclass(frozen=True, order=True)
class ResourceKind:
    """What all resources of one kind have in common."""

    name: str
    key: tuple[str, ...] = field(compare=False)
    """The properties that identify a document."""
    settings: frozenset[str] | None = field(compare=False)
    """The settings that apply to it, or None if all do."""
    is_metadata: bool = field(default=False, compare=False)
    """Whether it describes all bases, rather than belonging to one table."""


RECORDS = ResourceKind("records", ("id",), None)
COMMENTS = ResourceKind(
    "comments", ("id",), _COMMON_SETTINGS | {"view", "filter_by_formula", "page_size", "copy_attachments"}
)
BASES = ResourceKind("bases", ("id",), _COMMON_SETTINGS, is_metadata=True)
TABLES = ResourceKind("tables", ("baseId", "id"), _COMMON_SETTINGS, is_metadata=True)

COMMENTS_SUFFIX = "/comments"


@dataclass(frozen=True, order=True)
class ResourceId:
    """Identifies a resource through any rename. Metadata has no base id and no table id."""

    base_id: str = ""
    table_id: str = ""
    kind: ResourceKind = RECORDS

    @classmethod
    def parse(cls, text: str) -> "ResourceId":
        """Reads an id as `str` writes it. Raises ValueError for anything else."""
        resource_id = cls.find(text)
        if not resource_id:
            raise ValueError(
                f"{text!r} is not <base id>/<table id>, bases or tables. Copy it from `discover`"
            )
        return resource_id

    @classmethod
    def find(cls, text: str) -> "ResourceId | None":
        """The id that the text spells, if it is one."""
        if match := _TABLE_ID.fullmatch(text):
            return cls(match[1], match[2], COMMENTS if match[3] else RECORDS)
        return next((each for each in METADATA_IDS if each.kind.name == text), None)

    def __str__(self) -> str:
        if self.kind.is_metadata:
            return self.kind.name
        return f"{self.base_id}/{self.table_id}{COMMENTS_SUFFIX if self.kind == COMMENTS else ''}"

    @property
    def key_pointers(self) -> list[str]:
        """The key of its documents, as Flow's JSON pointers."""
        return [f"/{name}" for name in self.kind.key]


BASES_ID = ResourceId(kind=BASES)
TABLES_ID = ResourceId(kind=TABLES)
METADATA_IDS = (BASES_ID, TABLES_ID)


def without_table_id(name: str) -> str:
    """A binding's name as people know it: `CRM/Deals` for `CRM/Deals/tbl...`."""
    return re.sub(r"(?<!app[0-9A-Za-z]{14})/tbl[0-9A-Za-z]{14}\b", "", name)
