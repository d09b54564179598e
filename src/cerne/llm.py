"""A configured chat model, for summaries, fact extraction and judging. Cerne works without one."""

import os
from dataclasses import dataclass
from typing import Any

from cerne import wire
from cerne.config.base import ModelSettings
from cerne.errors import InputError, UpstreamError


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0

    def json(self) -> Any:
        """The JSON object in the text, without the prose or fences that models put around it."""
        try:
            return wire.parse(self.text[self.text.find("{") : self.text.rfind("}") + 1])
        except InputError:
            raise UpstreamError("The model did not answer with a JSON object.") from None


class ChatModel:
    """Any OpenAI- or Anthropic-compatible endpoint. Every failure is an UpstreamError."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    def ask(self, system: str, prompt: str) -> Answer:
        question = {"role": "user", "content": prompt}
        try:
            if self.settings.api == "anthropic":
                reply = self.post({"system": system, "messages": [question], "max_tokens": 4096})
                text = "".join(part.get("text", "") for part in reply["content"])
            else:
                reply = self.post({"messages": [{"role": "system", "content": system}, question]})
                text = reply["choices"][0]["message"]["content"] or ""
            usage = reply.get("usage") or {}
            read = usage.get("input_tokens") or usage.get("prompt_tokens") or 0
            written = usage.get("output_tokens") or usage.get("completion_tokens") or 0
            if text.strip():
                return Answer(text, read, written)
        except (LookupError, TypeError, AttributeError):
            raise UpstreamError(f"The model {self.settings.name} answered in an unexpected shape.") from None
        raise UpstreamError(f"The model {self.settings.name} answered with nothing.")

    def post(self, body: wire.Json) -> Any:
        """Send a body in the endpoint's own dialect, and return its reply."""
        import httpx2

        name = self.settings.name
        url, headers = self._route()
        try:
            response = httpx2.post(
                url, content=wire.dump({**body, "model": name}), headers=headers, timeout=self.settings.timeout
            )
            if response.status_code >= 400:
                raise UpstreamError(f"The model {name} answered with status {response.status_code}.")
            return wire.parse(response.content)
        except (httpx2.HTTPError, httpx2.InvalidURL, InputError) as error:
            raise UpstreamError(f"The model {name} failed: {type(error).__name__}.") from None

    def _route(self) -> tuple[str, dict[str, str]]:
        base, key = self.settings.url.rstrip("/"), os.environ.get(self.settings.key_env or "", "")
        headers = {"content-type": "application/json"}
        if self.settings.api == "anthropic":
            headers |= {"x-api-key": key, "anthropic-version": "2023-06-01"}
            return f"{base.removesuffix('/v1')}/v1/messages", headers
        return f"{base}/chat/completions", headers | ({"authorization": f"Bearer {key}"} if key else {})
