"""One user's memory as a JSON document: for the user who asks for their data, and for moving it to another store."""

import time
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from cerne import wire
from cerne.clock import from_seconds
from cerne.errors import InputError
from cerne.memory import episodes, statements
from cerne.memory.episodes import TOOL, Episode
from cerne.memory.jobs import Queue, Stage
from cerne.memory.owners import Owner
from cerne.memory.reader import Reader
from cerne.memory.results import Authority, Counts
from cerne.memory.timeline import Origin, Statement, replay
from cerne.store import Store

FORMAT = "cerne-memory/1"
_FIRST, _END = (datetime(year, 1, 1, tzinfo=UTC) for year in (episodes.YEARS.start, episodes.YEARS.stop))
_Time = Annotated[AwareDatetime, Field(ge=_FIRST, lt=_END)]
_Id = Annotated[str, Field(min_length=1, max_length=200)]


class _Turn(BaseModel):
    id: _Id
    session: str = ""
    role: Literal["user", "assistant"]
    speaker: str = ""
    text: Annotated[str, Field(pattern=r"\S")]
    at: _Time
    stored_at: _Time | None = None


class _Action(_Turn):
    role: Literal["tool"]  # type: ignore[assignment]
    after: NonNegativeInt = 0
    """How many of the episodes come before it."""


class _Statement(BaseModel):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
    kind: Literal["fact", "instruction", "retraction", "blank"]
    attribute: str
    value: str
    text: str
    quote: str
    single: bool
    authority: Authority
    origin: Origin
    speaker: str = ""
    source: _Id | None = None
    at: _Time
    position: FiniteFloat = 0
    stored_at: _Time


class _Document(BaseModel):
    format: Literal["cerne-memory/1"]
    user: str = ""
    episodes: list[_Turn] = []
    actions: list[_Action] = []
    statements: list[_Statement] = []


def export(owner: Owner, reader: Reader | None) -> wire.Json:
    with owner.store.read() as connection:
        turns, said = episodes.load(connection, owner), statements.load(connection, owner)
    owner.audit("export", "operator", count=len(turns) + len(said))
    actions = [(at, turn) for at, turn in enumerate(turns) if turn.role == TOOL]
    document = {
        "format": FORMAT,
        "user": owner.user,
        "facts": [asdict(version.fact()) for version in replay(said)],  # for people; import reads the statements
        "episodes": [_exported(turn) for turn in turns if turn.role != TOOL],
        "actions": [_exported(turn) | {"after": at - number} for number, (at, turn) in enumerate(actions)],
        "statements": [
            asdict(each) | {"at": from_seconds(each.at), "stored_at": from_seconds(each.stored_at)}
            for each in sorted(said, key=lambda each: (each.at, each.position))
        ],
    }
    if reader and (case := reader.exported(owner)):
        document["case"] = case
    plain: wire.Json = wire.load(wire.dump(document))
    return plain


def _exported(turn: Episode) -> wire.Json:
    at = datetime.fromtimestamp(turn.at, timezone(timedelta(seconds=turn.utc_offset)))
    named = {name: getattr(turn, name) for name in ("id", "session", "role", "speaker", "text")}
    return named | {"at": at, "stored_at": from_seconds(turn.stored_at)}


def restore(
    store: Store, tenant: str, user: str | None, queue: Queue, data: Any, embeds: bool, reader: Reader | None
) -> Counts:
    """All or nothing. What is already here, or was erased here, is left out."""
    document = _validated(data)
    owner = Owner.of(store, tenant, user or document.user)
    with store.write() as connection:
        saved = episodes.save(owner, queue, [_episode(turn) for turn in _in_order(document)])
        version = owner.advance(connection)
        numbers = {turn.id: turn.number for turn in episodes.load(connection, owner)}
        said = [_statement(owner, each, numbers) for each in document.statements]
        refused = {turn.id for turn in document.episodes} - set(numbers)
        marks = [statements.value_mark(owner, each) for each in said]
        erased = owner.buried(connection, marks)
        allowed = [
            each
            for each, mark in zip(said, marks, strict=True)
            if erased.get(mark, 0) < each.stored_at and each.source not in refused
        ]
        added = statements.write(connection, owner, allowed, "import")
        if added and embeds:
            queue.add(connection, owner, Stage.EMBED, [(version, version)])
        if reader and "case" in data:
            reader.restore(connection, owner, data["case"])
        owner.drop_if_empty(connection)
    return Counts(saved, added)


def _in_order(document: _Document) -> list[_Turn]:
    places = [*((action.after - 0.5, action) for action in document.actions), *enumerate(document.episodes)]
    return [turn for _, turn in sorted(places, key=lambda place: place[0])]


def _validated(data: Any) -> _Document:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f'Not an export of memory: it should be a JSON object with "format": "{FORMAT}".')
    try:
        return _Document.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"The export is wrong at {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None


def _episode(turn: _Turn) -> Episode:
    said = (turn.id, turn.session, turn.role, episodes.speaker(turn.speaker), episodes.kept(turn.text))
    offset = int((turn.at.utcoffset() or timedelta()).total_seconds())
    return Episode(*said, turn.at.timestamp(), offset, turn.stored_at.timestamp() if turn.stored_at else time.time())


def _statement(owner: Owner, given: _Statement, numbers: dict[str, int]) -> Statement:
    """With the id and the position that extraction would give it in this store, so that it is not found twice."""
    values = given.model_dump()
    values.update({name: episodes.kept(values[name]) for name in ("value", "text", "quote")})
    values.update(at=given.at.timestamp(), stored_at=given.stored_at.timestamp())
    statement = Statement(**values)
    if given.source not in numbers:
        return statement
    statement = replace(statement, position=numbers[given.source] + given.position % 1)
    if given.kind == "blank":
        return statement
    return replace(statement, id=statements.id_of(owner, given.source, given.kind, given.attribute, given.value))
