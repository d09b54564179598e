"""A strict stand-in for OpenAI Chat and Responses, Anthropic Messages and Gemini. It shares no code with Cerne.

It refuses what the providers refuse, bills their caches, and answers from a script ("ok" when the script is empty).

In process:

    fake = FakeProvider()
    fake.script("Olá!", Reply(thinking="Hm.", calls=[ToolCall("get_order", {"id": 7})]))
    response = fake.respond("anthropic", body)       # or "chat", "responses", "gemini"; a 400 raises Refusal
    fake.requests[-1].bill                           # Bill(input, cache_read, cache_write)
    cost_of(fake.requests[-1])                       # that bill at the model's prices
    fake.now += 3600                                 # the caches expire

Over a socket, streaming or not. The `provider` fixture is a FakeProvider that is already serving:

    with FakeProvider().serving() as fake:
        OpenAI(base_url=fake.openai_url, api_key="k"), Anthropic(base_url=fake.url, api_key="k")
        fake.model = lambda request: f"I can call {request.tools}"      # answers when the script is empty
        fake.script(Reply("slow", delay=0.1), Reply(hang=True), Reply("cut short", die_after=2), Reply(status=429))
        fake.requests[-1].raw, .body, .headers, .text, .last_text, .response, .status, .hung_up

As a process: `python -m tests.fake_provider --port 8099`.

A model's name picks its rules: "claude-opus-5-5" thinks by default and binds its thinking to the prefix, "gpt-5" gives
reasoning items, "gpt-5.6" charges for cache writes, and "gemini", "deepseek", "mistral", "gemma" and "qwen" have the
quirks of those servers. On Responses, a ToolCall named "tool_search" is a client-side `tool_search_call`.
In Gemini's own protocol, "gemini-3" signs its replies, and later models give their calls ids. The path's model is put
in `.body`.
"""

from .cache import cost_of
from .provider import FakeProvider
from .script import Bill, Received, Refusal, Reply, ToolCall

__all__ = ["Bill", "FakeProvider", "Received", "Refusal", "Reply", "ToolCall", "cost_of"]
