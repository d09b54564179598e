"""The sections of the settings. Each field's description is its entry in the reference."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cerne.errors import InputError


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


T = TypeVar("T")
OWN = object()
Own = Annotated[T, OWN]
"""A setting that names one business's system or data. No other tenant inherits it from the top level."""


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


SettingsPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that, when relative, starts from the folder of the settings file."""


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone; write it like America/Sao_Paulo") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]
PlainName = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]


class ModelSettings(Section):
    name: str
    """The model's name at the endpoint."""
    url: str
    """The base URL, as its official client takes it."""
    api: Literal["openai", "anthropic", "gemini"] = "openai"
    """Which protocol the endpoint speaks."""
    key_env: str | None = None
    """The environment variable that holds the key."""
    timeout: PositiveFloat = 60
    """Seconds to wait for an answer."""


class FieldSettings(Section):
    """Something that a business wants to read from its cases, as `[case.fields.NAME]`."""

    description: str = ""
    """What it holds. The model is told."""
    of: Literal["matter", "user"] = "matter"
    """Whether each matter has its own, or it is a lasting detail of the user, which is then a fact too."""
    type: Literal["text", "number", "date", "boolean"] = "text"
    """What kind of value it takes."""
    values: tuple[str, ...] = ()
    """The only values that it takes."""
    pattern: str | None = None
    """A regular expression that its value must match."""
    label: str | None = None
    """What is shown before the value. By default, its name."""
    single: bool = True
    """For a user's: whether a newer value replaces the older one. Otherwise values add up, as with allergies."""
    days: PositiveInt | None = None
    """For a user's: a value not repeated for this long expires. By default, `memory.fact_days`."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


Pace = Literal["off", "lazy", "eager"]


class CaseSettings(Section):
    enabled: bool | None = None
    """Unset, a model updates a case when that repays its cost. True also does so when a conversation goes quiet, as
    `--case` does. False spends nothing on any background work, even with a `[model]`, as `--no-case` does."""
    model: str | None = None
    """A cheaper model at the call's upstream, in place of the call's own."""
    daily_tokens: PositiveInt = 2_000_000
    """The cap on all background model work, for one tenant in one UTC day. Its last quarter is kept for hand-offs."""
    quiet_seconds: PositiveFloat = 1800
    """With `enabled = true`, a conversation that has been silent for this long gets its update."""
    max_tokens: Annotated[int, Field(ge=200, le=32_000)] = 4000
    """The most of a case that one call carries. The entries that do not fit are found by search."""
    timeout: PositiveFloat = 120
    """Seconds to wait for the call's own upstream."""
    handoff_tools: Own[tuple[str, ...]] = ()
    """The agent's tools that hand a conversation to a person. Calling one begins a takeover, unless it fails."""
    takeover_minutes: PositiveFloat | None = None
    """A takeover lapses when the person has not written for this long. By default it lasts until it is given back."""
    fields: Own[dict[PlainName, FieldSettings]] = Field(default_factory=dict)
    """The business's own fields. One with the name of a built-in field takes its place."""

    @property
    def attributes(self) -> dict[str, FieldSettings]:
        """The fields that are details of the user."""
        return {name: field for name, field in self.fields.items() if field.of == "user"}

    def pace(self, option: bool | str | None = None) -> Pace:
        """From a door's `case` option or, where it has none, from these settings."""
        if not isinstance(option, bool | str | None):
            raise InputError(f"`case` must be True, False or a model's name, not {type(option).__name__}.")
        wanted = self.enabled if option is None else option
        return "lazy" if wanted is None else "eager" if wanted else "off"


Event = Literal["promise.due", "field.changed", "takeover.began"]


class WebhookSettings(Section):
    """A workflow that is told what happens in the cases, as `[webhooks.NAME]`."""

    url: Annotated[str, Field(pattern=r"^https?://[^\s/]\S*$")]
    """Gets each event as a POST of JSON."""
    secret_env: str
    """The environment variable that holds the secret with which events are signed."""
    events: tuple[Event, ...] = ("promise.due", "field.changed", "takeover.began")
    """The ones that it gets."""
    timeout: PositiveFloat = 10
    """Seconds to wait for its answer."""


PRESETS = {"critical": 5, "routine": 10, "aggressive": 3}


class PruneRule(Section):
    keep: tuple[str, ...] = ()
    """Keys that stay in this tool's JSON, even if they look like transport metadata."""
    drop: tuple[str, ...] = ()
    """Keys that go, at any depth."""
    exact: bool = False
    """Never reformat or shorten this tool's output unless the budget forces it."""
    read: bool | None = None
    """Whether the tool only reads, so that a newer result replaces an older one. By default its name decides."""


class ContextSettings(Section):
    budget: PositiveInt | None = None
    """The hard limit for a whole request. By default, the most input that the model takes."""
    workload: Literal["auto", "chat", "agent"] = "auto"
    """`auto` picks `agent` for known coding clients, or when tool calls clearly outnumber user messages."""
    digest: bool = True
    """False leaves history exactly as it was sent, unless the budget forces a digest."""
    history_target: PositiveInt | None = None
    """The soft limit for history. By default 40% of the window, or for an agent what its prices favour."""
    keep_turns: PositiveInt = 3
    """The last turns, which stay whole where they fit."""
    schedule: Literal["critical", "routine", "aggressive"] | PositiveInt | None = None
    """Also digest every N turns. The presets mean 5, 10 and 3."""
    history: Literal["auto", "whole"] = "auto"
    """`whole` says that clients always send everything, so an unknown start is a new branch, never a continuation."""
    max_result_tokens: PositiveInt = 8000
    """Longer tool output is cut at whole lines. Code is cut only when the budget forces it."""
    prune: dict[str, PruneRule] = Field(default_factory=dict)
    """Rules by tool name, as `[context.prune.NAME]`. Names may use `*`."""
    retention_days: PositiveInt = 90
    """Conversations idle for this long are deleted."""
    report_days: PositiveInt = 62
    """Reports and requests older than this are deleted. By default, a month's totals last through the next."""

    @property
    def digest_every(self) -> int | None:
        return PRESETS[self.schedule] if isinstance(self.schedule, str) else self.schedule


class ProfileSettings(Section):
    """Overrides for the models that match a name, as `[profiles."NAME"]`. Names may use `*`."""

    window: PositiveInt | None = None
    """The model's context window."""
    input_limit: PositiveInt | None = None
    """The most input that it takes, where that is less than the window."""
    output_reserve: NonNegativeInt | None = None
    """Tokens kept free for the reply, when the request states no maximum."""
    cache_read: PositiveFloat | None = None
    """The price of a cached token, as a share of the input price."""
    cache_write: PositiveFloat | None = None
    """The price of a token written to the cache, as a share of the input price."""
    cache_seconds: NonNegativeFloat | None = None
    """How long the cache lives. 0 means that the upstream has none."""
    token_ratio: PositiveFloat | None = None
    """The model's tokens for each of Cerne's, until reported usage corrects it."""
    binds_thinking: bool | None = None
    """Whether a thinking signature covers everything before it."""
    native_deferral: bool | None = None
    """Whether the provider can defer tool definitions itself."""
    alternates: bool | None = None
    """Whether the chat template refuses two user messages in a row."""


class IntentSettings(Section):
    """Something that users come for, and what it needs, as `[knowledge.intents.NAME]`."""

    examples: Annotated[tuple[str, ...], Field(min_length=1)]
    """A few ways in which users say it."""
    collections: tuple[str, ...] | None = None
    """The collections to search. By default all of them; `[]` searches none."""
    tools: tuple[str, ...] = ()
    """Tools to load ahead."""
    live: tuple[str, ...] = ()
    """Live sources to call."""
    customer: bool = True
    """Whether it needs what is remembered about the customer."""


class LiveSettings(Section):
    """An HTTP source of current data, such as stock or prices, as `[knowledge.live.NAME]`."""

    url: Annotated[str, Field(pattern="^https?://")]
    """Gets the message, intent, user, session, scope and topics, and answers with text or JSON."""
    method: Literal["POST", "GET"] = "POST"
    """`POST` sends them as JSON, `GET` in the query string."""
    key_env: str | None = None
    """The environment variable that holds a bearer token."""
    timeout: PositiveFloat = 2
    """Seconds to wait, after which the call goes ahead without this source."""
    lifetime: PositiveFloat = 300
    """Seconds after which a result counts as stale."""


class TableSettings(Section):
    """How to read the tables in some files, as `[knowledge.tables.NAME]`.

    NAME is a file's name or a pattern, such as "faq.xlsx" or "prices/*", or one sheet, as "faq.xlsx#Returns".
    """

    columns: dict[str, str] = Field(default_factory=dict)
    """For a column's name, what it is: `question`, `answer`, `code`, `name`, `content`, a field or `scope_NAME`."""
    exclude: tuple[str, ...] = ()
    """Columns that are never stored or sent."""
    header_row: NonNegativeInt | None = None
    """The number of the row that names the columns, or 0 if none does. By default it is found."""


class KnowledgeSettings(Section):
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Passages that score less are not relevant. `cerne calibrate` suggests a value."""
    passages: PositiveInt = 3
    """The most passages retrieved for one message."""
    tool: bool = True
    """Where Cerne answers its own tools, let the model search the knowledge."""
    phrased_passages: NonNegativeInt = 300
    """The most passages for which a model, if there is one, writes phrasings. 0 turns that off."""
    timezone: TimeZone = "UTC"
    """Where a validity date begins and ends, such as "America/Sao_Paulo"."""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    """How to read 01/02/2026. `auto` goes by the file's other dates, then by its being in Portuguese, or else asks."""
    max_file_megabytes: PositiveInt = 50
    """Larger files are refused."""
    tables: Own[dict[str, TableSettings]] = Field(default_factory=dict)
    """How to read tables whose columns' names do not say enough."""
    intents: Own[dict[str, IntentSettings]] = Field(default_factory=dict)
    """With none, plain relevance serves."""
    live: Own[dict[str, LiveSettings]] = Field(default_factory=dict)
    """HTTP sources that intents may name."""


class MemorySettings(Section):
    enabled: bool = True
    """Whether calls that have a user id write to long-term memory and draw on it."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.38
    """Nothing is recalled unless some item is this relevant. `cerne calibrate` suggests a value."""
    timezone: TimeZone = "UTC"
    """Where users are, such as "America/Sao_Paulo", for turns whose time comes in UTC or without an offset."""
    profile: tuple[str, ...] = ("name", "plan")
    """Attributes that go first in a call that cannot hold the whole case."""
    instruction_tokens: PositiveInt | None = None
    """A cap on standing instructions in one call, past which the newest stay. By default, the case's own room."""
    episode_days: PositiveInt = 730
    """Turns are deleted this long after they were stored. The facts learned from them stay."""
    fact_days: PositiveInt | None = None
    """A fact not repeated for this long expires. By default, facts hold until they are replaced."""
    instruction_days: PositiveInt | None = None
    """A standing instruction not repeated for this long expires. By default, it holds until it is revoked."""
    audit_days: PositiveInt = 730
    """Audit records are deleted after this long."""
    worker: bool = True
    """Do the background work in a thread of this process. Turn it off when `cerne memory worker` runs apart."""


class ProjectSettings(Section):
    root: SettingsPath | None = None
    """The folder whose CLAUDE.md, AGENTS.md, MEMORY.md and skills are read. With none, no project file is read."""
    workdir: Path = Path()
    """Where the agent works, relative to the root. The folders from the root down to it are all read."""
    skills: tuple[SettingsPath, ...] = ()
    """More folders of skills. Where two skills share a name, these come first."""
    home: bool = False
    """Also read instructions and skills from ~/.claude, ~/.codex and ~/.agents."""


DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class SearchSettings(Section):
    embedder: Literal["local", "openai", "none"] = "local"
    """`local` runs a model on this CPU, `openai` calls any compatible endpoint, and `none` searches by words alone."""
    model: str = DEFAULT_MODEL
    """For `local`, a mean-pooled BERT model on Hugging Face, or its folder. For `openai`, its name there."""
    url: str | None = None
    """For `openai`, the base URL, as the official client takes it."""
    key_env: str | None = None
    """For `openai`, the environment variable that holds the key."""
    dimensions: PositiveInt | None = None
    """For `openai`, the size of vector to ask for, if the model offers a choice."""
    timeout: PositiveFloat = 3
    """For `openai`, seconds to wait for a query's vector. A batch of documents gets ten times as long."""
    cache: SettingsPath | None = None
    """For `local`, where the converted model is kept. By default, `cerne` in the user's cache folder."""

    @model_validator(mode="after")
    def _endpoint_is_named(self) -> Self:
        if self.embedder == "openai" and (not self.url or "model" not in self.model_fields_set):
            raise ValueError('embedder = "openai" needs a url and a model')
        return self


class ServerSettings(Section):
    upstream: str | None = None
    """The base URL that the client would have used. With none, only the HTTP API and the inspector are served."""
    keys: dict[str, SecretStr | list[SecretStr]] = Field(default_factory=dict)
    """Cerne keys by tenant, as `[server.keys]`. `"env:NAME"` reads one from the environment."""
    allowed_hosts: tuple[str, ...] = ("host.docker.internal",)
    """Names, besides loopback's, by which this server is reached."""
    on_error: Literal["forward", "fail"] = "forward"
    """What the proxy does when Cerne itself fails or is late: send the original request, or answer with an error."""
    usage_shown: Literal["history", "sent"] = "history"
    """The input usage that a coding client is told: its own history's size, so that it still compacts before that
    passes the window, or what was sent, so that it may never compact."""
    deadline: PositiveFloat = 10
    """Seconds that the proxy waits for Cerne to prepare a request, or to record a reply."""
    upstream_timeout: PositiveFloat = 600
    """Seconds that the upstream may stay silent."""
    drain_seconds: NonNegativeFloat = 600
    """How long open requests may take to finish after SIGTERM."""
    max_body_bytes: PositiveInt = 100_000_000
    """Larger request bodies are refused."""


class ToolSettings(Section):
    defer: Literal["auto", "always", "never"] = "auto"
    """`auto` defers definitions when they pass 10% of the window or crowd the budget."""
    core: tuple[str, ...] = ()
    """Tools that are never deferred."""
    preload: NonNegativeInt = 5
    """How many of the likeliest tools are loaded ahead for a user's message."""
    add_to_toolless: bool = False
    """Add Cerne's own tools even to a request that has no tools."""
    max_rounds: PositiveInt = 4
    """Hidden rounds allowed for one call."""
