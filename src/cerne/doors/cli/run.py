"""`cerne run`: pointing a coding client at a proxy for one run, without touching its own settings."""

import json
import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from cerne.doors.cli import common, repo
from cerne.errors import ConfigError, InputError
from cerne.text import wire

UPSTREAMS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
CHATGPT_UPSTREAM = "https://chatgpt.com/backend-api/codex"
"""Where Codex sends a ChatGPT login, unless it is given a base URL."""
_BASE_URL = re.compile(r'^\s*openai_base_url\s*=|"baseU(?:RL|rl)"\s*:', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Launcher:
    provider: str
    """The one that is proxied, unless the user names another."""
    launch: Callable[[str, str, Path], Launch]
    """From the proxy's URL, the provider, and a folder that lasts as long as the run."""


def default_upstream(provider: str) -> str:
    """Where the client would have gone: a gateway's key must not be sent to the provider instead."""
    if provider not in UPSTREAMS:
        raise ConfigError(f"Give the base URL of {provider} with --upstream.")
    return os.environ.get(f"{provider.upper()}_BASE_URL") or UPSTREAMS[provider]


def refuse_unnamed_gateway(client: str, provider: str) -> None:
    """The proxy replaces a base URL in the client's own files, and would send that gateway's key to the provider."""
    for path in _settings_files(client):
        text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        if _BASE_URL.search(text) and (client == "codex" or f'"{provider}"' in text):
            raise ConfigError(f"{path} names a base URL. Give the one that {client} uses for {provider} as --upstream.")


def _settings_files(client: str) -> list[Path]:
    def named(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or default).expanduser()

    if client == "opencode":
        folders = [named("XDG_CONFIG_HOME", "~/.config") / "opencode", Path.cwd(), *Path.cwd().parents]
        found = [folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc")]
        return [named("OPENCODE_CONFIG", "opencode.json"), *found]
    if client == "pi":
        return [named("PI_CODING_AGENT_DIR", "~/.pi/agent") / "models.json"]
    return [named("CODEX_HOME", "~/.codex") / "config.toml"] if client == "codex" else []


def _claude(url: str, provider: str, folder: Path) -> Launch:
    return Launch(environment={"ANTHROPIC_BASE_URL": url})


def _codex(url: str, provider: str, folder: Path) -> Launch:
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    return Launch(["-c", f'{key}="{url}/v1"'])


def _opencode(url: str, provider: str, folder: Path) -> Launch:
    variable = "OPENCODE_CONFIG_CONTENT"
    try:
        config = wire.parse(os.environ.get(variable) or "{}")
        config.setdefault("provider", {}).setdefault(provider, {}).setdefault("options", {})["baseURL"] = f"{url}/v1"
    except (InputError, AttributeError, TypeError):
        raise ConfigError(f"{variable} must be a JSON object, so that the proxy's URL can be added to it.") from None
    return Launch(environment={variable: json.dumps(config)})


def _pi(url: str, provider: str, folder: Path) -> Launch:
    settings = {"baseUrl": url if provider == "anthropic" else f"{url}/v1"}
    extension = folder / "cerne.js"
    extension.write_text(f"export default (pi) => pi.registerProvider({json.dumps(provider)}, {json.dumps(settings)});")
    return Launch(["--extension", str(extension)])


LAUNCHERS = {
    "claude": Launcher("anthropic", _claude),
    "codex": Launcher("openai", _codex),
    "opencode": Launcher("anthropic", _opencode),
    "pi": Launcher("anthropic", _pi),
}


app = common.new_app()


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    client: Annotated[str, typer.Argument(help=f"One of: {', '.join(LAUNCHERS)}.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Everything after its name is the client's.")] = None,
    provider: Annotated[
        str | None, typer.Option(help="The client's name for the provider: openai for Codex, else anthropic.")
    ] = None,
    upstream: Annotated[
        str | None, typer.Option(envvar="CERNE_UPSTREAM", help="The base URL that the client would have used.")
    ] = None,
    budget: Annotated[int | None, typer.Option(min=1, help="The most tokens that a request may take.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Change nothing but erased text, and record what Cerne would have done.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Neither read nor add to this repository's case.")] = False,
    case: common.CaseOption = None,
    case_model: common.CaseModelOption = None,
    store: common.StoreOption = None,
    config: repo.Config = None,
) -> None:
    """Run a coding client behind a proxy of its own. The client's configuration is left alone.

    Example: cerne run --budget 80000 claude
    """
    from cerne.doors.cli.receipt import Receipt
    from cerne.doors.http.proxy import OneClient
    from cerne.doors.http.running import in_background
    from cerne.engine import Engine
    from cerne.server.app import create_app
    from cerne.store import keys

    program = _program(client)
    provider = provider or LAUNCHERS[client].provider
    settings = common.with_case(repo.settings_from(config), case, case_model)
    if settings.server.keys:
        raise ConfigError("The client has no Cerne key to send. Leave server.keys out, or use `cerne serve`.")
    if not (upstream := upstream or settings.server.upstream):
        refuse_unnamed_gateway(client, provider)
        upstream = default_upstream(provider)
    home, user = repo.home(), None if fresh else repo.repository()
    # The terminal is the client's.
    logging.basicConfig(filename=home / "run.log", format="%(asctime)s %(levelname)s %(message)s")
    options = _same_store(store, config)
    store = repo.store_of(store, settings)

    with Engine(store, settings=settings) as engine, tempfile.TemporaryDirectory(prefix="cerne-") as folder:
        if keys.stored(engine.store):
            raise ConfigError("This store has Cerne keys, and the client has none to send. Use `cerne serve`.")
        receipt = Receipt(engine, user)
        only = OneClient(user, CHATGPT_UPSTREAM if upstream == UPSTREAMS["openai"] else None, receipt.count)
        proxy = create_app(engine, upstream=upstream, shadow=shadow, budget=budget, only=only)
        with in_background(proxy) as url:
            common.warn(f"Cerne's inspector is at {url}/ui, and its log in {home / 'run.log'}")
            common.warn(f"Spending: {common.spending(settings, borrows=not shadow)}.")
            if not shadow and settings.case.enabled is not False and not settings.model:
                common.warn("A subscription's login is never used for that, only an API key.")
            status = _wait_for(program, LAUNCHERS[client].launch(url, provider, Path(folder)), arguments or [])
        if proxy.state.metrics.model_calls:
            receipt.tell(options)
        else:
            common.warn(f"No model call went through Cerne. If {client} made any, see --provider and its own base URL.")
    raise typer.Exit(status)


def _same_store(store: str | None, config: Path | None) -> str:
    """The options that lead another command there. A URL may hold a password, so it is not repeated."""
    given = {"--store": "URL" if "://" in (store or "") else store, "--config": config}
    return "".join(f" {name} {shlex.quote(str(value))}" for name, value in given.items() if value)


def _program(client: str) -> str:
    if client not in LAUNCHERS:
        raise ConfigError(f"Unknown client {client!r}. Use one of: {', '.join(LAUNCHERS)}.")
    if not (program := shutil.which(client)):
        raise ConfigError(f"`{client}` is not on the PATH. Install it first.")
    return program


def _wait_for(program: str, launch: Launch, arguments: list[str]) -> int:
    """The client's exit status, as a shell would give it."""
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    environment = {**os.environ, "NO_PROXY": direct, "no_proxy": direct, **launch.environment}
    try:
        process = subprocess.Popen([program, *launch.arguments, *arguments], env=environment)
    except OSError as error:
        raise ConfigError(f"Cannot start {program}: {error.strerror}.") from None
    # Ctrl-C reaches the client by itself, and often means only "stop this step".
    handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: process.terminate()}
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        status = process.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status
