"""`cerne prompt`."""

import hashlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cerne.background.llm import ChatModel
from cerne.config import Settings
from cerne.diagnose.split import outcome
from cerne.diagnose.split.asking import TIMEOUT, sorting_of
from cerne.diagnose.split.sorting import CHOICES, Contradiction, Split
from cerne.diagnose.split.source import MAX_BYTES, prompt_in
from cerne.doors.cli import common, recordings
from cerne.doors.cli.commands import table
from cerne.doors.cli.recordings import Api, ApiOption, UrlOption, endpoint_of, with_model
from cerne.errors import InputError
from cerne.text import files, wire
from cerne.text.values import clip

app = common.new_app()

STATE = ".split.json"
"""The model's sorting, the choices and what was written, so that a second run spends nothing and spoils no edit."""


@app.callback()
def _prompt() -> None:
    """Work on a system prompt.

    Example: cerne prompt split prompt.txt --model gpt-5.6
    """


@app.command("split")
def run(
    file: Annotated[Path, typer.Argument(help="The prompt as text, or an exported n8n workflow.")],
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="By default, FILE's name with -split.")] = None,
    node: Annotated[str | None, typer.Option(help="The workflow's node, if several have a prompt.")] = None,
    wins: Annotated[list[str] | None, typer.Option(metavar="N=a|b|both", help="Settle a contradiction.")] = None,
    replay: Annotated[str | None, typer.Option(help="A store or a recording: show each turn's rules.")] = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
    model: Annotated[str | None, with_model(help="The model that sorts. By default, that of the settings.")] = None,
    url: UrlOption = None,
    api: ApiOption = None,
) -> None:
    """Have a model sort a prompt into a core, rules and documents. Exits with 1 while a contradiction is unsettled.

    Example: cerne prompt split prompt.txt --model gpt-5.6 --replay cerne.db
    """
    prompt, settings = prompt_in(str(file), files.read_bytes(file, MAX_BYTES), node), common.settings_from(config)
    transcripts = recordings.load(None, replay, config, tenant, None, None) if replay else []
    out = out or Path(f"{file.stem}-split")
    state = _state_in(out)
    if state.get("prompt") != _digest(prompt):
        if wins:
            raise InputError("Run it once without --wins, to see the contradictions and their numbers.")
        sorting = sorting_of(prompt, _model(model, url, api, settings).ask)
        state |= {"prompt": _digest(prompt), "sorting": sorting, "choices": {}}
        _write(out, state, {})
    state["choices"] |= dict(_choice(each) for each in wins or ())
    split = _split(prompt, state)
    for each in split.open:
        show_contradiction(split, each)
        while sys.stdin.isatty() and state["choices"].get(str(each.number)) not in CHOICES:
            state["choices"][str(each.number)] = typer.prompt("Which wins? a, b, or both to keep both").strip().lower()
    split = _split(prompt, state)
    sizes = outcome.proven(split)
    _write(out, state, outcome.files_of(split))
    show_split(split, sizes)
    if transcripts:
        turns = outcome.replay(split, transcripts, settings)
        rows = ((name, clip(said, 60), ", ".join(rules)) for name, said, rules in turns)
        common.console().print("", table(["conversation", "message", "rules in view"], rows))
    typer.echo(f"\nUse {out / outcome.CORE} as the system prompt, and run: cerne knowledge sync {out / 'knowledge'}")
    if split.open:
        common.warn(
            f"Unsettled contradictions: {len(split.open)}. Both sides stay in the core until you add --wins N=a."
        )
        raise typer.Exit(1)


def show_split(split: Split, sizes: outcome.Sizes) -> None:
    rows = ((name, clip(lines, 30), clip(what, 100)) for name, lines, what in outcome.places(split))
    common.console().print(table(["goes to", "lines", ""], rows))
    for notice in outcome.notices(split):
        common.warn(notice)
    typer.echo(
        f"\nEach of the {len(split.lines):,} lines is in exactly one place. Tokens on every call: {sizes.before:,} "
        f"before, {sizes.after:,} after ({sizes.core:,} of core, {sizes.listed:,} of conditions and short rules), "
        "plus the rules that apply."
    )


def _model(name: str | None, url: str | None, api: Api | None, settings: Settings) -> ChatModel:
    if not (name := name or (settings.model.name if settings.model else None)):
        raise InputError("A model must sort the prompt: pass --model, or add [model] to the settings.")
    endpoint = endpoint_of(name, url, api, settings)
    common.warn(f"Asking {name} to sort the prompt, in one call.")
    return ChatModel.configured(endpoint.model_copy(update={"timeout": max(endpoint.timeout, TIMEOUT)}))


def _choice(given: str) -> tuple[str, str]:
    number, _, choice = given.lower().partition("=")
    if not (number.isdecimal() and len(number) < 6):
        raise InputError(f"--wins takes a contradiction's number and a, b or both, as in 1=b, not '{given}'.")
    return str(int(number)), choice


def _split(prompt: str, state: dict[str, Any]) -> Split:
    return Split(prompt, state["sorting"], {int(number): choice for number, choice in state["choices"].items()})


def show_contradiction(split: Split, found: Contradiction) -> None:
    sides = (f"{name}) lines {split.spans(ns)}\n{split.text_of(ns)}" for name, ns in (("a", found.a), ("b", found.b)))
    typer.echo(common.printable("\n".join([f"Contradiction {found.number}: {found.about}", *sides, ""])))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _state_in(out: Path) -> dict[str, Any]:
    """Only files that an earlier run wrote, and nobody has changed, may be replaced."""
    state = wire.parse(files.read_bytes(out / STATE, MAX_BYTES)) if (out / STATE).exists() else {"written": {}}
    if not (isinstance(state, dict) and isinstance(state.get("written"), dict)):
        raise InputError(f"{out / STATE} is damaged. Name another folder with --out.")
    for path in _files_in(out):
        if state["written"].get(path.relative_to(out).as_posix()) != _digest(files.read_text(path, MAX_BYTES)):
            raise InputError(f"{path} is not as a split left it, and would be lost. Name another folder with --out.")
    return state


def _files_in(out: Path) -> list[Path]:
    return [path for path in (out / outcome.CORE, out / outcome.REPORT, *out.glob("knowledge/[!.]*")) if path.is_file()]


def _write(out: Path, state: dict[str, Any], texts: dict[str, str]) -> None:
    try:
        (out / "knowledge").mkdir(parents=True, exist_ok=True)
        for path in _files_in(out) if texts else ():
            path.unlink()
        for name, text in texts.items():
            (out / name).write_text(text, encoding="utf-8")
        state["written"] |= {name: _digest(text) for name, text in texts.items()}
        (out / STATE).write_bytes(wire.dump(state))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
