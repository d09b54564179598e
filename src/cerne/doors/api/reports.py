"""A report as the OpenAPI document describes it. `Report.to_dict` writes it, and a test keeps the two alike."""

from datetime import datetime

from cerne.doors.api.fields import Model
from cerne.log.messages import Usage
from cerne.log.offers import Need
from cerne.log.report import Fate, Layer, Outcome


class Item(Model):
    category: str
    layer: Layer
    need: Need
    label: str
    fate: Fate
    reason: str
    tokens_before: int
    tokens: int
    handle: str | None
    """Give it to `/expand` for the original."""
    text: str | None = None
    """As it came in. Only with `texts`."""
    sent: str | None = None
    """As it goes out. Only with `texts`."""


class Report(Model):
    id: str
    conversation: str
    at: datetime
    model: str
    dialect: str
    workload: str
    budget: int
    window: int
    before: dict[str, int]
    """Tokens by category, had everything been sent."""
    after: dict[str, int]
    tokens_before: int
    tokens_after: int
    over_budget: bool
    cached_tokens: int
    epoch: int
    epoch_reason: str | None
    intent: str | None
    notices: list[str]
    """Fallbacks and limits that applied."""
    hidden_round: int
    shadow: bool
    usage: Usage | None
    outcome: Outcome
    """What became of the request."""
    status: int | None
    """The provider's HTTP status, once its answer is recorded."""
    fallback: str | None
    """Why the original was sent instead, if it was."""
    items: list[Item] | None = None
    """Only when one report is asked for by its id."""
