"""`cerne doctor`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cerne.cli import common, recordings
from cerne.diagnose.doctor import DoctorFinding, Language, examine
from cerne.diagnose.transcript import Transcript

app = common.new_app()

_SHOWN_RANGES = 8
_WORDS = {
    "en": {
        "sign": "sign",
        "measure": "measure",
        "turns": "turns",
        "turn": "turn",
        "messages": "messages",
        "remedy": "Remedy",
        "healthy": "Nothing found.",
        "caveat": "Signs are read from the wording, so they are not proof. Read the turns before you act.",
    },
    "pt": {
        "sign": "sinal",
        "measure": "medida",
        "turns": "turnos",
        "turn": "turno",
        "messages": "mensagens",
        "remedy": "O que fazer",
        "healthy": "Nada encontrado.",
        "caveat": "Sinais vêm da leitura do texto e não são prova. Leia os turnos antes de agir.",
    },
}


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
) -> None:
    """Find out whether too much context is a conversation's problem. Exits with 1 when it finds something.

    Example: cerne doctor chat.txt --agent "Loja Aurora"
    """
    settings = common.settings_from(config)
    transcripts = recordings.load(files, store, config, tenant, agent, dates)
    results = [(transcript, examine(transcript, settings=settings)) for transcript in transcripts]
    if as_json:
        common.print_json({"conversations": [_plain(transcript, found, language) for transcript, found in results]})
    else:
        console = common.console()
        for transcript, found in results:
            _show(console, transcript, found, language)
        if any(finding.kind == "sign" for _, found in results for finding in found):
            console.print(Text(_WORDS[language]["caveat"], "dim"))
    raise typer.Exit(int(any(found for _, found in results)))


def _plain(transcript: Transcript, findings: list[DoctorFinding], language: Language) -> dict[str, object]:
    return {
        "name": transcript.name,
        "turns": transcript.turns[-1],
        "messages": len(transcript.messages),
        "tokens": transcript.whole.tokens,
        "notices": list(transcript.notices),
        "findings": [finding.to_dict(language) for finding in findings],
    }


def _show(console: Console, transcript: Transcript, findings: list[DoctorFinding], language: Language) -> None:
    words, turns = _WORDS[language], transcript.turns[-1]
    tokens = f"{transcript.whole.tokens:,}".replace(",", "." if language == "pt" else ",")
    size = f"  {turns} {words['turns' if turns > 1 else 'turn']} · {tokens} tokens"
    console.print(Text.assemble((common.printable(transcript.name), "bold"), (size, "dim")))
    for notice in transcript.notices:
        console.print(Text(f"  {common.printable(notice)}", "dim"))
    if not findings:
        console.print(Text(f"  {words['healthy']}\n", "green"))
    for finding in findings:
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
