"""`cerne context`."""

from pathlib import Path
from typing import Annotated

import typer

from cerne.diagnose.readers import Transcript, read
from cerne.doors.cli import common, recordings
from cerne.doors.cli.bars import show_report
from cerne.errors import InputError
from cerne.text.wire import Json

app = common.new_app()


@app.command()
def context(
    file: Annotated[Path, typer.Argument(help="A request body, or any recording that `cerne doctor` reads.")],
    budget: Annotated[int | None, typer.Option(min=1, help="The most tokens that the request may take.")] = None,
    as_json: common.JsonOption = False,
    every: Annotated[bool, typer.Option("--all", help="List every item, without folding like ones.")] = False,
    serve_tools: Annotated[bool, typer.Option("--serve-tools", help="Defer tools, as the proxy would.")] = False,
    conversation: Annotated[int, typer.Option(min=1, help="Which one, if the file holds several.")] = 1,
    user: Annotated[str | None, typer.Option(help="Use this user's memory. Needs --store.")] = None,
    agent: recordings.AgentOption = None,
    dates: recordings.DatesOption = None,
    store: Annotated[
        str | None, typer.Option(help="Use this store's knowledge and log the call there. By default, nothing is kept.")
    ] = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
) -> None:
    """Show what fills the window, before and after Cerne, and why each item stays or goes.

    Example: cerne context conversation.json --budget 6000
    """
    transcripts = read(file, agent=agent, dates=dates, tenant=tenant)
    if conversation > len(transcripts):
        raise InputError(f"{file} holds {len(transcripts)} conversations, so there is no number {conversation}.")
    if len(transcripts) > 1:
        common.warn(f"This is conversation {conversation} of {len(transcripts)}. Choose another with --conversation.")
    transcript = transcripts[conversation - 1]
    for notice in transcript.notices:
        common.warn(notice)
    with common.open_engine(store or ":memory:", config, tenant) as engine:
        dialect = transcript.whole.dialect.name
        turn = engine.prepare(_request(transcript), user=user, budget=budget, serve_tools=serve_tools, dialect=dialect)
    if as_json:
        common.print_json({"request": turn.request, "report": turn.report.to_dict()})
    else:
        show_report(turn.report, common.console(), fold=not every)


def _request(transcript: Transcript) -> Json:
    """A recording that ends in a reply shows the call that got it."""
    is_recording = bool(transcript.logged) or not transcript.is_complete
    if is_recording and transcript.messages[-1].role == "assistant" and (calls := list(transcript.calls())):
        return calls[-1].request
    return transcript.request()
