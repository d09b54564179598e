"""OpenAI Chat and Responses, Anthropic Messages and Gemini: reading their bodies, editing them and splicing replies."""

from collections.abc import Mapping, Sequence
from typing import Any

from cerne.dialects.anthropic import Anthropic, AnthropicSplicer
from cerne.dialects.base import Dialect
from cerne.dialects.chat import Chat, ChatSplicer
from cerne.dialects.gemini import Gemini
from cerne.dialects.gemini_stream import GeminiSplicer
from cerne.dialects.responses import Responses, ResponsesSplicer
from cerne.dialects.splicing import Splicer
from cerne.errors import InputError
from cerne.log.messages import Message

CHAT, RESPONSES, ANTHROPIC, GEMINI = Chat(), Responses(), Anthropic(), Gemini()
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (CHAT, RESPONSES, ANTHROPIC, GEMINI)}

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use", "document", "image")
_RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise InputError(f"Unknown dialect {name!r}. Use one of: {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def detect(body: Mapping[str, Any]) -> Dialect:
    """The dialect that a body's own shape shows. Plain text is the same in Chat and Anthropic: the model decides."""
    if "messages" not in body and "contents" in body:
        return GEMINI
    if "messages" not in body and any(key in body for key in ("input", "previous_response_id", "prompt")):
        return RESPONSES
    tools = _objects(body.get("tools"))
    if "system" in body or any("input_schema" in tool for tool in tools):
        return ANTHROPIC
    if any("function" in tool for tool in tools):
        return CHAT
    messages = _objects(body.get("messages"))
    if messages and messages[0].get("role") in ("system", "developer"):
        return CHAT
    is_claude = str(body.get("model")).startswith("claude") and "max_tokens" in body
    return _shown_by(messages) or (ANTHROPIC if is_claude else CHAT)


def read_messages(items: Sequence[Any]) -> list[Message]:
    """A bare list of messages in any dialect."""
    if not isinstance(items, list | tuple):
        raise InputError(f"Messages must be a list, not {type(items).__name__}.")
    dialect = _shown_by(_objects(list(items))) or CHAT
    return [message for group in dialect.groups(list(items)) for message in dialect.read(group)]


def _shown_by(messages: list[dict[str, Any]]) -> Dialect | None:
    for message in messages:
        if "tool_calls" in message or "tool_call_id" in message:
            return CHAT
        if "parts" in message and "content" not in message:
            return GEMINI
        if "role" not in message and "type" in message:
            return RESPONSES
        for part in _objects(message.get("content")):
            if part.get("type") in _ANTHROPIC_BLOCKS:
                return ANTHROPIC
            if part.get("type") in _RESPONSES_PARTS:
                return RESPONSES
    return None


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


SPLICERS: dict[str, type[Splicer]] = {
    "chat": ChatSplicer,
    "responses": ResponsesSplicer,
    "anthropic": AnthropicSplicer,
    "gemini": GeminiSplicer,
}
