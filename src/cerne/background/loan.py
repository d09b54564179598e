"""A call's own way to its model, lent to the background work. It lives in memory and is never stored."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from cerne.dialects import GEMINI
from cerne.dialects.gemini import KEY_HEADER
from cerne.errors import InputError

_OF_ONE_REQUEST = (b"content-", b"accept", b"host", b"transfer-encoding", b"idempotency-key", b"x-client-request-id")
# The fields of a body that say where its words may go, who keeps them, and on whose behalf they are sent.
_PRIVACY_OPTIONS = ("provider", "providerOptions", "inference_geo", "no-log", "prompt_cache_retention")
_PRIVACY_OPTIONS_OF_USER = ("user", "safety_identifier")
_KEY = re.compile(rb"[!-~]*")
_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/?]+")  # on Azure the URL names the model


@dataclass(frozen=True, slots=True)
class Loan:
    url: str = field(repr=False)
    """Of the model's route, with its query, which may hold a key."""
    headers: tuple[tuple[bytes, bytes], ...] = field(repr=False)
    dialect: str
    model: str = ""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    post: Callable[..., Any] | None = field(default=None, repr=False, compare=False)
    """That of a wrapped client with a proxy, which the user's words must not go around."""

    def for_call(self, body: Mapping[str, Any], model: str | None) -> "Loan":
        """With the call's privacy options, and its model unless another is named."""
        options = {key: body[key] for key in (*_PRIVACY_OPTIONS, *_PRIVACY_OPTIONS_OF_USER) if key in body}
        if body.get("store") is False:
            options["store"] = False
        url = _DEPLOYMENT.sub(quote(model, safe=""), self.url) if model else self.url
        return replace(self, url=url, model=model or str(body.get("model", "")), options=options)

    def for_anyone(self) -> "Loan":
        """For work that is no user's own."""
        return replace(self, options={key: v for key, v in self.options.items() if key not in _PRIVACY_OPTIONS_OF_USER})

    def with_headers_of(self, other: "Loan") -> "Loan":
        return replace(self, headers=other.headers)

    def is_rotated_in(self, newer: "Loan") -> bool:
        """Whether the two differ in their headers alone, as the same application's calls do after a new key."""
        return newer.headers != self.headers and self.for_anyone().with_headers_of(newer) == newer


def loan_of(url: object, headers: Iterable[tuple[bytes, bytes]], dialect: str) -> Loan | None:
    """None for a subscription's login, which may serve only its own client's requests."""
    kept = tuple((name, value) for name, value in headers if not name.lower().startswith(_OF_ONE_REQUEST))
    if any(_is_subscription(name.lower(), value) for name, value in kept):
        return None
    if dialect != GEMINI.name:
        return Loan(str(url), kept, dialect)
    path, _, query = str(url).partition("?")
    query, keyed = key_from(query)
    plain, _ = GEMINI.addressed(f"{path}?{query}", {"model": "-"})  # the same route, whatever the call's model
    return Loan(plain, (*kept, *keyed), dialect)


def key_from(query: str) -> tuple[str, list[tuple[bytes, bytes]]]:
    """The query without Gemini's `key`, and the header that says the same. HTTP libraries log URLs."""
    pairs = query.split("&")
    keys = [unquote_to_bytes(pair[4:]).strip() for pair in pairs if pair.startswith("key=")]
    if not all(_KEY.fullmatch(key) for key in keys):
        raise InputError("The key in the query holds a character that no key has.")
    return "&".join(pair for pair in pairs if not pair.startswith("key=")), [(KEY_HEADER, key) for key in keys if key]


def _is_subscription(name: bytes, value: bytes) -> bool:
    if name in (b"chatgpt-account-id", b"copilot-integration-id"):
        return True
    return b"sk-ant-oat" in value or (name == b"anthropic-beta" and b"oauth-" in value)
