"""`cerne demo`."""

import sys
import webbrowser
from typing import Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cerne.config import as_settings
from cerne.diagnose.split import outcome
from cerne.diagnose.transcript import Transcript
from cerne.doors.cli import common
from cerne.doors.cli.bars import show_report
from cerne.doors.cli.prompt import show_contradiction, show_split
from cerne.doors.demo import RETENTION, USER, Demo, play, prompt, slip
from cerne.doors.demo.script import COMING_BACK, MODEL, RETURNS_QUESTION
from cerne.engine import Engine
from cerne.log.report import Report

MAX_LINES = 20

app = common.new_app()


@app.command()
def demo(
    ui: Annotated[bool, typer.Option("--ui", help="Then open the inspector on the demo's data.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --ui. 0 picks a free one.")] = 0,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Search by meaning too. The first time, this downloads 470 MB.")
    ] = False,
    as_json: common.JsonOption = False,
    store: Annotated[str | None, typer.Option(help="Keep the demo's data here. By default it is thrown away.")] = None,
) -> None:
    """Run five months of a shop's customer through the real engine. It needs no key and no network.

    Example: cerne demo --ui
    """
    settings = {"context": RETENTION, "search": {} if embeddings else {"embedder": "none"}}
    with Engine(store or ":memory:", settings=settings) as engine:
        played = play(engine)
        totals = _totals(played)
        if as_json:
            reports = {"last_turn": played.reports[-1], "month_later": played.month_later}
            shown = {name: report.to_dict(texts=True) for name, report in reports.items()}
            common.print_json(shown | {"tokens": totals, "case": engine.cases.get(user=USER).to_dict()})
        else:
            _tell(common.console(), played, totals)
            _tell_slip(common.console(), engine)
        if ui:
            _serve(engine, port)


def _totals(played: Demo) -> dict[str, int]:
    return {
        "everything": sum(report.tokens_before for report in played.reports),
        "calls": sum(report.tokens_after for report in played.reports),
        "updates": played.update_tokens,
    }


def _tell(console: Console, played: Demo, totals: dict[str, int]) -> None:
    last, months = played.reports[-1], played.months
    console.print("The agent's replies, and those of the model that keeps the case, are scripted. The rest is real.")
    _heading(console, f"1. Maria writes {sum(map(len, months))} messages to a shop in five months. Among them:")
    told = ((number, scene) for number, scenes in enumerate(months, 1) for scene in scenes if scene.is_told)
    _quote(console, [f"month {number}  {scene.asked}" for number, scene in told])
    _heading(console, "2. On her last call, the model sees the case and then the dialogue since:")
    _quote(console, _added(last, "memory", "messages") + _dialogue(last))
    console.print("\nHere the case is updated after each visit, as with --case. By default, when that repays its cost.")
    _heading(console, f"3. The shop has had a 15-day and a 30-day policy. For “{RETURNS_QUESTION}”, Cerne adds:")
    _quote(console, _added(last, "knowledge")[-1:])
    console.print()
    show_report(last, console, items=False)
    _heading(console, f"4. A month later she opens a new conversation: “{COMING_BACK.asked}” It gets:")
    _quote(console, _added(played.month_later, "memory", "messages"))
    _heading(console, "5. Tokens, beside sending everything:")
    console.print(_table(played, totals))
    console.print(
        "\nThese are tokens, not prices: they leave out the agent's replies and the provider's cache. "
        "--ui shows every call.",
        style="dim",
    )
    _tell_split(console)


def _tell_split(console: Console) -> None:
    split = prompt.split()
    _heading(console, "6. The shop's prompt has grown. `cerne prompt split` sorts it, here from a scripted reply:")
    for each in split.open:
        show_contradiction(split, each)
    show_split(split, outcome.proven(split))
    said = [{"role": "user", "content": text} for text in prompt.MESSAGES]
    chat = Transcript.of_request("demo", {"model": MODEL, "messages": said})
    turns = outcome.replay(split, [chat], as_settings({"search": {"embedder": "none"}}))
    console.print()
    _quote(console, [f"“{text}” has the rule: {', '.join(rules)}" for _, text, rules in turns])


def _tell_slip(console: Console, engine: Engine) -> None:
    played = slip.play_slip(engine)
    _heading(console, "7. Another customer gets a bad reply, and the team flags it:")
    _quote(console, [f"user: {slip.QUESTION}", f"assistant: {played.before.flagged}", f"should: {slip.SHOULD}"])
    console.print(f"\n`cerne flags blame` says: {played.blame.verdict} The team adds a document. `cerne test`:\n")
    runs = (("before", played.before), ("after", played.after))
    _quote(console, [f"{when}: {r.passes} of {len(r.attempts)} pass: {r.attempts[0].reply}" for when, r in runs])


def _table(played: Demo, totals: dict[str, int]) -> Table:
    last, later = played.reports[-1], played.month_later
    whole = f"all {len(played.reports)} calls, with {totals['updates']:,} for the case's updates"
    table = Table("", box=None, pad_edge=False, header_style="dim")
    for heading in ("everything", "Cerne", "share"):
        table.add_column(heading, justify="right")
    history = last.before["messages"] + last.before["tool_results"]
    for name, everything, sent in (
        ("her last call", last.tokens_before, last.tokens_after),
        ("a month later", later.tokens_before + history, later.tokens_after),
        (whole, totals["everything"], totals["calls"] + totals["updates"]),
    ):
        table.add_row(name, f"{everything:,}", f"{sent:,}", f"{sent / everything:.0%}")
    return table


def _added(report: Report, *categories: str) -> list[str]:
    return [_brief(item.sent) for item in report.items if item.fate == "added" and item.category in categories]


def _dialogue(report: Report) -> list[str]:
    kept = (item for item in report.items if item.category == "messages" and item.fate == "kept")
    return [_brief("\n".join(f"{item.label.partition(':')[0]}: {item.sent}" for item in kept))]


def _brief(text: str) -> str:
    lines = text.splitlines()
    if len(lines) <= MAX_LINES:
        return text
    return "\n".join([*lines[:3], f"({len(lines) - 11} more lines, which the model sees)", *lines[-8:]])


def _heading(console: Console, text: str) -> None:
    console.print(f"\n{text}\n", style="bold")


def _quote(console: Console, texts: list[str]) -> None:
    console.print(Padding(Text("\n".join(texts) or "(nothing)", "cyan"), (0, 2), expand=False))


def _serve(engine: Engine, port: int) -> None:
    from cerne.server import run

    def ready(url: str) -> None:
        common.warn(f"\nThe inspector is at {url}/ui (Ctrl-C stops it).")
        if sys.stdout.isatty():
            webbrowser.open(f"{url}/ui")

    run(engine, port=port, on_ready=ready)
