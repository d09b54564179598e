"""`cerne chat`."""

import logging
import os
import secrets
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cerne.background.loan import loan_of
from cerne.config import Settings
from cerne.doors.cli import common
from cerne.errors import CerneError, ConfigError, NotFoundError

if TYPE_CHECKING:
    from cerne.doors.chat.model import Endpoint
    from cerne.doors.chat.screen import Screen
    from cerne.doors.chat.tools import Toolbox
    from cerne.engine import Engine

PROJECT_SERVERS = Path(".mcp.json")
SYSTEM = "You are an assistant in the user's terminal. Answer briefly, in plain text."
_PROVIDERS = {
    "OPENAI": "https://api.openai.com/v1",
    "ANTHROPIC": "https://api.anthropic.com",
    "GEMINI": "https://generativelanguage.googleapis.com",
}

app = common.new_app()


@app.command()
def chat(
    model: Annotated[str, typer.Option(envvar="CERNE_MODEL", help="The model's name at the endpoint.")],
    url: Annotated[
        str | None,
        typer.Option(help="The base URL. By default OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or the vendor's."),
    ] = None,
    dialect: Annotated[
        Literal["chat", "responses", "anthropic", "gemini"] | None,
        typer.Option(help="By default chat. With no --url, a claude or gemini model gets its vendor's."),
    ] = None,
    key_env: Annotated[
        str | None, typer.Option(help="The variable with the key. With no --url, the vendor's, like OPENAI_API_KEY.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(help="Whose long-term memory applies. With none, notes go into MEMORY.md.")
    ] = None,
    session: Annotated[str | None, typer.Option(help="The session to resume, or to begin under this name.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Resume the last session in this folder.")] = False,
    system: Annotated[str, typer.Option(help="The system prompt.", show_default=False)] = SYSTEM,
    budget: Annotated[int | None, typer.Option(min=1, help="The most tokens that a request may take.")] = None,
    mcp_config: Annotated[
        Path | None, typer.Option(help="Start these MCP servers without asking, in place of those in ./.mcp.json.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Tools that run without asking, like 'files__read*'.")
    ] = None,
    tool_timeout: Annotated[float, typer.Option(min=0.1, max=86_400, help="Seconds that a tool may take.")] = 120,
    max_steps: Annotated[int, typer.Option(min=1, help="The most model calls for one message.")] = 50,
    case: common.CaseOption = None,
    case_model: common.CaseModelOption = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
) -> None:
    """Talk to a model, with this folder's instruction files, skills and MCP servers.

    Example: cerne chat --model qwen3 --url http://localhost:11434/v1
    """
    from cerne.doors.chat.agent import Agent, Dialogue, resumed
    from cerne.doors.chat.model import AgentModel
    from cerne.doors.chat.tools import open_toolbox
    from cerne.engine import Engine
    from cerne.loop.steps import Caller

    endpoint, screen, user = _endpoint(model, url, dialect, key_env), _screen(), user or None
    settings = common.with_case(_for_chat(common.settings_from(config)), case, case_model)
    loan = loan_of(endpoint.url, endpoint.headers, endpoint.dialect.name)
    with Engine(store, settings=settings, tenant=tenant) as engine:
        session = session or _session(engine, user, resume)
        history = resumed(engine, endpoint.dialect, user, session)
        state = f"resumed with {len(history)} messages" if history else "new"
        screen.note(f"{model} at {endpoint.base_url}. Session {session}, {state}. /help lists the commands.")
        screen.note(f"Spending: {common.spending(settings)}.")
        for problem in engine.project.problems:
            screen.warn(problem)
        speaker = AgentModel(engine, endpoint, Caller(user, session, budget, loan=loan))
        with closing(speaker), open_toolbox(tool_timeout) as toolbox:
            _connect(toolbox, screen, mcp_config)
            Dialogue(
                engine, Agent(speaker, toolbox, screen, history, system, max_steps, allow or ()), user, session
            ).run()
        if settings.case.enabled:
            _update_case(engine, screen, user, session)


def _update_case(engine: "Engine", screen: "Screen", user: str | None, session: str) -> None:
    """The key that was lent ends with this process, long before the conversation counts as quiet."""
    with suppress(NotFoundError):
        if engine.cases.get(user=user, session=session).unread:
            screen.note("Updating the case.")
            engine.cases.flush(user=user, session=session)
            if error := engine.cases.get(user=user, session=session).error:
                screen.warn(error)


def _endpoint(model: str, url: str | None, dialect: str | None, key_env: str | None) -> "Endpoint":
    """A vendor's key goes to a URL from the command line only when it is named."""
    from cerne.dialects import dialect_named
    from cerne.doors.chat.model import Endpoint
    from cerne.doors.http.upstream import parse_base_url

    vendors_own = "anthropic" if model.startswith("claude") else "gemini" if model.startswith("gemini") else "chat"
    is_compatible = url or (vendors_own == "gemini" and os.environ.get("OPENAI_BASE_URL"))
    dialect = dialect or ("chat" if is_compatible else vendors_own)
    vendor = dialect.upper() if dialect.upper() in _PROVIDERS else "OPENAI"
    base_url = str(parse_base_url(url or os.environ.get(f"{vendor}_BASE_URL") or _PROVIDERS[vendor]))
    variable = key_env or ("" if url else f"{vendor}_API_KEY")
    key = os.environ.get(variable, "").strip()
    if not key and (key_env or (not url and base_url == _PROVIDERS[vendor])):
        raise ConfigError(f"The environment variable {variable} is not set.")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"The key in {variable} holds a character that a header cannot carry.")
    return Endpoint(model, base_url, dialect_named(dialect), key)


def _screen() -> "Screen":
    from cerne.doors.chat.screen import Screen
    from cerne.doors.cli.bars import show_report

    with suppress(ImportError):
        import readline  # noqa: F401 - it gives `input` editing and history
    # The SDK would log what a server sent as it came, control characters included. Failures are shown anyway.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    return Screen(common.console(), common.printable, show_report)


def _for_chat(settings: Settings) -> Settings:
    """These are defaults: what the settings file states stays."""
    defaults = [("project", "root", Path.cwd()), ("tools", "add_to_toolless", True), ("context", "history", "whole")]
    for name, key, value in defaults:
        section = getattr(settings, name)
        if key not in section.model_fields_set:
            settings = settings.model_copy(update={name: section.model_copy(update={key: value})})
    return settings


def _session(engine: "Engine", user: str | None, resume: bool) -> str:
    from cerne.doors.chat.agent import newest_session

    prefix = f"chat-{zlib.crc32(os.fsencode(Path.cwd())):08x}-"
    if session := newest_session(engine, user, prefix) if resume else prefix + secrets.token_hex(3):
        return session
    raise NotFoundError("There is no session to resume in this folder.")


def _connect(toolbox: "Toolbox", screen: "Screen", trusted: Path | None) -> None:
    """A project's file may come from a stranger, so nothing in it runs until the user has seen it and agreed."""
    from cerne.doors.chat.tools import read_servers

    servers, problems = read_servers(trusted or PROJECT_SERVERS) if trusted or PROJECT_SERVERS.exists() else ([], [])
    for problem in problems:
        screen.warn(problem)
    for server in servers:
        if not trusted:
            screen.say(f"{PROJECT_SERVERS} has the server {server.name!r}: {server.shown}")
        if trusted or screen.choose("Start it?", "yes"):
            try:
                screen.note(f"{server.name}: {toolbox.connect(server)} tools")
            except CerneError as error:
                screen.warn(str(error))
