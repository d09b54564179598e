"""`cerne repo`: the case that `cerne run` keeps for the repository around the working folder."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cerne.config import Settings
from cerne.doors.cli import common
from cerne.errors import InputError, NotFoundError
from cerne.log.entries import EVERYWHERE, REPOSITORY

if TYPE_CHECKING:
    from cerne.case.view import CaseView
    from cerne.engine import Engine

AGENTS_FILE = "AGENTS.md"
SESSION_LENGTH = 8
SHOWN_WORDS, SHOWN_LENGTH = 15, 160

Config = Annotated[Path | None, typer.Option("--config", help="Settings. A cerne.toml in the project is not read.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In the case that every repository shares.")]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="See and correct what coding sessions have learned in this repository.\n\nExample: cerne repo show",
)


def repository() -> str:
    """The user id of its case. Worktrees share their git folder, and a folder with none stands for itself."""
    folder = _git("--git-common-dir")
    return f"{REPOSITORY}{folder.parent if folder.name == '.git' else folder}"


def _git(option: str) -> Path:
    try:
        done = subprocess.run(["git", "rev-parse", option], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return Path.cwd().resolve()
    return Path(done.stdout.decode(errors="replace").rstrip("\r\n")).resolve()


def home() -> Path:
    folder = Path(typer.get_app_dir("cerne"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def settings_from(config: Path | None) -> Settings:
    """A repository that someone else wrote must not choose where the user's key or words go."""
    return common.settings_from(config) if config else Settings()


def store_of(store: str | None, settings: Settings) -> str:
    return store or (settings.store if "store" in settings.model_fields_set else str(home() / "cerne.db"))


def open_engine(store: str | None, config: Path | None, tenant: str = "default") -> "Engine":
    from cerne.engine import Engine

    settings = settings_from(config)
    return Engine(store_of(store, settings), settings=settings, tenant=tenant)


@contextmanager
def viewing(engine: "Engine", user: str) -> Iterator["CaseView"]:
    view = engine._keeper.views.of(engine.memory._subject(user))
    with view.lock:
        yield view


@app.command()
def show(store: common.StoreOption = None, config: Config = None) -> None:
    """Show the case, what holds everywhere, and the last of your words that no model has read into it.

    Example: cerne repo show
    """
    from cerne.case.notes import in_order
    from cerne.case.results import CaseEntry
    from cerne.text.values import clip

    sections, user = dict[str, list[str]](), repository()
    with open_engine(store, config) as engine:
        for title, whose in (f"In {user.removeprefix(REPOSITORY)}", user), ("Everywhere", EVERYWHERE):
            with viewing(engine, whose) as view:
                sections[title] = [CaseEntry.of(note).line() for note in in_order(view.current.values())]
        with viewing(engine, user) as view:
            said = [turn for turn in view.turns if turn.role == "user" and turn.id not in view.covered]
    sections["Your last words, by session"] = [
        f"{turn.day} {(turn.conversation or '-')[:SESSION_LENGTH]} {clip(' '.join(turn.text.split()), SHOWN_LENGTH)}"
        for turn in said[-SHOWN_WORDS:]
    ]
    shown = ("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
    typer.echo(common.printable("\n".join(shown) or f"Nothing was learned in {user.removeprefix(REPOSITORY)} yet."))


@app.command()
def add(
    rule: Annotated[str, typer.Argument(help="In your own words.")],
    everywhere: Everywhere = False,
    store: common.StoreOption = None,
    config: Config = None,
) -> None:
    """Add a rule for the next sessions.

    Example: cerne repo add "Never push to main." --everywhere
    """
    with open_engine(store, config) as engine:
        engine.memory.remember(
            rule, user=EVERYWHERE if everywhere else repository(), attribute="rule", authority="user"
        )
    typer.echo("Saved.")


@app.command()
def undo(
    entries: Annotated[list[str] | None, typer.Argument(help="Their ids, such as e4.")] = None,
    session: Annotated[list[str] | None, typer.Option(help="Take out all that this session said and taught.")] = None,
    everywhere: Everywhere = False,
    store: common.StoreOption = None,
    config: Config = None,
) -> None:
    """Take entries or whole sessions out of the case. The log keeps them; `cerne memory forget --repo` erases.

    Example: cerne repo undo e4
    """
    if not (entries or session):
        raise InputError("Name an entry, or a session with --session. `cerne repo show` lists both.")
    with open_engine(store, config) as engine:
        user = repository()
        turns = {id for each in session or () for id in _turns_of(engine, user, each)}
        for entry in entries or ():
            engine.cases.remove(entry, user=EVERYWHERE if everywhere else user)
        with viewing(engine, EVERYWHERE) as view:
            shared = [note.entry for note in view.current.values() if note.sources and turns.issuperset(note.sources)]
        for entry in shared:
            engine.cases.remove(entry, user=EVERYWHERE)
        engine._keeper.take_back(engine.memory._subject(user), turns)
    typer.echo("Undone.")


def _turns_of(engine: "Engine", user: str, session: str) -> list[str]:
    with viewing(engine, user) as view:
        if found := [turn.id for turn in view.turns if (turn.conversation or "")[:SESSION_LENGTH] == session]:
            return found
    raise NotFoundError(f"This repository's case has no session {session[:40]!r}. Nothing was undone.")


@app.command()
def write(store: common.StoreOption = None, config: Config = None) -> None:
    """Append this repository's rules to its AGENTS.md, where they hold without Cerne and for the whole team.

    Example: cerne repo write
    """
    from cerne.case.notes import in_order
    from cerne.tools.project import append_note

    with open_engine(store, config) as engine, viewing(engine, repository()) as view:
        rules = [note.text for note in in_order(view.current.values()) if note.kind == "rule"]
    if not rules:
        raise NotFoundError("This repository's case has no rule. Add one with `cerne repo add`.")
    root = _git("--show-toplevel")
    added = sum(append_note(root, rule, AGENTS_FILE) for rule in rules)
    typer.echo(common.printable(f"Added {added} of {len(rules)} rules to {root / AGENTS_FILE}."))
