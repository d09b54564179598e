"""Decoding request bodies. Clients resend most of theirs on every call, so what was read is remembered."""

from dataclasses import dataclass, field, replace
from typing import Any

from cerne.dialects import detect, dialect_named
from cerne.dialects.base import Dialect
from cerne.dialects.content import objects
from cerne.dialects.request import Request, Toolset, read_tool
from cerne.errors import InputError
from cerne.log.messages import Message
from cerne.lru import Lru
from cerne.text import wire

MAX_MESSAGES = 200_000
REMEMBERED_BYTES = 24_000_000
LONG_HISTORY = 32
UNSETTLED = 6  # clients move their cache breakpoints among the last few messages


@dataclass(frozen=True, slots=True)
class _Start:
    """The first `count` items of a history, as bytes and as read."""

    count: int = 0
    data: bytes = b""
    messages: list[Message] = field(default_factory=list)


class Decoder:
    def __init__(self) -> None:
        self._messages: Lru[tuple[str, bytes], list[Message]] = Lru(REMEMBERED_BYTES)
        self._starts: Lru[tuple[str, str | None, bytes], _Start] = Lru(REMEMBERED_BYTES // 2)
        self._toolsets: Lru[bytes, Toolset] = Lru(REMEMBERED_BYTES // 4)

    def decode(self, body: Any, dialect: str | None = None, session: str | None = None) -> Request:
        """`session` only tells apart histories that open alike, for speed."""
        if not isinstance(body, dict):
            raise InputError(f"A request must be a JSON object (a dict), not {type(body).__name__}.")
        spoken = dialect_named(dialect) if dialect else detect(body)
        messages = self._history(spoken, spoken.history(body), session)
        if not messages and not (spoken.is_remote(body) or body.get("prompt")):
            raise InputError(f"'{spoken.history_key}' must hold at least one message.")
        system = spoken.system(body)
        preamble = self._read(spoken, [{"role": "system", "content": system}]) if system else []
        start = next((index for index, message in enumerate(messages) if message.role != "system"), len(messages))
        inline = [tool for message in messages[:start] for tool in spoken.tools_in(message)]
        elsewhere = [*inline, *objects(body.get("functions") or [], "functions")]
        toolset = self._toolset(spoken.definitions(body), elsewhere)
        return Request(spoken, body, preamble, messages[:start], messages[start:], toolset)

    def forget(self) -> None:
        self._messages.clear()
        self._starts.clear()

    def _history(self, dialect: Dialect, items: Any, session: str | None) -> list[Message]:
        """A long history usually starts as the last one did, which one comparison of bytes shows."""
        if not isinstance(items, list) or len(items) < LONG_HISTORY:
            return self._read(dialect, items)
        if len(items) > MAX_MESSAGES:
            raise InputError(f"A request may hold at most {MAX_MESSAGES:,} messages.")
        key = (dialect.name, session, wire.dump(items[:2]))
        start = self._starts.get(key)
        if start is None or wire.dump(items[: start.count]) != start.data:
            start = _Start()
        rest = self._read(dialect, items[start.count :], start.count)
        ends = range(len(items) - UNSETTLED, start.count + LONG_HISTORY // 2, -1)
        if end := next((end for end in ends if len(dialect.groups(items[end - 1 : end + 1])) == 2), None):
            data, messages = wire.dump(items[:end]), start.messages + self._read(dialect, items[start.count : end])
            self._starts.put(key, _Start(end, data, messages), len(data))
        return start.messages + rest

    def _read(self, dialect: Dialect, items: Any, index: int = 0) -> list[Message]:
        messages: list[Message] = []
        for group in dialect.groups(items):
            try:
                key = (dialect.name, wire.dump(group))
                messages += self._messages.get(key) or self._messages.put(key, dialect.read(group), len(key[1]) + 300)
            except InputError as error:
                raise InputError(f"{dialect.history_key}[{index}]: {error}") from None
            index += len(group)
        return messages

    def _toolset(self, listed: Any, elsewhere: list[wire.Json]) -> Toolset:
        data = wire.dump([[] if listed is None else objects(listed, "tools"), elsewhere])
        if known := self._toolsets.get(data):
            return known
        listed, elsewhere = wire.load(data)
        others = (replace(read_tool(definition), deferrable=False, listed=False) for definition in elsewhere)
        return self._toolsets.put(data, Toolset((*map(read_tool, listed), *others)), len(data))
