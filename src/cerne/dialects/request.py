"""A provider's request body, decoded."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cerne.dialects.base import Dialect, function_in
from cerne.dialects.content import as_text
from cerne.log.messages import CacheMark, Message, Tool
from cerne.text import tokens, wire
from cerne.text.wire import Json

REQUEST_OVERHEAD = 3
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")


@dataclass(frozen=True, eq=False)
class Toolset:
    """One list of definitions. The same list decodes to the same object, so it can key a cache."""

    tools: tuple[Tool, ...]

    @cached_property
    def id(self) -> str:
        """The same while the provider's cache would hold, which tools that the client defers do not affect."""
        sent = [tool.definition for tool in self.tools if not tool.definition.get("defer_loading")]
        return hashlib.blake2b(wire.dump(sent), digest_size=16).hexdigest()

    @cached_property
    def deferrable(self) -> tuple[Tool, ...]:
        return tuple(tool for tool in self.tools if tool.deferrable)

    @cached_property
    def by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @cached_property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.tools)

    @cached_property
    def client_defers(self) -> bool:
        return any(
            t.definition.get("defer_loading") or "tool_search" in str(t.definition.get("type")) for t in self.tools
        )


@dataclass(frozen=True)
class Request:
    dialect: Dialect
    body: Json
    preamble: list[Message]
    """The system prompt, where it is a field of the body."""
    leading: list[Message]
    """The system prompt, where it opens the list of messages."""
    messages: list[Message]
    toolset: Toolset

    @property
    def model(self) -> str:
        return as_text(self.body.get("model"))

    @property
    def remote(self) -> bool:
        return self.dialect.is_remote(self.body)

    @property
    def max_output(self) -> int:
        return self.dialect.max_output(self.body)

    @cached_property
    def system(self) -> str:
        return "\n\n".join(message.text for message in (*self.preamble, *self.leading))

    @cached_property
    def system_tokens(self) -> int:
        """With the schema of a structured output, which the model reads too."""
        formats = self.dialect.formats(self.body)
        schemas = tokens.count(wire.text(formats)) if formats else 0
        prompt = (message for message in (*self.preamble, *self.leading) if not self.dialect.tools_in(message))
        return REQUEST_OVERHEAD + schemas + sum(message.tokens for message in prompt)

    @cached_property
    def tokens(self) -> int:
        return self.system_tokens + self.toolset.tokens + sum([message.tokens for message in self.messages])

    def has_room_for(self, more: int) -> bool:
        """For so many more tools. A client that is past the usual limit already has a provider without it."""
        limit, count = self.dialect.max_tools, len(self.toolset.tools)
        return limit is None or not limit - more < count <= limit

    @property
    def forced_tools(self) -> set[str]:
        return self.dialect.forced_tools(self.body)

    @property
    def forces_json(self) -> bool:
        return self.dialect.forces_json(self.body)

    @cached_property
    def from_first_mark(self) -> list[Message]:
        """The messages from the first that has a cache breakpoint. Most requests have none."""
        return self.messages[next((at for at, each in enumerate(self.messages) if each.marks), len(self.messages)) :]

    @cached_property
    def cache_mark(self) -> Json | None:
        """The client's last breakpoint among the messages."""
        marks = (mark for message in reversed(self.from_first_mark) for mark in reversed(message.marks))
        return next((mark.value for mark in marks if mark.key == "cache_control"), None)

    def encode(
        self,
        messages: Sequence[Message],
        tools: list[Json] | None = None,
        marks: Mapping[Message, Sequence[CacheMark]] | None = None,
    ) -> Json:
        """This request with other messages and tools, and `marks` in place of theirs. Other fields pass through."""
        dialect = self.dialect
        leading = [dialect.with_marks(message, message.marks) for message in self.leading]
        rest = [dialect.with_marks(each, each.marks if marks is None else marks.get(each, ())) for each in messages]
        body = {**self.body, dialect.history_key: dialect.join([*leading, *rest])}
        if tools:
            body = dialect.with_tools(body, wire.load(wire.dump(tools)))
        elif tools is not None and self.body.get("tools"):
            body = {k: v for k, v in body.items() if k not in dialect.tool_keys}
        return body


def read_tool(definition: Json) -> Tool:
    function = function_in(definition)
    parameters = next(filter(None, map(function.get, _SCHEMA_KEYS)), None)
    return Tool(
        name=as_text(function.get("name") or definition.get("type") or next(iter(definition), None)),
        description=as_text(function.get("description")),
        parameters=parameters if isinstance(parameters, dict) else {},
        definition=definition,
        tokens=0 if definition.get("defer_loading") else tokens.count(json.dumps(definition)),
        deferrable="name" in function and definition.get("type") in (None, "function", "custom"),
    )
