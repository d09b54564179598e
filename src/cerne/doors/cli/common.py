"""Options and output that the commands share."""

import json
import os
import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from cerne.config import Settings, load_settings
from cerne.errors import InputError
from cerne.text.wire import well_formed

if TYPE_CHECKING:
    from cerne.engine import Engine

DEFAULT_CONFIG = Path("cerne.toml")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

StoreOption = Annotated[
    str | None, typer.Option("--store", envvar="CERNE_STORE", help="A path or a postgresql:// URL.", show_default=False)
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="Settings; by default ./cerne.toml, if it exists.")]
CaseOption = Annotated[
    bool | None,
    typer.Option(
        "--case/--no-case",
        help="Also update a case when its conversation goes quiet; or spend nothing on any background work.",
        show_default=False,
    ),
]
CaseModelOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="As --case, with a cheaper model at that upstream.")
]
RepoOption = Annotated[bool, typer.Option("--repo", help="This repository's case, in the store of `cerne run`.")]
TenantOption = Annotated[str, typer.Option("--tenant", help="Whose data to use.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def scope_from(pairs: list[str] | None, option: str = "scope") -> dict[str, str]:
    if malformed := [each for each in pairs or () if "=" not in each]:
        raise InputError(f"--{option} takes NAME=VALUE, not '{malformed[0]}'.")
    return {name.strip(): value.strip() for name, value in (each.split("=", 1) for each in pairs or ())}


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, no_args_is_help=True)


def settings_from(config: Path | None) -> Settings:
    path = config or DEFAULT_CONFIG
    return load_settings(path) if config or path.exists() else Settings()


def open_engine(store: str | None, config: Path | None = None, tenant: str = "default") -> "Engine":
    from cerne.doors.http.running import with_environment_keys
    from cerne.engine import Engine

    # The keys tell whose the top-level settings are, so a worker must see them as its server does.
    return Engine(store, settings=with_environment_keys(settings_from(config)), tenant=tenant)


def console(stderr: bool = False) -> Console:
    """With markup off, so that users' text is never read as styling. Style with `rich.text.Text`."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=_width(stderr))


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return _CONTROL.sub("\ufffd", well_formed(str(text)))


def warn(message: str) -> None:
    typer.echo(printable(message), err=True)


def print_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=_plain)
    typer.echo(re.sub("[\ud800-\udfff\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _width(stderr: bool) -> int | None:
    return None if os.isatty(2 if stderr else 1) else 120


def with_case(settings: Settings, case: bool | None, model: str | None) -> Settings:
    if case is None and not model:
        return settings
    section = settings.case.model_copy(update={"enabled": case is not False, "model": model or settings.case.model})
    tenants = dict(settings.tenants)
    for name, own in tenants.items() if case is False else ():  # --no-case spends nothing for anyone
        tenants[name] = own.model_copy(update={"case": own.case.model_copy(update={"enabled": False})})
    return settings.model_copy(update={"case": section, "tenants": tenants})


PHRASING_TOKENS = 100
"""For each passage: eight phrasings, and its share of the instructions."""


def spending(settings: Settings, *, borrows: bool = True) -> str:
    """What the background work will spend, for a command to say as it starts. `borrows` if calls lend their model."""
    case = settings.case
    if case.enabled is False or not (borrows or settings.model):
        return "nothing, as no model keeps cases, so long conversations are quoted"
    model = settings.model.name if settings.model else case.model or "each call's own model and key"
    when = "when that repays its cost" + (" or a conversation goes quiet" if case.enabled else "")
    passages = settings.knowledge.phrased_passages
    phrasings = (
        f", and writes phrasings once for up to {passages:,} passages of knowledge, which takes their own tokens and "
        f"about {passages * PHRASING_TOKENS:,} more (knowledge.phrased_passages)"
    )
    return (
        f"{model} updates cases {when}{phrasings if passages else ''}: "
        f"at most {case.daily_tokens:,} tokens a day for each tenant (--no-case turns it off)"
    )
