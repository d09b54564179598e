"""Anthropic Messages: its rules, its cache and its replies."""

import json
import re

from .cache import IMAGE_TOKENS, Prompt, canonical, chained, count
from .script import objects, require

THINKING = ("thinking", "redacted_thinking")
BINDS = re.compile(r"(fable|mythos)-5[-.][12]|(opus|sonnet|haiku)-5[-.]5")
NO_PREFILL = re.compile(r"-4[-.][6-9]|-[a-z]+-5")
NO_FORCING = re.compile(r"(opus|sonnet)-5[-.]5|fable-5[-.]1")
TAKES_SYSTEM_ROLE = re.compile(r"(opus|fable|mythos)-5|-5[-.]5|opus-4[-.]8")
MINIMUMS = {r"(opus|fable|mythos)-5|-5[-.]5": 512, r"opus-4[-.]7": 2048, r"opus-4[-.][56]|haiku-4": 4096, "": 1024}


class Messages:
    def __init__(self, provider):
        self.provider = provider
        self.threads = {}  # message id: every message so far

    def read(self, body, headers):
        _check_parameters(body, headers)
        tools = _checked_tools(body)
        turns = _turns({**body, "messages": self._messages(body)})
        _check_pairing(turns)
        return self._prompt(body, tools, turns)

    def _messages(self, body):
        thread, given = body.get("thread") or {}, objects(body.get("messages"), "messages")
        if thread.get("type") != "continue":
            return given
        require(thread.get("previous_message_id") in self.threads, "thread: previous_message_id was not found")
        return [*self.threads[thread["previous_message_id"]], *given]

    def bill(self, body, prompt):
        minimum = next(size for pattern, size in MINIMUMS.items() if re.search(pattern, body["model"]))
        return self.provider.cache.at_breakpoints(prompt, self.provider.now, minimum)

    def _prompt(self, body, tools, turns):
        prompt = SignedPrompt(body, self.provider.trust_signatures)
        for tool in tools.values():
            if not tool.get("defer_loading"):
                prompt.tools.append(tool["name"])
                prompt.add_block("tools", tool, count(canonical(_bare(tool, tools))), tools)
        for block in _blocks(body.get("system") or [], "system"):
            require(block.get("type") == "text", "system: only text blocks are allowed")
            prompt.add_block("system", block, count(block["text"]), tools, block["text"])
        settings = [body.get(key) for key in ("tool_choice", "thinking", "output_config")]
        prompt.seed = chained(prompt.seed, settings)
        for role, blocks in turns:
            for index, block in enumerate(blocks):
                text = _text(block)
                size = count(text) + _extra_tokens(block, tools) + (3 if index == 0 else 0)
                prompt.add_block(role, block, size, tools, text)
            prompt.last_text = "\n".join(map(_text, blocks))
        prompt.finish(body.get("cache_control"))
        return prompt

    def answer(self, body, prompt, bill, reply, number):
        mode = (body.get("thinking") or {}).get("type") or ("adaptive" if BINDS.search(body["model"]) else "disabled")
        thinking = reply.thinking if reply.thinking is not None else "" if mode == "disabled" else "Let me see."
        content = []
        if thinking:
            content.append({"type": "thinking", "thinking": thinking, "signature": prompt.sign(thinking, number)})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for index, call in enumerate(reply.calls):
            made = {"id": call.id or f"toolu_{number:04}{index:02}", "name": call.name, "input": json.loads(call.json)}
            content.append({"type": "tool_use", **made})
        if body.get("thread"):
            held = json.dumps([*self._messages(body), {"role": "assistant", "content": content}])
            self.threads[f"msg_{number:04}"] = json.loads(held, object_hook=_unmarked)
        return {
            "id": f"msg_{number:04}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": _with_iterations(
                input_tokens=bill.input - bill.cache_read - bill.cache_write,
                cache_read_input_tokens=bill.cache_read,
                cache_creation_input_tokens=bill.cache_write,
                output_tokens=1 + sum(count(_text(block)) for block in content),
            ),
        }


def _with_iterations(**usage):
    return {**usage, "iterations": [{"type": "message", **usage}]}


class SignedPrompt(Prompt):
    """A signature names its own text, everything but thinking before it, and the thinking block before it."""

    def __init__(self, body, trust_signatures):
        super().__init__(body["model"])
        binding = (body.get("thinking") or {}).get("block_binding") or {}
        self.binds = BINDS.search(body["model"]) and binding.get("prefix_mismatch_behavior") != "drop_block"
        self.trust_signatures = trust_signatures
        self.prefix = self.last_thinking = ""

    def add_block(self, role, block, tokens, tools, text=""):
        bare = _bare(block, tools)
        if block.get("type") in THINKING:
            require(role == "assistant", "thinking blocks belong in assistant messages")
            require(not block.get("cache_control"), "cache_control cannot be set on a thinking block")
            self._verify(block)
        else:
            self.prefix = chained(self.prefix, [role, bare])
        self.add([role, bare], tokens, text)
        inner = block.get("content") if isinstance(block.get("content"), list) else []
        self.tools += [part["tool_name"] for part in inner if part.get("type") == "tool_reference"]
        for holder in (*inner, block):
            self._mark(holder.get("cache_control"))

    def finish(self, automatic):
        self._mark(automatic)
        found = len(self.breakpoints)
        require(found <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {found}.")
        lives = [seconds for _, seconds in self.breakpoints]
        require(lives == sorted(lives, reverse=True), "a ttl='1h' block must not come after a ttl='5m' block")

    def sign(self, thinking, number):
        return f"fake.{number}.{chained('', thinking)}.{self.prefix}.{self.last_thinking}"

    def _mark(self, control):
        if control:
            require(control.get("type") == "ephemeral", "cache_control.type: expected 'ephemeral'")
            require(control.get("ttl", "5m") in ("5m", "1h"), "cache_control.ttl: expected '5m' or '1h'")
            self.breakpoints.append((len(self.hashes) - 1, 3600 if control.get("ttl") == "1h" else 300))

    def _verify(self, block):
        parts = str(block.get("signature")).split(".")
        if parts[0] != "fake" or len(parts) != 5:
            require(self.trust_signatures or block["type"] != "thinking", "Invalid `signature` in `thinking` block")
            return
        _, number, text, prefix, previous = parts
        require(text == chained("", block.get("thinking")), "`thinking` blocks cannot be modified")
        holds = prefix == self.prefix and self.last_thinking in ("", previous)
        require(
            holds or not self.binds,
            "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
        )
        self.last_thinking = number


def _check_parameters(body, headers):
    require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    if headers.get("anthropic-version", "") >= "2026-10-21":
        for name in ("temperature", "top_p", "top_k"):
            require(name not in body, f"{name}: Extra inputs are not permitted")
    choice = body.get("tool_choice") or {}
    require(not choice or body.get("tools"), "tool_choice may only be specified while providing tools")
    forced = choice.get("type") in ("any", "tool")
    require(not (forced and NO_FORCING.search(body["model"])), "tool_choice: this model cannot be forced to use a tool")


def _checked_tools(body):
    listed = objects(body.get("tools") or [], "tools")
    for tool in listed:
        require(re.fullmatch(r"[\w-]{1,128}", str(tool.get("name", "")), re.ASCII), "tools: invalid name")
        is_custom = tool.get("type", "custom") == "custom"
        require(not is_custom or isinstance(tool.get("input_schema"), dict), "tools: input_schema: Field required")
        require(not (tool.get("defer_loading") and tool.get("cache_control")), "a deferred tool has cache_control")
    tools = {tool["name"]: tool for tool in listed}
    require(len(tools) == len(listed), "tools: Tool names must be unique.")
    require(not listed or not all(t.get("defer_loading") for t in listed), "At least one tool must not be deferred.")
    forced = (body.get("tool_choice") or {}).get("name")
    require(not forced or forced in tools, f"Tool '{forced}' not found in provided tools")
    return tools


def _blocks(content, where):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content, where)
    for block in blocks:
        require(isinstance(block.get("type"), str), f"{where}: type: Field required")
        if block["type"] == "text":
            text = block.get("text")
            require(isinstance(text, str) and text.strip(), f"{where}: text blocks must contain non-whitespace text")
    return blocks


def _turns(body):
    """The messages as (role, blocks), with neighbours of the same role merged."""
    messages = objects(body.get("messages"), "messages")
    require(messages, "messages: at least one message is required")
    turns = []
    for index, message in enumerate(messages):
        role, where = message.get("role"), f"messages.{index}"
        require(role in ("user", "assistant", "system"), f"{where}: Unexpected role {role!r}")
        only_sets = role == "system" and message.get("output_config") and "content" not in message
        blocks = [] if only_sets else _blocks(message.get("content"), where)
        require(blocks or only_sets, f"{where}: all messages must have non-empty content")
        is_marked = any(block.get("cache_control") for block in blocks)
        is_cleared = message.get("clear_at") == "next_user_message"
        require(not (is_marked and is_cleared), f"{where}: cache_control cannot be set on a message with clear_at")
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        else:
            turns.append((role, list(blocks)))
    roles = [None, *(role for role, _ in turns), "assistant"]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system":
            require(TAKES_SYSTEM_ROLE.search(body["model"]), 'messages: Unexpected role "system"')
            require((before, after) == ("user", "assistant"), "a system message goes between user and assistant")
    role, blocks = turns[-1]
    paused = any(block["type"] == "server_tool_use" for block in blocks)
    prefilled = role == "assistant" and not paused and NO_PREFILL.search(body["model"])
    require(not prefilled, "The conversation must end with a user message.")
    return turns


def _check_pairing(turns):
    waiting, seen, running = [], set(), set()
    for role, blocks in turns:
        results = [block for block in blocks if block["type"] == "tool_result"]
        answered = [block.get("tool_use_id") for block in results]
        require(role == "user" or not answered, "`tool_result` blocks belong in user messages")
        for id in answered:
            require(id in waiting or id in running, f"unexpected `tool_use_id` found in `tool_result` blocks: {id}")
        require(len(set(answered)) == len(answered), "each tool_use must have a single result")
        running = running.difference(answered) | {b["tool_use_id"] for b in results if b.get("status") == "running"}
        leading = [block.get("tool_use_id") for block in blocks[: len(results)]]
        _require_results([id for id in waiting if id not in leading])
        waiting = [block.get("id") for block in blocks if block["type"] == "tool_use"]
        require(role == "assistant" or not waiting, "`tool_use` blocks belong in assistant messages")
        require(len(set(waiting) - seen) == len(waiting), "`tool_use` ids must be unique")
        require(
            all(isinstance(b.get("input"), dict) for b in blocks if b["type"] == "tool_use"), "input: not an object"
        )
        seen.update(waiting)
    _require_results(waiting)


def _require_results(missing):
    require(not missing, f"`tool_use` ids were found without `tool_result` blocks immediately after: {missing}")


def _unmarked(value):
    return {key: each for key, each in value.items() if key != "cache_control"}


def _bare(block, tools):
    """The block without what makes no difference to the model, and with the tools that it loads."""
    bare = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    if block.get("type") == "tool_reference":
        require(block.get("tool_name") in tools, f"Tool reference '{block.get('tool_name')}' not found in tools")
        bare["definition"] = tools[block["tool_name"]]
    if block.get("type") == "tool_result":
        bare["is_error"] = bool(block.get("is_error"))
        bare["content"] = [_bare(part, tools) for part in _blocks(block.get("content") or [], "tool_result")]
    return bare


def _text(block):
    if block["type"] == "tool_result":
        return "\n".join(filter(None, map(_text, _blocks(block.get("content") or [], "tool_result"))))
    if block["type"] == "tool_use":
        return f"{block.get('name')}({canonical(block['input'])})"
    return block.get("text") or block.get("thinking") or ""


def _extra_tokens(block, tools):
    if block["type"] == "tool_result" and isinstance(block.get("content"), list):
        return sum(_extra_tokens(part, tools) for part in block["content"])
    if block["type"] == "tool_reference":
        return count(canonical(tools.get(block.get("tool_name"))))
    return IMAGE_TOKENS if block["type"] in ("image", "document") else 0
