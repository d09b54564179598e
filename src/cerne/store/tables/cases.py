"""Tables for cases. One hangs from its user's memory or from its conversation, and is erased with that."""

import sqlalchemy as sa

from cerne.store.tables.base import Text, metadata


def _case() -> sa.Column[str]:
    return sa.Column("case_id", sa.ForeignKey("cerne_cases.id", ondelete="CASCADE"), primary_key=True)


cases = sa.Table(  # also the queue of updates
    "cerne_cases",
    metadata,
    sa.Column("id", Text, primary_key=True),  # that of its owner or its conversation
    sa.Column("owner", sa.ForeignKey("cerne_memory_owners.id", ondelete="CASCADE"), index=True),
    sa.Column("conversation", sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), index=True),
    sa.Column("tenant", Text, nullable=False),
    sa.Column("user_id", Text),
    sa.Column("session", Text),
    sa.Column("generation", Text, nullable=False),  # changes with a correction or an erasure, which voids an update
    sa.Column("body", sa.LargeBinary, nullable=False),  # the newest version
    sa.Column("progress", sa.LargeBinary, nullable=False),  # how far it was fed and has read
    sa.Column("promises", sa.Integer, nullable=False),  # how many are open
    sa.Column("due_at", sa.Double, index=True),  # empty when nothing waits, or when parked
    sa.Column("lease", Text),  # while it is set, due_at is its end
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", Text),
    sa.Index("cerne_cases_by_user", "tenant", "user_id"),
)

turns = sa.Table(  # those that wait to be read, and the last few that were
    "cerne_case_turns",
    metadata,
    _case(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

versions = sa.Table(
    "cerne_case_versions",
    metadata,
    _case(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

spending = sa.Table(  # by background model work
    "cerne_spending",
    metadata,
    *(sa.Column(name, Text, primary_key=True) for name in ("tenant", "day", "purpose", "model")),
    *(sa.Column(n, sa.BigInteger, nullable=False) for n in ("calls", "input", "output", "cache_read", "cache_write")),
)
