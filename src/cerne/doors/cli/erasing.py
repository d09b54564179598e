"""Running `cerne memory forget`, and telling what it took."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from cerne.doors.cli import common
from cerne.errors import NotFoundError

if TYPE_CHECKING:
    from cerne.case.results import Erasure
    from cerne.engine import Engine
    from cerne.log.erasure import ErasedItem


def forget(
    engine: "Engine",
    user: str,
    id: str | None,
    text: str | None,
    person: str | None,
    *,
    dry_run: bool,
    must_exist: bool,
    json: bool,
) -> None:
    """With no `id`, `text` or `person`, the whole user."""
    erasure = _erase(engine, user, id, text, person, dry_run)
    if json:
        counts = {"episodes": erasure.episodes, "statements": erasure.statements}
        common.print_json(asdict(erasure) if dry_run else counts)
    elif erasure:
        typer.echo(common.printable("\n".join(_listed(erasure) if dry_run else _summed(erasure))))
    if not erasure:
        _found_nothing(engine, user, must_exist)


def _erase(
    engine: "Engine", user: str, id: str | None, text: str | None, person: str | None, dry_run: bool
) -> "Erasure":
    from cerne.case.results import Erasure

    if id is not None:
        return engine.memory.forget(id, user=user, dry_run=dry_run)
    if text is not None:
        return engine.memory.forget_text(text, user=user, dry_run=dry_run)
    if person is not None:
        return engine.memory.forget_person(person, user=user, dry_run=dry_run)
    with suppress(NotFoundError):  # this command says so itself, and where else to look
        return engine.forget(user=user, dry_run=dry_run, must_exist=True)
    return Erasure(dry_run=dry_run)


def _listed(erasure: "Erasure") -> list[str]:
    totals = f"{erasure.episodes} turns and {erasure.statements} statements of memory"
    return [*map(_line, erasure.items), f"Nothing was erased. Without --dry-run, this would reach {totals}."]


def _line(item: "ErasedItem") -> str:
    where = f" in session {item.session}" if item.session else ""
    texts = (f"\n  {sign} {' '.join(text.split())}" for sign, text in (("-", item.before), ("+", item.after)) if text)
    return f"{item.fate}: {item.kind} {item.id[:12]} of {item.tenant}{where}{''.join(texts)}"


def _summed(erasure: "Erasure") -> list[str]:
    kinds = Counter(item.kind for item in erasure.items if item.fate != "kept")
    return [
        f"Erased from {erasure.episodes} turns and {erasure.statements} statements.",
        *(f"  {kind}s: {count}" for kind, count in kinds.items()),
        *(
            f"Kept fact {item.id}, whose own value holds the same word."
            for item in erasure.items
            if item.fate == "kept"
        ),
    ]


def _found_nothing(engine: "Engine", user: str, must_exist: bool) -> None:
    """A user who is held only under another tenant is surely the one that was meant."""
    from cerne.case.erasure import tenants_holding

    holders = tenants_holding(engine.store, user)
    is_here = engine.tenant.partition("/")[0] in holders
    what = "no such text of this user's" if is_here else "nothing about this user"
    common.warn(f"Nothing was erased: tenant '{engine.tenant}' holds {what}.")
    for name in [] if is_here else holders:
        common.warn(f"A user with this id is held under --tenant {name}")
    if must_exist or (holders and not is_here):
        raise typer.Exit(1)
