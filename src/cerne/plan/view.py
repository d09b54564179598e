"""What the model sees of a path under an epoch, arranged: required messages, the digest, then the rest in order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from cerne import tokens
from cerne.dialects.base import Dialect
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.log.messages import MESSAGE_OVERHEAD, Call, Message
from cerne.offers import Offer

NO_RESULT = "[No result was recorded for this call.]"


@dataclass(frozen=True, slots=True)
class Shown:
    """One entry as it is sent."""

    entry: Entry
    message: Message | None
    """With its notes. None if nothing of it is sent."""
    text: str = ""
    tokens: int = 0
    """Without its notes."""
    notes: Sequence[Offer] = ()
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
    notes: list[Offer]
    orphans: set[int] = field(default_factory=set)
    """Positions of results whose call is not in view."""
    unanswered: int = 0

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
    cache: dict[str, Shown] | None = None,
) -> View:
    """`held_before` is where the request begins, if the provider itself holds the history."""
    if held_before is not None:
        return _continuation(path, held_before, dialect)
    cache, shown = {} if cache is None else cache, list[Shown]()
    for entry in (*(path[position] for position in epoch.kept), *path[epoch.cut :]):
        each = cache.get(entry.id)
        if each is None or each.source != _source(entry, epoch, dialect):
            each = cache[entry.id] = show(entry, epoch, dialect)
        shown.append(each)
    view = View(epoch, shown, [], Counter(), [note for each in shown if each.notes for note in each.notes])
    _pair(view, shown[len(epoch.kept) :], dialect)
    for note in view.notes:
        view.tokens[note.category] += size_of(note)
    _open(view, shown[: len(epoch.kept)], dialect, alternates)
    return view


def _continuation(path: list[Entry], start: int, dialect: Dialect) -> View:
    """Only the new items are sent and counted. Earlier notes are still in the model's view."""
    epoch = Epoch()
    shown = [show(entry, epoch, dialect) for entry in path[start:]]
    notes = [note for entry in path for note in entry.form.notes]
    view = View(epoch, shown, [each.message for each in shown if each.message], Counter(), notes)
    for each in shown:
        view.tokens["tool_results" if each.entry.message.role == "tool" else "messages"] += each.tokens
        for note in each.notes:
            view.tokens[note.category] += size_of(note)
    return view


def show(entry: Entry, epoch: Epoch, dialect: Dialect) -> Shown:
    source, edit, form = _source(entry, epoch, dialect), epoch.edit_at.get(entry.position), entry.form
    if form.erased or (edit and edit.text is None and not edit.note):
        return Shown(entry, None, source=source)
    message = entry.message if entry.message.dialect == dialect.name else dialect.translate(entry.message)
    if message.thinking and entry.position < epoch.bare:
        message = dialect.without_thinking(message)
        if not (message.text or message.calls or message.opaque):
            return Shown(entry, None, source=source)
    if (text := edit.text if edit and edit.text is not None else form.text) is not None:
        message = dialect.with_text(message, text)
    if before := "\n".join(filter(None, (form.pause, edit.note if edit else ""))):
        message = dialect.with_notes(message, before=before)
    notes = epoch.notes if entry.position == epoch.notes_at else form.notes if entry.position >= epoch.start else ()
    size = message.tokens + (0 if edit else form.loaded_tokens)
    return Shown(entry, _noted(message, notes, dialect), message.text, size, notes, source)


def size_of(note: Offer) -> int:
    return _count(note.text) + 1


@lru_cache(maxsize=512)
def _count(text: str) -> int:
    return tokens.count(text)


def _source(entry: Entry, epoch: Epoch, dialect: Dialect) -> tuple[object, ...]:
    return entry, entry.message, entry.form, len(entry.form.notes), epoch.id, dialect


def _noted(message: Message, notes: Sequence[Offer], dialect: Dialect) -> Message:
    """The question stays last. A tool result has none, so its notes follow it."""
    if not notes:
        return message
    text = "\n".join(note.text for note in notes)
    return (
        dialect.with_notes(message, before=text) if message.role == "user" else dialect.with_notes(message, after=text)
    )


def _pair(view: View, shown: list[Shown], dialect: Dialect) -> None:
    """Every call is followed by its result and every result follows its call, however the history arrived."""
    messages, waiting = view.messages, dict[str | None, Call]()
    said = results = 0
    for each in shown:
        if (message := each.message) is None:
            continue
        if message.role != "tool":
            if waiting:
                results += _answer(view, waiting, shown, each.entry.position, dialect)
            if message.calls:
                waiting = {call.id: call for call in message.calls}
            said += each.tokens
        elif waiting.pop(message.answers, None) or message.answers is None:
            results += each.tokens
        else:
            view.orphans ^= {each.entry.position}  # unless `_answer` has already moved it up
            continue
        messages.append(message)
    results += _answer(view, waiting, [], 0, dialect)
    view.tokens.update(messages=said, tool_results=results)


def _answer(view: View, waiting: dict[str | None, Call], shown: list[Shown], after: int, dialect: Dialect) -> int:
    """Give each waiting call the result that came too late, as when a user wrote in between, or else a stand-in."""
    start = after - shown[0].entry.position if shown else 0
    late = {s.message.answers: s for s in reversed(shown[start : start + 50]) if s.message and s.message.answers}
    size = 0
    for call in waiting.values():
        if (found := late.get(call.id)) and found.message:
            view.orphans.add(found.entry.position)
            view.messages.append(found.message)
            size += found.tokens
        elif call.kind in ("function", "custom_tool", "custom"):
            view.messages.append(dialect.result(call, NO_RESULT))
            view.unanswered += 1
            size += view.messages[-1].tokens
    waiting.clear()
    return size


def _open(view: View, kept: list[Shown], dialect: Dialect, alternates: bool) -> None:
    """The digest joins the next user message. A kept message stays apart where it may, so that it stays cached."""
    apart = [each.message for each in kept if each.message]
    view.tokens["messages"] += sum(each.tokens for each in kept)
    joined = []
    if view.epoch.digest:
        joined.append(dialect.user(view.epoch.digest))
        view.tokens["messages"] += _count(view.epoch.digest) + MESSAGE_OVERHEAD
    if alternates:
        apart, joined = [], apart + joined
    if joined and view.messages and view.messages[0].role == "user":
        joined.append(view.messages.pop(0))
    view.messages[:0] = [*apart, *([dialect.merged(joined)] if joined else [])]
