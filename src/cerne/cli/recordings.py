"""The arguments of the commands that read recorded conversations."""

from pathlib import Path
from typing import Annotated

import typer

from cerne.cli.common import open_engine
from cerne.diagnose.readers import DateOrder, Transcript, read, read_log
from cerne.errors import InputError

FilesArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE...",
        help="Request bodies, message lists, JSONL of either, Claude Code transcripts, n8n or WhatsApp exports.",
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
