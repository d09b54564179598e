"""Calls and their results. Only what the provider would certainly refuse is repaired."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cerne.dialects.base import Dialect
from cerne.log.messages import Call, Message
from cerne.text.blocks import block

NO_RESULT = "[No result was recorded for this call.]"
LATE_WITHIN = 50  # messages
_ANSWERED_IN_TEXT = ("function", "custom_tool", "custom")


@dataclass
class Pairing:
    given: Sequence[Message]
    dialect: Dialect
    digested: Callable[[str], Call | None]
    """Finds a call that is out of view. A result that comes for it is still read, as data."""
    messages: list[Message] = field(default_factory=list)
    added: list[Message] = field(default_factory=list)
    """Stand-ins for results that never came."""
    orphans: list[int] = field(default_factory=list)
    """The indexes of the results that answer nothing, and are left out."""
    _waiting: dict[str, Call] = field(default_factory=dict)
    """The calls whose result must come next."""
    _open: set[str] = field(default_factory=set)
    """Those whose results may come at any time."""
    _moved: set[int] = field(default_factory=set)
    _quoted: list[Message] = field(default_factory=list)

    def run(self) -> "Pairing":
        if any(self.dialect.hides_calls(message) for message in self.given if message.state):
            self.messages += self.given
            return self
        for at, message in enumerate(self.given):
            if message.role != "tool":
                self._settle(at)
                self._add_calls(at, message)
            elif at not in self._moved:
                self._add_result(at, message)
        self._settle(len(self.given))
        return self

    @cached_property
    def _last_result(self) -> dict[str, int]:
        return {message.answers: at for at, message in enumerate(self.given) if message.answers}

    def _add_calls(self, at: int, message: Message) -> None:
        self.messages.append(message)
        for call in message.calls:
            if self.dialect.results_follow_calls or not (call.is_async or self._last_result.get(call.id, -1) > at):
                self._waiting[call.id] = call
            else:
                self._open.add(call.id)

    def _add_result(self, at: int, result: Message) -> None:
        id = result.answers
        if id is None or id in self._waiting or id in self._open or not self.dialect.needs_call(result):
            self._waiting.pop(id or "", None)
            self.messages.append(result)
            if id and result.running:
                self._open.add(id)
        elif call := self.digested(id):
            self._quoted.append(self.dialect.user(block("result", result.text, tool=call.name)))
        else:
            self.orphans.append(at)

    def _first_answer(self, call: Call, later: Iterable[int]) -> int | None:
        """Ids may repeat, and then a result belongs to the last call with its id."""
        for at in later:
            if any(each.id == call.id for each in self.given[at].calls):
                break
            if self.given[at].answers == call.id:
                return at
        return None

    def _settle(self, at: int) -> None:
        """Give each waiting call the result that came too late, as when a user wrote in between, or else a stand-in."""
        for call in self._waiting.values():
            later = (n for n in range(at, min(at + LATE_WITHIN, len(self.given))) if n not in self._moved)
            if (late := self._first_answer(call, later)) is not None:
                self._moved.add(late)
                self.messages.append(self.given[late])
            elif call.kind in _ANSWERED_IN_TEXT:
                self.added.append(self.dialect.result(call, NO_RESULT))
                self.messages.append(self.added[-1])
        self.messages += self._quoted
        self._waiting.clear()
        self._quoted.clear()
