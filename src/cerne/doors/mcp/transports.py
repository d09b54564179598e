"""Serving the tools over stdio, or over streamable HTTP behind the server's Host, Origin and key rules."""

from collections.abc import Callable

from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.doors.http.access import header_map, identify
from cerne.doors.http.errors import Refusal, error_response
from cerne.doors.http.guard import Guard
from cerne.doors.http.keys import Access
from cerne.doors.http.running import serve_app
from cerne.doors.mcp.tools import Guest, create_server
from cerne.errors import InputError

DRAIN_SECONDS = 5  # a client may hold a stream open for ever
_GUEST = "cerne.guest"


def run_stdio(operator: Guest) -> None:
    create_server(lambda _: operator, memory=bool(operator.named_user)).run("stdio")


def run_http(operator: Guest, *, host: str, port: int, on_ready: Callable[[str], object]) -> None:
    serve_app(
        create_app(operator),
        operator.engine,
        host=host,
        port=port,
        drain_seconds=DRAIN_SECONDS,
        on_ready=lambda url: on_ready(f"{url}/mcp"),
    )


def create_app(operator: Guest) -> ASGIApp:
    """It keeps no sessions, so any replica can take any call. The guard replaces the SDK's own Host check."""
    app = create_server(_admitted, memory=True).streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    access = Access(operator.engine)
    return Guard(_Admission(app, access, operator), operator.engine.settings.server, access)


class _Admission:
    def __init__(self, app: ASGIApp, access: Access, operator: Guest) -> None:
        self._app, self._access, self._operator = app, access, operator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope[_GUEST] = self._guest(scope)
            except (Refusal, InputError) as error:
                return await error_response(scope, error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _guest(self, scope: Scope) -> Guest:
        """What the operator fixed wins over what the client says."""
        headers, fixed = header_map(scope["headers"]), self._operator
        admitted, caller = self._access.admit(headers, "call"), identify(headers)
        if fixed.named_user and caller.user not in (None, fixed.named_user):
            raise Refusal(403, "This server was started for another user.")
        within = {**(caller.scope or {}), **(fixed.scope or {})}
        return Guest(admitted.engine, fixed.named_user or caller.user, within, admitted.key)


def _admitted(context: Context) -> Guest:
    request = context.request_context.request
    assert request is not None
    guest: Guest = request.scope[_GUEST]
    return guest
