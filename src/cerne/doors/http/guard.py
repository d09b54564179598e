"""What every request passes first: no web page may reach this server, and no body may pass its limit."""

import gzip
import io
import ipaddress
import sys
import zlib
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cerne.config.sections import ServerSettings
from cerne.doors.http.access import HeaderMap, header_map
from cerne.doors.http.errors import Refusal, error_response
from cerne.doors.http.keys import Access
from cerne.lang.texts import say


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings, access: Access) -> None:
        self._app = app
        self._access = access
        self._hosts = {_host_in(f"//{name}") for name in settings.allowed_hosts} - {""}
        self._limit = settings.max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        await self._access.refresh()
        headers = header_map(scope["headers"])
        try:
            if scope["type"] == "websocket" or headers.get("upgrade", "").lower() == "websocket":
                # On this status Codex turns to HTTP at once. On any other it tries again.
                raise Refusal(426, "WebSockets are not proxied. Use HTTP.")
            self._check_host(headers)
            self._check_origin(headers, scope)
            length = headers.get("content-length", "")
            self._check_size(int(length[:20]) if length.isdecimal() else 0)
        except Refusal as refusal:
            return await error_response(scope, refusal)(scope, receive, send)
        return await self._app(scope, self._limited(receive), send)

    def _check_host(self, headers: HeaderMap) -> None:
        """A page can point its own name at loopback, and is then its own origin. It cannot know a key."""
        host = _host_in(f"//{headers.get('host', '')}")
        if not (self._access.has_keys or host in self._hosts or is_loopback(host)):
            raise Refusal(403, "This server has no keys, so it answers only to loopback and to server.allowed_hosts.")

    def _check_origin(self, headers: HeaderMap, scope: Scope) -> None:
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site == "same-origin":
            return
        if origin is not None:
            allowed = origin.partition("://")[2] == headers.get("host") or (
                site is None and _host_in(origin) in self._hosts
            )
        else:
            follows_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
            allowed = site in (None, "none") or (follows_link and scope["path"].startswith("/ui"))
        if not allowed:
            raise Refusal(403, "Requests from other web pages are refused.")

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise Refusal(
                413, say("The body is larger than {limit:,} bytes (server.max_body_bytes).", limit=self._limit)
            )

    def _limited(self, receive: Receive) -> Receive:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return limited


def is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE = 1 << 20


def decompressed(raw: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in ("gzip", "x-gzip", "zstd"):
        raise Refusal(
            415, say("A body may be compressed with gzip or zstd, not {encoding}.", encoding=repr(encoding[:40]))
        )
    plain = bytearray()
    try:
        with _reader(raw, encoding) as reader:
            while len(plain) <= limit and (piece := reader.read(PIECE)):
                plain += piece
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Refusal(400, say("The body is not valid {encoding}: {error}", encoding=encoding, error=error)) from None
    if len(plain) > limit:
        raise Refusal(
            413, say("Decompressed, the body is larger than {limit:,} bytes (server.max_body_bytes).", limit=limit)
        )
    return bytes(plain)


def _reader(raw: bytes, encoding: str) -> gzip.GzipFile | zstd.ZstdFile:
    if encoding == "zstd":
        return zstd.ZstdFile(io.BytesIO(raw))
    return gzip.GzipFile(fileobj=io.BytesIO(raw))
