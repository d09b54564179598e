"""All that is held of one user as a JSON document, and reading it back. What is here or was erased is not imported."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from cerne.case import file as files
from cerne.case import marks, notes, turns
from cerne.case.file import CaseFile, Subject, Version
from cerne.case.keeper import Keeper
from cerne.case.note import MAX_NAME, Authority, Note
from cerne.case.results import Counts, Fact
from cerne.errors import InputError
from cerne.log.entries import ConversationState, SentAs
from cerne.log.episode import LOOKUP, TOOL, YEARS, Episode, masked
from cerne.log.requests import kept_in
from cerne.store import Store, records
from cerne.store.migrations.old_memory import notes_from
from cerne.store.records import decoding, plain
from cerne.store.tables import blobs, calls, cases, conversations, entries
from cerne.text import wire
from cerne.text.dates import from_seconds

logger = logging.getLogger("cerne")

FORMAT = "cerne-memory/2"


def facts_in(known: Iterable[Note]) -> list[Fact]:
    """Every version of the user's own details and rules, the oldest first."""
    stated = (note for note in notes.in_order(known) if note.is_fact and note.status == "open")
    return sorted(map(Fact.of, stated), key=lambda fact: fact.valid_from)


def export(store: Store, subject: Subject) -> wire.Json:
    theirs = files.where(store, cases.c.tenant == subject.tenant, cases.c.user_id == subject.user)
    own = next((file for file in theirs if file.subject.is_personal), None)
    with store.snapshot() as connection:
        document = {"format": FORMAT, "user": subject.user, **_case(connection, subject.id, own)}
        others = (file for file in theirs if file is not own)
        document["other_cases"] = [_case(connection, file.subject.id, file) for file in others]
        document["conversations"] = list(_conversations(connection, subject))
    exported: wire.Json = wire.load(wire.dump(document))
    files.add_to_audit(store, subject, "export", "operator", count=len(exported["episodes"]) + len(exported["notes"]))
    return exported


def _case(connection: sa.Connection, id: str, file: CaseFile | None) -> wire.Json:
    known, said = notes.load(connection, id), turns.load(connection, id, entries.c.role != LOOKUP, entries.c.text != "")
    covered = set(connection.scalars(sa.select(entries.c.id).where(entries.c.case_id == id, entries.c.is_covered)))
    episodes, actions = list[wire.Json](), list[wire.Json]()
    for turn in said:
        row = {name: getattr(turn, name) for name in ("id", "session", "role", "speaker", "text")}
        row |= {"at": turn.when or from_seconds(turn.at), "stored_at": from_seconds(turn.stored_at)}
        row["is_covered"] = turn.id in covered
        if turn.role == TOOL:
            actions.append(row | {"after": len(episodes)})
        else:
            episodes.append(row)
    return {
        "facts": facts_in(known),  # for people; an import reads the notes
        "episodes": episodes,
        "actions": actions,
        "notes": [plain(note) for note in known],
        "versions": file.state.versions if file else [],
        "language": file.state.language if file else "en",
    }


def _loaded(body: bytes) -> Any:
    with decoding("record"):
        return wire.load(body)


def _conversations(connection: sa.Connection, subject: Subject) -> Iterator[wire.Json]:
    """As the client sent them, with their branches, tool results, system prompts and waiting messages."""
    theirs = conversations.select().where(
        conversations.c.tenant == subject.tenant, conversations.c.user_id == subject.user
    )
    for each in connection.execute(theirs.order_by(conversations.c.started_at)).all():
        its_own = entries.select().where(entries.c.conversation == each.id)
        said = connection.execute(its_own.order_by(entries.c.number)).all()
        kept = connection.scalars(sa.select(blobs.c.body).where(blobs.c.conversation == each.id))
        reports = sa.select(calls.c.body).where(calls.c.conversation == each.id).order_by(calls.c.number)
        yield {
            "id": each.id,
            "session": each.session,
            "started_at": from_seconds(each.started_at),
            "messages": [_message(row) for row in said],
            "takeover": records.restore(ConversationState, each.state).takeover,
            "kept_with_it": [_loaded(body) for body in kept],
            "reports": [_loaded(body)["report"] for body in connection.scalars(reports)],
            "new_in_requests": {id: made.new_pieces() for id, made in kept_in(connection, each.id).items()},
        }


def _message(row: sa.Row[Any]) -> wire.Json:
    """The speaker and the person's own words came beside the message, so its items lack them."""
    form = records.restore(SentAs, row.form or b"{}")
    beside = {name: value for name in ("speaker", "words") if (value := getattr(form, name))}
    return {"number": row.number, "parent": row.parent, "at": from_seconds(row.at), "items": _loaded(row.body)} | beside


FIRST_FORMAT = "cerne-memory/1"
_FIRST, _END = (datetime(year, 1, 1, tzinfo=UTC) for year in (YEARS.start, YEARS.stop))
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
    is_covered: bool = False


class _Action(_Turn):
    role: Literal["tool"]  # type: ignore[assignment]
    after: NonNegativeInt = 0
    """How many of the episodes come before it."""


class _Statement(BaseModel):
    """Of the first format."""

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
    kind: Literal["fact", "instruction", "retraction", "blank"]
    attribute: str
    value: str
    text: str
    quote: str
    single: bool
    authority: Authority
    origin: Literal["rules", "model", "manual", "release"]
    speaker: str = ""
    source: _Id | None = None
    at: _Time
    position: FiniteFloat = 0
    stored_at: _Time


class _Document(BaseModel):
    user: str = ""
    episodes: list[_Turn] = []
    actions: list[_Action] = []
    notes: list[Note] = []
    versions: list[Version] = []
    language: str = "en"
    statements: list[_Statement] = []
    case: list[dict[str, Any]] = []


def restore(keeper: Keeper, tenant: str, user: str | None, data: Any) -> Counts:
    """All or nothing."""
    document = _validated(data)
    store, subject = keeper.store, Subject.of_user(keeper.store, tenant, user or document.user)
    given = _in_order(document)
    said = marks.unless_erased(store, subject, [_episode(turn) for turn in given])
    with store.write() as connection:
        new = keeper.add(subject, said)
        with keeper.changing(subject) as (_, file):
            refused = {turn.id for turn in given} - {turn.id for turn in said}
            is_first = not file.state.versions
            added = _add_notes(keeper, connection, file, document, refused)
            if is_first and len(added) == len(document.notes):  # else the notes may lack what those turns said
                _mark_read(connection, file, new, {turn.id for turn in given if turn.is_covered})
        files.drop_if_empty(connection, subject.id)
    return Counts(sum(turn.role != TOOL for turn in new), len(added))


def _add_notes(
    keeper: Keeper, connection: sa.Connection, file: CaseFile, document: _Document, refused: set[str]
) -> list[Note]:
    store, subject, known = keeper.store, file.subject, notes.load(connection, file.subject.id)
    ids = {note.id for note in known}
    offered = [note for note in document.notes if note.id not in ids]
    new = [_masked(note) for note in marks.left_by_erasure(store, subject, offered, refused)]
    if len(new) < len(offered):
        logger.warning("%d entries of the export were left out, because they were erased.", len(offered) - len(new))
    if not new:
        return []
    if file.state.versions:
        _merge(keeper, connection, file, known, new)
    else:
        notes.write(store, connection, file, new)
        file.state.versions, file.state.language = document.versions[-notes.KEPT_VERSIONS :], document.language
        file.state.last_entry = max(int(note.entry[1:]) for note in new)
    if file.state.version.number < max(note.ended_in or note.added_in for note in new) or not file.state.versions:
        file.state.versions.append(Version(max(1, *(note.ended_in or note.added_in for note in new)), "import"))
    file.state.edition += 1
    keeper.embed_soon(subject)
    return new


def _merge(keeper: Keeper, connection: sa.Connection, file: CaseFile, known: list[Note], new: list[Note]) -> None:
    """Into a case that has entries of its own, whose ids the imported ones may also have."""
    draft = notes.draft_of(file, known)
    for note in sorted(new, key=lambda note: note.at or note.stored_at):
        if note.fate == "current":
            draft.put(note)
        else:
            draft.add_ended(note)
    notes.commit(keeper.store, connection, file, draft, "import")


def _mark_read(connection: sa.Connection, file: CaseFile, new: Sequence[Episode], covered: set[str]) -> None:
    state = file.state
    numbers = [number for number, turn in enumerate(new, state.last_turn - len(new) + 1) if turn.id in covered]
    turns.mark_covered(connection, file, numbers)
    if numbers and len(new) == state.last_turn:
        state.read, state.batch_ends = numbers[-1], [end for end in state.batch_ends if end > numbers[-1]]


def _validated(data: Any) -> _Document:
    if not isinstance(data, dict) or data.get("format") not in (FORMAT, FIRST_FORMAT):
        raise InputError(f'Not an export of memory: it should be a JSON object with "format": "{FORMAT}".')
    try:
        document = _Document.model_validate(data)
        if data["format"] == FIRST_FORMAT:
            document = _upgraded(document)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"The export is wrong at {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    for at, note in enumerate(document.notes):
        times = filter(None, (note.at, note.confirmed_at, note.stored_at, note.refreshed_at, note.ended_at))
        if not (note.entry[:1] == "e" and note.entry[1:10].isdecimal() and len(note.entry) < 10):
            raise InputError(f"The export is wrong at notes.{at}.entry: it should be an id such as e3.")
        if not all(each.tzinfo and _FIRST <= each < _END for each in times):
            raise InputError(f"The export is wrong at notes.{at}: a time lacks its offset, or is out of range.")
    return document


def _upgraded(old: _Document) -> _Document:
    seconds = [s.model_dump() | {"at": s.at.timestamp(), "stored_at": s.stored_at.timestamp()} for s in old.statements]
    try:
        bodies, state = notes_from(seconds, old.case)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise InputError("The export is wrong at case: it is not a list of a case's versions.") from None
    turns = {"user": old.user, "episodes": old.episodes, "actions": old.actions}
    return _Document.model_validate(
        {**turns, "notes": bodies, "versions": state["versions"], "language": state["language"]}
    )


def _in_order(document: _Document) -> list[_Turn]:
    places = [*((action.after - 0.5, action) for action in document.actions), *enumerate(document.episodes)]
    return [turn for _, turn in sorted(places, key=lambda place: place[0])]


def _episode(turn: _Turn) -> Episode:
    episode = Episode.of(turn.id, turn.role, masked(turn.text), turn.at, turn.session, turn.speaker)
    return replace(episode, stored_at=turn.stored_at.timestamp() if turn.stored_at else time.time())


def _masked(note: Note) -> Note:
    fields = {name: masked(value) for name, value in note.fields.items()}
    return replace(note, value=masked(note.value), quote=masked(note.quote), about=note.about[:MAX_NAME], fields=fields)
