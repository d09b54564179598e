"""`cerne run`."""

import logging
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cerne.cli import common
from cerne.cli.launchers import LAUNCHERS, Launch, default_upstream
from cerne.config import Settings
from cerne.errors import ConfigError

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
        bool, typer.Option("--shadow", help="Forward everything unchanged, and record what Cerne would have done.")
    ] = False,
    case: common.CaseOption = None,
    case_model: common.CaseModelOption = None,
    store: common.StoreOption = None,
    config: Annotated[Path | None, typer.Option(help="Settings. A cerne.toml in the project is not read.")] = None,
) -> None:
    """Run a coding client behind a proxy of its own. The client's configuration is left alone.

    Example: cerne run --budget 80000 claude
    """
    from cerne.engine import Engine
    from cerne.server.app import create_app
    from cerne.server.running import in_background

    program = _program(client)
    provider = provider or LAUNCHERS[client].provider
    # A repository that someone else wrote must not choose where the user's key goes.
    settings = common.with_case(common.settings_from(config) if config else Settings(), case, case_model)
    if settings.server.keys:
        raise ConfigError("The client has no Cerne key to send. Leave server.keys out, or use `cerne serve`.")
    upstream = upstream or settings.server.upstream or default_upstream(provider)
    home = Path(typer.get_app_dir("cerne"))
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The terminal is the client's.
    logging.basicConfig(filename=home / "run.log", format="%(asctime)s %(levelname)s %(message)s")
    store = store or (settings.store if "store" in settings.model_fields_set else str(home / "cerne.db"))

    with Engine(store, settings=settings) as engine, tempfile.TemporaryDirectory(prefix="cerne-") as folder:
        proxy = create_app(engine, upstream=upstream, shadow=shadow, budget=budget, coding_client=True)
        with in_background(proxy) as url:
            common.warn(f"Cerne's inspector is at {url}/ui, and its log in {home / 'run.log'}")
            common.warn(f"Spending: {common.spending(settings, borrows=not shadow)}.")
            if not shadow and settings.case.enabled is not False and not settings.model:
                common.warn("A subscription's login is never used for that, only an API key.")
            status = _wait_for(program, LAUNCHERS[client].launch(url, provider, Path(folder)), arguments or [])
    if not proxy.state.metrics.model_calls:
        common.warn(f"No model call went through Cerne. If {client} made any, see --provider and its own base URL.")
    raise typer.Exit(status)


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
