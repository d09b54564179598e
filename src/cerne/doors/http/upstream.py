"""The provider behind the proxy. The operator names it, and nothing in a request can change it."""

import re
from collections.abc import Callable
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import httpx2
from starlette.types import Scope

from cerne.doors.http.access import CREDENTIAL_HEADERS
from cerne.doors.http.errors import speaks_anthropic, speaks_gemini
from cerne.errors import ConfigError, InputError
from cerne.loop.steps import Headers

CONNECT_SECONDS = 15
KEEP_ALIVE_SECONDS = 50  # long enough to spare most turns of a chat a TLS handshake
HOP_BY_HOP = frozenset(
    b"connection keep-alive te trailer transfer-encoding upgrade proxy-authorization proxy-connection".split()
)
# Cookies are shared between the ports of a host, so a browser would hand over those of other local servers.
_NOT_FORWARDED = HOP_BY_HOP | {b"host", b"content-length", b"expect", b"cookie"}
_CREDENTIALS = {name.encode() for name in CREDENTIAL_HEADERS}
_MODEL_ROUTES = ("/chat/completions", "/responses", "/messages")


class Upstream:
    def __init__(self, base_url: str, timeout: float, is_cerne_key: Callable[[str], bool]) -> None:
        self._base = parse_base_url(base_url)
        self._is_cerne_key = is_cerne_key
        self._timeout = httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)).as_dict()
        # A bare transport keeps no cookies, follows no redirects and logs no URLs.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=KEEP_ALIVE_SECONDS)
        self._transport = httpx2.AsyncHTTPTransport(limits=limits, proxy=_proxy_to(self._base))

    def url_for(self, scope: Scope) -> httpx2.URL:
        """Where the client would have sent this. OpenAI's base URLs include the `/v1`, and the others' do not."""
        path: bytes = scope["raw_path"].partition(b"?")[0]
        if not path.startswith(b"/") or ".." in unquote(scope["path"]).replace("\\", "/").replace(";", "/").split("/"):
            raise InputError("The path may not leave the upstream's base URL.")
        prefix = self._base.raw_path.partition(b"?")[0].rstrip(b"/")
        if speaks_anthropic(scope):
            prefix = prefix.removesuffix(b"/v1")
        elif speaks_gemini(scope):  # also where the upstream is given as Gemini's compatible endpoint
            prefix = re.sub(rb"/v1(?:alpha|beta)?(?:/openai)?$", b"", prefix)
        elif path.startswith(b"/openai/"):  # Azure's clients are given the bare endpoint
            prefix = prefix.removesuffix(b"/v1").removesuffix(b"/openai")
        elif prefix and path.startswith(b"/v1/"):
            path = path.removeprefix(b"/v1")
        query = b"&".join(filter(None, [self._base.query, scope["query_string"]]))
        try:
            return self._base.copy_with(raw_path=prefix + path + (query and b"?" + query))
        except (httpx2.InvalidURL, UnicodeError):
            raise InputError("The path is not valid in a URL.") from None

    def headers_for(self, scope: Scope) -> Headers:
        """The client's own, less those of this hop and anything that is Cerne's."""
        return [
            (name, value)
            for name, value in scope["headers"]
            if name not in _NOT_FORWARDED
            and not name.startswith(b"x-cerne-")
            and not (name in _CREDENTIALS and self._is_cerne_key(value.decode(errors="replace").strip()))
        ]

    async def send(self, method: str, url: httpx2.URL, headers: Headers, body: bytes) -> httpx2.Response:
        request = httpx2.Request(method, url, headers=headers, content=body, extensions={"timeout": self._timeout})
        return await self._transport.handle_async_request(request)

    async def aclose(self) -> None:
        await self._transport.aclose()


def parse_base_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError("The upstream must be an http or https URL, like https://api.openai.com/v1.")
    if url.userinfo:
        raise ConfigError("The upstream's URL cannot hold credentials. Clients send their own.")
    if route := next((route for route in _MODEL_ROUTES if url.path.rstrip("/").endswith(route)), None):
        raise ConfigError(f"The upstream is a base URL: leave out its {route}.")
    return url


def _proxy_to(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
