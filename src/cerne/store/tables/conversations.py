"""Tables for the log. Everything hangs from a conversation, so deleting that row erases all of it."""

import sqlalchemy as sa

from cerne.store.tables.base import Id, Text, metadata
from cerne.store.tables.vector import Vector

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
    # The rest follows from the report, and is empty in the rows of earlier releases until they are first added up.
    sa.Column("at", sa.Double),
    *(sa.Column(name, Text) for name in ("model", "outcome")),
    *(sa.Column(name, sa.Integer) for name in ("status", "hidden_round")),
    *(sa.Column(name, sa.BigInteger) for name in FIGURES),
    sa.Index("cerne_calls_by_conversation", "conversation", "number"),
    # It holds all that a period's sums need, so that they read no report.
    sa.Index("cerne_calls_by_time", "at", "model", "outcome", "conversation", "hidden_round", *FIGURES),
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
