"""`cerne memory`: the commands that read files or exit with a finding, and how memory is printed."""

import os
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer
from rich.table import Table

from cerne.case.erasure import tenants_holding
from cerne.case.results import AuditRecord, Counts, Erasure, Fact, Recall
from cerne.doors.cli import commands, common
from cerne.doors.cli.commands import show, table
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption
from cerne.doors.declaration import Operation
from cerne.engine import Engine
from cerne.errors import InputError, NotFoundError
from cerne.log.erasure import ErasedItem
from cerne.text import files, wire

MAX_IMPORT_BYTES = 200_000_000
_ONE = "Only this user."


@contextmanager
def _around(operation: Operation, engine: Engine, arguments: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        # A user who is held only under another tenant is surely the one that was meant.
        holders = tenants_holding(engine.store, arguments["user"]) if arguments.get("user") else []
        for name in [] if engine.tenant in holders else holders:
            common.warn(f"A user with this id is held under --tenant {name}")
        raise
    if operation.role == "correct":
        _index(engine)


_HELP = "See, correct and erase what is remembered about users.\n\nExample: cerne memory list --user maria"
group = commands.Group("memory", _HELP, _around)
app = group.app


@group.command(
    "memory list --user maria --as-of 2026-03-01", user=_ONE, as_of="What held then: 2026-03-01, or 2026-03-01T14:00."
)
def list_(engine: Engine, *, user: str | None = None, as_of: str | None = None, as_json: JsonOption = False) -> None:
    """List a user's facts and standing instructions or, without --user, the users."""
    if user is not None:
        facts = engine.memory.facts(user=user, as_of=_moment(as_of, engine))
        show(facts, as_json, lambda: _facts(facts, engine))
    elif as_of:
        raise InputError("--as-of needs --user.")
    else:
        users = engine.memory.users()
        show(users, as_json, lambda: table(["user"], ([name] for name in users), "No user has any memory yet."))


@group.command("memory release 3f9a1c0b7d2e --user maria")
def release(engine: Engine, id: str, *, user: str) -> list[Fact]:
    """Let the user change a value that an operator set, and show what holds now."""
    engine.memory.release(id, user=user)
    _index(engine)
    return engine.memory.facts(user=user)


@group.command("memory history plan --user maria", attribute="Only this attribute.")
def history(engine: Engine, attribute: str | None = None, *, user: str) -> list[Fact]:
    """Show every version of a user's facts, with when each held and when it was learned."""
    return engine.memory.history(user=user, attribute=attribute)


@group.command("memory export --user maria -o maria.json")
def export(
    engine: Engine,
    *,
    user: str,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, readable by its owner only.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="An export is always JSON.")] = False,
) -> None:
    """Print all that is remembered about a user, as JSON."""
    document = engine.memory.export(user=user)
    if output is None:
        common.print_json(document)
        return
    try:
        with open(output, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(wire.dump(document))
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}.") from None


@group.command("memory import maria.json", user="By default, the user named in the file.")
def import_(engine: Engine, file: Path, *, user: str | None = None) -> Counts:
    """Read an export back. What is already there, or was erased, is left out."""
    text = files.read_text(file, MAX_IMPORT_BYTES)
    try:
        counts = engine.memory.restore(wire.parse(text), user=user)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    _index(engine)
    return counts


@group.command("memory stats --json", user=_ONE)
def stats(engine: Engine, *, user: str | None = None, as_json: JsonOption = False) -> None:
    """Show sizes, queue lag, failures, and duplicate and contradiction rates. Exits with 1 if jobs are parked."""
    figures = asdict(engine.memory.stats(user=user))
    failing = [job for job in engine.memory.failing() if user in (None, job.user)]
    parked = [job for job in failing if job.is_parked]
    named = ((name.replace("_", " "), value) for name, value in figures.items())
    show(figures | {"failing_jobs": failing, "parked_jobs": parked}, as_json, lambda: table(["figure", "value"], named))
    if failing and not as_json:
        rows = ((j.user, j.stage, "parked" if j.is_parked else "will retry", j.attempts, j.error) for j in failing)
        common.console().print(table(["failing for", "stage", "state", "attempts", "error"], rows))
    if parked:
        common.warn("Fix the cause, then run: cerne memory retry")
        raise typer.Exit(1)


@group.command("memory audit --user maria", user=_ONE)
def audit(engine: Engine, *, user: str | None = None, limit: int = 50) -> list[AuditRecord]:
    """Show the latest writes, supersessions, recalls, expiries and erasures."""
    return engine.memory.audit(user=user, limit=limit)


@group.command("memory rebuild --user maria", user=_ONE)
def rebuild(engine: Engine, *, user: str | None = None, as_json: JsonOption = False) -> None:
    """Read and index every stored turn again, while agents keep running. Edits and erasures stay."""
    turns = engine.memory.rebuild(user=user)
    _drain(engine, {"turns": turns}, as_json, f"Reprocessed {turns} turns.")


@group.command("memory retry")
def retry(engine: Engine, *, as_json: JsonOption = False) -> None:
    """Run the parked and failing jobs again."""
    jobs = engine.memory.retry()
    engine.knowledge.flush()
    _drain(engine, {"jobs": jobs}, as_json, f"Ran {jobs} jobs again.")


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


@group.view(list[Fact])
def _facts(facts: Sequence[Fact], engine: Engine) -> Table | str:
    rows = []
    for fact in facts:
        since, until, learned = (_shown(at, engine) for at in (fact.valid_from, fact.valid_until, fact.learned_at))
        text = f"{fact.speaker}, {fact.text}" if fact.speaker else fact.text
        is_ahead = until and fact.status == "current"
        status = ", ".join([f"{fact.status} {'until ' if is_ahead else ''}{until}".strip(), *fact.caveats])
        rows.append((fact.id, fact.attribute, text, fact.authority, since, status, learned))
    return table(["id", "attribute", "text", "by", "since", "status", "learned"], rows, "Nothing is remembered.")


@group.view(Fact, json=lambda fact: [fact])
def _fact(fact: Fact, engine: Engine) -> Table | str:
    return _facts([fact], engine)


@group.view(Recall)
def _recall(recall: Recall, _: Engine) -> str:
    for notice in recall.notices:
        common.warn(notice)
    return recall.text or "Nothing relevant is remembered."


@group.view(Counts)
def _imported(counts: Counts, _: Engine) -> str:
    return f"Imported {counts.episodes} turns and {counts.statements} statements."


@group.view(list[AuditRecord])
def _audited(records: list[AuditRecord], engine: Engine) -> Table | str:
    def row(each: AuditRecord) -> tuple[object, ...]:
        user = each.user or ("" if each.action == "change" else "(forgotten)")
        return _shown(each.at, engine), each.action, each.actor, each.key or "", user, each.count, *each.items[:1]

    columns = ["at", "action", "by", "key", "user", "count", "first item"]
    return table(columns, map(row, records), "Nothing has been audited yet.")


@group.view(Erasure, json=lambda gone: gone if gone.dry_run else Counts(gone.episodes, gone.statements))
def _erasure(erasure: Erasure, _: Engine) -> str:
    totals = f"{erasure.episodes} turns and {erasure.statements} statements"
    if erasure.dry_run:
        last = f"Nothing was erased. Without --dry-run, this would reach {totals} of memory."
        return "\n".join([*map(_line, erasure.items), last])
    kinds = Counter(item.kind for item in erasure.items if item.fate != "kept")
    kept = [item.id for item in erasure.items if item.fate == "kept"]
    lines = [f"Erased from {totals}.", *(f"  {kind}s: {count}" for kind, count in kinds.items())]
    return "\n".join([*lines, *(f"Kept fact {id}, whose own value holds the same word." for id in kept)])


def _line(item: ErasedItem) -> str:
    where = f" in session {item.session}" if item.session else ""
    texts = (f"\n  {sign} {' '.join(text.split())}" for sign, text in (("-", item.before), ("+", item.after)) if text)
    return f"{item.fate}: {item.kind} {item.id[:12]} of {item.tenant}{where}{''.join(texts)}"


def _index(engine: Engine) -> None:
    """A command is gone before its worker gets to the job, so it does the job itself."""
    engine.memory.flush()
    if notice := engine._embeddings.notice:
        common.warn(notice)


def _drain(engine: Engine, done: dict[str, int], as_json: bool, message: str) -> None:
    _index(engine)
    left = engine.memory.stats()
    show(done | {"failed": left.failing + left.parked}, as_json, lambda: message)
    if left.failing or left.parked:
        common.warn(f"{left.failing + left.parked} jobs have failed. See: cerne memory stats")
        raise typer.Exit(1)


def _moment(text: str | None, engine: Engine) -> datetime | None:
    """In the configured time zone, unless it has an offset. A bare date means the end of that day."""
    if text is None:
        return None
    try:
        when = datetime.fromisoformat(text := text.strip())
    except ValueError:
        raise InputError(f"--as-of: write '{text}' as year-month-day, like 2026-03-01 or 2026-03-01T14:00.") from None
    when = datetime.combine(when, time.max) if len(text) <= len("2026-03-01") else when
    return when if when.tzinfo else when.replace(tzinfo=ZoneInfo(engine.settings.memory.timezone))


def _shown(at: datetime | None, engine: Engine) -> str:
    return f"{at.astimezone(ZoneInfo(engine.settings.memory.timezone)):%Y-%m-%d %H:%M}" if at else ""
