"""For one call: every item, its layer, need, tokens, fate and the reason."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from cerne.lang.reasons import Worded
from cerne.log.epoch import Part
from cerne.log.messages import Usage
from cerne.log.offers import Need, Rejection

Layer = Literal["fixed", "conversation", "retrieved", "memory"]
Fate = Literal["kept", "shortened", "added", "digested", "dropped", "deferred", "rejected"]
Outcome = Literal["sent", "fallback", "shadow", "refused", "failed"]

ABOUT_CONTENT = (400, 413, 422)
"""The statuses that the same request would get again."""
UNBILLED = ("refused", "failed")
CATEGORIES = ("system", "tools", "instruction_files", "skills", "knowledge", "memory", "messages", "tool_results")


@dataclass(frozen=True, slots=True)
class Item:
    category: str
    layer: Layer
    need: Need
    label: str
    fate: Fate
    reason: str
    tokens_before: int
    """What it took in the client's own request."""
    tokens: int
    """What it takes in the request that goes out."""
    handle: str | None = None
    text: str = field(default="", repr=False)
    """As it came in."""
    sent: str = field(default="", repr=False)
    """As it goes out."""


@dataclass
class Report:
    id: str
    conversation: str
    at: datetime
    model: str
    dialect: str
    workload: str
    budget: int
    window: int
    before: dict[str, int]
    """Tokens by category, in the client's own request."""
    after: dict[str, int]
    cached_tokens: int
    """How much of the request repeats the previous call's start, while its cache should still be warm."""
    epoch: int
    epoch_reason: Worded | None
    """Why this call began a new epoch, if it did."""
    intent: str | None
    notices: list[Worded]
    """Fallbacks and limits that applied."""
    hidden_round: int = 0
    """0 for the client's own call; from 1 for the rounds that answered Cerne's tools."""
    shadow: bool = False
    """True when the original was sent, and this is what Cerne would have done."""
    usage: Usage | None = None
    """As the provider reported it, once the reply is recorded."""
    explain: Callable[[], list[Item]] = field(default=list, repr=False, compare=False)
    outcome: Outcome = "sent"
    """What became of the request: "sent" as prepared; the original sent, as a "fallback" or in "shadow" mode;
    "refused" by the provider; or "failed", which is never sent, or with no whole answer."""
    status: int | None = None
    """The provider's HTTP status. None until its answer is recorded."""
    fallback: str | None = None
    """Why the original was sent: "deadline", "store", "input", "error", "refused", "unprepared" or "side".
    Then `after` equals `before`, and there are no items."""

    def __post_init__(self) -> None:
        if self.shadow and self.outcome == "sent":
            self.outcome = "shadow"

    @property
    def is_billed(self) -> bool:
        return self.outcome not in UNBILLED

    @cached_property
    def items(self) -> list[Item]:
        """Worked out on first use: most reports are never read."""
        return [] if self.fallback else self.explain()

    @property
    def tokens_before(self) -> int:
        return sum(self.before.values())

    @property
    def tokens_after(self) -> int:
        return sum(self.after.values())

    @property
    def over_budget(self) -> bool:
        return self.tokens_after > self.budget

    def to_dict(self, *, items: bool = True, texts: bool = False) -> dict[str, Any]:
        """Plain JSON values. With `texts`, each item has what came in and what went out."""
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "explain"}
        plain |= {"at": self.at.isoformat(), "usage": self.usage and asdict(self.usage)}
        plain |= {name: getattr(self, name) for name in ("tokens_before", "tokens_after", "over_budget")}
        if items:
            shown = [each.name for each in fields(Item) if texts or each.repr]
            plain["items"] = [{name: getattr(item, name) for name in shown} for item in self.items]
        return plain


@dataclass(frozen=True, slots=True)
class Basis:
    """Enough to explain a call again from the log, so that a report stores nothing twice."""

    head: int | None
    epoch: str
    fixed: str
    ratio: float
    own_tools: tuple[Part, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    held_before: int | None = None
    """The provider holds the messages before this position."""
    asked: str = ""
    """Identifies the client's request, so that any replica can tell which call a reply belongs to."""
    continues: bool = False
    tokens: int = 0
    """Cerne's own count of the request."""
    version: int | None = None
    """The conversation's when the call was planned, which tells what later calls left out from what this one did."""
    held: tuple[int, int] = (0, 0)
    """The tokens that the provider holds from earlier calls and bills again: without Cerne, and with it."""
    repeats: int | None = None
    """How much of the client's request starts as its previous one did. None if it only appends."""
    cacheable: int | None = None
    """How much of the client's request it asks to have cached, where that has to be asked. None for all."""
    cache_seconds: float = 0
    """How long its own marks ask the cache to last."""
    adds_marks: bool = True
    """Whether Cerne asks to have all of its request cached, whatever the client asked."""
    is_unchanged: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """Those of the call's options that a test needs to make it again."""


@dataclass(slots=True)
class StoredCall:
    report: Report
    basis: Basis
    repeated: int = 0
    """What a warm cache would have held of the client's own request."""
    reply: int | None = None
    """The number of the entry that answered it."""
