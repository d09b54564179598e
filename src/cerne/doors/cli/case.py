"""`cerne case`: read and correct the cases that a model keeps."""

from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from cerne.case.note import Kind, Status
from cerne.doors.cli import common
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, TenantOption
from cerne.errors import InputError

if TYPE_CHECKING:
    from cerne.case.results import Case

app = common.new_app()
User = Annotated[str | None, typer.Option("--user", "-u", help="The user's id.", show_default=False)]
Session = Annotated[str | None, typer.Option(help="Names a case that has no user.", show_default=False)]
Due = Annotated[str | None, typer.Option(help="A day, like 2026-03-01.", show_default=False)]


@app.callback()
def _case() -> None:
    """Read and correct the cases that a model keeps.

    Example: cerne case show --user maria
    """


@app.command()
def show(
    user: User = None,
    session: Session = None,
    versions: Annotated[bool, typer.Option("--versions", help="The last twenty, the oldest first.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show a case, with the id of each entry.

    Example: cerne case show --user maria --json
    """
    with common.open_engine(store, config, tenant) as engine:
        if not versions:
            _show(engine.cases.get(user=user, session=session), json)
        elif json:
            common.print_json([case.to_dict() for case in engine.cases.versions(user=user, session=session)])
        else:
            for case in engine.cases.versions(user=user, session=session):
                _show(case)


@app.command()
def promises(
    due_by: Due = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """List the open promises to every user, by due date.

    Example: cerne case promises --due-by 2026-03-01
    """
    with common.open_engine(store, config, tenant) as engine:
        found = engine.cases.promises(due_by=_day(due_by))
    if json:
        common.print_json([asdict(promise) for promise in found])
        return
    rows = (f"{p.entry.due or '-'!s:10}  {p.user or p.session or '-'}  {p.entry.id}  {p.entry.text}" for p in found)
    _say("\n".join(" ".join(row.splitlines()) for row in rows) or "No promise is open.")


@app.command()
def handoff(
    user: User = None,
    session: Session = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Print a briefing for the person who takes over.

    Example: cerne case handoff --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        briefing = engine.cases.handoff(user=user, session=session)
    if json:
        common.print_json(asdict(briefing))
        return
    _say(briefing.text)
    _warn(briefing.case)


@app.command()
def reply(
    text: str,
    user: User = None,
    session: Session = None,
    speaker: Annotated[str, typer.Option(help="Who said it.", show_default=False)] = "",
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Add what a person said to the user. It counts as the agent's side.

    Example: cerne case reply "O frete fica por nossa conta." --user maria --speaker Carla
    """
    with common.open_engine(store, config, tenant) as engine:
        engine.cases.add_reply(text, user=user, session=session, speaker=speaker)
    _say("Added. The next update will read it.")


@app.command()
def add(
    kind: Kind,
    text: str,
    about: Annotated[str, typer.Option(help="Whom it concerns, if not the user.", show_default=False)] = "",
    due: Due = None,
    until: Annotated[str | None, typer.Option(help="The last day on which it holds.", show_default=False)] = None,
    user: User = None,
    session: Session = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Add an entry, which the model may close but not reword.

    Example: cerne case add promise "Enviar a nota fiscal" --due 2026-03-01 --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show(engine.cases.add(kind, text, about=about, due=_day(due), until=_day(until), user=user, session=session))


@app.command()
def edit(
    id: str,
    text: Annotated[str | None, typer.Option(help="Its new wording.", show_default=False)] = None,
    status: Annotated[
        Status | None,
        typer.Option(help="Close it, or open it again.", show_default=False),
    ] = None,
    due: Due = None,
    clear_due: Annotated[bool, typer.Option("--clear-due", help="Take its due date away.")] = False,
    user: User = None,
    session: Session = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Reword or close an entry, or set or clear its due date.

    Example: cerne case edit e4 --status done --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        edit = engine.cases.edit
        _show(edit(id, text=text, status=status, due=_day(due), clear_due=clear_due, user=user, session=session))


@app.command()
def move(
    id: str,
    to: Annotated[str, typer.Option(help='A name, or "" for the user.', show_default=False)],
    user: User = None,
    session: Session = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """File an entry, or one of memory's facts, under another person.

    Example: cerne case move e2 --to Lúcia --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show(engine.cases.move(id, to=to, user=user, session=session))


@app.command()
def remove(
    id: str,
    user: User = None,
    session: Session = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Take an entry out. Earlier versions keep it.

    Example: cerne case remove e2 --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show(engine.cases.remove(id, user=user, session=session))


@app.command()
def spent(
    days: Annotated[int, typer.Option(min=1, max=3660, help="The last UTC days.")] = 30,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show the tokens that background model work took.

    Example: cerne case spent --days 7
    """
    with common.open_engine(store, config, tenant) as engine:
        found = engine.cases.spent(days=days)
    if json:
        common.print_json([asdict(each) for each in found])
        return
    rows = (
        f"{s.day}  {s.purpose}  {s.model}  {s.calls:,} calls, {s.usage.input:,} in, {s.usage.output:,} out"
        for s in found
    )
    _say("\n".join(rows) or "Nothing was spent.")


def _show(case: "Case", json: bool = False) -> None:
    if json:
        common.print_json(case.to_dict())
        return
    _say(f"Version {case.version}, by {case.maker}" if case.version else "No update has run yet.")
    _say(case.listing())
    if case.lapsed:
        _say("\n".join(["Lapsed:", *(entry.line() for entry in case.lapsed)]))
    _warn(case)


def _warn(case: "Case") -> None:
    unread = f"{case.unread} turns wait for the next update." if case.unread else ""
    for notice in filter(None, [*case.notices, unread, case.error]):
        common.warn(notice)


def _say(text: str) -> None:
    typer.echo(common.printable(text))


def _day(text: str | None) -> date | None:
    if not text:
        return None
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a day. Write it like 2026-03-01.") from None
