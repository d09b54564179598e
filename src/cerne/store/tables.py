"""The schema as it is today. A test holds it equal to what the migrations make.

The log hangs from its conversation, so deleting that row erases all of it. A case's turns are rows of the log's own
table. Each version of a document is a row, and its chunks hang from it.
"""

import struct
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from cerne.store.backends import unreadable
from cerne.text.wire import well_formed

metadata = sa.MetaData()

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
"""SQLite numbers rows by itself only in an INTEGER primary key."""


class Text(sa.TypeDecorator[str]):
    """Any Python string. Neither database takes a lone surrogate, and PostgreSQL takes no NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and well_formed(value).replace("\0", "\ufffd")


meta = sa.Table(
    "cerne_meta",
    metadata,
    sa.Column("key", Text, primary_key=True),
    sa.Column("value", Text, nullable=False),
)


class Vector(sa.TypeDecorator[bytes]):
    """Of any size. In Python it is always the bytes that `cerne.search.index.pack` makes: little-endian float32."""

    impl = sa.LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return _pgvector() if dialect.name == "postgresql" else sa.LargeBinary()

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        if value is None or is_vector(value):
            return value
        raise unreadable("vector")


def is_vector(value: object) -> bool:
    return isinstance(value, bytes) and len(value) % 4 == 0


@cache
def _pgvector() -> TypeEngine[Any]:
    from pgvector.sqlalchemy import VECTOR

    class Packed(VECTOR):
        cache_ok = True

        def bind_processor(self, dialect: sa.Dialect) -> Callable[[bytes | None], str | None]:
            return _as_text

        def column_expression(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
            # Parsing the text form takes twenty times as long as reading the binary one.
            return sa.func.vector_send(column, type_=self)

        def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[bytes | None], bytes | None]:
            return _from_binary

    return Packed()


def _as_text(packed: bytes | None) -> str | None:
    if packed is None:
        return None
    size = len(packed) // 4
    return "[" + ("%.9g," * size % struct.unpack(f"<{size}f", packed))[:-1] + "]"


def _from_binary(sent: bytes | None) -> bytes | None:
    if sent is None:
        return None
    values = array("f", sent[4:])  # big-endian, after a four-byte header
    values.byteswap()
    return values.tobytes()


SIDES = ("everything", "cerne", "reported")
COUNTS = ("input", "output", "cache_read", "cache_write")
FIGURES = tuple(f"{side}_{count}" for side in SIDES for count in COUNTS)


def _conversation() -> sa.Column[str]:
    return sa.Column("conversation", sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), primary_key=True)


conversations = sa.Table(
    "cerne_conversations",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("tenant", Text, nullable=False),
    sa.Column("user_id", Text),
    sa.Column("session", Text),
    sa.Column("generation", Text, nullable=False),  # changes when rows are rewritten, so that caches start over
    sa.Column("version", sa.Integer, nullable=False),  # rises with every write
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("active_at", sa.Double, nullable=False),
    sa.Column("touched_at", sa.Double, nullable=False),  # by the real clock, which retention follows
    sa.Column("words", Text),  # of its ids, folded, for the inspector's search
    sa.Index("cerne_conversations_by_user", "tenant", "user_id"),
    sa.Index("cerne_conversations_by_touch", "touched_at"),
)

entries = sa.Table(  # a message has one row: in a conversation's tree, among a case's turns, or both
    "cerne_messages",
    metadata,
    sa.Column("row", Id, primary_key=True),
    sa.Column("id", Text, nullable=False),
    # Its place in the tree. All of these are empty if it came from no call, or once its conversation has expired.
    sa.Column("conversation", sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE")),
    sa.Column("number", sa.Integer),
    sa.Column("parent", sa.Integer),
    sa.Column("fingerprint", Text),
    sa.Column("dialect", Text),
    sa.Column("hidden", sa.Boolean),
    sa.Column("body", sa.LargeBinary),  # as the client sent it
    sa.Column("form", sa.LargeBinary),  # how Cerne sends it
    sa.Column("words", Text),  # folded, for the inspector's search
    sa.Column("version", sa.Integer),  # the conversation's, at the last write to these
    sa.Column("at", sa.Double, nullable=False),
    # Its place in a case. All of these are empty if it is in none.
    sa.Column("case_id", sa.ForeignKey("cerne_case_files.id", ondelete="CASCADE")),
    sa.Column("turn", sa.Integer),
    *(sa.Column(name, Text) for name in ("session", "role", "speaker")),
    sa.Column("text", Text),  # what was said or done, with its secrets masked
    sa.Column("utc_offset", sa.Integer),  # in seconds, where the user was; empty if nobody saw when it was sent
    sa.Column("stored_at", sa.Double, index=True),  # by the real clock, which retention follows
    sa.Column("is_covered", sa.Boolean),  # whether the case's notes stand in for it
    sa.Column("revision", sa.Integer),  # the case's, at the last write to these
    sa.Column("embedder", Text),  # set without a vector when that embedder failed
    sa.Column("vector", Vector),
    sa.Index("cerne_messages_by_id", "id"),
    sa.Index("cerne_messages_by_number", "conversation", "number", unique=True),
    sa.Index("cerne_messages_by_version", "conversation", "version"),
    sa.Index("cerne_messages_by_turn", "case_id", "turn", unique=True),
    sa.Index("cerne_messages_by_revision", "case_id", "revision"),
)

epochs = sa.Table(
    "cerne_epochs",
    metadata,
    _conversation(),
    sa.Column("id", Text, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

blobs = sa.Table(  # what many calls share, such as the fixed layer, and what is prepared ahead, such as a summary
    "cerne_blobs",
    metadata,
    _conversation(),
    sa.Column("key", Text, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

calls = sa.Table(
    "cerne_calls",
    metadata,
    sa.Column("number", Id, primary_key=True),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("conversation", sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("usage", sa.LargeBinary),
    sa.Column("touched_at", sa.Double, nullable=False, index=True),
    # The rest follows from the report.
    sa.Column("at", sa.Double),
    *(sa.Column(name, Text) for name in ("model", "outcome")),
    *(sa.Column(name, sa.Integer) for name in ("status", "hidden_round")),
    sa.Column("cache_seconds", sa.Integer),  # how long it asked its cache to last, which sets the price of a write
    *(sa.Column(name, sa.BigInteger) for name in FIGURES),
    sa.Column("requests", sa.LargeBinary),  # the client's and Cerne's, as far as they differ from an earlier call's
    sa.Index("cerne_calls_by_conversation", "conversation", "number"),
    # It holds all that a period's sums need, so that they read no report.
    sa.Index(
        "cerne_calls_by_time", "at", "model", "outcome", "conversation", "hidden_round", "cache_seconds", *FIGURES
    ),
)

unanswered = sa.Table(  # the users' messages that asked for something, and found no knowledge
    "cerne_unanswered",
    metadata,
    _conversation(),
    sa.Column("entry", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
)

tombstones = sa.Table(
    "cerne_tombstones",
    metadata,
    sa.Column("owner", Text, primary_key=True),  # a keyed hash of tenant and user
    sa.Column("mark", Text, primary_key=True),  # a keyed hash of what was erased
    sa.Column("at", sa.Double),  # of the last erasure; earlier releases kept it only for some marks
)


cases = sa.Table(  # writers take turns by holding this row; deleting it erases its turns and notes
    "cerne_case_files",
    metadata,
    sa.Column("id", Text, primary_key=True),  # a keyed hash of tenant and user, or the id of its conversation
    sa.Column("tenant", Text, nullable=False),
    sa.Column("user_id", Text),
    sa.Column("session", Text),
    sa.Column("is_personal", sa.Boolean, nullable=False),  # a user's, as against one conversation's
    sa.Column("generation", Text, nullable=False),  # changes when text is removed, so that caches start over
    sa.Column("revision", sa.Integer, nullable=False),  # rises with every write
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Index("cerne_case_files_by_user", "tenant", "user_id"),
)

notes = sa.Table(  # every version of every entry; the columns before `body` only repeat it for queries
    "cerne_notes",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cerne_case_files.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("id", Text, primary_key=True),
    *(sa.Column(name, Text, nullable=False) for name in ("entry", "kind", "attribute", "status")),
    sa.Column("is_current", sa.Boolean, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # the case's, at the last write to this row
    sa.Column("embedder", Text),  # set without a vector when that embedder failed
    sa.Column("vector", Vector),
    sa.Index("cerne_notes_by_entry", "case_id", "entry"),
    sa.Index("cerne_notes_by_attribute", "case_id", "attribute"),
    sa.Index("cerne_notes_by_revision", "case_id", "revision"),
    sa.Index("cerne_notes_by_kind", "kind", "status"),
)

audit = sa.Table(  # neither a user's words nor their id, so that it can outlive an erasure
    "cerne_memory_audit",
    metadata,
    sa.Column("id", Text, primary_key=True),  # sorts by time
    sa.Column("tenant", Text, nullable=False),
    sa.Column("owner", Text, nullable=False),  # the case's id
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("actor", Text, nullable=False),
    sa.Column("count", sa.Integer, nullable=False),
    sa.Column("items", Text, nullable=False),
    sa.Column("key_name", Text),  # of the Cerne key that the request came with
    sa.Index("cerne_memory_audit_by_owner", "owner", "id"),
)

keys = sa.Table(  # a revoked key keeps its row, so that revoking the last one does not open the server
    "cerne_keys",
    metadata,
    sa.Column("hash", Text, primary_key=True),
    *(sa.Column(name, Text, nullable=False) for name in ("tenant", "name", "role")),
    sa.Column("made_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)


bases = sa.Table(  # one row tells a process whether its copy in memory is current
    "cerne_knowledge_bases",
    metadata,
    sa.Column("tenant", Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises with every write
    sa.Column("generation", Text, nullable=False),  # changes when rows are deleted
    sa.Column("synonyms", sa.LargeBinary),
    sa.Column("choices", sa.LargeBinary),  # how uploads are read, and which conflicts are none
)

documents = sa.Table(
    "cerne_documents",
    metadata,
    sa.Column("key", Text, primary_key=True),
    sa.Column("tenant", Text, nullable=False),
    sa.Column("id", Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # the order in which an id's versions were added
    sa.Column("version", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),  # of everything that its author stated
    sa.Column("origin", Text),  # the file that states it
    sa.Column("text", Text, nullable=False),
    sa.Column("details", sa.LargeBinary, nullable=False),  # title, collection, priority, scope and the like
    sa.Column("passages", sa.LargeBinary, nullable=False),
    sa.Column("valid_from", sa.Double),
    sa.Column("valid_until", sa.Double),
    sa.Column("added_at", sa.Double, nullable=False),
    sa.Column("withdrawn_at", sa.Double),
    sa.Column("revision", sa.BigInteger, nullable=False),  # of the last write to this row or its chunks
    sa.Index("cerne_documents_by_id", "tenant", "id", "number", unique=True),
    sa.Index("cerne_documents_by_revision", "tenant", "revision"),
)

chunks = sa.Table(
    "cerne_chunks",
    metadata,
    sa.Column("document", sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("passage", sa.Integer, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("embedder", Text),
    sa.Column("vector", Vector),
    sa.Column("author", Text),  # of a phrasing; empty for a part of the passage itself
)

phrasing_jobs = sa.Table(  # the passages that a model has been asked to phrase
    "cerne_phrasing_jobs",
    metadata,
    sa.Column("document", sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("passage", sa.Integer, primary_key=True),
    sa.Column("until", sa.Double),  # when one that it left out is tried again; empty once it is done
)


jobs = sa.Table(  # a job says only where there is work, and holds no text of anyone's
    "cerne_jobs",
    metadata,
    sa.Column("kind", Text, primary_key=True),
    sa.Column("subject", Text, primary_key=True),  # a case's id, or for phrasings a tenant
    sa.Column("tenant", Text, nullable=False),
    sa.Column("runner", Text),  # the only process that can run it, since that one holds the lent credentials
    sa.Column("asked", sa.Integer, nullable=False),  # rises each time that it is queued, even while it runs
    sa.Column("queued_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, index=True),  # empty when parked
    sa.Column("lease", Text),
    sa.Column("leased_until", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", Text),
)

spending = sa.Table(
    "cerne_spending",
    metadata,
    *(sa.Column(name, Text, primary_key=True) for name in ("tenant", "day", "purpose", "model")),
    *(sa.Column(n, sa.BigInteger, nullable=False) for n in ("calls", "input", "output", "cache_read", "cache_write")),
)
