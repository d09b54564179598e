"""One request to a chat model, in any dialect. Every failure is an UpstreamError."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cerne.background.loan import Loan
from cerne.config.sections import ModelSettings
from cerne.dialects import CHAT, dialect_named
from cerne.dialects.base import Dialect
from cerne.errors import InputError, UpstreamError
from cerne.lang.texts import say
from cerne.log.messages import Usage
from cerne.speech import mask_secrets
from cerne.text import tokens, wire
from cerne.text.values import clip

CAUSE_LENGTH = 160  # characters


class StatusError(UpstreamError):
    def __init__(self, model: str, status: int, retry_after: float = 0, cause: str = "") -> None:
        answered = say("The model {name} answered with status {status}", name=model, status=status)
        super().__init__("{answered}: {cause}" if cause else "{answered}.", answered=answered, cause=cause)
        self.status, self.retry_after = status, retry_after


class RefusedError(UpstreamError):
    """A filter, a refusal or a limit of size stopped this prompt, and would stop it again."""


class MalformedError(UpstreamError):
    """The model answered, but not in the form that was asked for."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    usage: Usage
    """As the provider reported it, or else by Cerne's count."""
    stopped_by: str = ""
    """The provider's stop reason, if it means that the answer was refused or cut short."""

    def json(self) -> Any:
        """The JSON object in the text, without the prose or fences that models put around it."""
        try:
            return wire.parse(self.text[self.text.find("{") : self.text.rfind("}") + 1])
        except InputError:
            raise MalformedError("The model did not answer with a JSON object.") from None


@dataclass(frozen=True, slots=True)
class ChatModel:
    route: Loan
    timeout: float

    @classmethod
    def configured(cls, settings: ModelSettings) -> "ChatModel":
        dialect, key = dialect_of(settings), os.environ.get(settings.key_env or "", "")
        route = Loan(dialect.url(settings.url), dialect.key_headers(key.encode()), dialect.name, settings.name)
        return cls(route, settings.timeout)

    @property
    def name(self) -> str:
        return self.route.model

    def ask(self, system: str, prompt: str) -> Answer:
        return self.send(self.body(system, prompt))

    def body(self, system: str, prompt: str, schema: wire.Json | None = None) -> wire.Json:
        return dialect_named(self.route.dialect).asking(system, prompt, schema)

    def send(self, body: wire.Json) -> Answer:
        dialect, response = dialect_named(self.route.dialect), self.post(body)
        try:
            text, usage = dialect.reply(response).speech, dialect.usage(response)
            stopped_by = dialect.stopped_early(response)
        except (InputError, LookupError, TypeError, AttributeError):
            raise UpstreamError("The model {name} answered in an unexpected shape.", name=self.name) from None
        usage = usage if usage.input else Usage(tokens.count(wire.text(body)), tokens.count(text))
        return Answer(text, usage, stopped_by)

    def post(self, body: wire.Json) -> Any:
        """Send a body in the endpoint's own dialect, and return its reply."""
        import httpx2

        headers = [*self.route.headers, (b"content-type", b"application/json")]
        dialect = dialect_named(self.route.dialect)
        url, body = dialect.addressed(self.route.url, {**self.route.options, **body, "model": self.name})
        try:
            post = self.route.post or httpx2.post
            response = post(url, content=wire.dump(body), headers=headers, timeout=self.timeout)
            if response.status_code >= 400:
                wait = _seconds(response.headers.get("retry-after", ""))
                raise StatusError(self.name, response.status_code, wait, _cause_in(response.content))
            return wire.parse(response.content)
        except (httpx2.HTTPError, httpx2.InvalidURL, InputError) as error:
            raise UpstreamError("The model {name} failed: {kind}.", name=self.name, kind=type(error).__name__) from None


def dialect_of(settings: ModelSettings) -> Dialect:
    return CHAT if settings.api == "openai" else dialect_named(settings.api)


def _seconds(header: str) -> float:
    with suppress(ValueError):
        return max(0, float(header))
    return 0


def _cause_in(error: bytes) -> str:
    """Only the provider's own sentence: other fields may echo the request."""
    with suppress(InputError, LookupError, TypeError):
        return mask_secrets(clip(str(wire.parse(error)["error"]["message"]), CAUSE_LENGTH))
    return ""
