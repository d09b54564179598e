"""One view of a message, whatever its dialect, and what makes two the same although a client changed details."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

from cerne.errors import InputError
from cerne.log import clients
from cerne.text import tokens, wire
from cerne.text.blocks import without_blocks
from cerne.text.values import clip

Role = Literal["system", "user", "assistant", "tool"]

MESSAGE_OVERHEAD = 4
CALL_OVERHEAD = 4
UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes in place of the signature of a call that it did not make."""
# Some models reason in the reply itself. A chat template may hold the opening tag, and a cut reply lacks the other.
_THOUGHT = re.compile(r"\A\s*<(think|thinking|thought)>.*?(?:</\1>|\Z)|\A[^<]*+(?<=\n)</think>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    """JSON text, as a rule; a model can write anything here."""
    kind: str = "function"
    is_async: bool = False
    """The conversation may go on before its result comes."""


@dataclass(frozen=True, slots=True)
class CacheMark:
    key: str
    value: wire.Json
    part: str | None
    """The hash of the part that it is on. None if it is on the message itself."""


@dataclass(eq=False)
class Message:
    """A user's or system's message, one whole reply of the model, or one tool result."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    """The id of the call that a tool result answers."""
    name: str | None = None
    failed: bool = False
    thinking: int = 0
    """The tokens that its reasoning takes: at least 1 if it has any."""
    opaque: tuple[str, ...] = ()
    """Hashes of its images, files and unknown blocks."""
    opaque_tokens: int = 0
    dialect: str = ""
    body: bytes = b"[]"
    """Its wire items, as a JSON list."""
    marks: tuple[CacheMark, ...] = ()
    """The cache breakpoints that the client put on it, which are kept out of `body`."""
    state: tuple[str, ...] = ()
    """Hashes of whatever in it Cerne cannot prove to be plain history."""
    running: bool = False
    """For a tool result: more will follow for the same call."""
    expires: bool = False
    """For a system message: the provider shows it for one turn only."""
    fingerprint: str = field(default="", init=False, repr=False)
    """What the log knows it by, once the log has seen it."""
    _tokens: int = field(default=0, init=False, repr=False)

    @property
    def is_lasting(self) -> bool:
        """Whether it outlives digests."""
        return not self.expires and (self.role == "system" or bool(self.state))

    @property
    def items(self) -> list[wire.Json]:
        """A fresh copy of its wire items."""
        items: list[wire.Json] = wire.load(self.body)
        return items

    @property
    def tokens(self) -> int:
        if not self._tokens:
            texts = [self.text, *(part for call in self.calls for part in (call.name, call.arguments))]
            overhead = MESSAGE_OVERHEAD + CALL_OVERHEAD * len(self.calls)
            self._tokens = sum(tokens.count_each(texts)) + overhead + self.thinking + self.opaque_tokens
        return self._tokens

    @cached_property
    def speech(self) -> str:
        """What its author said, without its reasoning or the text that clients and Cerne wrap around it."""
        if self.role != "user":
            said = _THOUGHT.sub("", self.text) if self.role == "assistant" else self.text
            return clients.INSTRUCTIONS.sub("", without_blocks(said)).strip()
        parts = self._text_parts() if clients.needs_parts(self.text) else [self.text]
        return clients.typed(map(without_blocks, parts)).strip()

    def _text_parts(self) -> list[str]:
        """A client may send its own prompt and the user's next words as two parts of one message."""
        contents = [item.get("content") or item.get("parts") for item in self.items]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        parts = [block["text"] for block in blocks if isinstance(block, dict) and isinstance(block.get("text"), str)]
        return parts if "\n".join(parts).split() == self.text.split() else [self.text]

    @property
    def client_text(self) -> str:
        """What the client wrapped around the user's words, such as a project's instruction files."""
        return "\n".join(found[0] for found in clients.INSTRUCTIONS.finditer(self.text))

    @property
    def full_text(self) -> str:
        """The text and the calls, as lines."""
        return "\n".join(filter(None, [self.text, *(f"{call.name}({call.arguments})" for call in self.calls)]))


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: wire.Json
    definition: wire.Json
    tokens: int
    deferrable: bool
    """False for a provider's built-in tools, which Cerne leaves alone."""
    listed: bool = True
    """False if it is defined outside the body's `tools`: in an item, or in Chat's older `functions`."""


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """Every input token, cached or not."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )


NAME_LENGTH = 120

_KINDS = {
    "image": "image",
    "screenshot": "image",
    "audio": "audio",
    "video": "video",
    "file": "file",
    "document": "file",
}
_HOLDERS = ("content", "output", "parts", "functionResponse")
_NAMES = ("filename", "title", "url", "image_url", "file_url", "file_id", "fileUri", "file_uri")


def traces(message: Message) -> list[str]:
    """Such as "[image: https://shop.example/a.jpg]". Inline data has no name, and is never quoted."""
    return list(_traces_in(message.items)) if message.opaque else []


def spoken_text(message: Message) -> str:
    """What its author said and showed."""
    return " ".join(filter(None, [message.speech, *traces(message)]))


def _traces_in(parts: Any) -> Iterator[str]:
    for part in parts if isinstance(parts, list) else [parts]:
        if not isinstance(part, dict):
            continue
        words = str(part.get("type") or media_kind(part)).split("_")
        if kind := next((_KINDS[word] for word in words if word in _KINDS and "call" not in words), None):
            yield f"[{kind}: {name}]" if (name := _name_of(part)) else f"[{kind}]"
        else:
            yield from _traces_in(next(filter(None, map(part.get, _HOLDERS)), None))


def media_kind(part: wire.Json) -> str | None:
    """What one of Gemini's parts shows, which only its media type says."""
    media = part.get("inlineData") or part.get("fileData")
    if not isinstance(media, dict):
        return None
    return _KINDS.get(str(media.get("mimeType") or media.get("mime_type")).partition("/")[0], "file")


def _name_of(part: dict[str, Any]) -> str:
    holders = [part, *(each for each in part.values() if isinstance(each, dict))]
    names = (holder.get(key) for key in _NAMES for holder in holders)
    name = next((each for each in names if isinstance(each, str) and not each.startswith("data:")), "")
    return clip(name.partition("?")[0], NAME_LENGTH)  # a link's query often holds its key


_PRIME = 2**127 - 1
_STEP = 0x9E3779B97F4A7C15F39CC0605CEDC835
_N8N_RESULT = '[{"response":'


def identity(message: Message) -> list[str]:
    """Reasoning and a provider's extra fields are no part of it: clients drop them."""
    if message.role != "assistant":
        return [*_content(message), *(id for id in message.state if id not in message.opaque)]
    is_silent = not (message.calls or message.text.strip())
    return [*_content(message), *(message.opaque if is_silent else ()), *message.state]


def _content(message: Message) -> list[str]:
    if message.calls:  # n8n replays a call without the text that came with it
        return ["calls", *(part for call in message.calls for part in (call.id, call.name, canonical_arguments(call)))]
    if message.role == "assistant":  # a streamed reply is put together with any spacing
        return ["assistant", "".join(message.text.split())]
    if message.role == "tool":
        return ["tool", message.answers or "", _unwrapped(message.text), *message.opaque]
    return [message.role, message.text, *message.opaque]


def canonical_arguments(call: Call) -> str:
    arguments = arguments_of(call)
    return call.arguments if arguments is None else json.dumps(arguments, sort_keys=True, ensure_ascii=False)


@lru_cache(maxsize=32)  # several rules ask about one call in a row
def arguments_of(call: Call) -> wire.Json | None:
    """The arguments, if they are a JSON object, without the call's own id that n8n adds to them."""
    try:
        arguments = wire.parse(call.arguments or "{}")
        wire.check_depth(arguments)
    except InputError:
        return None
    if not isinstance(arguments, dict):
        return None
    return {key: value for key, value in arguments.items() if (key, value) != ("id", call.id)}


def is_rewritten(message: Message) -> bool:
    """Whether n8n has put its own wrapping on this call or result, which the model never saw or wrote."""
    if message.role == "tool":
        return _unwrapped(message.text) != message.text
    return any(f'"id":"{call.id}"' in call.arguments.replace(" ", "") for call in message.calls)


def chain(previous: int, fingerprint: str) -> int:
    """One number for a message and all before it. Fingerprints are keyed hashes, so plain arithmetic is enough."""
    return (previous + int(fingerprint, 16)) * _STEP % _PRIME


def chain_id(number: int) -> str:
    return f"{number:032x}"


def _unwrapped(result: str) -> str:
    if not result.startswith(_N8N_RESULT):
        return result
    try:
        (wrapper,) = wire.parse(result)
        (response,) = wrapper.values()
    except ValueError:
        return result
    return response if isinstance(response, str) else wire.text(response)
