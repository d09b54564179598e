"""Gemini's `generateContent`. The path names the model, and says whether the reply is streamed.

Calls may have no ids, and clients drop those that they have. So a call and its result are read with a `call_id` of
Cerne's own, made of the call's name and arguments, which `join` takes out again.
"""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from cerne.dialects.base import LEFT_OUT, Dialect, number
from cerne.dialects.content import Content, as_text, call_input, objects, string
from cerne.errors import InputError
from cerne.log.messages import UNSIGNED, Call, Message, Role, Usage, media_kind
from cerne.text import tokens, wire
from cerne.text.wire import Json

KEY_HEADER = b"x-goog-api-key"
CALL, RESULT, SIGNATURE = "functionCall", "functionResponse", "thoughtSignature"
_ROUTE = re.compile(r"/models/([^/:?]+)(?::|%3A)(streamG|g)enerateContent/?(?:\?|$)")
_VERSION = re.compile(r"/v1(?:alpha|beta)?$")
_ROLES: dict[str, Role] = {"user": "user", "function": "user", "tool": "user", "model": "assistant", "system": "system"}
_WRAPPERS = ("output", "result", "content", "error")  # where SDKs put the one value that a tool returned
_UNDERSCORE = re.compile(r"_([a-z])")
_CAPITAL = re.compile(r"[A-Z]")


class Gemini(Dialect):
    name = "gemini"
    history_key = "contents"
    system_key = "systemInstruction"
    tool_keys = ("tools", "toolConfig", "tool_config")
    max_tools = 512

    def routed(self, path: str) -> Json | None:
        found = _ROUTE.search(path)
        return {"model": found[1], "stream": found[2] != "g"} if found else None

    def url(self, base: str) -> str:
        base = base.rstrip("/")
        return f"{base if _VERSION.search(base) else f'{base}/v1beta'}/models/-:generateContent"

    def addressed(self, url: str, body: Json) -> tuple[str, Json]:
        path, _, query = url.partition("?")
        method = "streamGenerateContent" if body.get("stream") else "generateContent"
        model = quote(body["model"].removeprefix("models/"), safe="")
        kept = [each for each in query.split("&") if each and not each.startswith("alt=")]
        query = "&".join([*kept, "alt=sse"] if body.get("stream") else kept)
        url = f"{path.rpartition('/models/')[0]}/models/{model}:{method}{query and '?'}{query}"
        return url, {key: value for key, value in body.items() if key not in ("model", "stream")}

    def key_headers(self, key: bytes) -> tuple[tuple[bytes, bytes], ...]:
        return ((KEY_HEADER, key),) if key else ()

    # Reading

    def history(self, body: Json) -> Any:
        return _listed(body.get("contents"))

    def system(self, body: Json) -> Any:
        return _field(body, "systemInstruction")

    def definitions(self, body: Json) -> Any:
        """Each function, and each of Google's own tools."""
        found: list[Json] = []
        for tool in objects(_listed(body.get("tools") or []), "tools"):
            for key, value in _camel(tool).items():
                found += objects(value, key) if key == "functionDeclarations" else [{key: value}]
        return found

    def takes_own_tools(self, body: Json) -> bool:
        """Most models refuse functions beside Google's own tools, unless the client has arranged for both."""
        tools = self.definitions(body)
        has_one_candidate = number(_camel(_field(body, "generationConfig")), "candidateCount") <= 1
        return has_one_candidate and (not tools or any("name" in tool for tool in tools))

    def forced_tools(self, body: Json) -> set[str]:
        names = _field(_field(_field(body, "toolConfig"), "functionCallingConfig"), "allowedFunctionNames")
        return set(map(as_text, names)) if isinstance(names, list) else set()

    def max_output(self, body: Json) -> int:
        return number(_camel(_field(body, "generationConfig")), "maxOutputTokens")

    def formats(self, body: Json) -> list[Any]:
        return [value for key, value in _camel(_field(body, "generationConfig")).items() if key.endswith("Schema")]

    def forces_json(self, body: Json) -> bool:
        return as_text(_field(_field(body, "generationConfig"), "responseMimeType")) == "application/json"

    def is_remote(self, body: Json) -> bool:
        """An explicit cache holds the start of the history, and forbids other instructions and tools."""
        return bool(_field(body, "cachedContent"))

    def groups(self, items: Any) -> list[list[Json]]:
        """A reply, which the SDK's chats keep as one item for each chunk, with the results of its calls."""
        groups: list[list[Json]] = []
        for item in objects(items, "contents"):
            last = groups[-1][-1] if groups else {}
            follows_reply = last.get("role") == "model" and (item.get("role") == "model" or _has_results(item))
            if follows_reply or (_has_results(last) and _has_results(item)):
                groups[-1].append(item)
            else:
                groups.append([item])
        return groups

    def read(self, group: list[Json]) -> list[Message]:
        if group[0].get("role") == "system" and "content" in group[0]:
            return [self.message(group)]
        said = _with_call_ids([part for item in group if item.get("role") == "model" for part in _parts(item)])
        messages = [self.message([{"role": "model", "parts": said}])] if group[0].get("role") == "model" else []
        others = [item for item in group if item.get("role") != "model"]
        waiting = [part for part in said if CALL in part]
        for result in (part for item in others for part in _parts(item) if RESULT in part):
            messages.append(self.message([{"role": "user", "parts": [_paired(result, waiting)]}]))
        for item in others:
            if (rest := [part for part in _parts(item) if RESULT not in part]) or not _has_results(item):
                messages.append(self.message([{**item, "parts": rest}]))
        return messages

    def message(self, items: list[Json]) -> Message:
        (item,) = items
        role = as_text(item.get("role")) or "user"
        if role not in _ROLES:
            raise InputError(f"Unknown role {role[:40]!r}. Gemini's are 'user' and 'model'.")
        parts = _parts(item) if "parts" in item else _parts_in(item["content"])
        message = Message(_ROLES[role], dialect=self.name, body=wire.dump([{"role": role, "parts": parts}]))
        content = Content()
        for part in parts:
            _read_part(part, message, content)
        vars(message).update(content.fields())
        message.text = "".join(content.texts) if role == "model" else message.text
        return message

    def reply_items(self, response: Json) -> list[Json]:
        """A prompt that was blocked has no candidate, and a reply that was has no content."""
        candidate = (response.get("candidates") or [{"blocked": response["promptFeedback"]}])[0]
        parts = (candidate.get("content") or {}).get("parts") or []
        return [{"role": "model", "parts": _with_call_ids([_camel(part) for part in parts])}]

    def stopped_early(self, response: Json) -> str:
        blocked = _field(response.get("promptFeedback"), "blockReason")
        cause = blocked or response["candidates"][0].get("finishReason")
        return "" if cause in (None, "STOP") else str(cause)

    def usage(self, response: Json) -> Usage:
        usage = response.get("usageMetadata")
        read = number(usage, "promptTokenCount") + number(usage, "toolUsePromptTokenCount")
        written = number(usage, "candidatesTokenCount") + number(usage, "thoughtsTokenCount")
        return Usage(read, written, number(usage, "cachedContentTokenCount"))

    # Writing

    def asking(self, system: str, prompt: str, schema: Json | None) -> Json:
        body: Json = {"systemInstruction": {"parts": [{"text": system}]}, "contents": self.user(prompt).items}
        if schema:
            body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": schema}
        return body

    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message:
        made = [{CALL: {"name": call.name, "args": call_input(call)}, "call_id": call.id} for call in calls]
        return self.message([{"role": "model", "parts": _unsigned([*_parts_in(text), *made])}])

    def result(self, call: Call, text: str, failed: bool = False) -> Message:
        result = {"name": call.name, "response": {"error" if failed else "output": text}}
        return self.message([{"role": "user", "parts": [{RESULT: result, "call_id": call.id}]}])

    def define(self, name: str, description: str, parameters: Json) -> Json:
        return {"name": name, "description": description, "parametersJsonSchema": parameters}

    def join(self, messages: Sequence[Message]) -> list[Json]:
        """The results of one reply go together and in the order of its calls, which is how Gemini pairs them."""
        items: list[Json] = []
        calls: dict[str, Json] = {}
        previous = ""
        for message in messages:
            (item,) = message.items
            parts = item["parts"]
            if message.role == "tool":
                parts = [*(items.pop()["parts"] if previous == "tool" else []), *_answering(parts, calls)]
                order = {id: at for at, id in enumerate(calls)}
                parts.sort(key=lambda part: order.get(part["call_id"], len(order)))
            else:
                calls = {part["call_id"]: part[CALL] for part in parts if CALL in part}
            items.append({"role": "model" if message.role == "assistant" else "user", "parts": parts})
            previous = message.role
        return [{**item, "parts": [_without(part, "call_id") for part in item["parts"]]} for item in items]

    def with_instructions(self, body: Json, text: str) -> Json:
        parts = [*_parts_in(self.system(body)), {"text": text}]
        return {**_without(body, "system_instruction"), "systemInstruction": {"parts": parts}}

    def with_tools(self, body: Json, definitions: list[Json]) -> Json:
        functions = [each for each in definitions if "name" in each]
        declared = [{"functionDeclarations": functions}] if functions else []
        return {**body, "tools": [*declared, *(each for each in definitions if "name" not in each)]}

    def separated(self, messages: list[Message]) -> list[Message]:
        """A call must follow a user's turn or a result."""
        return [self.user(LEFT_OUT), *messages] if messages and messages[0].calls else messages

    # Editing one message

    def without_thinking(self, message: Message) -> Message:
        (item,) = message.items
        parts = [_without(part, SIGNATURE) for part in item["parts"] if not part.get("thought")]
        return self.message([{**item, "parts": _unsigned([part for part in parts if part not in ({}, {"text": ""})])}])

    def with_text(self, message: Message, text: str) -> Message:
        (item,) = message.items
        parts = item["parts"]
        if message.role == "tool":
            parts[0][RESULT]["response"] = {"error" if message.failed else "output": text}
            return self.message([item])
        first = next((at for at, part in enumerate(parts) if "text" in part), len(parts))
        rest = [part for part in parts[first:] if "text" not in part]
        return self.message([{**item, "parts": [*parts[:first], {"text": text}, *rest]}])

    def with_notes(self, message: Message, before: str = "", after: str = "") -> Message:
        if message.role == "tool":
            return self.with_text(message, "\n\n".join(filter(None, (before, message.text, after))))
        (item,) = message.items
        return self.message([{**item, "parts": [*_parts_in(before), *item["parts"], *_parts_in(after)]}])

    def merged(self, messages: Sequence[Message]) -> Message:
        return self.message([{"role": "user", "parts": [part for each in messages for part in each.items[0]["parts"]]}])


def _read_part(part: Json, message: Message, content: Content) -> None:
    if (signature := as_text(part.get(SIGNATURE))) not in ("", UNSIGNED):
        message.thinking += 1 + len(signature) // 6
    if part.get("thought"):
        message.thinking += 1 + tokens.count(as_text(part.get("text")))
    elif CALL in part:
        arguments = as_text(part[CALL].get("args") or {})
        message.calls += (Call(string(part, "call_id"), string(part[CALL], "name"), arguments),)
    elif RESULT in part:
        _read_result(part, message, content)
    elif "text" in part:
        content.texts.append(string(part, "text"))
    elif rest := _without(part, SIGNATURE):
        content.add_opaque({"type": media_kind(rest), **rest})


def _read_result(part: Json, message: Message, content: Content) -> None:
    result = part[RESULT]
    message.role, message.answers, message.name = "tool", string(part, "call_id"), string(result, "name") or None
    value = result.get("response")
    message.failed = isinstance(value, dict) and bool(value.get("error"))
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
        (value,) = value.values()
    content.texts.append(as_text(value))
    for each in map(_camel, objects(result.get("parts") or [], "parts")):
        content.add_opaque({"type": media_kind(each), **each})


def _with_call_ids(parts: list[Json]) -> list[Json]:
    """Hiding a call changes no other's id. The checksum is too short to tell what erased arguments were."""
    seen = Counter[str]()
    for part in (part for part in parts if CALL in part):
        name, arguments = string(part[CALL], "name"), part[CALL].get("args") or {}
        wire.check_depth(arguments)
        checksum = zlib.crc32(json.dumps(arguments, sort_keys=True).encode()) & 0xFFFF
        stem = f"call_{zlib.crc32(ascii(name).encode()):08x}{checksum:04x}"
        part["call_id"] = f"{stem}_{seen[stem]}"
        seen[stem] += 1
    return parts


def _paired(result: Json, waiting: list[Json]) -> Json:
    """A result answers the call with its id, or else the first with its name that still waits."""
    name, id = string(result[RESULT], "name"), result[RESULT].get("id")
    named = [call for call in waiting if call[CALL]["name"] == name]
    if not named:
        return {**result, "call_id": "call_unknown"}
    call = next((call for call in named if call[CALL].get("id") == id), named[0])
    waiting.remove(call)
    return {**result, "call_id": call["call_id"]}


def _answering(parts: list[Json], calls: dict[str, Json]) -> Iterator[Json]:
    """Each result with the name of its call, and with its id if it has one."""
    for part in parts:
        if call := calls.get(part["call_id"]):
            named = {key: call[key] for key in ("id", "name") if call.get(key)}
            part = {**part, RESULT: {**_without(part[RESULT], "id"), **named}}
        yield part


def _unsigned(parts: list[Json]) -> list[Json]:
    """Gemini refuses a step with no signature, unless its first call says that it has none."""
    if first := next((part for part in parts if CALL in part), None):
        first[SIGNATURE] = UNSIGNED
    return parts


def _parts(item: Json) -> list[Json]:
    # The `type` is that of a text which redaction has put in an attachment's place.
    return [_without(_camel(part), "type") for part in objects(_listed(item.get("parts")), "parts")]


def _parts_in(content: Any) -> list[Json]:
    """Of a text, or of a system instruction."""
    if isinstance(content, dict):
        return _parts(content)
    return [{"text": as_text(content)}] if content else []


def _has_results(item: Json) -> bool:
    parts = _listed(item.get("parts"))
    return item.get("role") != "model" and isinstance(parts, list) and any(_field(part, RESULT) for part in parts)


def _listed(value: Any) -> Any:
    """Google takes one object for a list of one."""
    return [value] if isinstance(value, dict) else value


def _field(holder: Any, key: str) -> Any:
    """Google takes `inline_data` as it takes `inlineData`."""
    if not isinstance(holder, dict):
        return None
    return holder[key] if key in holder else holder.get(_CAPITAL.sub(lambda found: f"_{found[0].lower()}", key))


def _camel(holder: Any) -> Json:
    """A copy with its own keys in one spelling, and without nulls."""
    pairs = holder.items() if isinstance(holder, dict) else ()
    return {
        key if key == "call_id" else _UNDERSCORE.sub(lambda found: found[1].upper(), key): value
        for key, value in pairs
        if value is not None
    }


def _without(holder: Json, unwanted: str) -> Json:
    return {key: value for key, value in holder.items() if key != unwanted}
