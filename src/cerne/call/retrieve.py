"""Asking each source what this turn needs: skills, the log's own past, knowledge and memory."""

import re
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice

from cerne.blocks import block
from cerne.call.left_out import LeftOut
from cerne.call.services import Services
from cerne.log.entries import Entry
from cerne.log.tree import Conversation
from cerne.memory.offering import Offering
from cerne.offers import Change, Offer, Question, Retrieval, Source
from cerne.plan.digest.claims import replaces
from cerne.plan.input import CHAT_TARGET, CallInput
from cerne.plan.own_tools import skill_text
from cerne.plan.restore import restored
from cerne.plan.stale import outdated_replies
from cerne.plan.view import View
from cerne.speech import asks_for_work, fold, is_small_talk, revokes

KNOWLEDGE_SHARE, RECALL_SHARE, ROWS_SHARE = 0.33, 0.235, 0.1
LEAST_RECALL_SHARE = 0.1
"""Recall stands in for history that is not in view, so its share shrinks to this as the view fills."""
OPENING_TOKENS = 300
EARLIER_MESSAGES = 3
CLAIMS_SEARCH = 30  # turns
SKILL_TASKS = 3
"""A skill stays active until the user has asked for this many other things."""

_ASKS = re.compile(
    r"\?|^(?:e|and)\b|\b(?:qua(?:l|is|nt\w+|ndo)|qto|qdo|como|onde|cade|tem|what|which|how|when|where)\b"
)
_SLASH = re.compile(r"\s*(?:<command-name>)?/([\w-]{1,64})(?![\w/.-])")


@dataclass(frozen=True)
class Gathering:
    parts: Services
    conversation: Conversation
    frame: CallInput
    _changes: list[Change] = field(default_factory=list)

    def changes(self, view: View) -> list[Change]:
        """What is in view and no longer holds. Their corrections lead whatever is gathered afterwards."""
        corrected = (
            {key for entry in self.frame.path[view.epoch.start :] for key in entry.form.corrected}
            if view.notes
            else set()
        )
        keys = frozenset(note.key for note in view.notes) - corrected
        sources: dict[str, Source] = {"knowledge:": self.parts.knowledge, "memory:": self.parts.memory}
        for prefix, source in sources.items():
            if any(key.startswith(prefix) for key in keys):
                self._changes.extend(source.changes(replace(self._question, in_view=keys)))
        return self._changes

    def gather(self, view: View, fresh: list[Entry], *, again: bool) -> Retrieval:
        """Once for each user message, and `again` when an epoch has cleared what was gathered before."""
        frame, question = self.frame, self.frame.question
        corrections = {change.correction.key: change.correction for change in self._changes if change.correction}
        gathered = Retrieval([replace(offer, need="required") for offer in corrections.values()])
        if again or fresh:
            gathered.offers += restored(frame, view, view.epoch.cut if again else fresh[0].position)
        if question is None or (question.form.gathered and not again) or frame.is_side_call:
            return gathered
        keys = {note.key for note in view.notes} | set(corrections)
        gathered.offers += [offer for offer in self._skills(view, question) if offer.key not in keys]
        gathered.offers += [] if again else self._corrections(view, question)
        visible = f"{frame.fixed.system.text}\n{view.epoch.digest}"
        asked = replace(self._question, in_view=frozenset(keys), visible_text=visible, topics=view.epoch.topics)
        _merge(gathered, self.parts.knowledge.gather(replace(asked, room=int(KNOWLEDGE_SHARE * self._room))))
        self._recall(view, asked, gathered)
        return gathered

    def _recall(self, view: View, asked: Question, gathered: Retrieval) -> None:
        """Exchanges come from the user's memory, which has this conversation too, or else from the log."""
        frame, epoch = self.frame, view.epoch
        used = view.history + view.tokens["memory"]
        room = int(max(RECALL_SHARE * self._room - used, LEAST_RECALL_SHARE * self._room))
        ids = {each.entry.id for each in view.shown} | {frame.path[at].id for at in epoch.quoted}
        ids |= {entry.id for entry in outdated_replies(frame)}
        asked = replace(asked, in_view=asked.in_view | ids, room=room, is_opening=used < OPENING_TOKENS)
        if frame.remembers:
            _merge(gathered, self.parts.memory.gather(asked, customer_data=gathered.needs_customer))
        if is_small_talk(asked.text) or (frame.question and frame.question.position < epoch.cut):
            return  # in the second case the agent is deep in its task, and the digest tells how far
        left_out = left_out_of(self.parts, self.conversation, frame)
        if epoch.cut and not (frame.remembers and gathered.needs_customer):
            offering = Offering(left_out.dialogue(frame), asked, frame.settings.memory, frame.zone, is_memory=False)
            _merge(gathered, offering.gather(None, (), customer_data=True))

        @cache
        def visible() -> str:
            notes = (*view.notes, *gathered.offers)
            return "\n".join([epoch.digest, *(each.text for each in view.shown), *(note.text for note in notes)])

        if text := left_out.rows(frame, epoch, asked.text, int(ROWS_SHARE * self._room), seen=visible):
            key = f"messages:rows:{frame.path[-1].handle}"
            gathered.offers.append(Offer(key, "messages", text, "earlier results", "the new message names them"))

    @cached_property
    def _room(self) -> int:
        """Notes stay in view until the next epoch, so large ones would bring it on at once."""
        return max(0, min(self.frame.room, max(self.frame.target, CHAT_TARGET)))

    @cached_property
    def _question(self) -> Question:
        frame, options = self.frame, self.frame.options
        earlier = list(islice(frame.turns(), 1, 1 + EARLIER_MESSAGES))
        return Question(
            text=frame.question.message.speech if frame.question else "",
            now=options.now,
            room=int(KNOWLEDGE_SHARE * self._room),
            earlier=tuple(entry.message.speech for entry in reversed(earlier)),
            answers=frame.question is not None and _only_answers(frame.question),
            intent=earlier[0].form.intent if earlier else None,
            user=options.user,
            session=options.session,
            scope=options.scope,
            language=frame.language,
        )

    def _skills(self, view: View, question: Entry) -> list[Offer]:
        """The one that the user names with a slash, and active ones whose loading is no longer in view."""
        skills = {skill.name: skill for skill in self.parts.project.skills()}
        if not skills:
            return []
        if (typed := _SLASH.match(question.message.speech)) and typed[1].lower() in skills:
            question.form.skills = [typed[1].lower()]
        active, loaded, tasks = dict[str, None](), set[str](), 0
        for entry in reversed(self.frame.path):
            active |= dict.fromkeys(entry.form.skills)
            loaded.update(entry.form.skills if entry.hidden and entry.position >= view.epoch.cut else ())
            if entry.opens_turn and (tasks := tasks + asks_for_work(entry.message.speech)) > SKILL_TASKS:
                break
        wanted = (skills[name] for name in active if name in skills and name not in loaded)
        return [
            Offer(f"skills:{s.name}", "skills", skill_text(s), s.name, "its task is active", "required") for s in wanted
        ]

    def _corrections(self, view: View, question: Entry) -> list[Offer]:
        """When the user replaces a value that is still in view, the same call says which one holds."""
        revoked = (rule for rule in view.epoch.rules if revokes(question.message.speech, rule))
        lines = [*self._replacements(view, question), *(self.frame.wording.revoked.format(old=r) for r in revoked)]
        text, reason = block("note", "\n".join(lines)), "the user replaced a value that is in view"
        return [Offer(f"messages:correction:{question.id}", "messages", text, "correction", reason)] if lines else []

    def _replacements(self, view: View, question: Entry) -> list[str]:
        frame = self.frame
        if not any(claim.single for claim in frame.claims_of(question)):
            return []
        known = dict(view.epoch.details)
        for entry in reversed(list(islice(frame.turns(view.epoch.cut), 1, CLAIMS_SEARCH))):
            known |= {c.attribute: (c.value, c.text) for c in frame.claims_of(entry) if c.kind == "fact"}
        pairs = ((known[claim.attribute], claim) for claim in frame.claims_of(question) if claim.attribute in known)
        return [
            frame.wording.corrected.format(old=line, new=c.text) for (value, line), c in pairs if replaces(c, value)
        ]


def left_out_of(parts: Services, conversation: Conversation, frame: CallInput) -> LeftOut:
    known: LeftOut | None = conversation.derived.get("left out")
    if known is None or not known.follows(frame.path):
        known = conversation.derived["left out"] = LeftOut(parts.log.store.keyed_hash)
    return known


def _only_answers(entry: Entry) -> bool:
    was_asked = (
        entry.parent is not None and entry.parent.message.role == "assistant" and "?" in entry.parent.message.text
    )
    return was_asked and not _ASKS.search(fold(entry.message.speech[:500]))


def _merge(gathered: Retrieval, more: Retrieval) -> None:
    gathered.offers += more.offers
    gathered.rejected += more.rejected
    gathered.notices += more.notices
    gathered.intent = gathered.intent or more.intent
    gathered.tools += more.tools
    gathered.needs_customer &= more.needs_customer
