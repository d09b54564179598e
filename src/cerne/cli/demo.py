"""`cerne demo`."""

import sys
import tempfile
import webbrowser
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from cerne.case.results import Case
from cerne.cli import common
from cerne.cli.bars import show_report
from cerne.demo import Demo, play
from cerne.demo.case import SAID, play_case
from cerne.demo.play import BUDGET
from cerne.demo.script import RETURNS_QUESTION, SMALL_TALK
from cerne.diagnose.bill import Bill
from cerne.diagnose.compare import Comparison, compare
from cerne.diagnose.readers import Transcript
from cerne.engine import Engine
from cerne.log.report import Report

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
    """Run a shop's conversation in Portuguese through the real engine. It needs no key and no network.

    Example: cerne demo --ui
    """
    settings = {} if embeddings else {"search": {"embedder": "none"}}
    with Engine(store or ":memory:", settings=settings) as engine:
        played = play(engine)
        comparison = _compare(engine, played)
        case = play_case(engine)
        if as_json:
            reports = {"last_turn": played.reports[RETURNS_QUESTION], "small_talk": played.reports[SMALL_TALK]}
            shown = {
                name: each.to_dict(texts=True) for name, each in (reports | {"month_later": played.month_later}).items()
            }
            common.print_json(shown | {"comparison": comparison.to_dict(), "case": case.to_dict()})
        else:
            _tell(common.console(), engine, played, comparison, case)
        if ui:
            _serve(engine, port)


def _compare(engine: Engine, played: Demo) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        for document in engine.knowledge.documents():
            Path(folder, f"{document.id}.md").write_text(f"# {document.title}\n\n{document.text}", encoding="utf-8")
        transcript = Transcript.of_request("demo", played.request)
        return compare([transcript], settings=engine.settings, budget=BUDGET, knowledge=folder)


def _tell(console: Console, engine: Engine, played: Demo, comparison: Comparison, case: Case) -> None:
    last = played.reports[RETURNS_QUESTION]
    turns = sum(message["role"] == "user" for message in played.request["messages"])
    _heading(console, f"1. Maria has written {turns} messages to a shop's agent. This fills the window:")
    show_report(last, console, items=False)
    _heading(console, "2. Older turns became a digest. She changed plan, and asked for twelve password resets:")
    _quote(console, [item.sent for item in last.items if item.label == "digest"])
    _heading(console, f"3. The base has a 15-day and a 30-day policy. For “{RETURNS_QUESTION}”, Cerne adds:")
    _quote(console, _added_last(last))
    console.print(f"For “{SMALL_TALK}”, it adds:")
    _quote(console, _added_last(played.reports[SMALL_TALK]))
    _heading(console, "4. A month later, a new conversation opens with what Cerne remembers:")
    _quote(console, _added_last(played.month_later))
    _heading(console, "5. The first conversation again, under three set-ups. The agent's replies are scripted:")
    console.print(comparison)
    _heading(console, "6. With --case, your own model keeps each customer's case. Another customer and the agent say:")
    _quote(console, SAID)
    console.print("The model's reply here is recorded. Cerne checks it against those messages, and keeps:")
    _quote(console, [case.text])
    console.print(about_the_inspector(engine, last.conversation), style="dim")


def about_the_inspector(engine: Engine, conversation: str) -> str:
    bill = Bill(engine.log.calls(conversation), engine.settings.profiles)
    return (
        f"The inspector (--ui) shows a saving of {1 - bill.cerne.cost / bill.everything.cost:.0%}, because it counts "
        "only the input of the calls that the script made. This replay also pays for the replies, for the searches "
        "that a real model would make for tools, and for the tools that they load."
    )


def _added_last(report: Report) -> list[str]:
    """What was retrieved for the newest message."""
    history = [item for item in report.items if item.fate != "rejected" and item.category != "tools"]
    start = max((at for at, item in enumerate(history[:-1]) if item.fate != "added"), default=-1) + 1
    return [item.sent for item in history[start:-1] if item.label != "digest"]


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
