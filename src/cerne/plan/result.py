"""What the planner decides for one call."""

from dataclasses import dataclass, field
from functools import cached_property

from cerne.log.entries import Entry, SentAs
from cerne.log.offers import Retrieval
from cerne.plan.account import Quote
from cerne.plan.causes import Cause
from cerne.plan.input import CallInput
from cerne.plan.tools import selection_tokens
from cerne.plan.view import View


@dataclass(frozen=True)
class Plan:
    inputs: CallInput
    view: View
    drafts: list[Entry]
    """Copies of the entries whose form may change. They stand for those entries in the path of `inputs`."""
    fresh: list[Entry]
    """Those of them that go out for the first time."""
    cause: Cause | None = None
    """Set if an epoch began."""
    retrieval: Retrieval = field(default_factory=Retrieval)

    @cached_property
    def free(self) -> int:
        return self.inputs.room - selection_tokens(self.inputs, self.view.epoch.tools) - self.view.total

    @property
    def tokens(self) -> int:
        return self.inputs.budget - self.free

    @cached_property
    def quote(self) -> Quote:
        return Quote(self.inputs, self.view)

    @cached_property
    def anchor(self) -> Entry | None:
        """Where offers can go without changing anything that was already sent."""
        if self.inputs.question in self.fresh:
            return self.inputs.question
        unsent = (entry for entry in reversed(self.fresh) if entry.message.role in ("user", "tool"))
        return next((e for e in unsent if not e.is_out and self.inputs.request.dialect.holds_text(e.message)), None)

    @property
    def forms(self) -> dict[int, SentAs]:
        """The changes to the log, by the number of the entry."""
        return {entry.number: entry.form for entry in self.drafts}
