"""`cerne doctor`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cerne.config import Settings
from cerne.config.sections import ModelSettings
from cerne.diagnose.doctor import DoctorReview, review
from cerne.diagnose.doctor.reading import estimate
from cerne.diagnose.transcript import Transcript
from cerne.doors.cli import common, recordings
from cerne.doors.cli.recordings import (
    Api,
    ApiOption,
    MaxCostOption,
    UrlOption,
    YesOption,
    approve,
    endpoint_of,
    with_model,
)
from cerne.errors import InputError, UpstreamError
from cerne.lang.texts import catalogue, number

app = common.new_app()

_SHOWN_RANGES = 8


@app.command()
def doctor(
    files: recordings.FilesArgument = None,
    as_json: common.JsonOption = False,
    language: Annotated[Literal["en", "pt"], typer.Option("--lang", help="The language of the findings.")] = "en",
    agent: recordings.AgentOption = None,
    dates: recordings.DatesOption = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
    model: Annotated[str | None, with_model(help="The model that reads for signs. By default, the settings'.")] = None,
    url: UrlOption = None,
    api: ApiOption = None,
    no_model: Annotated[bool, with_model("--no-model", help="Call no model, even if the settings have one.")] = False,
    max_cost: MaxCostOption = None,
    yes: YesOption = False,
) -> None:
    """Find out whether too much context is a conversation's problem. Exits with 1 when it finds something.

    Example: cerne doctor chat.txt --agent "Loja Aurora"
    """
    settings = common.settings_from(config)
    reader = None if no_model else _reader(model, url, api, settings)
    transcripts = recordings.load(files, store, config, tenant, agent, dates)
    if reader:
        approve(estimate(transcripts, reader.name, settings), max_cost, yes)
    reviews: list[DoctorReview] = []
    try:
        for transcript in transcripts:
            reviews.append(review(transcript, settings=settings, model=reader, language=language))
            if not as_json:
                _show(common.console(), transcript, reviews[-1], language)
    except UpstreamError as error:
        left = f"{len(transcripts) - len(reviews)} of {len(transcripts)} conversations were not examined"
        raise UpstreamError(f"{error} {left}. --no-model gives the measures without it.") from None
    finally:  # what was paid for is shown even when a later call fails
        if reviews:
            _conclude(list(zip(transcripts, reviews, strict=False)), as_json, language)
    raise typer.Exit(int(any(each.findings for each in reviews)))


def _reader(name: str | None, url: str | None, api: Api | None, settings: Settings) -> ModelSettings | None:
    if name := name or (settings.model.name if settings.model else None):
        return endpoint_of(name, url, api, settings)
    if url or api:
        raise InputError("--url and --api say where a model is served, so they need --model.")
    return None


def _conclude(results: list[tuple[Transcript, DoctorReview]], as_json: bool, language: str) -> None:
    first = results[0][1]
    if as_json:
        conversations = [_plain(transcript, found, language) for transcript, found in results]
        common.print_json({"conversations": conversations, "read_by": first.read_by, "caveat": first.caveat(language)})
    else:
        hint = "" if first.read_by else f" {catalogue(language, 'labels')['hint']}"
        common.console().print(Text(common.printable(first.caveat(language)) + hint, "yellow"))


def _plain(transcript: Transcript, found: DoctorReview, language: str) -> dict[str, object]:
    return {
        "name": transcript.name,
        "turns": transcript.turns[-1],
        "messages": len(transcript.messages),
        "tokens": transcript.whole.tokens,
        "notices": [*transcript.notices, *found.notices(language)],
        "findings": [finding.to_dict(language) for finding in found.findings],
    }


def _show(console: Console, transcript: Transcript, found: DoctorReview, language: str) -> None:
    words, turns = catalogue(language, "labels"), transcript.turns[-1]
    tokens = number(transcript.whole.tokens, language)
    size = f"  {turns} {words['turns' if turns > 1 else 'turn']} · {tokens} tokens"
    console.print(Text.assemble((common.printable(transcript.name), "bold"), (size, "dim")))
    for notice in (*transcript.notices, *found.notices(language)):
        console.print(Text(f"  {common.printable(notice)}", "dim"))
    if not found.findings:
        console.print(Text(f"  {words['healthy']}\n", "green"))
    for finding in found.findings:
        where = f"{words['turns' if len(finding.turns) > 1 else 'turn']} {_ranges(finding.turns)}"
        if len(transcript.messages) > 8 * turns:  # an agent's few turns are too long to say where
            where += f"; {words['messages']} {_ranges([index + 1 for index in finding.messages])}"
        kind = (f"  {words[finding.kind]:<8}", "yellow" if finding.kind == "sign" else "cyan")
        console.print(Text.assemble(kind, (finding.title(language), "bold")))
        remedy = Text.assemble((f"{words['remedy']}: ", "green"), finding.remedy(language))
        lines = [Text(where, "dim"), Text(common.printable(finding.detail(language))), remedy]
        console.print(Padding(Text("\n").join(lines), (0, 0, 1, 10), expand=False))


def _ranges(numbers: Sequence[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    shown = [str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs]
    return ", ".join(shown if len(shown) <= _SHOWN_RANGES else [*shown[: _SHOWN_RANGES - 1], "…", shown[-1]])
