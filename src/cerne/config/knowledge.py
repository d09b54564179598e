"""The `[knowledge]` section."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from cerne.config.base import Section, TimeZone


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
    phrased_passages: NonNegativeInt = 2000
    """The most passages for which a model, if there is one, writes phrasings. 0 turns that off."""
    timezone: TimeZone = "UTC"
    """Where a validity date begins and ends, such as "America/Sao_Paulo"."""
    date_order: Literal["auto", "dmy", "mdy"] = "auto"
    """How to read 01/02/2026. `auto` goes by the file's other dates, then by its being in Portuguese, or else asks."""
    max_file_megabytes: PositiveInt = 50
    """Larger files are refused."""
    tables: dict[str, TableSettings] = Field(default_factory=dict)
    """How to read tables whose columns' names do not say enough."""
    intents: dict[str, IntentSettings] = Field(default_factory=dict)
    """With none, plain relevance serves."""
    live: dict[str, LiveSettings] = Field(default_factory=dict)
    """HTTP sources that intents may name."""
