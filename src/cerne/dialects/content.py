"""A message's content, as a string or as parts, and the cache marks that a client moves among them on every call."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cerne.errors import InputError
from cerne.log.messages import CacheMark, Call
from cerne.text import tokens, wire
from cerne.text.wire import Json

TEXT_TYPES = ("text", "input_text", "output_text")
IMAGE_TOKENS = 1600  # a large image on most models; reported usage corrects the estimate
LOW_DETAIL_TOKENS = 85
FILE_BYTES_PER_TOKEN = 50
VIDEO_BYTES_PER_TOKEN = 500
_FILE_TYPES = ("document", "file", "input_file", "input_audio")
_ENVELOPE = ("role", "content", "type", "id", "status", "name")
_OTHER_PLAIN_PARTS = """
    refusal thinking redacted_thinking search_result image image_url input_image video_url audio_url
    tool_use tool_result server_tool_use mcp_tool_use mcp_tool_result tool_search_tool_result
    web_search_tool_result web_fetch_tool_result advisor_tool_result
    code_execution_tool_result bash_code_execution_tool_result text_editor_code_execution_tool_result
"""
PLAIN_PARTS = (*TEXT_TYPES, *_FILE_TYPES, *_OTHER_PLAIN_PARTS.split())
"""What was said, shown or looked up. A part of any other type may set something for the rest of the conversation."""


@dataclass
class Content:
    """Collects the parts of one message."""

    texts: list[str] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)
    opaque_tokens: int = 0
    state: list[str] = field(default_factory=list)

    def add(self, content: Any, *, is_output: bool = False) -> "Content":
        """What a tool returned is plain history, whatever its type, unless it loads a tool."""
        for part in parts_of(content):
            if is_text(part):
                self.texts.append(string(part, "text"))
            else:
                kind = part.get("type")
                self.add_opaque(part, is_plain=kind != "tool_reference" if is_output else kind in PLAIN_PARTS)
        return self

    def add_opaque(self, part: Json, *, is_plain: bool = True) -> None:
        data = _canonical(part)
        self.opaque.append(_hash(data))
        self.opaque_tokens += _estimate(part, data)
        self.state += [] if is_plain else self.opaque[-1:]

    def add_settings(self, item: Json) -> None:
        """What a system message holds beside its content, such as tools or an effort."""
        if settings := {key: value for key, value in item.items() if key not in _ENVELOPE and value is not None}:
            self.state.append(content_hash(settings))
            self.opaque_tokens += tokens.count(wire.text(settings))

    def fields(self) -> dict[str, Any]:
        hashes = {"opaque": tuple(self.opaque), "state": tuple(self.state)}
        return {"text": "\n".join(self.texts), "opaque_tokens": self.opaque_tokens, **hashes}


def content_hash(part: Json) -> str:
    return _hash(_canonical(part))


def _hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _canonical(part: Json) -> bytes:
    # SDKs add nulls when they replay a block, and that does not make it another block.
    return wire.dump(dict(sorted((key, value) for key, value in part.items() if value is not None)))


def parts_of(content: Any, text_type: str = "text") -> list[Json]:
    if content is None or content == "":
        return []
    if isinstance(content, str):
        return [{"type": text_type, "text": content}]
    return objects(content, "content")


def is_text(part: Json) -> bool:
    return part.get("type") in TEXT_TYPES


def replaced(content: Any, text: str, text_type: str) -> str | list[Json]:
    """The content with `text` in place of all its text. Other parts stay."""
    if not isinstance(content, list):
        return text
    first = next((index for index, part in enumerate(content) if is_text(part)), len(content))
    return [*content[:first], {"type": text_type, "text": text}, *(p for p in content[first:] if not is_text(p))]


def surrounded(content: Any, before: str, after: str, text_type: str) -> str | list[Json]:
    """A client makes a text a list of one to mark it, and a text again later. The cache needs both to end alike."""
    if isinstance(content, list) and len(content) == 1 and content[0].keys() == {"type", "text"}:
        content = content[0]["text"] if is_text(content[0]) else content
    if not isinstance(content, list):
        return "\n\n".join(filter(None, (before, content, after)))
    return [*parts_of(before, text_type), *content, *parts_of(after, text_type)]


def objects(value: Any, name: str) -> list[Json]:
    if not isinstance(value, list):
        raise InputError(f"'{name}' must be a list, not {_kind(value)}.")
    for index, item in enumerate(value):
        if not isinstance(item, dict):
            raise InputError(f"'{name}[{index}]' must be an object, not {_kind(item)}.")
    return value


def string(holder: Any, key: str) -> str:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, str):
        raise InputError(f"'{key}' must be a string, not {_kind(value)}.")
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else wire.text(value)


def call_input(call: Call) -> Any:
    """Its arguments, for a protocol that takes only an object."""
    try:
        arguments = wire.parse(call.arguments)
    except InputError:
        arguments = None
    return arguments if isinstance(arguments, dict) else {"input": call.arguments}


def _kind(value: Any) -> str:
    kinds = {type(None): "null", str: "a string", list: "a list", dict: "an object", bool: "a boolean"}
    return kinds.get(type(value), "a number" if isinstance(value, int | float) else type(value).__name__)


def _estimate(part: Json, data: bytes) -> int:
    kind = str(part.get("type"))
    if "image" in kind or "screenshot" in kind:
        return LOW_DETAIL_TOKENS if b'"detail":"low"' in data else IMAGE_TOKENS
    if kind == "video":
        return max(IMAGE_TOKENS, len(data) // VIDEO_BYTES_PER_TOKEN)
    if kind in (*_FILE_TYPES, "audio") and b'"text/plain"' not in data:
        return max(IMAGE_TOKENS, len(data) // FILE_BYTES_PER_TOKEN)
    return tokens.count(data.decode())


KEYS = ("cache_control", "prompt_cache_breakpoint")
_LISTS = ("content", "output", "tool_calls")
_UNMARKABLE = ("thinking", "redacted_thinking")


def taken_from(items: list[Json]) -> tuple[CacheMark, ...]:
    """Remove the marks from these items, and return them in their order."""
    found = [(holder, depth, key, holder.pop(key)) for holder, depth in holders(items) for key in KEYS if key in holder]
    return tuple(
        CacheMark(key, value, content_hash(holder) if depth else None)
        for holder, depth, key, value in found
        if isinstance(value, dict)
    )


def put_back(items: list[Json], marks: Sequence[CacheMark]) -> None:
    """Each goes on the part that it came on. If Cerne has changed that part, it goes on the last one."""
    parts = [(content_hash(holder), holder) for holder, depth in holders(items) if depth]
    last = next((holder for holder, depth in reversed(list(holders(items))) if depth == 1 and takes_mark(holder)), None)
    for mark in reversed(marks):
        same = (holder for id, holder in reversed(parts) if id == mark.part and mark.key not in holder)
        if (holder := items[-1] if mark.part is None else next(same, last)) is not None:
            holder[mark.key] = dict(mark.value)


def controls_in(items: Sequence[Json]) -> list[Json]:
    return [holder["cache_control"] for holder, _ in holders(items) if holder.get("cache_control")]


def takes_mark(part: Json) -> bool:
    return part.get("type") not in _UNMARKABLE and part.get("text") != ""


def holders(items: Sequence[Json], depth: int = 0) -> Iterator[tuple[Json, int]]:
    """Items and their parts, each after its own parts. A tool's arguments and schemas are not looked into."""
    for item in items:
        for key in _LISTS if depth < 3 else ():
            if isinstance(parts := item.get(key), list):
                yield from holders([part for part in parts if isinstance(part, dict)], depth + 1)
        yield item, depth
