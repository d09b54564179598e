"""What the model sees of a path under an epoch, arranged: required messages, the digest, then the rest in order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import groupby

from cerne.dialects.base import Dialect
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.log.messages import MESSAGE_OVERHEAD, Message
from cerne.log.offers import Offer
from cerne.plan.fit import as_safe
from cerne.plan.pairing import Pairing
from cerne.text import tokens
from cerne.text.blocks import block

OPENINGS = 64
"""A digest is long and the same on every call of its epoch, so this many are kept in their wire form."""


@dataclass(frozen=True, slots=True)
class Shown:
    """One entry as it is sent."""

    entry: Entry
    message: Message | None
    """With its offers. None if nothing of it is sent."""
    text: str = ""
    tokens: int = 0
    """Without its offers."""
    offers: Sequence[Offer] = ()
    source: tuple[object, ...] = ()
    """All that it was made from."""


@dataclass(slots=True)
class View:
    epoch: Epoch
    shown: list[Shown]
    """What is in view, the required messages before the cut included."""
    messages: list[Message]
    tokens: Counter[str]
    """By category."""
    offers: list[Offer]
    orphans: set[int] = field(default_factory=set)
    """Positions of results whose call is not in view."""
    unanswered: int = 0
    merged: dict[Message, Message] = field(default_factory=dict)
    """For a message that joined the digest, what is sent in its place."""

    @property
    def total(self) -> int:
        return self.tokens.total()

    @property
    def history(self) -> int:
        """The tokens of the conversation itself, without knowledge, memory and skills."""
        return self.tokens["messages"] + self.tokens["tool_results"]


def view_of(
    path: list[Entry],
    epoch: Epoch,
    dialect: Dialect,
    alternates: bool = False,
    held_before: int | None = None,
    known: dict[str, Shown] | None = None,
) -> View:
    """`held_before` is where the request begins, if the provider itself holds the history."""
    if held_before is not None:
        return _continuation(path, held_before, dialect)
    known, shown = {} if known is None else known, list[Shown]()
    for entry in (*(path[position] for position in epoch.kept), *path[epoch.cut :]):
        each = known.get(entry.id)
        if each is None or each.source != _source(entry, epoch, dialect):
            each = known[entry.id] = show(entry, epoch, dialect)
        shown.append(each)
    view = View(epoch, shown, [], Counter(), [offer for each in shown if each.offers for offer in each.offers])
    view.messages = _pair(view, shown, dialect, path[: epoch.cut])
    if alternates and (asides := {each.message for each in shown if each.entry.form.is_aside}):
        view.messages = _in_turns(view.messages, asides, dialect)
    for offer in view.offers:
        view.tokens[offer.category] += size_of(offer)
    if epoch.cut or epoch.digest:
        _open(view, {each.message for each in shown[: len(epoch.kept)]}, dialect, alternates)
    return view


def _continuation(path: list[Entry], start: int, dialect: Dialect) -> View:
    """Only the new items are sent and counted. Earlier offers are still in the model's view."""
    epoch = Epoch()
    shown = [show(entry, epoch, dialect) for entry in path[start:]]
    offers = [offer for entry in path for offer in entry.form.offers]
    view = View(epoch, shown, [each.message for each in shown if each.message], Counter(), offers)
    for each in shown:
        view.tokens["tool_results" if each.entry.message.role == "tool" else "messages"] += each.tokens
        for offer in each.offers:
            view.tokens[offer.category] += size_of(offer)
    return view


def show(entry: Entry, epoch: Epoch, dialect: Dialect) -> Shown:
    source, edit, form = _source(entry, epoch, dialect), epoch.edit_at.get(entry.position), entry.form
    if entry.is_out or (edit and edit.text is None and not edit.note):
        return Shown(entry, None, source=source)
    message = entry.message if entry.message.dialect == dialect.name else dialect.translate(entry.message)
    if message.thinking and entry.position < epoch.bare:
        message = dialect.without_thinking(message)
        if not (message.text or message.calls or message.opaque):
            return Shown(entry, None, source=source)
    if (text := edit.text if edit and edit.text is not None else form.text) is not None:
        message = dialect.with_text(message, text)
    message = _attributed(entry, as_safe(entry, message, dialect), dialect)
    if before := "\n".join(filter(None, (form.pause, edit.note if edit else ""))):
        message = dialect.with_notes(message, before=before)
    offers = epoch.offers if entry.position == epoch.offers_at else form.offers if entry.position >= epoch.start else ()
    size = message.tokens + (0 if edit else form.loaded_tokens)
    return Shown(entry, _with_offers(message, offers, dialect), message.text, size, offers, source)


def _attributed(entry: Entry, message: Message, dialect: Dialect) -> Message:
    """A colleague's words are reported. As a reply under a name, they would teach the model to sign with that name."""
    name = entry.form.speaker
    if entry.form.is_aside and message.role == "assistant" and not message.calls:
        return dialect.user(block("colleague", message.text, name=name, note="sent to the user from your side"))
    return dialect.with_notes(message, before=block("speaker", name)) if name and message.role == "user" else message


def size_of(offer: Offer) -> int:
    return _count(offer.text) + 1


@lru_cache(maxsize=512)
def _count(text: str) -> int:
    return tokens.count(text)


@lru_cache(maxsize=OPENINGS)
def _as_message(digest: str, dialect: Dialect) -> Message:
    return dialect.user(digest)


@lru_cache(maxsize=OPENINGS)
def _merged(messages: tuple[Message, ...], dialect: Dialect) -> Message:
    return dialect.merged(messages)


def _source(entry: Entry, epoch: Epoch, dialect: Dialect) -> tuple[object, ...]:
    return entry, entry.message, entry.form, len(entry.form.offers), epoch.id, dialect


def _with_offers(message: Message, offers: Sequence[Offer], dialect: Dialect) -> Message:
    """The question stays last. A tool result has none, so its offers follow it."""
    if not offers:
        return message
    text = "\n".join(offer.text for offer in offers)
    return (
        dialect.with_notes(message, before=text) if message.role == "user" else dialect.with_notes(message, after=text)
    )


def _pair(view: View, shown: list[Shown], dialect: Dialect, digested: list[Entry]) -> list[Message]:
    """The messages of these entries, counted, and with every call and result as the provider requires."""
    sent = [each for each in shown if each.message]
    calls = cache(lambda: {call.id: call for entry in digested for call in entry.message.calls})
    paired = Pairing([each.message for each in sent if each.message], dialect, lambda id: calls().get(id)).run()
    view.orphans.update(sent[at].entry.position for at in paired.orphans)
    view.unanswered += len(paired.added)
    results = sum(s.tokens for s in sent if s.entry.message.role == "tool" and s.entry.position not in view.orphans)
    said = sum(each.tokens for each in sent if each.entry.message.role != "tool")
    view.tokens.update(messages=said, tool_results=results + sum(message.tokens for message in paired.added))
    return paired.messages


def _in_turns(messages: list[Message], asides: set[Message | None], dialect: Dialect) -> list[Message]:
    """What was said with no model joins the user's next message, for a template that refuses two in a row."""
    runs = ((role, tuple(run)) for role, run in groupby(messages, lambda message: message.role))
    joined = ((_merged(run, dialect),) if role == "user" and asides.intersection(run) else run for role, run in runs)
    return [message for run in joined for message in run]


def _open(view: View, before: set[Message | None], dialect: Dialect, alternates: bool) -> None:
    """The digest joins the next user message. A kept message stays apart where it may, so that it stays cached."""
    end = max((at for at, message in enumerate(view.messages, 1) if message in before), default=0)
    while 0 < end < len(view.messages) and view.messages[end].role == "tool":
        end += 1  # a stand-in for the result of a kept call
    kept, view.messages, joined = view.messages[:end], view.messages[end:], list[Message]()
    while alternates and kept and kept[-1].role == "user":
        joined.insert(0, kept.pop())
    if view.epoch.digest:
        joined.append(_as_message(view.epoch.digest, dialect))
        size, from_memory = _count(view.epoch.digest) + MESSAGE_OVERHEAD, view.epoch.memory_tokens
        view.tokens.update(messages=size - from_memory, memory=from_memory)
    if joined and view.messages and view.messages[0].role == "user" and (alternates or not view.messages[0].state):
        joined.append(view.messages.pop(0))
    opening = [*kept, *([_merged(tuple(joined), dialect)] if joined else view.messages[:1])]
    view.merged = dict.fromkeys(joined, opening[-1]) if joined else {}
    spaced = dialect.separated(opening)
    view.tokens["messages"] += sum(message.tokens for message in set(spaced).difference(opening))
    view.messages[: 0 if joined else 1] = spaced
