"""What the dialects share. Each one fills in how its own items are read and written."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from cerne.dialects import content
from cerne.errors import InputError
from cerne.log.messages import CacheMark, Call, Message, Role, Usage
from cerne.text import wire
from cerne.text.wire import Json

SEARCH_TOOL = "cerne_search_tools"
LEFT_OUT = "[The messages that stood here are covered by the digest.]"
_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Dialect(ABC):
    name: ClassVar[str]
    route: ClassVar[str]
    """How the path of a call to a model ends."""
    history_key: ClassVar[str] = "messages"
    system_key: ClassVar[str | None] = None
    tool_keys: ClassVar[tuple[str, ...]] = ("tools", "tool_choice", "parallel_tool_calls")
    text_type: ClassVar[str] = "text"
    defers_natively: ClassVar[bool] = False
    takes_marks: ClassVar[bool] = False
    """Whether Cerne can ask for caching, through `with_breakpoints`."""
    results_follow_calls: ClassVar[bool] = True
    """Whether the provider refuses anything between a call and its one result."""
    max_tools: ClassVar[int | None] = 128

    def routed(self, path: str) -> Json | None:
        """The fields of a request that its path gives. None if the path is not that of a call to a model."""
        return {} if path.removesuffix("/").endswith(self.route) else None

    def url(self, base: str) -> str:
        """Where a model is called, from the base URL that the official client takes."""
        return base.rstrip("/") + self.route

    def addressed(self, url: str, body: Json) -> tuple[str, Json]:
        """A request of Cerne's own as it is sent, with the fields that belong in the URL moved there."""
        return url, body

    def key_headers(self, key: bytes) -> tuple[tuple[bytes, bytes], ...]:
        return ((b"authorization", b"Bearer " + key),) if key else ()

    # Reading

    def history(self, body: Json) -> Any:
        return body.get(self.history_key)

    def system(self, body: Json) -> Any:
        return body.get(self.system_key) if self.system_key else None

    def definitions(self, body: Json) -> Any:
        """One for each tool that the body lists."""
        return body.get("tools")

    def takes_own_tools(self, body: Json) -> bool:
        """Whether Cerne's tools can join this request's."""
        return not body.get("functions")

    def forced_tools(self, body: Json) -> set[str]:
        choice = body.get("tool_choice")
        if not isinstance(choice, dict):
            return set()
        allowed = choice.get("allowed_tools", choice)
        listed = allowed.get("tools") if isinstance(allowed, dict) else None
        named = listed if isinstance(listed, list) else [choice]
        return {content.as_text(function_in(each).get("name")) for each in named if isinstance(each, dict)} - {""}

    def max_output(self, body: Json) -> int:
        return max(number(body, key) for key in ("max_tokens", "max_completion_tokens", "max_output_tokens"))

    def formats(self, body: Json) -> list[Any]:
        """The fields that may hold the schema of a structured output."""
        return [body[key] for key in ("response_format", "text", "output_config") if body.get(key)]

    def forces_json(self, body: Json) -> bool:
        nested = (each.get("format") for key in ("text", "output_config") if isinstance(each := body.get(key), dict))
        formats = (body.get("response_format"), body.get("output_format"), *nested)
        return any(isinstance(each, dict) and str(each.get("type")).startswith("json") for each in formats)

    def groups(self, items: Any) -> list[list[Json]]:
        """The wire items that are read together."""
        return [[item] for item in content.objects(items, self.history_key)]

    def read(self, group: list[Json]) -> list[Message]:
        return [self.unmarked(group)]

    def unmarked(self, items: list[Json]) -> Message:
        """The message of these items, with its cache marks beside its body."""
        if not any(key in holder for holder, _ in content.holders(items) for key in content.KEYS):
            return self.message(items)
        items = wire.load(wire.dump(items))
        taken = content.taken_from(items)
        return replace(self.message(items), marks=taken)

    @abstractmethod
    def message(self, items: list[Json]) -> Message:
        """The message whose `body` holds these items."""

    @abstractmethod
    def reply_items(self, response: Json) -> list[Json]:
        """A response's output, as a client would send it back."""

    @abstractmethod
    def usage(self, response: Json) -> Usage: ...

    def is_remote(self, body: Json) -> bool:
        """Whether the provider holds history that this request continues."""
        return False

    def continued_id(self, body: Json) -> Any:
        """The id of the reply that this request continues, if the provider holds it."""
        return None

    def continuing(self, body: Json, id: str) -> Json:
        """The body, continuing another reply."""
        return body

    def tools_in(self, message: Message) -> list[Json]:
        """The definitions that it carries in place of the body's `tools`."""
        return []

    def needs_call(self, result: Message) -> bool:
        """False for a result of something that is no ordinary call."""
        return True

    def hides_calls(self, message: Message) -> bool:
        """Whether it may be a call or a result that Cerne cannot read."""
        return False

    @abstractmethod
    def stopped_early(self, response: Json) -> str:
        """The stop reason, if the reply was refused, filtered or cut short."""

    def reply(self, response: Json) -> Message:
        try:
            return self.message(self.reply_items(response))
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"This is not a response in the {self.name} dialect.") from None

    # Writing

    @abstractmethod
    def asking(self, system: str, prompt: str, schema: Json | None) -> Json:
        """A request of Cerne's own, without its model. `schema` is that of the answer."""

    def user(self, text: str) -> Message:
        return self.message([{"role": "user", "content": text}])

    @abstractmethod
    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message: ...

    @abstractmethod
    def result(self, call: Call, text: str, failed: bool = False) -> Message: ...

    @abstractmethod
    def define(self, name: str, description: str, parameters: Json) -> Json:
        """A tool definition."""

    def translate(self, message: Message) -> Message:
        """A message from another dialect, without what only that dialect can carry."""
        if message.role == "tool":
            return self.result(Call(message.answers or "", message.name or "", ""), message.text, message.failed)
        if message.role == "assistant":
            return self.assistant(message.text or ("" if message.calls else "…"), message.calls)
        return self.message([{"role": message.role, "content": message.text or "…"}])

    def join(self, messages: Sequence[Message]) -> list[Json]:
        return [item for message in messages for item in wire.load(message.body)]

    def with_instructions(self, body: Json, text: str) -> Json:
        """The body with `text` at the end of its system prompt."""
        key = self.system_key or ""
        return {**body, key: content.surrounded(body.get(key), "", text, self.text_type)}

    def with_tools(self, body: Json, definitions: list[Json]) -> Json:
        return {**body, "tools": definitions}

    def separated(self, messages: list[Message]) -> list[Message]:
        """Messages from around a digest, with whatever the provider needs between them."""
        return messages

    def lacks_breakpoints(self, body: Json) -> bool:
        """Whether nothing would be cached, unless a message is marked."""
        return False

    def with_breakpoints(self, body: Json, mark: Json | None) -> Json:
        """Only Anthropic needs to be told where to cache."""
        return body

    # Editing one message

    @abstractmethod
    def without_thinking(self, message: Message) -> Message: ...

    def with_marks(self, message: Message, given: Sequence[CacheMark]) -> Message:
        """Only for writing out: its body has the marks in it."""
        if not given:
            return message
        items = message.items
        if any(mark.part for mark in given) and isinstance(items[-1].get("content"), str):
            items[-1]["content"] = content.parts_of(items[-1]["content"], self.text_type)
        content.put_back(items, given)
        return replace(message, body=wire.dump(items))

    def with_text(self, message: Message, text: str) -> Message:
        items = message.items
        holder, key = self.content_slot(items[-1])
        holder[key] = content.replaced(holder.get(key), text, self.text_type)
        return self.message(items)

    def with_notes(self, message: Message, before: str = "", after: str = "") -> Message:
        items = message.items
        holder, key = self.content_slot(items[-1])
        holder[key] = content.surrounded(holder.get(key), before, after, self.text_type)
        return self.message(items)

    def merged(self, messages: Sequence[Message]) -> Message:
        """User messages as one."""
        items = [message.items[0] for message in messages]
        contents = [item.get("content") for item in items]
        if all(isinstance(each, str) for each in contents):
            return self.message([{**items[-1], "role": "user", "content": "\n\n".join(map(str, contents))}])
        parts = [part for each in contents for part in content.parts_of(each, self.text_type)]
        return self.message([{**items[-1], "role": "user", "content": parts}])

    def continues(self, message: Message) -> bool:
        """Whether it belongs with what came before it, as when it finishes what a provider's own tool began."""
        return False

    def content_slot(self, item: Json) -> tuple[Json, str]:
        """Where the text of a user's message or of a tool result is."""
        return item, "content"

    def holds_text(self, message: Message) -> bool:
        """False for the results of built-in tools that have a shape of their own."""
        return True

    # The provider's own way of deferring tools

    def native_search(self, description: str, parameters: Json) -> Json:
        return self.define(SEARCH_TOOL, description, parameters)

    def deferred(self, definitions: Sequence[Json]) -> list[Json]:
        """What stays in `tools` for the definitions that are not loaded."""
        return []

    def loaded(self, call: Call, definitions: Sequence[Json]) -> Message:
        """A search result that makes the provider load these tools."""
        raise NotImplementedError


def role_of(item: Json) -> Role:
    role = content.string(item, "role")
    if role not in _ROLES:
        raise InputError(f"Unknown role {role[:40]!r}.")
    return _ROLES[role]


def function_in(holder: Json) -> Json:
    inner = holder.get("function") or holder.get("custom")
    return inner if isinstance(inner, dict) else holder


def number(holder: Any, *path: str) -> int:
    """A count in a usage object. Servers leave any of them out, or null."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, int) else 0


def openai_usage(response: Json, read: str, written: str) -> Usage:
    usage, details = response.get("usage"), f"{read}_details"
    cached = number(usage, details, "cached_tokens"), number(usage, details, "cache_write_tokens")
    # Gemini's compatible endpoint counts thinking in the total alone, and bills it as output.
    beyond_input = number(usage, "total_tokens") - number(usage, read) if number(usage, read) else 0
    return Usage(number(usage, read), max(number(usage, written), beyond_input), *cached)
