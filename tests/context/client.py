"""A client that talks to the strict fake provider through `prepare`, in any dialect."""

import copy
import json
from datetime import UTC, datetime, timedelta

from tests.fake_provider import FakeProvider, Reply, ToolCall

MODELS = {"chat": "gpt-4.1", "responses": "gpt-5", "anthropic": "claude-opus-5-5", "gemini": "gemini-3-flash-preview"}
SYSTEM = "You are the shop's assistant. Answer briefly, and never invent a price."
TOOLS = ("get_order", "list_products", "reset_password", "refund_order", "read_file", "bash")
START = datetime(2026, 3, 2, 12, tzinfo=UTC)
WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heron",
    "inlet",
    "juniper",
    "kelp",
    "lagoon",
    "meadow",
    "nectar",
    "orchid",
    "pebble",
]


def filler(number, words=60):
    return " ".join(WORDS[(number * 7 + at * (number % 5 + 1)) % len(WORDS)] for at in range(words)) + f" ({number})."


def chat(*messages, **fields):
    """A Chat body. Strings alternate between the user and the assistant."""
    made = []
    for message in messages:
        role = "assistant" if made and made[-1]["role"] in ("user", "tool") else "user"
        made.append({"role": role, "content": message} if isinstance(message, str) else message)
    return {"model": "gpt-4.1", "messages": made, **fields}


def calling(id, name, /, **arguments):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content if isinstance(content, str) else json.dumps(content)}


def text_of(body):
    return json.dumps(body.get("messages") or body.get("input") or body.get("contents"), ensure_ascii=False)


def definition(dialect, name, description=""):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    described = {"name": name, "description": description or name.replace("_", " ")}
    if dialect == "anthropic":
        return {**described, "input_schema": schema}
    function = {**described, "parameters": schema}
    if dialect == "gemini":
        return function
    return {"type": "function", **(function if dialect == "responses" else {"function": function})}


class Client:
    def __init__(self, engine, dialect="chat", *, window=None, records=True, model=None, tools=TOOLS, **options):
        self.engine, self.dialect, self.window, self.records = engine, dialect, window, records
        self.options = {"session": "s", **options}
        self.model, self.system = model or MODELS[dialect], SYSTEM
        self.tools = [definition(dialect, tool) if isinstance(tool, str) else tool for tool in tools]
        self.provider, self.now = FakeProvider(), START
        self.history, self.turns = [], []

    @property
    def turn(self):
        return self.turns[-1]

    @property
    def seen(self):
        """All that the model could read on the last call."""
        return self.provider.requests[-1].text

    @property
    def epochs(self):
        return [turn.report.epoch_reason for turn in self.turns if turn.report.epoch_reason]

    def asking(self, content):
        """A user's message, from a text or from this dialect's own parts."""
        if self.dialect != "gemini":
            return {"role": "user", "content": content}
        return {"role": "user", "parts": [{"text": content}] if isinstance(content, str) else content}

    def say(self, text, reply="Noted.", steps=()):
        """Each step is a list of parallel calls, as (name, arguments, result)."""
        self.history.append(self.asking(text))
        for step in steps:
            calls = [
                ToolCall(name, arguments, f"call_{len(self.turns)}_{at}")
                for at, (name, arguments, _) in enumerate(step)
            ]
            self.call(Reply(calls=calls))
            outputs = [output if isinstance(output, str) else json.dumps(output) for *_, output in step]
            self.history += self._results(calls, outputs)
        return self.call(*reply) if isinstance(reply, list) else self.call(reply)

    def use(self, text, name, arguments, output, reply="Done."):
        return self.say(text, reply, [[(name, arguments, output)]])

    def chatter(self, turns, words=60):
        for _ in range(turns):
            number = len(self.turns)
            self.say(f"What about {filler(number, words // 3)}?", filler(number + 1, words))

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.provider.now += seconds

    def body(self):
        history = self.history[-self.window :] if self.window else self.history
        body = {"model": self.model, **({"tools": self.tools} if self.tools else {})}
        if self.dialect == "chat":
            return {**body, "messages": [{"role": "system", "content": self.system}, *history]}
        if self.dialect == "responses":
            return {**body, "instructions": self.system, "input": history}
        if self.dialect == "gemini":
            body |= {"tools": [{"functionDeclarations": self.tools}]} if self.tools else {}
            return {**body, "systemInstruction": {"parts": [{"text": self.system}]}, "contents": history}
        return {**body, "system": self.system, "max_tokens": 1000, "messages": history}

    def call(self, *replies):
        self.wait(5)
        body = copy.deepcopy(self.body())
        turn = self.engine.prepare(body, now=self.now, **self.options)
        assert body == self.body(), "the caller's dict was changed"
        self.provider.script(*replies)
        for _ in replies[1:]:
            self.turns.append(turn)
            turn = turn.follow(self.provider.respond(self.dialect, turn.request))
        self.turns.append(turn)
        response = self.provider.respond(self.dialect, turn.request)
        if self.records:
            turn.record(response)
        self.history += self._replayed(response)
        return turn

    def _replayed(self, response):
        if self.dialect == "gemini":
            return [response["candidates"][0]["content"]]
        if self.dialect == "chat":
            return [
                {key: value for key, value in response["choices"][0]["message"].items() if value or key == "content"}
            ]
        return (
            response["output"]
            if self.dialect == "responses"
            else [{"role": "assistant", "content": response["content"]}]
        )

    def _results(self, calls, outputs):
        if self.dialect == "gemini":
            results = [
                {"name": call.name, "response": {"result": output}} for call, output in zip(calls, outputs, strict=True)
            ]
            return [{"role": "user", "parts": [{"functionResponse": each} for each in results]}]
        pairs = [(call.id, output) for call, output in zip(calls, outputs, strict=True)]
        if self.dialect == "chat":
            return [result(id, output) for id, output in pairs]
        if self.dialect == "responses":
            return [{"type": "function_call_output", "call_id": id, "output": output} for id, output in pairs]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": output} for id, output in pairs]
        return [{"role": "user", "content": blocks}]

    def logged(self):
        (conversation,) = self.engine.log.conversations()
        return [message for _, message in self.engine.log.messages(conversation.id)]


def digest_of(turn):
    return next((item.sent for item in turn.report.items if item.label == "digest"), "")
