"""`cerne mcp`."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from cerne.config import Settings
from cerne.doors.cli import common, repo
from cerne.doors.http.running import DEFAULT_HOST, DEFAULT_PORT, with_environment_keys
from cerne.errors import ConfigError, InputError

app = common.new_app()


@app.command()
def mcp(
    user: Annotated[
        str | None, typer.Option(help="Whose memory the tools use. Over HTTP, by default the one in X-Cerne-User.")
    ] = None,
    in_repo: common.RepoOption = False,
    scope: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="The scope for knowledge.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve streamable HTTP at /mcp, and not stdio.")] = False,
    host: Annotated[str, typer.Option(help="With --http. Any address but loopback needs keys.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --http. 0 picks a free one.")] = DEFAULT_PORT + 1,
    case: common.CaseOption = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
) -> None:
    """Offer knowledge search, recall, remember and forget to an MCP client.

    Where no user, store or settings are given or found, it serves this repository's case.

    Example: cerne mcp --user maria --store agent.db
    """
    if find_spec("mcp") is None:
        raise ConfigError.missing_extra("mcp", "`cerne mcp`")
    from cerne.doors.mcp.tools import Guest
    from cerne.doors.mcp.transports import run_http, run_stdio
    from cerne.engine import Engine

    if user is not None and not user.strip():
        raise InputError("--user is empty.")
    if in_repo and user:
        raise InputError("Give --user or --repo, not both.")
    has_own_store = store or config or common.DEFAULT_CONFIG.exists() or Path(Settings().store).exists()
    in_repo = in_repo or not (user or http or has_own_store)
    settings = with_environment_keys(common.with_case((repo if in_repo else common).settings_from(config), case, None))
    if in_repo:
        user, store = repo.repository(), repo.store_of(store, settings)
    within = _pairs(scope or [])
    with Engine(store, settings=settings, tenant=tenant) as engine, suppress(KeyboardInterrupt):
        engine._embeddings.hold_downloads(until_needed=in_repo)
        engine.start()
        common.warn(f"Spending: {common.spending(settings, borrows=False)}.")
        operator = Guest(engine, user, within)
        if http:
            run_http(operator, host=host, port=port, on_ready=lambda url: typer.echo(f"Cerne's MCP tools are at {url}"))
        else:
            if not user:
                common.warn("No --user was given, so only knowledge search is offered.")
            run_stdio(operator)


def _pairs(written: list[str]) -> dict[str, str]:
    pairs = [each.partition("=") for each in written]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise InputError("--scope must be written like brand=acme.")
    return {name.strip(): value.strip() for name, _, value in pairs}
