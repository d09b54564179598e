"""One request to a chat model, in any dialect. Every failure is an UpstreamError."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cerne import tokens, wire
from cerne.config.base import ModelSettings
from cerne.dialects import ANTHROPIC, CHAT, RESPONSES, dialect_named
from cerne.errors import InputError, UpstreamError
from cerne.loan import Loan
from cerne.log.messages import Usage

MAX_REPLY_TOKENS = 8000  # only Anthropic's API demands a limit


class StatusError(UpstreamError):
    def __init__(self, model: str, status: int, retry_after: float = 0) -> None:
        super().__init__(f"The model {model} answered with status {status}.")
        self.status, self.retry_after = status, retry_after


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    usage: Usage
    """As the provider reported it, or else by Cerne's count."""

    def json(self) -> Any:
        """The JSON object in the text, without the prose or fences that models put around it."""
        try:
            return wire.parse(self.text[self.text.find("{") : self.text.rfind("}") + 1])
        except InputError:
            raise UpstreamError("The model did not answer with a JSON object.") from None


@dataclass(frozen=True, slots=True)
class ChatModel:
    route: Loan
    timeout: float

    @classmethod
    def configured(cls, settings: ModelSettings) -> "ChatModel":
        base, key = settings.url.rstrip("/"), os.environ.get(settings.key_env or "", "").encode()
        if settings.api == "anthropic":
            headers = ((b"x-api-key", key), (b"anthropic-version", b"2023-06-01"))
            route = Loan(f"{base.removesuffix('/v1')}/v1/messages", headers, ANTHROPIC.name, settings.name)
        else:
            bearer = ((b"authorization", b"Bearer " + key),) if key else ()
            route = Loan(f"{base}/chat/completions", bearer, CHAT.name, settings.name)
        return cls(route, settings.timeout)

    @property
    def name(self) -> str:
        return self.route.model

    def ask(self, system: str, prompt: str) -> Answer:
        return self.send(self.body(system, prompt))

    def body(self, system: str, prompt: str) -> wire.Json:
        question = {"role": "user", "content": prompt}
        if self.route.dialect == ANTHROPIC.name:
            return {"system": system, "messages": [question], "max_tokens": MAX_REPLY_TOKENS}
        if self.route.dialect == RESPONSES.name:
            return {"instructions": system, "input": [question], "store": False}
        return {"messages": [{"role": "system", "content": system}, question]}

    def send(self, body: wire.Json) -> Answer:
        dialect, response = dialect_named(self.route.dialect), self.post(body)
        try:
            text, usage = dialect.reply(response).text, dialect.usage(response)
        except (InputError, LookupError, TypeError, AttributeError):
            raise UpstreamError(f"The model {self.name} answered in an unexpected shape.") from None
        return Answer(text, usage if usage.input else Usage(tokens.count(wire.text(body)), tokens.count(text)))

    def post(self, body: wire.Json) -> Any:
        """Send a body in the endpoint's own dialect, and return its reply."""
        import httpx2

        headers = [*self.route.headers, (b"content-type", b"application/json")]
        content = wire.dump({**body, "model": self.name})
        try:
            response = httpx2.post(self.route.url, content=content, headers=headers, timeout=self.timeout)
            if response.status_code >= 400:
                raise StatusError(self.name, response.status_code, _seconds(response.headers.get("retry-after", "")))
            return wire.parse(response.content)
        except (httpx2.HTTPError, httpx2.InvalidURL, InputError) as error:
            raise UpstreamError(f"The model {self.name} failed: {type(error).__name__}.") from None


def _seconds(header: str) -> float:
    with suppress(ValueError):
        return max(0, float(header))
    return 0
