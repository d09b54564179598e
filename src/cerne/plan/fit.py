"""Making a history fit by its structure alone, and what is taken out of a message whatever the budget."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from cerne.dialects.base import Dialect
from cerne.log.entries import Entry
from cerne.log.messages import Message, arguments_of, traces
from cerne.text import wire
from cerne.text.blocks import defuse
from cerne.text.values import shorten

HIDDEN = "[This result was left out to fit the context window.]"
HINT = "left out to fit the context window"
SAFE_SHARE = 0.95  # of the window, since the provider counts in its own way
MIN_RESULT = 60  # tokens; a shorter one saves nothing, and often is an action's outcome


@dataclass
class Fit:
    """A method that takes a `room` sheds, oldest first, only until the history takes at most that many tokens."""

    messages: Sequence[Message]
    dialect: Dialect
    edits: dict[int, str | None] = field(default_factory=dict, init=False)
    """By index: the text that stands in a result's place, or None for a message that goes."""

    def __post_init__(self) -> None:
        self._sizes = [message.tokens for message in self.messages]
        self.tokens = sum(self._sizes)
        replies = [at for at, message in enumerate(self.messages) if message.role == "assistant"]
        self._last_step = replies[-1] if replies else 0

    def hide(self, results: Iterable[int]) -> None:
        """Whatever the room, unless they are short or the model has yet to answer them."""
        for at in set(results).intersection(self._results(0, self._last_step)):
            self._edit(at, HIDDEN)

    def hide_old_results(self, room: float) -> None:
        for at in self._results(0, self._last_step):
            if self.tokens > room:
                self._edit(at, HIDDEN)

    def shed(self, room: float) -> None:
        """Old results, then old steps, then the length of the last results, and only then old dialogue."""
        self.hide_old_results(room)
        last = self._results(self._last_step, len(self.messages))
        spare = max(0, sum(self._sizes[at] for at in last) - room / 2)
        self._drop(self._steps(), room + spare)
        self._shorten(last, room)
        self._drop(self._exchanges(), room)

    def fitted(self) -> list[Message]:
        texts = self.edits
        return [
            self.dialect.with_text(message, texts[at] or "") if at in texts else message
            for at, message in enumerate(self.messages)
            if texts.get(at, "") is not None
        ]

    def _results(self, start: int, end: int) -> list[int]:
        long = (at for at in range(start, end) if self.messages[at].role == "tool" and self._sizes[at] > MIN_RESULT)
        return [at for at in long if self.dialect.holds_text(self.messages[at])]

    def _steps(self) -> list[list[int]]:
        """Each old reply that calls tools, with its results. Some servers use the same ids in every step."""
        steps: list[list[int]] = []
        by_call: dict[str | None, list[int]] = {}
        for at, message in enumerate(self.messages):
            if message.calls:
                steps.append([at])
                by_call |= {call.id: steps[-1] for call in message.calls}
            elif message.answers in by_call:
                by_call[message.answers].append(at)
        return [step for step in steps if step[-1] < self._last_step and len(step) > 1]

    def _exchanges(self) -> Iterator[list[int]]:
        """Each old reply with what the user said next, so that the first message stays and roles still alternate."""
        left = [at for at in range(self._last_step) if at not in self.edits and self.messages[at].role != "system"]
        for reply, after in pairwise(left):
            said, answered = self.messages[reply], self.messages[after]
            if (said.role, answered.role) == ("assistant", "user") and not said.calls:
                yield [reply, after]

    def _drop(self, groups: Iterable[list[int]], room: float) -> None:
        for group in groups:
            if self.tokens > room and not any(self.messages[at].is_lasting for at in group):
                for at in group:
                    self._edit(at, None)

    def _shorten(self, results: list[int], room: float) -> None:
        if self.tokens <= room:
            return
        free = room - self.tokens + sum(self._sizes[at] for at in results)
        for done, at in enumerate(sorted(results, key=self._sizes.__getitem__)):
            share, message = max(int(free / (len(results) - done)), MIN_RESULT), self.messages[at]
            if self._sizes[at] > share:
                self._edit(at, shorten(message.text, share - message.opaque_tokens - MIN_RESULT // 2, HINT))
            free -= self._sizes[at]

    def _edit(self, at: int, text: str | None) -> None:
        size = 0 if text is None else self.dialect.with_text(self.messages[at], text).tokens
        self.tokens += size - self._sizes[at]
        self.edits[at], self._sizes[at] = text, size


GONE = "(no longer available)"


def as_safe(entry: Entry, message: Message, dialect: Dialect) -> Message:
    """`message` is the entry as it would be sent, before Cerne's own blocks join it."""
    if entry.form.detached:
        text = "\n".join(filter(None, [message.text, *(f"{trace} {GONE}" for trace in traces(entry.message))]))
        message = dialect.with_text(dialect.translate(message), text)
    if message.calls and entry.parent and entry.parent.form.sent:  # the model wrote it, and the log replays it
        message = _with_valid_arguments(message, dialect)
    return message if entry.hidden else inert(message, dialect)


def _with_valid_arguments(message: Message, dialect: Dialect) -> Message:
    """Some servers parse the arguments in a history, and would refuse every request that holds broken ones."""
    broken = [call.arguments for call in message.calls if call.kind == "function" and arguments_of(call) is None]
    if not broken:
        return message
    items = message.items
    for holder in (call.get("function", call) for item in items for call in item.get("tool_calls") or [item]):
        if holder.get("arguments") in broken:
            holder["arguments"] = wire.text({"invalid_arguments": holder["arguments"]})
    return dialect.message(items)


def inert(message: Message, dialect: Dialect) -> Message:
    if not is_forged(message):
        return message
    message = dialect.message(_defused(message.items))
    text = defuse(message.text)  # a tag may be split over two parts
    return dialect.with_text(message, text) if text != message.text and dialect.holds_text(message) else message


def is_forged(message: Message) -> bool:
    """Documents and search results hold text too."""
    if message.role not in ("user", "tool"):
        return False
    if defuse(message.text) != message.text:
        return True
    return bool(message.opaque) and b"<" in message.body and _defused(items := message.items) != items


def _defused(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _defused(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_defused(each) for each in value]
    return defuse(value) if isinstance(value, str) else value
