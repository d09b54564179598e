"""The `[context]` and `[profiles]` sections."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cerne.config.base import Section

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
    """The soft limit for history. By default 40% of the window; a chat gets about 12,000 tokens from the log."""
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
    report_days: PositiveInt = 30
    """Reports older than this are deleted."""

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
