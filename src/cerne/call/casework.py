"""A call's dealings with the case: what it reads of it, and the turns that it adds."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from typing import Any

import sqlalchemy as sa

from cerne.call import coding
from cerne.call.drawn import with_newest
from cerne.case import file as files
from cerne.case import notes, schedule, turns
from cerne.case.file import CaseFile, Subject
from cerne.case.keeper import Keeper
from cerne.case.note import Note
from cerne.case.text import Limits, for_prompt
from cerne.case.view import CaseView
from cerne.lang.reasons import reason
from cerne.log.entries import EVERYWHERE, Conversation, Entry
from cerne.log.episode import LOOKUP, Episode, local
from cerne.plan.case import CaseInput, CaseText, said_from, times_of
from cerne.plan.input import CallInput, Options
from cerne.text.values import clip

TOPIC_LENGTH = 200  # characters


def subject_of(keeper: Keeper, conversation: Conversation) -> Subject | None:
    owner = conversation.owner
    if owner.user and keeper.settings.memory.enabled:
        return Subject.of_user(keeper.store, owner.tenant, owner.user)
    return Subject(conversation.id, owner.tenant, owner.user, owner.session) if conversation.state.has_case else None


def is_strangers(conversation: Conversation, path: Sequence[Entry]) -> bool:
    """Whether its case is another branch's. With no ids, branches that open alike may be different people's."""
    if (number := conversation.state.case_question) is None:
        return False
    asked = conversation.entries[number]
    return asked.position >= len(path) or path[asked.position].id != asked.id


def has_model(keeper: Keeper, options: Options) -> bool:
    return options.pace != "off" and bool(options.loan or keeper.settings.model or keeper.models.stand_in)


@dataclass(frozen=True)
class CaseForCall:
    """A case as one call finds it. Nothing is worked out until the planner asks."""

    keeper: Keeper
    view: CaseView
    conversation: str
    path: list[Entry]
    options: Options
    summarised: Sequence[Entry] = ()
    """The entries of this conversation from before a coding client's summary."""

    def as_input(self) -> CaseInput:
        view, state = self.view, self.view.file.state
        knows_more = bool(view.newest_outside(self.conversation) or view.has_unsaid_notes or self.summarised)
        return CaseInput(
            cache(self._write),
            self._outside,
            self._topics,
            view.covered,
            view.numbers,
            state.version.number,
            state.edition,
            knows_more or self.options.is_in_repository,  # what holds everywhere is read only when an epoch begins
            self._notices,
            state.spent,
            self._ended,
        )

    @cached_property
    def _notes(self) -> list[Note]:
        today, found = local(self.options.now, self.keeper.zone).date(), list[Note]()
        for view in self._views:
            with view.lock:
                found += notes.in_order(note for note in view.current.values() if note.holds_on(today))
        return found

    @cached_property
    def _views(self) -> list[CaseView]:
        if not self.options.is_in_repository:
            return [self.view]
        everywhere = Subject.of_user(self.keeper.store, self.view.file.subject.tenant, EVERYWHERE)
        return [self.keeper.views.of(everywhere), self.view]

    def _ended(self, turn: Episode) -> list[str]:
        found = []
        for view in self._views:
            with view.lock:
                found += [note.text for note in view.outdated_in(turn) if note.is_fact]
        return found

    def _write(self, language: str, room: int, dated_from: float | None) -> CaseText:
        settings = self.keeper.settings
        limits = Limits(
            min(room, settings.case.max_tokens), settings.memory.profile, settings.memory.instruction_tokens
        )
        return for_prompt(self._notes, language, limits, dated_from)

    def _outside(self, after: int) -> list[Episode]:
        """Less what the client has carried over into this conversation by itself."""
        if self.view.newest_outside(self.conversation) <= after and not self.summarised:
            return []
        later = self.view.turns[bisect_right(self.view.turns, after, key=lambda turn: turn.turn) :]
        ids, said = {entry.id for entry in self.path}, {entry.message.speech for entry in self.path[:-1]}
        lost = {entry.id for entry in self.summarised}
        found = [turn for turn in later if turn.conversation != self.conversation or turn.id in lost]
        found = [turn for turn in found if turn.id not in ids and turn.text]
        if self.options.coding_client:
            return [turn for turn in found if turn.role != "user" or turn.text not in said]
        repeats = [False, *(turn.text in said for turn in found), False]
        return [turn for at, turn in enumerate(found, 1) if not (repeats[at] and (repeats[at - 1] or repeats[at + 1]))]

    def _topics(self) -> tuple[str, ...]:
        matters = [note for note in self._notes if (note.kind, note.status) == ("matter", "open")]
        return tuple(clip(note.text, TOPIC_LENGTH) for note in sorted(matters, key=lambda note: note.added_in)[-1:])

    def _notices(self) -> list[str]:
        error = self.keeper.error_of(self.view.file.subject)
        return [reason("case_failed", error=error)] * bool(error) + list(self.view.file.state.version.notices)


def open_case(keeper: Keeper, conversation: Conversation, inputs: CallInput, new: Sequence[Entry]) -> Sequence[Entry]:
    """The entries to add to the case. A conversation with no user gets its own, once it is more than one request."""
    if not new or inputs.is_side_call:
        return ()
    state, subject, options = conversation.state, subject_of(keeper, conversation), inputs.options
    if options.coding_client and not (new := coding.said_anew(conversation, new)):
        return ()
    if subject and subject.is_personal:
        return () if state.is_delegated else new
    may_be_summarised = options.coding_client and options.session is not None and not state.is_delegated
    can_open = not inputs.stands_alone and (has_model(keeper, options) or may_be_summarised) and not options.shadow
    if not (subject or can_open) or is_strangers(conversation, inputs.path):
        return ()
    if not (conversation.owner.session or conversation.owner.user) and inputs.question:
        state.case_question = inputs.question.number
    state.has_case = True
    return new if subject else list(conversation.path_to(new[-1]))


def feed(
    keeper: Keeper,
    connection: sa.Connection,
    conversation: Conversation,
    inputs: CallInput,
    new: Sequence[Entry],
    seen: CaseFile | None,
) -> dict[int, dict[str, Any]]:
    """Inside the log's transaction. Returns the columns that make these entries turns of the case, by their numbers."""
    if not new or (subject := subject_of(keeper, conversation)) is None:
        return {}
    said, options = _episodes(conversation, inputs, new), inputs.options
    if not conversation.saved or any(entry.number < conversation.saved for entry in new):  # they may be there already
        said = turns.unknown(connection, subject.id, said)
    if not said:
        return {}
    if options.loan:
        keeper.updater.loans.put(subject.id, options.loan)

    def admit(file: CaseFile) -> list[Episode]:
        file.state.pace = options.pace
        file.state.drawn = with_newest(file.state.drawn, conversation.state.drawn)
        return schedule.admit(file.state, said, _load(inputs, new, file))

    file, admitted = files.change(keeper.store, connection, seen or CaseFile.blank(subject), admit)
    vectors = {turn.id: _vector_of(keeper, subject, turn) for turn in admitted}
    if any(turn.role != LOOKUP and not vectors[turn.id]["vector"] for turn in admitted):
        keeper.embed_soon(subject)
    keeper.queue_update(file, waits=options.pace == "eager")
    by_id = {entry.id: entry for entry in new}
    for turn in (turn for turn in admitted if turn.when):
        by_id[turn.id].at = turn.at  # a reply that was not recorded arrives with the next request, days later
    return {by_id[turn.id].number: turns.columns_of(file, turn) | vectors[turn.id] for turn in admitted}


def _vector_of(keeper: Keeper, subject: Subject, turn: Episode) -> dict[str, Any]:
    """Retrieval has usually just embedded the message. One with a masked secret is another text, and is not found."""
    vector = keeper.embeddings.known(turn.text) if subject.has_vectors else None
    return {"embedder": keeper.embeddings.identity if vector else None, "vector": vector}


def _episodes(conversation: Conversation, inputs: CallInput, new: Sequence[Entry]) -> list[Episode]:
    start, ids = min(entry.position for entry in new), {entry.id for entry in new}
    path = conversation.path_to(max(new, key=lambda entry: entry.position))
    times = dict(zip(path[start:], times_of(path[start:]), strict=True))
    told = [
        (entry.id, said, None if (at := times[entry]) is None else datetime.fromtimestamp(at, inputs.zone))
        for entry, said in said_from(path, start, inputs.settings.context.prune)
        if entry.id in ids
    ]
    return list(turns.episodes_of(told, conversation.owner.session, path[start].recent()))


def _load(inputs: CallInput, new: Sequence[Entry], file: CaseFile) -> schedule.Load:
    """An agent's tool traffic stays whatever the case says, so only a chat pays for what is unread."""
    caching, is_call = inputs.caching, new[-1].message.role != "assistant"
    price = (caching.write if inputs.is_cold else caching.read) if is_call else 0
    weight = sum(entry.message.tokens for entry in new)
    limit = inputs.room if inputs.is_priced else min(inputs.target, inputs.room)  # a digest that only saves needs none
    load = schedule.Load(price if inputs.workload == "chat" else 0, weight, limit)
    sent = inputs.path[-1].form.sent
    if not inputs.is_promised or inputs.options.pace == "eager":
        return load
    credit = sent.account.credit - (file.state.spent - sent.account.updates) if sent and sent.account else 0
    return replace(load, credit=credit, age=inputs.at - inputs.path[0].at, is_remembered=file.subject.is_personal)
