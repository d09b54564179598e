"""OpenAI Chat and Responses, and the servers that imitate Chat: their rules, their cache and their replies."""

import base64
import json
import re
from itertools import pairwise

from .cache import IMAGE_TOKENS, Prompt, canonical, count
from .script import objects, require

CHARGES_WRITES = re.compile(r"gpt-(5\.[6-9]|[6-9])")
REASONS = re.compile(r"gpt-[5-9]|^o\d")
RETAINS, LATE_GEMINI = re.compile(r"gpt-(4\.1|5)"), re.compile(r"gemini-(3\.[5-9]|[4-9])")
SEAL = "summary:"
LIFETIMES = {"24h": 86400, "12h": 43200, "30m": 1800}


class OpenAI:
    def __init__(self, provider):
        self.provider = provider

    def bill(self, body, prompt):
        cache, now = self.provider.cache, self.provider.now
        model, options = body["model"], body.get("prompt_cache_options") or {}
        if model.startswith("anthropic/"):
            prompt.breakpoints = _marked(body, prompt, "cache_control", 300)
            return cache.at_breakpoints(prompt, now, 1024)
        if not CHARGES_WRITES.search(model):
            seconds = LIFETIMES.get(body.get("prompt_cache_retention"), 1800 if RETAINS.search(model) else 600)
            return cache.by_prefix(prompt, now, seconds, 4096 if LATE_GEMINI.search(model) else 1024)
        seconds = LIFETIMES.get(options.get("ttl"), 1800)
        implicit = [] if options.get("mode") == "explicit" else [(len(prompt.hashes) - 1, seconds)]
        prompt.breakpoints = _marked(body, prompt, "prompt_cache_breakpoint", seconds) + implicit
        return cache.at_breakpoints(prompt, now, 1024, look_back=80)


class Chat(OpenAI):
    def read(self, body, headers):
        require(body.get("stream") or not body.get("stream_options"), "'stream_options' needs 'stream'")
        require(body.get("tools") != [], "Invalid 'tools': empty array.")
        require(not (body.get("tools") and body.get("functions")), "'functions' and 'tools' exclude each other.")
        messages = _without_marks(body["model"], objects(body.get("messages"), "messages"))
        require(messages, "Invalid 'messages': empty array.")
        prompt = Prompt(body["model"])
        for tool in objects(body.get("tools") or [], "tools"):
            require(isinstance(tool.get(tool.get("type")), dict), "Missing required parameter: 'tools[].function'.")
            require("defer_loading" not in tool, "Unknown parameter: 'tools[].defer_loading'.")
            prompt.add_tool(tool[tool["type"]].get("name"), tool)
        for function in objects(body.get("functions") or [], "functions"):
            prompt.add_tool(function.get("name"), function)
        choice = body.get("tool_choice")
        _check_tools(body, prompt.tools, choice.get("function", {}).get("name") if isinstance(choice, dict) else None)
        _check_chat_pairing(messages)
        _check_quirks(body, messages)
        for message in messages:
            text, extra = _content(message.get("content"), ("text", "image_url", "input_audio", "file", "refusal"))
            calls = [call[call["type"]] for call in message.get("tool_calls") or []]
            text = "\n".join(filter(None, [text, *(f"{call['name']}({call.get('arguments')})" for call in calls)]))
            prompt.add([message["role"], text, extra, message.get("tool_call_id")], 3 + count(text) + extra, text)
            prompt.last_text = text
        return prompt

    def answer(self, body, prompt, bill, reply, number):
        message = {"role": "assistant", "content": reply.text or (None if reply.calls else ""), "refusal": None}
        if reply.thinking or (reply.thinking is None and "deepseek" in body["model"]):
            message["reasoning_content"] = reply.thinking or "Let me see."
        for index, call in enumerate(reply.calls):
            function = {"name": call.name, "arguments": call.json}
            made = {"id": call.id or f"call{number:04}{index}", "type": "function", "function": function}
            if index == 0 and "gemini" in body["model"]:
                made["extra_content"] = {"google": {"thought_signature": f"signature-{number}"}}
            message.setdefault("tool_calls", []).append(made)
        finish = "length" if reply.truncated else "tool_calls" if reply.calls else "stop"
        return {
            "id": f"chatcmpl-{number:04}",
            "object": "chat.completion",
            "created": int(self.provider.now),
            "model": body["model"],
            "choices": [
                {"index": index, "message": dict(message), "logprobs": None, "finish_reason": finish}
                for index in range(body.get("n") or 1)
            ],
            "usage": _usage(bill, reply, "prompt_tokens", "completion_tokens"),
        }


class Responses(OpenAI):
    def __init__(self, provider):
        super().__init__(provider)
        self.histories = {}  # response or conversation id: every item so far
        self.followers = {}  # reasoning id: the id of the item that followed it
        self.responses = {}

    def read(self, body, headers):
        items = self._items(body)
        require(items or body.get("prompt"), "Missing required parameter: 'input'.")
        self._check_reasoning(items)
        _check_item_pairing(items)
        prompt = Prompt(body["model"])
        tools = objects(body.get("tools") or [], "tools")
        for tool in tools:
            require("function" not in tool and "type" in tool, "Missing required parameter: 'tools[].name'.")
            if not tool.get("defer_loading"):
                prompt.add_tool(tool.get("name") or tool["type"], tool)
        deferred = [tool.get("name") for tool in tools if tool.get("defer_loading")]
        require(not deferred or "tool_search" in prompt.tools, "Deferred tools require a 'tool_search' tool.")
        choice = body.get("tool_choice")
        _check_tools(body, prompt.tools, choice.get("name") if isinstance(choice, dict) else None, deferred)
        instructions = body.get("instructions") or ""
        require(isinstance(instructions, str), "Invalid type for 'instructions': expected a string.")
        prompt.add(instructions, count(instructions), instructions)
        for item in items:
            text, extra = _item_text(item)
            prompt.add([item.get("role") or item["type"], text, extra], 3 + count(text) + extra, text)
            prompt.last_text = text
            listed = item.get("tools") or []
            prompt.tools += [tool.get("name") for each in listed for tool in each.get("tools") or [each]]
        return prompt

    def answer(self, body, prompt, bill, reply, number):
        output = []
        if reply.text or not reply.calls:
            part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            said = {"type": "message", "id": f"msg_{number:04}", "role": "assistant", "content": [part]}
            output.append({**said, "status": "completed"})
        output += [_call_item(call, f"{number:04}{index}") for index, call in enumerate(reply.calls)]
        if any(item.get("type") == "compaction_trigger" for item in self._items(body)[-1:]):
            sealed = SEAL + base64.b64encode(reply.text.encode()).decode()
            output = [{"type": "compaction", "id": f"cmp_{number:04}", "encrypted_content": sealed}]
        elif reply.thinking or (reply.thinking is None and REASONS.search(body["model"])):
            summary = [{"type": "summary_text", "text": reply.thinking}] if reply.thinking else []
            self.followers[f"rs_{number:04}"] = output[0]["id"]
            reasoning = {"type": "reasoning", "id": f"rs_{number:04}", "summary": summary}
            output.insert(0, {**reasoning, "encrypted_content": f"sealed-{number}"})
        response = {
            "id": f"resp_{number:04}",
            "object": "response",
            "created_at": int(self.provider.now),
            "model": body["model"],
            "status": "incomplete" if reply.truncated else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
            "error": None,
            "output": output,
            "instructions": body.get("instructions"),
            "previous_response_id": body.get("previous_response_id"),
            "tools": body.get("tools") or [],
            "tool_choice": body.get("tool_choice") or "auto",
            "parallel_tool_calls": True,
            "usage": _usage(bill, reply, "input_tokens", "output_tokens"),
        }
        if body.get("store") is not False:
            self.histories[_conversation(body) or response["id"]] = [*self._items(body), *output]
            self.responses[response["id"]] = response
        return {**response, "status": "queued", "output": [], "usage": None} if body.get("background") else response

    def _items(self, body):
        previous, conversation, given = body.get("previous_response_id"), _conversation(body), body.get("input", [])
        require(not (previous and conversation), "'previous_response_id' and 'conversation' exclude each other.")
        require(not previous or previous in self.histories, f"Previous response with id '{previous}' not found.")
        given = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given, "input")
        require(all("role" in item or "type" in item for item in given), "Missing required parameter: 'input[].type'.")
        return [*self.histories.get(previous or conversation, []), *given]

    def _check_reasoning(self, items):
        ids = [item["id"] for item in items if item.get("id")]
        require(len(set(ids)) == len(ids), "Duplicate item found. Remove duplicate items from your input.")
        leaders = {follower: reasoning for reasoning, follower in self.followers.items()}
        for item, after in pairwise([{}, *items, {}]):
            if item.get("type") == "reasoning":
                is_reply = after.get("role") == "assistant" or str(after.get("type")).endswith(("_call", "reasoning"))
                expected = self.followers.get(item.get("id"), after.get("id"))
                message = (
                    f"Item '{item.get('id')}' of type 'reasoning' was provided without its required following item."
                )
                require(is_reply and after.get("id", expected) == expected, message)
            if needed := leaders.get(after.get("id")):
                message = f"Item '{after['id']}' was provided without its required 'reasoning' item: '{needed}'."
                require(item.get("id") == needed, message)


def _conversation(body):
    given = body.get("conversation")
    return given.get("id") if isinstance(given, dict) else given


def _check_tools(body, names, forced, deferred=()):
    require(len(names) <= 128, "Invalid 'tools': array too long. Expected at most 128.")
    for name in (*names, *deferred):
        require(re.fullmatch(r"[\w-]{1,64}", str(name or ""), re.ASCII), f"Invalid tool name {name!r}.")
    require(len({*names, *deferred}) == len(names) + len(deferred), "Tool names must be unique.")
    require(not forced or forced in names, f"Invalid value for 'tool_choice': no tool named '{forced}'.")
    require(names or body.get("tool_choice") in (None, "auto", "none"), "'tool_choice' needs 'tools'.")


def _check_chat_pairing(messages):
    waiting = []
    for message in [*messages, {"role": "user", "content": ""}]:
        role = message.get("role")
        require(role in ("system", "developer", "user", "assistant", "tool", "function"), f"Invalid role {role!r}.")
        has_calls = message.get("tool_calls") or message.get("function_call")
        require(message.get("content") is not None or has_calls, "Invalid value for 'content': got null.")
        if role == "tool":
            require(message.get("tool_call_id") in waiting, "A 'tool' message must answer preceding 'tool_calls'.")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, f"An assistant message with 'tool_calls' must be followed by tool messages: {waiting}")
        require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
        calls = objects(message.get("tool_calls") or [], "tool_calls")
        require(all(call.get("id") and call.get("type") in call for call in calls), "Invalid 'tool_calls'.")
        waiting = [call["id"] for call in calls]


def _check_quirks(body, messages):
    model, roles = body["model"], [message["role"] for message in messages]
    calling = [(index, message) for index, message in enumerate(messages) if message.get("tool_calls")]
    if "gemini" in model:
        last_user = max((index for index, role in enumerate(roles) if role == "user"), default=0)
        signed = all("extra_content" in message["tool_calls"][0] for index, message in calling if index > last_user)
        require(signed, "Function call is missing a thought_signature.")
    if "gpt-oss" in model:
        require(all("channel" not in message for message in messages), "property 'channel' is unsupported")
    if "deepseek" in model:
        require(all("reasoning_content" in m for _, m in calling), "`reasoning_content` must be passed back.")
    if "mistral" in model:
        ids = [call["id"] for _, message in calling for call in message["tool_calls"]]
        require(all(re.fullmatch("[a-zA-Z0-9]{9}", id) for id in ids), "Tool call ids must be 9 alphanumerics.")
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
    if re.search("mistral|gemma", model):
        require(all(a != b or a == "tool" for a, b in pairwise(roles)), "Conversation roles must alternate.")
    if re.search("mistral|gemma|qwen", model):
        require("system" not in roles[1:], "System message must be at the beginning.")


def _check_item_pairing(items):
    """Calls and outputs are neither adjacent nor one to one, and a reference may stand for either."""
    if any(item.get("type", "role" in item or "item_reference") == "item_reference" for item in items):
        return
    called, waiting = set(), set()
    for item in items:
        kind, id = str(item.get("type")), item.get("call_id")
        if kind == "local_shell_call_output":
            id = id or item.get("id")
        if caller := (item.get("caller") or {}).get("caller_id"):
            require(caller in called, f"No program found with call_id {caller}.")
        if not id or item.get("execution") == "server":
            continue
        if kind.endswith("_output"):
            require(id in called, f"No tool call found for function call output with call_id {id}.")
            waiting.discard(id)
        else:
            called.add(id)
            waiting.update([] if item.get("async") or kind == "program" else [id])
    require(not waiting, f"No tool output found for function call {', '.join(sorted(waiting))}.")


def _marked(body, prompt, key, seconds):
    """The breakpoints that a Chat request asks for. Its messages are the prompt's last pieces."""
    messages = body.get("messages") or []
    first = len(prompt.hashes) - len(messages)
    return [(at, seconds) for at, message in enumerate(messages, first) if f'"{key}":' in canonical(message)]


def _without_marks(model, messages):
    """OpenRouter passes `cache_control` on to Claude, whose limit holds."""
    if not model.startswith("anthropic/"):
        return messages
    found = canonical(messages).count('"cache_control":')
    require(found <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {found}.")
    return json.loads(canonical(messages), object_hook=_unmarked)


def _unmarked(value):
    """A text and a list of that one text are the same to the cache."""
    if isinstance(value.get("content"), str):
        value["content"] = [{"type": "text", "text": value["content"]}]
    return {key: each for key, each in value.items() if key != "cache_control"}


def _content(content, allowed):
    """The text, and the tokens of what is not text."""
    if content is None or isinstance(content, str):
        return content or "", 0
    for part in objects(content, "content"):
        known = ("text", "input_text", "output_text", "tool_use", "tool_result", "thinking")
        require(part.get("type") in allowed or part.get("type") not in known, f"Invalid value: {part.get('type')!r}.")
        require("cache_control" not in part, "Unknown parameter: 'cache_control'.")
    texts = [part["text"] for part in content if isinstance(part.get("text"), str)]
    return "\n".join(texts), IMAGE_TOKENS * (len(content) - len(texts))


def _item_text(item):
    if item.get("type") == "additional_tools":
        return "", count(canonical(item.get("tools")))
    if item.get("type") == "compaction" and str(item.get("encrypted_content")).startswith(SEAL):
        return base64.b64decode(item["encrypted_content"].removeprefix(SEAL)).decode(), 0
    if item.get("type") == "agent_message" and isinstance(item.get("content"), list):
        return "\n".join(part.get("text") or part.get("encrypted_content") or "" for part in item["content"]), 0
    if item.get("type") == "custom_tool_call":
        return f"{item.get('name')}({item.get('input')})", 0
    if "role" in item and item.get("type") in (None, "message"):
        require(item["role"] in ("system", "developer", "user", "assistant"), f"Invalid role {item['role']!r}.")
        require(item.get("content") is not None, "Missing required parameter: 'input[].content'.")
        return _content(item["content"], ("output_text",) if item["role"] == "assistant" else ("input_text",))
    if item["type"] == "function_call":
        require(isinstance(item.get("arguments"), str), "Invalid type for 'arguments': expected a string.")
        return f"{item.get('name')}({item['arguments']})", 0
    if item["type"] in ("function_call_output", "custom_tool_call_output"):
        require("output" in item, "Missing required parameter: 'input[].output'.")
        return _content(item["output"], ("input_text",))
    return "", count(canonical({key: value for key, value in item.items() if value is not None}))


def _call_item(call, number):
    made = {"call_id": call.id or f"call_{number}", "status": "completed"}
    made |= {"namespace": call.namespace} if call.namespace else {}
    if call.custom:
        return {"type": "custom_tool_call", "id": f"ctc_{number}", **made, "name": call.name, "input": call.arguments}
    if call.name == "tool_search":
        search = {"type": "tool_search_call", "id": f"tsc_{number}", "execution": "client"}
        return {**search, **made, "arguments": call.arguments}
    return {"type": "function_call", "id": f"fc_{number}", **made, "name": call.name, "arguments": call.json}


def _usage(bill, reply, read, written):
    output = 1 + count(reply.text) + count(reply.thinking or "") + sum(count(call.json) for call in reply.calls)
    return {
        read: bill.input,
        f"{read}_details": {"cached_tokens": bill.cache_read, "cache_write_tokens": bill.cache_write},
        written: output,
        f"{written}_details": {"reasoning_tokens": count(reply.thinking or "")},
        "total_tokens": bill.input + output,
    }
