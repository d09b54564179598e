"""`cerne case`: how cases are printed. Most of its commands come from `OPERATIONS`."""

from cerne.background.models import Spent
from cerne.call.desk import Desk, Takeover
from cerne.case.matters import Matter
from cerne.case.results import Briefing, Case, Promise
from cerne.doors.cli import commands, common
from cerne.engine import Engine

group = commands.Group(
    "case", "Read and correct the cases that a model keeps.\n\nExample: cerne case show --user maria"
)
app = group.app


@group.command("case show --user maria --json", versions="The last twenty, the oldest first.")
def show(
    engine: Engine, *, user: str | None = None, session: str | None = None, versions: bool = False
) -> Case | list[Case]:
    """Show a case, with the id of each entry."""
    return (engine.cases.versions if versions else engine.cases.get)(user=user, session=session)


@group.command("case spent --days 7")
def spent(engine: Engine, *, days: int = 30) -> list[Spent]:
    """Show the tokens that background model work took."""
    return engine.cases.spent(days=days)


@group.view(show)
@group.view(Case)
def _case(case: Case | list[Case], engine: Engine) -> str:
    if isinstance(case, list):
        return "\n".join(_case(each, engine) for each in case)
    _warn(case)
    heading = f"Version {case.version}, by {case.maker}" if case.version else "No update has run yet."
    lapsed = ["Lapsed:", *(entry.line() for entry in case.lapsed)] if case.lapsed else []
    return "\n".join([heading, case.listing(), *lapsed])


@group.view(Briefing)
def _briefing(briefing: Briefing, _: Engine) -> str:
    _warn(briefing.case)
    return briefing.text


@group.view(list[Promise])
def _promises(found: list[Promise], _: Engine) -> str:
    rows = (f"{p.entry.due or '-'!s:10}  {p.user or p.session or '-'}  {p.entry.id}  {p.entry.text}" for p in found)
    return "\n".join(" ".join(row.splitlines()) for row in rows) or "No promise is open."


@group.view(list[Matter])
def _matters(found: list[Matter], _: Engine) -> str:
    rows = ([m.user or m.session or "-", m.id, m.text, *map("=".join, m.fields.items())] for m in found)
    return "\n".join(" ".join("  ".join(row).splitlines()) for row in rows) or "No matter was found."


@group.view(list[Spent])
def _spent(found: list[Spent], _: Engine) -> str:
    rows = (
        f"{s.day}  {s.purpose}  {s.model}  {s.calls:,} calls, {s.usage.input:,} in, {s.usage.output:,} out"
        for s in found
    )
    return "\n".join(rows) or "Nothing was spent."


@group.view(Takeover)
def _takeover(state: Takeover, _: Engine) -> str:
    until = f", until {state.until:%Y-%m-%d %H:%M %Z}" if state.until else ""
    return f"{state.by or 'A person'} has the conversation{until}." if state.taken_over else "The agent answers."


@group.view(Desk.add_reply)
def _replied(*_: object) -> str:
    return "Added. The next update will read it."


def _warn(case: Case) -> None:
    unread = f"{case.unread} turns wait for the next update." if case.unread else ""
    for notice in filter(None, [*case.notices, unread, case.error]):
        common.warn(notice)
