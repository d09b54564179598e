"""One recorded conversation, whatever it was read from, and what each reply took from before it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import Self

from cerne.dialects import ANTHROPIC, GEMINI
from cerne.dialects.base import Dialect
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request, Toolset
from cerne.log.messages import Message, Tool, Usage
from cerne.log.report import Report
from cerne.text.values import exact_values
from cerne.text.wire import Json

REPLY_TOKENS = 4096  # Anthropic refuses a body that states no maximum


@dataclass(frozen=True, slots=True)
class RecordedCall:
    """One call to the model."""

    request: Json
    """It shares its items with the other calls' requests, so copy it before changing it."""
    at: datetime | None
    reply: Message | None
    """None when the recording ends before it."""
    position: int
    """How many of the transcript's messages came before the reply."""
    dialect: str | None = None
    with_cerne: Sequence[Json] = ()
    """What Cerne really made of it, and then each hidden round, when the source is its store."""


@dataclass(frozen=True, slots=True)
class TimedMessage:
    """A message, with what the recording says about it."""

    message: Message
    at: datetime | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class Transcript:
    name: str
    whole: Request
    """The whole conversation as one request, decoded."""
    times: Sequence[datetime | None]
    """When each message was written, where that is known."""
    usages: Sequence[Usage | None]
    """For each reply, what the provider reported, where that is known."""
    logged: Sequence[RecordedCall] = ()
    """The calls as they were really sent, when the source is a log of requests."""
    reports: Sequence[Report] = ()
    """Cerne's reports, when the source is its store."""
    is_complete: bool = True
    """False when the format leaves out the system prompt and the tools."""
    notices: Sequence[str] = ()
    """What the reader assumed or left out."""
    carried: int = 0
    """How many of the first messages a client's compaction carried over. No call was made here for those."""

    @classmethod
    def of_request(cls, name: str, body: Json, *, times: Sequence[datetime | None] = ()) -> Self:
        """The conversation in a provider's request body. `times` has one for each message after the system prompt."""
        whole = Decoder().decode(body)
        unknown = [None] * len(whole.messages)
        return cls(name, whole, [*times, *unknown][: len(unknown)], unknown)

    @classmethod
    def of_entries(
        cls, name: str, dialect: Dialect, entries: Sequence[TimedMessage], fields: Json | None = None
    ) -> Self:
        """`fields` are the rest of the body, such as its model and tools."""
        start = next((index for index, entry in enumerate(entries) if entry.message.role != "system"), len(entries))
        leading, rest = [entry.message for entry in entries[:start]], entries[start:]
        body = dict(fields or {})
        if dialect is ANTHROPIC:
            body.setdefault("max_tokens", REPLY_TOKENS)
            body |= {"system": "\n\n".join(message.text for message in leading)} if leading else {}
            leading = []
        elif dialect is GEMINI and leading:
            body, leading = dialect.with_instructions(body, "\n\n".join(message.text for message in leading)), []
        body[dialect.history_key] = dialect.join([*leading, *(entry.message for entry in rest)])
        if not entries:
            return cls(name, Request(dialect, body, [], [], [], Toolset(())), [], [])
        whole = Decoder().decode(body, dialect.name)
        # Responses reads neighbouring replies as one, so the entries are lined up with what was decoded.
        merged = len(whole.messages) != len(rest)
        kept = [entry for index, entry in enumerate(rest) if not (merged and _continues_reply(rest, index))]
        return cls(name, whole, [entry.at for entry in kept], [entry.usage for entry in kept], is_complete=start > 0)

    @classmethod
    def of_window(
        cls, name: str, dialect: Dialect, carried: Sequence[TimedMessage], own: Sequence[TimedMessage], fields: Json
    ) -> Self:
        """A part of a client's session file, from one compaction to the next. Such a file holds no tools."""
        entries = [*(TimedMessage(entry.message) for entry in carried), *own]
        whole = cls.of_entries(name, dialect, entries, fields)
        return replace(whole, is_complete=False, carried=max(0, len(whole.messages) - len(own)))

    @property
    def messages(self) -> list[Message]:
        """Without the system prompt."""
        return self.whole.messages

    @property
    def model(self) -> str:
        """Empty when the recording names none."""
        return self.whole.model

    @cached_property
    def turns(self) -> list[int]:
        """The turn of each message, from 1. Each message of the user's begins one."""
        return [max(turn, 1) for turn in accumulate(int(message.role == "user") for message in self.messages)]

    def request(self) -> Json:
        """A provider's body that holds the whole conversation."""
        return self.whole.body

    def calls(self) -> Iterator[RecordedCall]:
        """Each request that was sent, or that a client which resends everything would have sent."""
        if self.logged:
            yield from self.logged
            return
        dialect, messages = self.whole.dialect, self.messages
        items, done = dialect.join(self.whole.leading), 0
        for position in self.call_positions:
            items, done = items + dialect.join(messages[done:position]), position
            reply = messages[position] if position < len(messages) else None
            yield RecordedCall(
                {**self.whole.body, dialect.history_key: items}, self.times[position - 1], reply, position
            )

    def addressed_to(self, model: str, dialect: Dialect) -> Self:
        """The same conversation for another model: no reasoning, and no parameter that only the first one takes."""
        whole = self.whole

        def carried(message: Message) -> Message:
            if message.dialect != dialect.name or (message.role == "tool" and message.opaque):
                return dialect.translate(message)
            return dialect.without_thinking(message) if message.thinking else message

        defined = {tool.name: tool for tool in whole.toolset.tools if tool.deferrable}
        names = dict.fromkeys([*defined, *(call.name for message in self.messages for call in message.calls)])
        tools = [_definition(dialect, name, defined.get(name)) for name in names]
        system = [TimedMessage(dialect.message([{"role": "system", "content": whole.system}]))] if whole.system else []
        entries = [TimedMessage(carried(message), at) for message, at in zip(self.messages, self.times, strict=True)]
        fields: Json = {"model": model, **({"tools": tools} if tools else {})}
        return replace(
            self.of_entries(self.name, dialect, [*system, *entries], fields), notices=self.notices, carried=self.carried
        )

    @cached_property
    def call_positions(self) -> list[int]:
        """Where the model spoke, and the end if it is about to."""
        roles = [*(message.role for message in self.messages), "assistant"]
        places = range(max(1, self.carried), len(roles))
        return [
            at for at in places if roles[at] == "assistant" and (roles[at - 1] != "assistant" or at == self.carried)
        ]


def _continues_reply(entries: Sequence[TimedMessage], index: int) -> bool:
    return index > 0 and entries[index].message.role == entries[index - 1].message.role == "assistant"


def _definition(dialect: Dialect, name: str, tool: Tool | None) -> Json:
    """A tool that was called but whose definition was not recorded gets one that takes anything."""
    return dialect.define(name, tool.description if tool else name, (tool and tool.parameters) or {"type": "object"})


_UNITS = r"dias?|days?|horas?|hours?|m[eê]s|meses|months?|anos?|years?|semanas?|weeks?|minutos?|minutes?|vezes|kg"
_AMOUNT = r"\d{1,9}(?:[.,]\d{1,3}){0,3}"
_CURRENCY = re.compile(r"(?:R\$|US\$|[$€£]) ?")
_QUANTITY = re.compile(rf"{_CURRENCY.pattern}{_AMOUNT}|(?<![\w.,]){_AMOUNT}(?:%| (?:business )?(?:{_UNITS})\b)")
_KEY = re.compile(r'"\w{1,64}" ?:')  # the names of a call's arguments come from the tool's definition


@dataclass(frozen=True, slots=True)
class Use:
    value: str
    source: int | None
    """The last earlier message that holds it. None when it is in the system prompt."""


def uses_in(transcript: Transcript, fixed: str = "") -> dict[int, list[Use]]:
    """For the position of each reply, what it reused. `fixed` is more text that the model could always see."""
    always = _values(f"{transcript.whole.system}\n{fixed}")
    last: dict[str, int] = {}
    uses: dict[int, list[Use]] = {}
    for position, message in enumerate(transcript.messages):
        text = "\n".join([message.text, *(_KEY.sub("", call.arguments) for call in message.calls)])
        values = _values(text)
        if message.role == "assistant":
            reused = sorted(value for value in values if value in last or value in always)
            uses[position] = [Use(value, None if value in always else last[value]) for value in reused]
        last |= dict.fromkeys(values, position)
    return uses


def is_in_view(value: str, messages: Iterable[Message]) -> bool:
    """A price is in view as a bare number too, which is how tools give it."""
    wanted = _CURRENCY.sub("", value)
    texts = (text for message in messages for text in (message.text, *(call.arguments for call in message.calls)))
    holding = (text for text in texts if wanted in text)
    return any(wanted == value or re.search(rf"(?<![\w-]){re.escape(wanted)}(?![\w-])", text) for text in holding)


def _values(text: str) -> frozenset[str]:
    """Four digits alone are left out: years and line numbers recur by chance."""
    exact = (value for value in exact_values(text) if len(value) > 4 or not value.isdigit())
    return frozenset((*exact, *_QUANTITY.findall(text)))
