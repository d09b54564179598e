"""Tables for the log. Everything hangs from a conversation, so deleting that row erases all of it."""

import sqlalchemy as sa

from cerne.store.tables.base import Id, Text, metadata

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
    sa.Index("cerne_conversations_by_user", "tenant", "user_id"),
    sa.Index("cerne_conversations_by_touch", "touched_at"),
)

entries = sa.Table(
    "cerne_entries",
    metadata,
    _conversation(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", Text, nullable=False),
    sa.Column("parent", sa.Integer),
    sa.Column("fingerprint", Text, nullable=False),
    sa.Column("dialect", Text, nullable=False),
    sa.Column("hidden", sa.Boolean, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),  # as the client sent it
    sa.Column("form", sa.LargeBinary),  # how Cerne sends it
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Index("cerne_entries_by_id", "id"),
    sa.Index("cerne_entries_by_version", "conversation", "version"),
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

words = sa.Table(  # for searching; it follows from the entries
    "cerne_words",
    metadata,
    _conversation(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("words", Text, nullable=False),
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
)
