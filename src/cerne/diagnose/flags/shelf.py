"""The tests in the store. Each is kept with its conversation, so erasure, export and retention reach it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from cerne.case import notes, turns
from cerne.case.file import Subject
from cerne.case.note import Note
from cerne.diagnose.flags.frozen import FrozenCall, FrozenContext, FrozenMessage
from cerne.diagnose.flags.masking import masked
from cerne.dialects import CHAT
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request
from cerne.engine import Engine
from cerne.errors import InputError, NotFoundError
from cerne.log.entries import Entry
from cerne.log.episode import LOOKUP
from cerne.log.report import StoredCall
from cerne.store.records import decoding
from cerne.store.tables import blobs, calls, conversations, entries
from cerne.text import wire
from cerne.text.dates import from_seconds
from cerne.text.wire import Json

_PREFIX = "test:"
MAX_SHOULD = 4000  # characters
_PARAMETERS = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "reasoning_effort", "reasoning"),
    *("response_format", "text", "output_config", "generationConfig"),
)
_OF_A_NOTE = (
    *("id", "entry", "kind", "value", "label", "attribute", "about", "is_single", "is_speakers", "status", "due"),
    *("until", "at", "by", "authority", "is_doubted"),
)


@dataclass(frozen=True, slots=True)
class Flag:
    id: str
    """That of the call, and of its test."""
    at: datetime
    question: str
    reply: str
    should: str

    @classmethod
    def of(cls, test: FrozenCall) -> "Flag":
        return cls(test.id, test.at, test.question, test.reply, test.should)


@dataclass(frozen=True, slots=True)
class StoredTest:
    test: FrozenCall
    made_at: float
    """When the call was made, by the real clock, which tells what the knowledge held."""
    conversation: str


def flag_reply(
    engine: Engine,
    id: str,
    should: str,
    *,
    must_say: Collection[str] | None = None,
    must_not_say: Collection[str] | None = None,
    tool: str | None = None,
) -> Flag:
    """Flag a call's reply, and freeze the call as a test. Flagging it again replaces what it should have done."""
    if not 0 < len(should.strip()) <= MAX_SHOULD:
        raise InputError("Say what the reply should have done, in at most {limit:,} characters.", limit=MAX_SHOULD)
    wanted = {"should": should.strip(), "must_say": _phrases(must_say), "must_not_say": _phrases(must_not_say)}
    wanted_tool = {"tool": (tool or "").strip() or None}
    known = _stored(engine, blobs.c.key == _PREFIX + id)
    conversation = known[0].conversation if known else engine.log.report(id).conversation
    generation = sa.select(conversations.c.generation).where(conversations.c.id == conversation)
    with engine.store.read() as connection:
        before = connection.scalar(generation)
    stored = stored_test(engine, id) if known else _frozen(engine, conversation, id)
    test = stored.test.model_copy(update=wanted | wanted_tool)
    body = wire.dump({"made_at": stored.made_at, "test": test.model_dump(mode="json", exclude_defaults=True)})
    with engine.store.write() as connection:
        if connection.scalar(generation.with_for_update()) != before:  # or the test would bring back what was erased
            raise InputError("This conversation has just changed. Flag the reply again.")
        insert = engine.store.insert(blobs).values(conversation=conversation, key=_PREFIX + id, body=body)
        connection.execute(insert.on_conflict_do_update(index_elements=["conversation", "key"], set_={"body": body}))
    return Flag.of(test)


def list_tests(engine: Engine) -> list[Flag]:
    """List the flagged replies, the newest first."""
    return [Flag.of(each.test) for each in stored_tests(engine)]


def export_test(engine: Engine, id: str, *, mask: Collection[str] | None = None) -> Json:
    """Give a test as its file holds it, with personal details masked."""
    stored = stored_test(engine, id)
    info, documents = engine.log.conversation(stored.conversation), engine.knowledge.documents()
    public = "\n".join(f"{each.title} {each.text} {each.scope}" for each in documents)
    test = stored.test.model_dump(mode="json", exclude_defaults=True, exclude={"sent"})
    return masked(test, [info.user or "", info.session or "", *_phrases(mask)], public)


def remove_test(engine: Engine, id: str) -> None:
    """Remove a test from the store. Its call stays."""
    this = blobs.c.conversation == stored_test(engine, id).conversation, blobs.c.key == _PREFIX + id
    with engine.store.write() as connection:
        connection.execute(blobs.delete().where(*this))


def stored_tests(engine: Engine) -> list[StoredTest]:
    return sorted(_stored(engine, blobs.c.key.startswith(_PREFIX)), key=lambda each: -each.made_at)


def stored_test(engine: Engine, id: str) -> StoredTest:
    for found in _stored(engine, blobs.c.key == _PREFIX + id):
        return found
    raise NotFoundError("There is no test {id}.", id=repr(id[:64]))


def _stored(engine: Engine, which: sa.ColumnElement[bool]) -> list[StoredTest]:
    query = sa.select(blobs.c.conversation, blobs.c.body).join(conversations)
    with engine.store.read() as connection:
        rows = connection.execute(query.where(conversations.c.tenant == engine.tenant, which)).all()
    with decoding("record"):
        loaded = [(wire.load(body), conversation) for conversation, body in rows]
        return [StoredTest(FrozenCall.model_validate(each["test"]), each["made_at"], id) for each, id in loaded]


def _phrases(given: Collection[str] | None) -> list[str]:
    return [each.strip() for each in ([given] if isinstance(given, str) else given or ()) if each.strip()]


def _frozen(engine: Engine, conversation: str, id: str) -> StoredTest:
    call = next(call for call, _ in engine.log.calls(conversation) if call.report.id == id)
    report, (tree, _) = call.report, engine.log.tree(conversation)
    path = _path(tree, call)
    if call.reply is None or not path or path[-1].message.role == "assistant":
        raise InputError("This call has no reply to flag.")
    client = Decoder().decode(engine.log.request(id, side="client"), report.dialect)
    sent = Decoder().decode(engine.log.request(id), report.dialect)
    with engine.store.read() as connection:
        made_at = connection.execute(sa.select(calls.c.touched_at).where(calls.c.id == id)).scalar_one()
    held, covered, earlier = _case_then(engine, conversation, made_at, path)
    said = [FrozenMessage.of(each.message, at=from_seconds(each.at), is_covered=each.id in covered) for each in path]
    unsent = said[: -len(client.messages)]
    at_provider = [FrozenMessage(type=m.type, text=m.text, calls=m.calls, id=m.id) for m in unsent if sent.remote]
    test = FrozenCall(
        type="cerne-test/1",
        id=id,
        should="-",
        reply=tree[call.reply].message.full_text,
        at=report.at,
        model=report.model,
        dialect=report.dialect,
        parameters={name: client.body[name] for name in _PARAMETERS if name in client.body},
        options=call.basis.options,
        window=len(client.messages) if unsent and not client.remote else None,
        history=_context(client, said, client),
        sent=_context(sent, [*at_provider, *map(FrozenMessage.of, sent.messages)], client),
        notes=held,
        earlier=earlier,
    )
    return StoredTest(test, made_at, conversation)


def _path(tree: Sequence[Entry], call: StoredCall) -> list[Entry]:
    entry, path = None if call.basis.head is None else tree[call.basis.head], []
    while entry:
        path.append(entry)
        entry = entry.parent
    return [each for each in reversed(path) if not each.hidden]


def _context(request: Request, messages: list[FrozenMessage], client: Request) -> FrozenContext:
    """With the client's tools only, since nothing would answer Cerne's own."""
    tools = [tool for tool in request.toolset.deferrable if tool.name in client.toolset.by_name]
    defined = [CHAT.define(tool.name, tool.description, tool.parameters) for tool in tools]
    return FrozenContext(system=request.system, messages=messages, functions=defined)


def _case_then(
    engine: Engine, conversation: str, made_at: float, path: Sequence[Entry]
) -> tuple[list[Json], set[str], list[FrozenMessage]]:
    """Its notes, the ids of the turns that they stood in for, and the turns of other conversations."""
    user = engine.log.conversation(conversation).user
    is_personal = user and engine.settings.memory.enabled
    case = Subject.of_user(engine.store, engine.tenant, user).id if user and is_personal else conversation
    with engine.store.read() as connection:
        known = [note for note in notes.load(connection, case) if note.stored_at.timestamp() <= made_at]
        read_at = max((note.stored_at.timestamp() for note in known if note.by == "model"), default=0)
        was_covered = entries.c.case_id == case, entries.c.is_covered, entries.c.stored_at <= read_at
        covered = set(connection.scalars(sa.select(entries.c.id).where(*was_covered)))
        elsewhere = entries.c.conversation.is_distinct_from(conversation), entries.c.stored_at <= made_at
        said = turns.load(connection, case, *elsewhere, entries.c.role != LOOKUP, entries.c.text != "")
    version = max((note.added_in for note in known), default=0)
    places = {turn.id: f"earlier-{at}" for at, turn in enumerate(said)}
    places |= {entry.id: f"message-{at}" for at, entry in enumerate(path)}
    held = [_note_then(note, version, places) for note in notes.in_order(known)]
    earlier = [
        FrozenMessage.model_validate(
            {"type": turn.role, "text": turn.text, "at": from_seconds(turn.at), "is_covered": turn.id in covered}
        )
        for turn in said
    ]
    return held, covered, earlier


def _note_then(note: Note, version: int, places: dict[str, str]) -> Json:
    """Those that had ended are kept too, since recall leaves out the turns that stated them."""
    ending = ("fate", "ended_at", "replaced_by") if note.ended_in and note.ended_in <= version else ()
    values = {key: getattr(note, key) for key in (*_OF_A_NOTE, *ending) if getattr(note, key)}
    plain: Json = wire.load(wire.dump(values | {"sources": [places[id] for id in note.sources if id in places]}))
    return plain
