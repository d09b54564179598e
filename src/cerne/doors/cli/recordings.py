"""What `cerne doctor` and `cerne compare` share: the conversations that they read, and the model that they ask."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cerne.config import Settings
from cerne.config.sections import ModelSettings
from cerne.diagnose.cost import Estimate, format_dollars
from cerne.diagnose.readers import DateOrder, Transcript, read, read_log
from cerne.doors.cli import common
from cerne.doors.cli.common import open_engine
from cerne.errors import InputError

FilesArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE...",
        help="Requests, message lists, JSONL of either, Claude Code, Codex or pi sessions, n8n or WhatsApp exports.",
        show_default=False,
    ),
]
AgentOption = Annotated[
    str | None, typer.Option(help="The WhatsApp speaker who is the agent, if the chat does not show it.")
]
DatesOption = Annotated[DateOrder | None, typer.Option(help="Day or month first, if the file does not show it.")]


def load(
    files: list[Path] | None,
    store: str | None,
    config: Path | None,
    tenant: str,
    agent: str | None,
    dates: DateOrder | None,
) -> list[Transcript]:
    """The conversations in the files or, when none is named, in the store."""
    if not files and store and "://" in store:
        with open_engine(store, config, tenant) as engine:
            if transcripts := read_log(engine):
                return transcripts
        raise InputError(f"The store has no conversation for the tenant {tenant!r}.")
    if not files and not store:
        raise InputError("Name at least one FILE, or a store with --store.")
    paths = files or [Path(str(store))]
    return [transcript for path in paths for transcript in read(path, agent=agent, dates=dates, tenant=tenant)]


Api = Literal["openai", "anthropic", "gemini"]

with_model: Any = partial(typer.Option, rich_help_panel="With a model", show_default=False)
UrlOption = Annotated[str | None, with_model(help="Its base URL. By default, from the settings or *_BASE_URL.")]
ApiOption = Annotated[Api | None, with_model(help="The protocol at that URL. By default, by the model's name.")]
MaxCostOption = Annotated[float | None, with_model(min=0, metavar="USD", help="Stop if the estimate is higher.")]
YesOption = Annotated[bool, with_model("--yes", help="Do not ask before spending.")]


def endpoint_of(name: str, url: str | None, api: Api | None, settings: Settings) -> ModelSettings:
    """Conversations are sent only to an address that the user gave, and a key only to its own kind of endpoint."""
    if settings.model and url in (None, settings.model.url) and api in (None, settings.model.api):
        return settings.model.model_copy(update={"name": name})
    api = api or ("anthropic" if name.startswith("claude") else "openai")
    variable = f"{api.upper()}_BASE_URL"
    if not (url := url or os.environ.get(variable)):
        raise InputError(f"Say where {name} is served: pass --url, set {variable}, or add [model] to the settings.")
    return ModelSettings(name=name, url=url, api=api, key_env=f"{api.upper()}_API_KEY")


def approve(estimate: Estimate, limit: float | None, yes: bool) -> None:
    common.warn(str(estimate))
    if limit is not None and estimate.dollars is None:
        raise InputError("--max-cost cannot be checked, because the model's price is not known. Nothing was spent.")
    if limit is not None and (estimate.dollars or 0) > limit:
        raise InputError(f"The estimate is above --max-cost ({format_dollars(limit)}). Nothing was spent.")
    if estimate.calls and not yes and sys.stdin.isatty():
        typer.confirm("Go on?", abort=True, err=True)
