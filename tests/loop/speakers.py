"""The official SDKs, used as an agent uses them: each reply is appended to the history as it came."""

import json
from dataclasses import dataclass

from anthropic import Anthropic, AsyncAnthropic
from anthropic import APIError as AnthropicError
from google import genai
from openai import APIError as OpenAIError
from openai import AsyncOpenAI, LengthFinishReasonError, OpenAI

import cerne
from cerne.dialects import DIALECTS
from tests.fake_provider import ToolCall

MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-opus-5-5", "gemini": "gemini-3-flash-preview"}
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": f"/v1beta/models/{MODELS['gemini']}:generateContent",
}
API_ERRORS = (OpenAIError, AnthropicError, genai.errors.APIError)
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
    if dialect == "gemini":
        return _googles_client(url, **options)
    if dialect == "anthropic":
        return (AsyncAnthropic if is_async else Anthropic)(base_url=url, **options)
    return (AsyncOpenAI if is_async else OpenAI)(base_url=f"{url}/v1", **options)


def _googles_client(url, api_key, max_retries, default_headers=None, http_client=None, timeout=None):
    """One client is both sync and async."""
    retries = {"attempts": max_retries + 1, "initial_delay": 0.001, "jitter": 0.001}
    options = {"base_url": url, "headers": default_headers, "httpx_client": http_client, "retry_options": retries}
    return genai.Client(api_key=api_key, http_options={**options, "timeout": timeout and timeout * 1000})


def items_for(dialect, history):
    """Plain messages are written the same way in the other dialects."""
    if dialect != "gemini":
        return history
    roles = {"user": "user", "assistant": "model"}
    return [
        each if "parts" in each else {"role": roles[each["role"]], "parts": [{"text": each["content"]}]}
        for each in history
    ]


def post_for(dialect, body, stream):
    """The arguments of an HTTP request that asks for a stream, or for none."""
    if dialect != "gemini":
        return {"url": PATHS[dialect], "json": {**body, "stream": True} if stream else body}
    streamed = PATHS[dialect].replace(":generateContent", ":streamGenerateContent?alt=sse")
    return {"url": streamed if stream else PATHS[dialect], "json": body}


def body_for(dialect, history, *, tools=True):
    history = [{"role": "user", "content": history}] if isinstance(history, str) else history
    body = {"model": MODELS[dialect], DIALECTS[dialect].history_key: items_for(dialect, history)}
    if tools:
        body = DIALECTS[dialect].with_tools(
            body, [DIALECTS[dialect].define(name, text, ORDER) for name, text in TOOLS.items()]
        )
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
        if self.dialect == "gemini":
            models, asked = self.client.models, self._of_google(options)
            return self._keep_chunks(
                list(models.generate_content_stream(**asked)) if self.stream else [models.generate_content(**asked)]
            )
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
        if self.dialect == "gemini":
            models, asked = self.client.aio.models, self._of_google(options)
            if not self.stream:
                return self._keep_chunks([await models.generate_content(**asked)])
            return self._keep_chunks([chunk async for chunk in await models.generate_content_stream(**asked)])
        resource, body = resource_of(self.client, self.dialect), self._body(options)
        if not self.stream:
            return self._keep(await resource.create(**body))
        async with resource.stream(**body) as stream:
            return self._keep(await self._final(stream))

    def _body(self, options):
        counted = {"stream_options": {"include_usage": True}} if self.stream and self.dialect == "chat" else {}
        return {**body_for(self.dialect, self.history, tools=self.tools), **counted, **options}

    def _of_google(self, options):
        body = self._body(options)
        return {"model": body.pop("model"), "contents": body.pop("contents"), "config": body}

    def _keep_chunks(self, chunks):
        """As the SDK's chats do, the history gets one content for each chunk."""
        plain = [chunk.model_dump(mode="json", by_alias=True, exclude_none=True) for chunk in chunks]
        contents = [each["candidates"][0]["content"] for each in plain]
        self.history += contents
        whole = {"role": "model", "parts": [part for content in contents for part in content["parts"]]}
        response = {**plain[-1], "candidates": [{**plain[-1]["candidates"][0], "content": whole}]}
        reply = DIALECTS["gemini"].reply(response)
        return Said(reply.text, list(reply.calls), response)

    def _final(self, stream):
        name = {"chat": "completion", "responses": "response", "anthropic": "message"}[self.dialect]
        return getattr(stream, f"get_final_{name}")()

    def _keep(self, result):
        response = json.loads(result.model_dump_json(exclude_none=True, warnings=False))
        reply = DIALECTS[self.dialect].reply(response)
        self.history += reply.items
        return Said(reply.text, list(reply.calls), response)
