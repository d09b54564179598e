"""A call's dealings with the case: what it reads of it, and the turns that it adds."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial

from cerne.case import rows
from cerne.case.keeper import Keeper
from cerne.case.prefix import SentPrefix, can_follow, price_again
from cerne.case.rows import CaseRow, Subject
from cerne.case.state import CaseTurn
from cerne.case.taking_back import take_back
from cerne.case.text import for_prompt
from cerne.case.turns import turn_of
from cerne.case.update import MAX_CONVERSATIONS
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.messages import Usage
from cerne.log.tree import Conversation
from cerne.memory.owners import Owner
from cerne.plan.case import CaseInput
from cerne.plan.input import CallInput, Options
from cerne.plan.story import said_from, times_of
from cerne.wire import Json

BATCH_SHARE = 0.5  # of the history's limit
MIN_BATCH_TOKENS = 1000
MAX_SINCE = 40  # turns


def case_for(keeper: Keeper, conversation: Conversation, options: Options, path: list[Entry]) -> CaseInput | None:
    """None unless this call asked for the case."""
    if (subject := _subject(keeper, conversation, options)) is None:
        return None
    if (row := rows.load(keeper.store, subject.id)) is None:
        return CaseInput()
    progress, entries = row.progress, row.case.entries
    position, id = progress.read_to.get(conversation.id, (len(path), ""))
    is_shared = bool(progress.outside or progress.fed_to.keys() - {conversation.id})
    unread = rows.turns_of(keeper.store, subject.id, max(progress.read, progress.fed - MAX_SINCE)) if is_shared else []
    since = [turn for turn in unread if turn.conversation != conversation.id]
    return CaseInput(
        write=lru_cache(partial(for_prompt, entries, since)),
        edition=progress.edition,
        covers=position + 1 if entries and position < len(path) and path[position].id == id else 0,
        quoted=frozenset(row.case.promised_in.union(progress.doubted)),
        knows_more=is_shared,
        notices=tuple(_notices(row, len(since))),
    )


def feed(keeper: Keeper, conversation: Conversation, inputs: CallInput, new: Sequence[Entry]) -> None:
    """Inside the log's transaction. Messages from before the case was asked for are added too."""
    subject = _subject(keeper, conversation, inputs.options)
    if subject is None or not new or inputs.is_side_call or inputs.options.shadow:
        return
    if inputs.options.loan:
        keeper.lend(subject, inputs.options.loan)
    with keeper.store.write() as connection:
        row = rows.hold_or_create(keeper.store, connection, subject)
        path, fed_to = conversation.path_to(new[-1]), row.progress.fed_to
        start = min(new[0].position, fed_to.pop(conversation.id, 0))
        row.progress.fed_to = dict([*fed_to.items(), (conversation.id, len(path))][-MAX_CONVERSATIONS:])
        batch = max(MIN_BATCH_TOKENS, int(BATCH_SHARE * min(inputs.target, inputs.room)))
        keeper.queue.add(connection, row, list(_weighed(conversation.id, inputs, path, start)), batch)
    keeper.wake(is_due=bool(row.progress.ends))


def withdraw(keeper: Keeper, conversation: Conversation, options: Options, ids: Sequence[str]) -> None:
    """Inside the log's transaction."""
    if subject := _subject(keeper, conversation, options):
        take_back(keeper.store, subject, ids)


def note_sent(keeper: Keeper, conversation: Conversation, inputs: CallInput, body: Json, usage: Usage) -> None:
    """Hold the request that the provider has just cached, if an update by the same model could follow it."""
    loan, profile, subject = inputs.options.loan, inputs.profile, _subject(keeper, conversation, inputs.options)
    if not (loan and subject and loan.model == inputs.request.model) or keeper.settings.model or inputs.is_side_call:
        return
    price = price_again(usage, loan.dialect, profile.cache_read)
    if price is not None and can_follow(body, loan.dialect) and (row := rows.load(keeper.store, subject.id)):
        began = min(inputs.at, time.time())  # a cache's life runs from the start of the request
        prefix = SentPrefix(loan, body, row.generation, price / inputs.ratio, began + profile.cache_seconds)
        keeper.prefixes.put(subject.id, prefix, usage.input)


def _subject(keeper: Keeper, conversation: Conversation, options: Options) -> Subject | None:
    settings, owner = keeper.settings, conversation.owner
    if not (options.loan or settings.model or settings.case.enabled):
        return None
    if options.user and settings.memory.enabled:
        return Subject.of_user(Owner.of(keeper.store, owner.tenant, options.user))
    return Subject(conversation.id, owner.tenant, owner.user, owner.session)


def _weighed(conversation: str, inputs: CallInput, path: list[Entry], start: int) -> Iterator[tuple[CaseTurn, int]]:
    """A chat's digest is due when what was said fills it, and an agent's when its tool traffic fills the view."""
    times, weight = times_of(path[start:]), 0
    for entry, said in said_from(path, start, inputs.settings.context.prune):
        seconds, before = times[entry.position - start], entry.recent()
        weight += entry.message.tokens if inputs.workload == "agent" else 0
        if turn := turn_of(
            entry.id, said, None if seconds is None else datetime.fromtimestamp(seconds, inputs.zone), before
        ):
            yield replace(turn, conversation=conversation, position=entry.position), weight
            weight = 0


def _notices(row: CaseRow, unread: int) -> Iterator[str]:
    if row.error:
        yield reason("case_failed", error=row.error)
    if unread:
        yield reason("case_lags", n=unread)
    yield from row.case.notices
