"""Redacting a message so that a provider still takes it: the protocol's own keys, names and ids stay as they are."""

import base64
import binascii
import re
from typing import Any

from cerne.dialects import dialect_named
from cerne.log.messages import Message
from cerne.text import wire
from cerne.text.redaction import ERASED, Redactor
from cerne.text.wire import Json

_PROTOCOL = frozenset(
    {"role", "type", "status", "phase", "execution", "detail", "format", "media_type", "cache_control", "caller"}
    | {"call_id", "tool_call_id", "tool_use_id", "approval_request_id", "file_id", "container_id"}
    | {"tool_name", "server_name", "server_label", "namespace", "tools"}
    | {"signature", "thought_signature", "encrypted_content", "encrypted_index", "encrypted_stdout"}
    | {"thoughtSignature", "mimeType", "mime_type"}
)
_OF_A_CALL = ("id", "name")  # the protocol's too, except in what a tool returned
_TOOLS_OWN = ("input", "arguments", "args", "response")
_PARTS = ("content", "output", "parts")
_SOURCES = frozenset({"source", "file", "image_url", "video_url", "audio_url", "file_url", "file_data", "fileData"})
_DATA_URL = re.compile(r"(data:([^,]{0,200});base64,)(.*)", re.DOTALL)
_READABLE = re.compile(r"text/|application/(?:json|xml|csv)")
_BINARY = re.compile(r"[A-Za-z0-9+/]{200,}={0,2}")


def redacted(message: Message, redact: Redactor, *, is_later: bool = False) -> Message:
    """The same object if nothing in it changes. `is_later` says that an earlier message held one of the phrases.

    Reasoning goes whole: it is signed or encrypted, so it can be neither read nor edited.
    """
    dialect, items = dialect_named(message.dialect), message.items
    left = _Walk(redact, dialect.text_type, is_result=message.role == "tool").items(items)
    if left == items and not (is_later and message.thinking):
        return message
    made = dialect.unmarked(left)
    made = dialect.without_thinking(made) if made.thinking else made
    if made.role == "assistant" and not (made.text or made.calls or made.opaque):
        made = dialect.assistant(ERASED)
    made.fingerprint = message.fingerprint
    return made


def redacted_piece(piece: Json, dialect_name: str, redact: Redactor, *, is_later: bool) -> Json:
    """The same for one piece of a kept request: some messages, a tool or a parameter."""
    dialect, key = dialect_named(dialect_name), piece["key"]
    if key == dialect.history_key and "items" in piece:
        given = dialect.read(piece["items"]) if piece["items"] else []
        left = [redacted(message, redact, is_later=is_later) for message in given]
        return piece if left == given else {"key": key, "items": dialect.join(left)}
    walk = _Walk(redact, dialect.text_type, is_result=False)
    return (
        piece if key == "model" else {name: each if name == "key" else walk.data(each) for name, each in piece.items()}
    )


class _Walk:
    def __init__(self, redact: Redactor, text_type: str, *, is_result: bool) -> None:
        self._redact, self._text_type, self._is_result = redact, text_type, is_result

    def items(self, items: list[Json]) -> list[Json]:
        return [self._item(item) for item in items]

    def _item(self, item: Json) -> Json:
        left = self._object(item, keeps_names=True)
        if "role" in item and not self._is_result and self.data(item.get("name")) != item.get("name"):
            del left["name"]  # a speaker's, in which providers allow no brackets
        if left.get("reasoning_details") != item.get("reasoning_details"):
            del left["reasoning_details"]  # signed
        return left

    def _object(self, holder: Json, *, keeps_names: bool) -> Json:
        return {key: self._field(holder, key, keeps_names) for key in holder}

    def _field(self, holder: Json, key: str, keeps_names: bool) -> Any:
        value = holder[key]
        if key in _PROTOCOL or (keeps_names and key in _OF_A_CALL):
            return value
        if key in _TOOLS_OWN:
            return self.data(value)
        if key == "data" and isinstance(value, str) and holder.get("type") != "text":
            return self._encoded(
                value, str(holder.get("media_type") or holder.get("mimeType") or holder.get("mime_type"))
            )
        if key in _PARTS and isinstance(value, list):
            return [self._part(each) if isinstance(each, dict) else self.data(each) for each in value]
        return self._nested(value, keeps_names)

    def _nested(self, value: Any, keeps_names: bool) -> Any:
        if isinstance(value, dict):
            return self._object(value, keeps_names=keeps_names)
        if isinstance(value, list):
            return [self._nested(each, keeps_names) for each in value]
        is_position = type(value) is int and abs(value) < 10**6  # an index or a length, which must stay a number
        return value if is_position else self.data(value)

    def _part(self, part: Json) -> Json:
        """An attachment whose address changed could not be fetched, and would get the whole request refused."""
        left = self._object(part, keeps_names=str(part.get("type")).endswith("_use") or "call_id" in part)
        is_lost = any(ERASED in _address(left[key]) for key in _SOURCES.intersection(part) if left[key] != part[key])
        return {"type": self._text_type, "text": ERASED} if is_lost else left

    def data(self, value: Any) -> Any:
        """Anything in it may be a person's, its keys too."""
        if isinstance(value, dict):
            return {self._redact(key): self.data(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.data(each) for each in value]
        if isinstance(value, str):
            if found := _DATA_URL.fullmatch(value):
                return found[1] + self._encoded(found[3], found[2])
            return value if _BINARY.fullmatch(value) else self._redact(value)
        is_number = type(value) in (int, float)
        return ERASED if is_number and self._redact(wire.text(value)) != wire.text(value) else value

    def _encoded(self, data: str, media_type: str) -> str:
        """Only text can be searched. In an image's base64, a short word turns up by chance."""
        try:
            content = base64.b64decode(data, validate=True)
        except (binascii.Error, ValueError):
            return self._redact(data)
        if not _READABLE.match(media_type):
            return data
        text = content.decode(errors="surrogateescape")
        left = self._redact(text)
        return data if left == text else base64.b64encode(left.encode(errors="replace")).decode()


def _address(source: Any) -> str:
    if not isinstance(source, dict):
        return str(source)
    return str(source.get("url") or source.get("fileUri") or source.get("file_uri"))
