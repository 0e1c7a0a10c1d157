"""The endpoint and resource settings."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from .filters import check_formula
from .urls import check_endpoint, check_store_url, check_url
from .validators import (
    as_list,
    assume_utc,
    check_id,
    check_interval,
    check_schedule,
    check_secret,
    normalize_choice,
)

AIRTABLE_URL = "https://api.airtable.com"
DEFAULT_SCHEDULE = "55 23 * * *"
TOKENS_PAGE = "airtable.com/create/tokens"
SCOPES = ("data.records:read", "schema.bases:read", "webhook:manage", "data.recordComments:read")

_LARGEST_COUNT = 1_000_000_000
_LONGEST_NAME = 2000


def _with_title(credentials: Any) -> Any:
    """Lets the credentials leave out which kind they are."""
    if isinstance(credentials, dict):
        kind = "OAuth Credentials" if "refresh_token" in credentials else "Private App Credentials"
        return {"credentials_title": kind, **credentials}
    return credentials


def _secret(title: str, description: str, **default: Any) -> Any:
    return Field(
        title=title, description=description, repr=False, json_schema_extra={"secret": True}, **default
    )


Secret = Annotated[str, AfterValidator(check_secret)]
Names = Annotated[list[str], BeforeValidator(as_list)]


class Settings(BaseModel):
    """A group of settings, read strictly and never changed."""

    place: ClassVar[str]
    """Where these settings stand in a catalog, for messages about a misplaced one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_cleared(cls, settings: Any) -> Any:
        """A form sends an optional setting that was cleared as empty text, which means unset."""
        if not isinstance(settings, dict):
            return settings
        optional = {name for name, field in cls.model_fields.items() if field.default is None}
        return {key: value for key, value in settings.items() if value != "" or key not in optional}


class TokenCredentials(Settings):
    """A personal access token."""

    place = "credentials"
    model_config = ConfigDict(title="Personal access token")

    credentials_title: Literal["Private App Credentials"] = Field(
        default="Private App Credentials",
        title="Kind of credentials",
        description="Marks a personal access token.",
    )
    access_token: Secret = _secret(
        "Access token",
        f"A personal access token from {TOKENS_PAGE}, with the scopes data.records:read and "
        "schema.bases:read.",
    )


class OAuthCredentials(Settings):
    """An OAuth grant, with the client that can renew it."""

    place = "credentials"
    model_config = ConfigDict(title="OAuth", json_schema_extra={"x-oauth2-provider": "airtable"})

    credentials_title: Literal["OAuth Credentials"] = Field(
        default="OAuth Credentials", title="Kind of credentials", description="Marks an OAuth grant."
    )
    client_id: Secret = _secret("Client id", "Of the OAuth integration.")
    client_secret: str | None = _secret(
        "Client secret", "Of the OAuth integration, if it has one.", default=None
    )
    access_token: Secret = _secret("Access token", "It lasts an hour.")
    refresh_token: Secret = _secret("Refresh token", "It works once, and lasts 60 days.")
    access_token_expires_at: Annotated[datetime, AfterValidator(assume_utc)] | None = Field(
        default=None, title="Expiry", description="When the access token expires."
    )


class Advanced(Settings):
    """The endpoint settings that most captures leave alone."""

    place = "advanced"

    api_base_url: Annotated[str, AfterValidator(check_url)] = Field(
        default=AIRTABLE_URL,
        title="API address",
        description="Where Airtable's API is. Plain http is accepted for loopback only.",
    )
    change_feed: Annotated[Literal["auto", "off"], BeforeValidator(normalize_choice)] = Field(
        default="auto",
        title="Change feed",
        description="auto uses a webhook where the token and role allow it. off never touches webhooks.",
    )
    # It has no default, because Flow's dashboard would fill that in.
    monthly_call_budget: int | None = Field(
        default=None,
        ge=0,
        le=_LARGEST_COUNT,
        title="Monthly call budget",
        description="The most calls in a calendar month. 0 means no limit. Unset: 800 for each workspace "
        "that could be on the Free plan, and 50,000 for one that could be on Team.",
    )
    discover_comments: bool = Field(
        default=False,
        title="Discover comments",
        description="Also discovers each table's comments. Needs the scope data.recordComments:read.",
    )
    max_requests_per_second: float = Field(
        default=4,
        ge=0.001,
        le=_LARGEST_COUNT,
        allow_inf_nan=False,
        title="Requests a second",
        description="The most for each base. Airtable allows 5, shared with your other apps. All bases "
        "together get ten times this.",
    )
    hash_key: Annotated[str, Field(min_length=1)] | None = _secret(
        "Hash key", "The secret key for hash_fields. Make it long and random.", default=None
    )


class Attachments(Settings):
    """Where the files of attachments are copied to."""

    place = "attachments"

    url: Annotated[str, AfterValidator(check_store_url)] | None = Field(
        default=None,
        title="Place",
        description="A folder, s3://bucket/path, gs://bucket/path or az://container/path; or off.",
    )
    endpoint: Annotated[str, AfterValidator(check_endpoint)] | None = Field(
        default=None, title="S3 endpoint", description="The address of an S3 service other than Amazon's."
    )
    region: str | None = Field(default=None, title="S3 region", description="Such as eu-west-1.")
    access_key_id: Secret | None = _secret(
        "Access key id", "For S3. For Azure, the storage account's name.", default=None
    )
    secret_access_key: str | None = _secret(
        "Secret access key",
        "For S3. For Azure, the account's key; for Google, a service account's JSON key.",
        default=None,
    )


class Endpoint(Settings):
    """The settings of a capture as a whole."""

    place = "config"
    model_config = ConfigDict(title="Airtable")

    credentials: Annotated[
        TokenCredentials | OAuthCredentials,
        Field(discriminator="credentials_title"),
        BeforeValidator(_with_title),
    ] = Field(title="Authentication", description="How to sign in to Airtable.")
    bases: Names = Field(
        default=[], title="Bases", description="Ids or names of the bases to discover. Empty means all."
    )
    attachments: Attachments = Field(
        default_factory=Attachments,
        title="Attachments",
        description="Copies the files, whose links expire after two hours.",
    )
    advanced: Advanced = Field(
        default_factory=Advanced,
        title="Advanced",
        description="Settings that most captures leave alone.",
        json_schema_extra={"advanced": True},
    )


class SortKey(Settings):
    """One field of a sort order."""

    place = "sort"

    field: str = Field(title="Field", description="A field's name or id.")
    direction: Annotated[Literal["asc", "desc"], BeforeValidator(normalize_choice)] = Field(
        default="asc", title="Direction", description="Ascending or descending."
    )


class Resource(Settings):
    """The settings of one binding: which table to read, and how."""

    place = "resource"
    model_config = ConfigDict(title="Airtable resource")

    name: str = Field(
        min_length=1,
        max_length=_LONGEST_NAME,
        title="Name",
        description="A label: base name/table name/table id. Enough by itself, even after a rename.",
    )
    id: Annotated[str, AfterValidator(check_id)] | None = Field(
        default=None,
        title="Id",
        description="Set by discovery: base id/table id, the same with /comments, bases or tables.",
    )
    interval: Annotated[str, BeforeValidator(check_interval)] | None = Field(
        default=None,
        title="Interval",
        description="Time between syncs, such as PT5M. Unset: 5 minutes for the feed or a poll, 15 for "
        "a full refresh, an hour for metadata and comments, all within the budget.",
    )
    schedule: Annotated[str, BeforeValidator(check_schedule)] = Field(
        default=DEFAULT_SCHEDULE,
        title="Formula refresh schedule",
        description="Five-field UTC cron for the refresh of computed fields, or off.",
    )

    sync_mode: Annotated[
        Literal["auto", "incremental", "full_refresh"], BeforeValidator(normalize_choice)
    ] = Field(
        default="auto",
        title="Sync mode",
        description="Without a change feed, auto polls only a table with a Last modified time field, and "
        "incremental polls any. full_refresh always scans.",
    )
    capture_deletes: bool = Field(
        default=True,
        title="Capture deletes",
        description="Off sends no tombstones, so deleted records and those that leave the filter stay.",
    )
    view: str | None = Field(
        default=None, title="View", description="A view's name or id. A record that leaves it is a delete."
    )
    filter_by_formula: Annotated[str, AfterValidator(check_formula)] | None = Field(
        default=None,
        title="Filter",
        description="An Airtable formula. A record that stops matching is a delete.",
    )
    fields: Names = Field(default=[], title="Fields", description="Names or ids to capture. Empty means all.")
    exclude_fields: Names = Field(
        default=[],
        title="Excluded fields",
        description="Names or ids to leave out, with every field of the base that is computed from them.",
    )
    hash_fields: Names = Field(
        default=[],
        title="Hashed fields",
        description="Names or ids whose values are replaced with keyed hashes. Needs advanced.hash_key.",
    )
    keep_derived_fields: Names = Field(
        default=[],
        title="Kept derived fields",
        description="Names or ids to capture although they are computed from an excluded or hashed field.",
    )
    sort: list[SortKey] = Field(
        default=[], title="Sort", description="The order for max_records. It makes the table a full refresh."
    )
    max_records: int | None = Field(
        default=None,
        ge=1,
        le=_LARGEST_COUNT,
        title="Most records",
        description="Keeps the first N. It makes the table a full refresh.",
    )
    cell_format: Annotated[Literal["json", "string"], BeforeValidator(normalize_choice)] = Field(
        default="json",
        title="Cell format",
        description="string gives cells as Airtable displays them, and needs time_zone and user_locale.",
    )
    time_zone: str | None = Field(
        default=None, title="Time zone", description="For string cells, such as Europe/Paris."
    )
    user_locale: str | None = Field(
        default=None, title="Locale", description="For string cells, such as en-gb."
    )
    return_fields_by_field_id: bool = Field(
        default=False,
        title="Fields by id",
        description="Keys the cells by field id, which no rename changes.",
    )
    record_metadata: Annotated[list[Literal["commentCount"]], BeforeValidator(as_list)] = Field(
        default=[], title="Record metadata", description="commentCount adds that number beside the fields."
    )
    copy_attachments: bool = Field(
        default=True,
        title="Copy attachments",
        description="Off leaves this binding's files out, where attachments.url is set.",
    )
    page_size: int = Field(
        default=100, ge=1, le=100, title="Page size", description="Records a call. Fewer cost more calls."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.cell_format == "string" and not (self.time_zone and self.user_locale):
            raise ValueError(
                "cell_format: string needs time_zone and user_locale. Add them, such as UTC and en-gb"
            )
        return self

    @property
    def filtered(self) -> bool:
        """Whether a view or a formula chooses the records."""
        return bool(self.view or self.filter_by_formula)

    @property
    def has_private_fields(self) -> bool:
        """Whether any field is excluded or hashed."""
        return bool(self.exclude_fields or self.hash_fields)

    @property
    def is_ordered(self) -> bool:
        """Whether the records' order matters, so that the table must be read in one walk."""
        return bool(self.sort or self.max_records)

    @property
    def always_scanned(self) -> bool:
        """Whether the settings rule out the feed and polls."""
        return self.sync_mode == "full_refresh" or self.is_ordered
