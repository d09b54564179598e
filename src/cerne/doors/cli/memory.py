"""`cerne memory`: see, correct and erase what is remembered about users."""

import os
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer
from rich.table import Table

from cerne.doors.cli import common, erasing
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, TenantOption
from cerne.errors import InputError
from cerne.text import files, wire

if TYPE_CHECKING:
    from cerne.case.results import Fact
    from cerne.engine import Engine

MAX_IMPORT_BYTES = 200_000_000

app = common.new_app()
User = Annotated[str, typer.Option("--user", "-u", help="The user's id.", show_default=False)]
AnyUser = Annotated[str | None, typer.Option("--user", "-u", help="Only this user.", show_default=False)]


@app.callback()
def _memory() -> None:
    """See, correct and erase what is remembered about users.

    Example: cerne memory list --user maria
    """


@app.command("list")
def list_(
    user: AnyUser = None,
    as_of: Annotated[str | None, typer.Option(help="What held then: 2026-03-01, or 2026-03-01T14:00.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """List a user's facts and standing instructions or, without --user, the users.

    Example: cerne memory list --user maria --as-of 2026-03-01
    """
    if as_of and user is None:
        raise InputError("--as-of needs --user.")
    with common.open_engine(store, config, tenant) as engine:
        if user is not None:
            _show_facts(engine, engine.memory.facts(user=user, as_of=_moment(as_of, engine)), json)
        elif json:
            common.print_json(engine.memory.users())
        else:
            _table(["user"], ([name] for name in engine.memory.users()), "No user has any memory yet.")
        _mention_compartments(engine, user)


@app.command()
def search(
    query: str,
    user: User,
    budget: Annotated[int, typer.Option(min=0, help="In tokens.")] = 1000,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show what would be recalled for a message.

    Example: cerne memory search "qual é o meu plano?" --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        recall = engine.memory.recall(query, user=user, budget=budget)
    if json:
        common.print_json(asdict(recall))
        return
    for notice in recall.notices:
        common.warn(notice)
    typer.echo(common.printable(recall.text) or "Nothing relevant is remembered.")


@app.command()
def add(
    text: str,
    user: User,
    attribute: Annotated[str | None, typer.Option(help="Take the text as this attribute's value.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Set a fact or a standing instruction. It outranks what the user says.

    Example: cerne memory add Profissional --attribute plan --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show_facts(engine, engine.memory.remember(text, user=user, attribute=attribute), json)
        _index(engine)


@app.command()
def edit(
    id: str,
    text: str,
    user: User,
    expected: Annotated[str | None, typer.Option(help="Refuse unless the fact still has this text.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Replace a fact. The old version stays in the history.

    Example: cerne memory edit 3f9a1c0b7d2e Curitiba --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show_facts(engine, [engine.memory.edit(id, text, user=user, expected=expected)], json)
        _index(engine)


@app.command()
def release(
    id: str, user: User, store: StoreOption = None, config: ConfigOption = None, tenant: TenantOption = "default"
) -> None:
    """Let the user change a value that an operator set, and show what holds now.

    Example: cerne memory release 3f9a1c0b7d2e --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        engine.memory.release(id, user=user)
        _show_facts(engine, engine.memory.facts(user=user), False)
        _index(engine)


@app.command()
def history(
    user: User,
    attribute: Annotated[str | None, typer.Argument(help="Only this attribute.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show every version of a user's facts, with when each held and when it was learned.

    Example: cerne memory history plan --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show_facts(engine, engine.memory.history(user=user, attribute=attribute), json)


@app.command()
def withdraw(
    id: str,
    user: User,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """End a fact that is wrong. It stays in the history, and what was said stays as it was.

    Example: cerne memory withdraw 3f9a1c0b7d2e --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        _show_facts(engine, [engine.memory.withdraw(id, user=user)], json)


@app.command()
def forget(
    user: User,
    id: Annotated[str | None, typer.Argument(help="The id of a fact or of a turn.")] = None,
    text: Annotated[str | None, typer.Option(help="Erase this phrase wherever it occurs.")] = None,
    person: Annotated[str | None, typer.Option(help="Erase all about someone whom the user spoke of.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase the user: memory and conversations.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Change nothing, and list what would go.")] = False,
    must_exist: Annotated[bool, typer.Option("--must-exist", help="Fail if there is nothing to erase.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Erase a fact, a turn, a phrase, a person or a whole user, from memory and the log. It cannot be undone.

    Example: cerne memory forget --all --user maria
    """
    if (id is not None) + (text is not None) + (person is not None) + everything != 1:
        raise InputError("Say what to forget with one of: an id, --text PHRASE, --person NAME, or --all.")
    with common.open_engine(store, config, tenant) as engine:
        erasing.forget(engine, user, id, text, person, dry_run=dry_run, must_exist=must_exist, json=json)


@app.command()
def export(
    user: User,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, readable by its owner only.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: Annotated[bool, typer.Option("--json", help="An export is always JSON.")] = False,
) -> None:
    """Print all that is remembered about a user, as JSON.

    Example: cerne memory export --user maria -o maria.json
    """
    with common.open_engine(store, config, tenant) as engine:
        document = engine.memory.export(user=user)
        _mention_compartments(engine, user)
    if output is None:
        common.print_json(document)
        return
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(wire.dump(document))
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}.") from None


@app.command("import")
def import_(
    file: Path,
    user: Annotated[str | None, typer.Option("--user", "-u", help="By default, the user named in the file.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Read an export back. What is already there, or was erased, is left out.

    Example: cerne memory import maria.json
    """
    text = files.read_text(file, MAX_IMPORT_BYTES)
    with common.open_engine(store, config, tenant) as engine:
        try:
            counts = engine.memory.restore(wire.parse(text), user=user)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        _index(engine)
    _say(asdict(counts), json, f"Imported {counts.episodes} turns and {counts.statements} statements.")


@app.command()
def stats(
    user: AnyUser = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show sizes, queue lag, failures, and duplicate and contradiction rates. Exits with 1 if jobs are parked.

    Example: cerne memory stats --json
    """
    with common.open_engine(store, config, tenant) as engine:
        figures = asdict(engine.memory.stats(user=user))
        failing = [job for job in engine.memory.failing() if user in (None, job.user)]
    parked = [job for job in failing if job.is_parked]
    if json:
        jobs = {"failing_jobs": [asdict(job) for job in failing], "parked_jobs": [asdict(job) for job in parked]}
        common.print_json(figures | jobs)
    else:
        _table(["figure", "value"], ((name.replace("_", " "), value) for name, value in figures.items()))
        rows = ((j.user, j.stage, "parked" if j.is_parked else "will retry", j.attempts, j.error) for j in failing)
        _table(["failing for", "stage", "state", "attempts", "error"], rows)
    if parked:
        common.warn("Fix the cause, then run: cerne memory retry")
        raise typer.Exit(1)


@app.command()
def audit(
    user: AnyUser = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 50,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Show the latest writes, supersessions, recalls, expiries and erasures.

    Example: cerne memory audit --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        records = engine.memory.audit(user=user, limit=limit)
    if json:
        common.print_json([asdict(record) for record in records])
        return
    rows = (
        (_shown(each.at, engine), each.action, each.actor, each.user or "(forgotten)", each.count, *each.items[:1])
        for each in records
    )
    _table(["at", "action", "by", "user", "count", "first item"], rows, "Nothing has been audited yet.")


@app.command()
def rebuild(
    user: AnyUser = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    json: JsonOption = False,
) -> None:
    """Read and index every stored turn again, while agents keep running. Edits and erasures stay.

    Example: cerne memory rebuild --user maria
    """
    with common.open_engine(store, config, tenant) as engine:
        turns = engine.memory.rebuild(user=user)
        _drain(engine, {"turns": turns}, json, f"Reprocessed {turns} turns.")


@app.command()
def retry(
    store: StoreOption = None, config: ConfigOption = None, tenant: TenantOption = "default", json: JsonOption = False
) -> None:
    """Run the parked and failing jobs again.

    Example: cerne memory retry
    """
    with common.open_engine(store, config, tenant) as engine:
        jobs = engine.memory.retry()
        engine.knowledge.flush()
        _drain(engine, {"jobs": jobs}, json, f"Ran {jobs} jobs again.")


@app.command()
def worker(
    once: Annotated[bool, typer.Option("--once", help="Do what is due, apply retention and exit.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Do the background work of every tenant. Any number of workers can share a store.

    Example: cerne memory worker --store postgresql://cerne@db/cerne
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with common.open_engine(store, config) as engine, suppress(KeyboardInterrupt):
        common.warn(f"Working on {engine.store.name}.")
        engine.memory.work(once=once)


def _mention_compartments(engine: "Engine", user: str | None) -> None:
    for name in engine.memory.compartments(user=user):
        common.warn(f"More is remembered under --tenant {name}")


def _index(engine: "Engine") -> None:
    """A command is gone before its worker gets to the job, so it does the job itself."""
    engine.memory.flush()
    if notice := engine.embeddings.notice:
        common.warn(notice)


def _drain(engine: "Engine", done: dict[str, int], json: bool, message: str) -> None:
    _index(engine)
    left = engine.memory.stats()
    _say(done | {"failed": left.failing + left.parked}, json, message)
    if left.failing or left.parked:
        common.warn(f"{left.failing + left.parked} jobs have failed. See: cerne memory stats")
        raise typer.Exit(1)


def _moment(text: str | None, engine: "Engine") -> datetime | None:
    """In the configured time zone, unless it has an offset. A bare date means the end of that day."""
    if text is None:
        return None
    try:
        when = datetime.fromisoformat(text := text.strip())
    except ValueError:
        raise InputError(f"--as-of: write '{text}' as year-month-day, like 2026-03-01 or 2026-03-01T14:00.") from None
    when = datetime.combine(when, time.max) if len(text) <= len("2026-03-01") else when
    return when if when.tzinfo else when.replace(tzinfo=ZoneInfo(engine.settings.memory.timezone))


def _shown(at: datetime | None, engine: "Engine") -> str:
    return f"{at.astimezone(ZoneInfo(engine.settings.memory.timezone)):%Y-%m-%d %H:%M}" if at else ""


def _show_facts(engine: "Engine", facts: Sequence["Fact"], json: bool) -> None:
    if json:
        common.print_json([asdict(fact) for fact in facts])
        return
    rows = []
    for fact in facts:
        since, until, learned = (_shown(at, engine) for at in (fact.valid_from, fact.valid_until, fact.learned_at))
        text = f"{fact.speaker}, {fact.text}" if fact.speaker else fact.text
        is_ahead = until and fact.status == "current"
        status = ", ".join([f"{fact.status} {'until ' if is_ahead else ''}{until}".strip(), *fact.caveats])
        rows.append((fact.id, fact.attribute, text, fact.authority, since, status, learned))
    _table(["id", "attribute", "text", "by", "since", "status", "learned"], rows, "Nothing is remembered.")


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str = "") -> None:
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(name, no_wrap=name == "id", overflow="fold")
    for row in rows:
        table.add_row(*map(common.printable, row))
    if table.rows or when_empty:
        common.console().print(table if table.rows else when_empty)


def _say(data: dict[str, int], json: bool, message: str) -> None:
    if json:
        common.print_json(data)
    else:
        typer.echo(message)
