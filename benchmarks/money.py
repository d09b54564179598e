"""A chat's bill on defaults, updates included, beside the client's own. The tests' provider bills both.

python -m benchmarks.money
"""

import json
import random
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import cerne
from tests.fake_provider import FakeProvider, Reply, ToolCall, cost_of
from tests.fake_provider.cache import count

OUTPUT_PRICE = 5
MINUTE, HOUR, DAY = 60, 3600, 86_400
WORDS = ["the", "plan", "team", "cost", "river", "report", "market", "season", "method", "result", "order", "price"]
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}


@dataclass(frozen=True)
class Chat:
    """Sizes are in words, which are about a token each."""

    model: str = "gpt-5.6"
    turns: int = 30
    system: int = 1200
    asked: int = 20
    answered: int = 60
    looked_up: int = 0
    """The size of a result of the client's tool, which every third turn calls. With 0 it has no tools."""
    gaps: tuple[int, ...] = (40,)
    """Seconds between turns, one chosen each time."""
    marks: str = ""
    """Where the client asks Claude to cache: "system", "last" or "automatic"."""
    ttl: str = "5m"
    options: dict = field(default_factory=dict)
    user: str | None = "ana"
    window: int = 0
    """How many turns the client sends, if not all."""
    seed: int = 0

    @property
    def dialect(self):
        return "anthropic" if self.model.startswith("claude") else "chat"


def prose(pick, words):
    return " ".join(" ".join(pick.choices(WORDS, k=11)).capitalize() + "." for _ in range(max(words // 12, 1)))


def calls_of(chat):
    """Each call's seconds since the last, its body and its reply."""
    pick, turns = random.Random(chat.seed), []
    system = prose(pick, chat.system)
    for number in range(chat.turns):
        turns.append([{"role": "user", "content": f"{prose(pick, chat.asked)} What about point {number}?"}])
        gap = pick.choice(chat.gaps)
        if chat.looked_up and number % 3 == 1:
            call = ToolCall("get_order", {"id": f"A{pick.randrange(3)}"}, f"call_{number}")
            yield gap, _body(chat, system, turns), Reply(calls=[call])
            turns[-1] += _step(chat, call, "\n".join(prose(pick, 12) for _ in range(chat.looked_up // 12)))
            gap = 2
        answer = prose(pick, chat.answered)
        yield gap, _body(chat, system, turns), Reply(answer)
        turns[-1].append({"role": "assistant", "content": answer})


def _step(chat, call, result):
    if chat.dialect == "anthropic":
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        answer = {"type": "tool_result", "tool_use_id": call.id, "content": result}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    use = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
    if "gemini" in chat.model:
        use["extra_content"] = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    return [{"role": "assistant", "tool_calls": [use]}, {"role": "tool", "tool_call_id": call.id, "content": result}]


def _body(chat, system, turns):
    messages = [message for turn in turns[-chat.window :] for message in turn]
    mark, body = {"type": "ephemeral", "ttl": chat.ttl}, {"model": chat.model, **chat.options}
    if chat.marks == "last":
        messages[-1] = {**messages[-1], "content": _marked(messages[-1]["content"], mark)}
    if chat.marks == "automatic":
        body["cache_control"] = mark
    system = _marked(system, mark) if chat.marks == "system" else system
    if chat.dialect == "anthropic":
        tools = {"tools": [{"name": "get_order", "input_schema": SCHEMA}]} if chat.looked_up else {}
        return {**body, **tools, "max_tokens": 4000, "system": system, "messages": messages}
    tool = {"type": "function", "function": {"name": "get_order", "parameters": SCHEMA}}
    tools = {"tools": [tool]} if chat.looked_up else {}
    return {**body, **tools, "messages": [{"role": "system", "content": system}, *messages]}


def _marked(content, mark):
    *first, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*first, {**last, "cache_control": mark}]


def _update(request):
    """Stands in for the model that keeps the case: a line for each of the user's turns."""
    said = re.findall(r"^\[(\d+)\] user[^:\n]*: (.*)", request.last_text.partition("<cerne-new>")[2], re.MULTILINE)
    return json.dumps({"entries": [{"kind": "matter", "text": text[-60:], "turns": [int(n)]} for n, text in said]})


@dataclass
class Bills:
    """After each call, in input tokens at the base price. The replies, which are the same, are left out."""

    own: list[float] = field(default_factory=list)
    calls: list[float] = field(default_factory=list)
    updates: list[float] = field(default_factory=list)


def play(chat, provider):
    """`provider` must be serving. The chat's own model keeps the case, as it does behind the proxy."""
    alone, bills, own, calls, updates = FakeProvider(), Bills(), 0, 0, 0
    model = {"name": chat.model if chat.dialect == "chat" else f"anthropic/{chat.model}", "url": provider.openai_url}
    settings = {"search": {"embedder": "none"}, "memory": {"worker": False}, "model": model}
    options, provider.model = {"user": chat.user, "session": "s", "dialect": chat.dialect}, _update
    with cerne.Engine(":memory:", settings=settings) as engine:
        for gap, body, reply in calls_of(chat):
            alone.now = provider.now = provider.now + gap
            alone.respond(chat.dialect, body)
            turn = engine.prepare(body, now=datetime.fromtimestamp(provider.now, UTC), serve_tools=True, **options)
            turn.record(provider.script(reply).respond(chat.dialect, turn.request))
            bills.own.append(own := own + cost_of(alone.requests[-1]))
            bills.calls.append(calls := calls + cost_of(provider.requests[-1]))
            made = len(provider.requests)
            engine.memory.work(once=True)
            updates += sum(cost_of(each) + OUTPUT_PRICE * count(_update(each)) for each in provider.requests[made:])
            bills.updates.append(updates)
    return bills


CHATS = {
    "Short": Chat(turns=3, looked_up=100),
    "Long": Chat(turns=80, looked_up=400),
    "Long, over months": Chat(turns=80, looked_up=400, gaps=(40, 40, 40, 40, 5 * DAY)),
    "Wordy": Chat(turns=30, answered=1000),
    "Wordy, with no user": Chat(turns=30, answered=1000, user=None),
    "Windowed": Chat(turns=80, looked_up=400, window=5),
    "Windowed, over months": Chat(turns=80, looked_up=400, window=5, gaps=(40, 40, 40, 40, 5 * DAY)),
}
MODELS = ({"model": "gpt-5.6"}, {"model": "claude-sonnet-4-6", "marks": "automatic"}, {"model": "claude-sonnet-4-6"})


def main():
    print("% of the client's own bill, and the updates' part | GPT-5.6 | Claude, marked | Claude, unmarked")
    for name, chat in CHATS.items():
        cells = []
        for model in MODELS:
            with FakeProvider().serving() as provider:
                bills = play(replace(chat, **model), provider)
            calls, updates = (100 * side[-1] / bills.own[-1] for side in (bills.calls, bills.updates))
            cells.append(f"{calls + updates:.0f} ({updates:.0f})")
        print(" | ".join([name, *cells]), flush=True)


if __name__ == "__main__":
    main()
