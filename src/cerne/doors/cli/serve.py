"""`cerne serve`."""

import gc
import logging
from typing import Annotated

import typer

from cerne.doors.cli import common
from cerne.doors.http.running import DEFAULT_HOST, DEFAULT_PORT, with_environment_keys
from cerne.server import run

app = common.new_app()


@app.command()
def serve(
    upstream: Annotated[
        str | None, typer.Option(envvar="CERNE_UPSTREAM", help="The base URL that the client would have used.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs keys.")] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = DEFAULT_PORT,
    budget: Annotated[int | None, typer.Option(min=1, help="The most tokens that a request may take.")] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Change nothing but erased text, and record what Cerne would have done.")
    ] = False,
    case: common.CaseOption = None,
    case_model: common.CaseModelOption = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
) -> None:
    """Serve the proxy, the HTTP API and the inspector.

    Keys come from `cerne keys add`, from the settings, or from CERNE_KEYS=TENANT=KEY,TENANT=KEY.

    Example: cerne serve --upstream https://api.openai.com/v1
    """
    from cerne.engine import Engine

    settings = with_environment_keys(common.with_case(common.settings_from(config), case, case_model))
    upstream = upstream or settings.server.upstream
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)

    def ready(url: str) -> None:
        # Each request makes thousands of short-lived objects, and every collection would walk the imported ones too.
        gc.freeze()
        gc.set_threshold(20_000)
        typer.echo(f"Cerne is listening on {url}" + (" in shadow mode" if shadow else ""))
        if upstream or any(own.server.upstream for own in settings.tenants.values()):
            typer.echo(f"  OpenAI base URL     {url}/v1\n  Anthropic base URL  {url}\n  Gemini base URL     {url}")
        else:
            typer.echo("  No --upstream was given, so model calls are not proxied.")
        typer.echo(f"  Inspector           {url}/ui\n  HTTP API            {url}/openapi.json")
        typer.echo(f"  Spending            {common.spending(settings, borrows=bool(upstream) and not shadow)}")

    with Engine(store, settings=settings, tenant=tenant) as engine:
        run(engine, upstream=upstream, host=host, port=port, shadow=shadow, budget=budget, on_ready=ready)
