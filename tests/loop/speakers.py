"""The official SDKs, used as an agent uses them: each reply is appended to the history as it came."""

import json
from dataclasses import dataclass

from anthropic import Anthropic, AsyncAnthropic
from openai import AsyncOpenAI, LengthFinishReasonError, OpenAI

import cerne
from cerne.dialects import DIALECTS
from tests.fake_provider import ToolCall

MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-opus-5-5"}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}}
TOOLS = {
    "get_order": "Look an order up.",
    **{f"export_{name}": f"Export the {name} as a spreadsheet. " * 20 for name in ("ledger", "stock", "payroll")},
}
SEARCH = ToolCall("cerne_search_tools", {"query": "export the ledger"})
LOOK_UP = ToolCall("get_order", {"id": 7})


def new_engine(folder, **settings):
    """One that defers every tool but `get_order`, so that a request with tools has Cerne's search among them."""
    tools = {"defer": "always", "core": ["get_order"], "preload": 0, "max_rounds": 2}
    return cerne.Engine(str(folder / "cerne.db"), settings={"search": {"embedder": "none"}, "tools": tools, **settings})


def client_for(dialect, url, *, is_async=False, **options):
    options = {"api_key": "provider-key", "max_retries": 0, **options}
    if dialect == "anthropic":
        return (AsyncAnthropic if is_async else Anthropic)(base_url=url, **options)
    return (AsyncOpenAI if is_async else OpenAI)(base_url=f"{url}/v1", **options)


def body_for(dialect, history, *, tools=True):
    history = [{"role": "user", "content": history}] if isinstance(history, str) else history
    body = {"model": MODELS[dialect], DIALECTS[dialect].history_key: history}
    if tools:
        body["tools"] = [DIALECTS[dialect].define(name, text, ORDER) for name, text in TOOLS.items()]
    return {**body, "max_tokens": 500} if dialect == "anthropic" else body


def resource_of(client, dialect):
    return client.chat.completions if dialect == "chat" else getattr(client, PATHS[dialect].removeprefix("/v1/"))


@dataclass
class Said:
    text: str
    calls: list
    response: dict


class Speaker:
    def __init__(self, dialect, client, *, stream=False, tools=True):
        self.dialect, self.client, self.stream, self.tools = dialect, client, stream, tools
        self.history = []

    def say(self, text, **options):
        self.history.append({"role": "user", "content": text})
        return self.ask(**options)

    def answer(self, said, text):
        wire = DIALECTS[self.dialect]
        self.history += wire.join([wire.result(call, text) for call in said.calls])
        return self.ask()

    def ask(self, **options):
        resource, body = resource_of(self.client, self.dialect), self._body(options)
        if not self.stream:
            return self._keep(resource.create(**body))
        with resource.stream(**body) as stream:
            try:
                return self._keep(self._final(stream))
            except LengthFinishReasonError as cut_short:
                return self._keep(cut_short.completion)

    async def say_async(self, text, **options):
        self.history.append({"role": "user", "content": text})
        resource, body = resource_of(self.client, self.dialect), self._body(options)
        if not self.stream:
            return self._keep(await resource.create(**body))
        async with resource.stream(**body) as stream:
            return self._keep(await self._final(stream))

    def _body(self, options):
        counted = {"stream_options": {"include_usage": True}} if self.stream and self.dialect == "chat" else {}
        return {**body_for(self.dialect, self.history, tools=self.tools), **counted, **options}

    def _final(self, stream):
        name = {"chat": "completion", "responses": "response", "anthropic": "message"}[self.dialect]
        return getattr(stream, f"get_final_{name}")()

    def _keep(self, result):
        response = json.loads(result.model_dump_json(exclude_none=True, warnings=False))
        reply = DIALECTS[self.dialect].reply(response)
        self.history += reply.items
        return Said(reply.text, list(reply.calls), response)
