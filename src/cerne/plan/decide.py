"""One call, decided: settle what is new, see whether an epoch must begin, gather, and fit."""

import secrets
from dataclasses import dataclass, field, replace
from functools import cached_property

from cerne.call.retrieve import Gathering
from cerne.call.services import Services
from cerne.log.entries import Entry
from cerne.log.tree import Conversation
from cerne.offers import Change, Offer, Rejection, Retrieval
from cerne.plan.causes import Cause, history_cause
from cerne.plan.input import CallInput
from cerne.plan.prune import settle
from cerne.plan.rebuild import rebuild
from cerne.plan.restore import RESTORED
from cerne.plan.thinking import unbound_before
from cerne.plan.tools import ToolChoice, loadout_tokens
from cerne.plan.view import View, size_of


@dataclass
class Decision:
    parts: Services
    conversation: Conversation
    frame: CallInput
    view: View = field(init=False)
    cause: Cause | None = None
    """Set if an epoch began."""
    gathered: Retrieval = field(default_factory=Retrieval)
    fresh: list[Entry] = field(default_factory=list)
    """The entries that go out for the first time."""

    def decide(self, bare: int = 0) -> "Decision":
        frame, gathering = self.frame, Gathering(self.parts, self.conversation, self.frame)
        self.fresh = settle(frame)
        for entry in self.fresh:
            self.conversation.touch(entry)
        self.view = frame.view(frame.previous)
        changes = gathering.changes(self.view)

        cause = self._cause(changes)
        self._begin(cause, reserve=0)
        self.gathered = gathering.gather(self.view, self.fresh, again=self.cause is not None)
        if late := self._late_cause():
            self._begin(late if late is Cause.BUDGET else cause or late, sum(map(size_of, self.gathered.offers)))
            self.gathered = gathering.gather(self.view, self.fresh, again=self.cause is not None)

        self._place(self._fitting_offers(), changes)
        self._drop_thinking(max(bare, unbound_before(frame, self.view, self.fresh)))
        return self

    @property
    def free(self) -> int:
        return self.frame.room - loadout_tokens(self.frame, self.view.epoch.tools) - self.view.total

    def _cause(self, changes: list[Change]) -> Cause | None:
        if pending := self.conversation.state.pending:
            return Cause.ERASURE if pending == "erasure" else Cause.ASKED
        if any(change.correction is None for change in changes):
            return Cause.WITHDRAWN
        cause = history_cause(self.frame, self.view, self.fresh)
        if self.free < 0 and cause is not Cause.SCHEDULE:
            return Cause.BUDGET
        return cause or (Cause.TOOLS if self._lacks_tools() else None)

    def _late_cause(self) -> Cause | None:
        """What only shows once the sources have answered."""
        offers = self.gathered.offers
        is_new = self._anchor is self.frame.question
        wanted = [offer for offer in offers if is_new or offer.need == "required" or offer.key.startswith(RESTORED)]
        if wanted and sum(map(size_of, wanted)) > self.free:
            return Cause.BUDGET
        if self.gathered.tools and self._lacks_tools():
            return Cause.TOOLS
        return Cause.WITHDRAWN if offers and self.cause is None and self._anchor is None else None

    def _begin(self, cause: Cause | None, reserve: int) -> None:
        """An epoch that would change nothing does not begin."""
        frame = self.frame
        if cause is None or frame.request.remote:
            return
        rebuilt = rebuild(
            self.parts, self.conversation, frame, cause, self._choosing.loadout(self.gathered.tools), reserve
        )
        old = frame.view(frame.previous)
        has_old_notes = any(each.notes and each.entry is not frame.question for each in old.shown)
        fits = old.total + loadout_tokens(frame, old.epoch.tools) <= frame.room
        is_needless = old.epoch.edits_like(rebuilt.epoch) and not has_old_notes and (fits or not old.notes)
        if is_needless and cause not in (Cause.ERASURE, Cause.WITHDRAWN):
            self.view, self.cause = old, None
        else:
            self.view, self.cause = rebuilt, cause

    def _lacks_tools(self) -> bool:
        is_new_question = self.frame.question is not None and not self.frame.question.form.gathered
        return self._choosing.outgrows(self.view.epoch.tools, self.gathered.tools, is_new_question)

    @cached_property
    def _choosing(self) -> ToolChoice:
        toolset, semantic = self.frame.request.toolset, self.frame.serves_tools
        return ToolChoice(self.frame, lambda: self.parts.shelf.index(toolset, semantic=semantic))

    def _fitting_offers(self) -> list[Offer]:
        """Required ones stay even past the budget, where the caller is told. The best of the rest fill the room."""
        offers = self.gathered.offers
        room = self.free - sum(size_of(offer) for offer in offers if offer.need == "required")
        kept = []
        for offer in offers:
            if offer.need == "required" or size_of(offer) <= room:
                kept.append(offer)
                room -= 0 if offer.need == "required" else size_of(offer)
            else:
                self.gathered.rejected.append(Rejection(offer.category, offer.label, "no room left in the budget"))
        return kept

    @property
    def _anchor(self) -> Entry | None:
        """Where notes can go without changing anything that was already sent."""
        frame = self.frame
        if frame.question in self.fresh:
            return frame.question
        unsent = (entry for entry in reversed(self.fresh) if entry.message.role in ("user", "tool"))
        return next((e for e in unsent if not e.form.erased and frame.request.dialect.holds_text(e.message)), None)

    def _place(self, offers: list[Offer], changes: list[Change]) -> None:
        frame, epoch, question = self.frame, self.view.epoch, self.frame.question
        if question and not question.form.gathered:
            question.form.gathered, question.form.intent = True, self.gathered.intent
            self.conversation.touch(question)
        if offers and self.cause and question:
            self.view = frame.view(
                replace(epoch, id=secrets.token_hex(8), notes=tuple(offers), notes_at=question.position)
            )
        elif offers and (anchor := self._anchor):
            anchor.form.notes += offers
            anchor.form.corrected += [change.key for change in changes]
            self.conversation.touch(anchor)
            self.view = frame.view(epoch)

    def _drop_thinking(self, before: int) -> None:
        epoch = self.view.epoch
        if before > epoch.bare:
            self.view = self.frame.view(replace(epoch, id=secrets.token_hex(8), bare=before))
            self.cause = self.cause or Cause.THINKING
