"""The tools of the servers in `.mcp.json`. Their clients run in another thread, so Ctrl-C stays with the agent."""

from __future__ import annotations

import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, TextIO

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import BaseModel, ValidationError

from cerne.errors import ConfigError, InputError, UpstreamError
from cerne.text import files, wire
from cerne.text.wire import Json

MAX_BYTES = 1_000_000
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")
# A string is matched too, so that the slashes and commas inside one are left alone.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


class ServerEntry(BaseModel, coerce_numbers_to_str=True):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False

    def expanded(self) -> Self:
        texts = {name: _expanded(getattr(self, name)) for name in ("command", "url")}
        tables = {
            name: {key: _expanded(text) for key, text in getattr(self, name).items()} for name in ("env", "headers")
        }
        return self.model_copy(update={**texts, **tables, "args": list(map(_expanded, self.args))})


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    launch: ServerEntry
    shown: str
    """All that decides what runs, with its variables unexpanded, since they hold secrets."""


def read_servers(path: Path) -> tuple[list[Server], list[str]]:
    """The servers, and a message for each one that is skipped."""
    text = files.read_text(path, MAX_BYTES)
    for noise in (_COMMENT, _TRAILING_COMMA):
        text = noise.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        document = wire.parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    listed = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise InputError(f'{path}: it must hold an object named "mcpServers".')
    servers, problems = [], []
    for name, entry in listed.items():
        try:
            servers.append(_server(name, entry))
        except InputError as error:
            problems.append(f"{path}: the server '{name}' is skipped. {error}")
    return [server for server in servers if not server.launch.disabled], problems


def _server(name: str, entry: object) -> Server:
    try:
        launch = ServerEntry.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, problem['loc'])) or 'Its entry'}: {problem['msg']}.") from None
    if bool(launch.command) == bool(launch.url):
        raise InputError("It needs a command or a url, and not both.")
    shown = wire.text(launch.model_dump(exclude_defaults=True))
    return Server(name, launch if launch.disabled else launch.expanded(), shown)


def _expanded(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name not in os.environ and default is None:
            raise InputError(f"The environment variable {name} is not set.")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)


if TYPE_CHECKING:  # a chat with no servers works without the extra
    from mcp import Client, types

    _Connected = tuple[Client, list[types.Tool]]

START_SECONDS = 60
MAX_NAME = 64
MAX_TOOLS = 5000
STDERR_SHOWN = 400


@dataclass(frozen=True, slots=True)
class ServerTool:
    client: Client
    described: types.Tool


class Toolbox:
    def __init__(self, portal: BlockingPortal, stack: ExitStack, timeout: float) -> None:
        self._portal, self._stack, self._timeout = portal, stack, timeout
        self.tools: dict[str, ServerTool] = {}
        """By the name that the model sees."""

    def connect(self, server: Server) -> int:
        """Returns how many tools it has."""
        if find_spec("mcp") is None:
            raise ConfigError.missing_extra("mcp", f"The server '{server.name}'")
        ready: Future[_Connected] = Future()
        stderr = self._stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        held = self._portal.start_task_soon(_hold, server.launch, stderr, ready)
        self._stack.callback(held.cancel)
        try:
            client, tools = ready.result(START_SECONDS)
        except Exception as error:  # noqa: BLE001 - a server can fail in any way, and the chat goes on
            held.cancel()
            stderr.seek(0)
            cause, said = _cause(error, START_SECONDS), stderr.read()[-STDERR_SHOWN:].strip()
            raise UpstreamError(f"The server '{server.name}' did not start: {cause}\n{said}".strip()) from None
        for tool in tools:
            self.tools[self._name_for(f"{server.name}__{tool.name}")] = ServerTool(client, tool)
        return len(tools)

    def call(self, name: str, arguments: Json) -> str:
        tool = self.tools[name]
        running = self._portal.start_task_soon(tool.client.call_tool, tool.described.name, arguments)
        try:
            result = running.result(self._timeout)
        except Exception as error:  # noqa: BLE001 - the model is told, and the chat goes on
            raise UpstreamError(f"The tool failed: {_cause(error, self._timeout)}") from None
        finally:
            running.cancel()
        structured = "" if result.structured_content is None else wire.text(result.structured_content)
        text = "\n".join(map(_text_of, result.content)).strip() or structured or "(no output)"
        if result.is_error:
            raise UpstreamError(f"The tool failed: {text}")
        return text

    def _name_for(self, wanted: str) -> str:
        """Providers take few characters in a name, and not many of them."""
        name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
        if len(name) <= MAX_NAME and name not in self.tools:
            return name
        return f"{name[: MAX_NAME - 9]}_{zlib.crc32(wire.dump(wanted)):08x}"


@contextmanager
def open_toolbox(timeout: float) -> Iterator[Toolbox]:
    """Leaving it stops the servers."""
    with start_blocking_portal() as portal, ExitStack() as stack:
        yield Toolbox(portal, stack, timeout)


async def _hold(launch: ServerEntry, stderr: TextIO, ready: Future[_Connected]) -> None:
    """A client must be opened and closed by one task."""
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    try:
        async with AsyncExitStack() as stack:
            if launch.url:
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=launch.headers, timeout=None))
                transport = streamable_http_client(launch.url, http_client=http)
            else:
                process = StdioServerParameters(command=launch.command, args=launch.args, env=launch.env)
                transport = stdio_client(process, errlog=stderr)
            client = await stack.enter_async_context(Client(transport))
            ready.set_result((client, await _tools_of(client)))
            await anyio.sleep_forever()
    except Exception as error:  # noqa: BLE001 - once it is ready, a broken connection shows in the next call
        if not ready.done():
            ready.set_exception(error)


async def _tools_of(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) < MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _text_of(part: types.ContentBlock) -> str:
    from mcp import types

    match part:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return str(uri)
    return f"[{part.type} content was left out: this chat passes on text only]"


def _cause(error: BaseException, seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it gave no answer in {seconds:g} s."
    # An HTTP error's text can quote a URL or a header that holds a secret.
    return type(error).__name__ if isinstance(error, httpx2.HTTPError) else str(error) or type(error).__name__
