"""Tables for long-term memory. Every text hangs from an owner, so deleting that row erases all of it."""

import sqlalchemy as sa

from cerne.store.tables.base import Text, metadata
from cerne.store.tables.vector import Vector


def _owner() -> sa.Column[str]:
    return sa.Column("owner", sa.ForeignKey("cerne_memory_owners.id", ondelete="CASCADE"), primary_key=True)


owners = sa.Table(  # a user of a tenant; writers take turns by updating this row
    "cerne_memory_owners",
    metadata,
    sa.Column("id", Text, primary_key=True),  # a keyed hash of tenant and user
    sa.Column("tenant", Text, nullable=False),
    sa.Column("user_id", Text, nullable=False),
    sa.Column("generation", Text, nullable=False),  # changes when text is removed, so that caches start over
    sa.Column("version", sa.Integer, nullable=False),  # rises with every write, and numbers the episodes
    sa.Column("statements_version", sa.Integer, nullable=False),
    sa.Index("cerne_memory_owners_by_tenant", "tenant", "user_id"),
)

episodes = sa.Table(
    "cerne_memory_episodes",
    metadata,
    _owner(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", Text, nullable=False),  # the id of its entry in the log, if it came from there
    sa.Column("session", Text, nullable=False),
    sa.Column("role", Text, nullable=False),
    sa.Column("speaker", Text, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("utc_offset", sa.Integer, nullable=False),  # in seconds, where the user was
    sa.Column("stored_at", sa.Double, nullable=False, index=True),  # by the real clock, which retention follows
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("embedder", Text),  # set without a vector when that embedder failed
    sa.Column("vector", Vector),
    sa.Index("cerne_memory_episodes_by_id", "owner", "id", unique=True),
    sa.Index("cerne_memory_episodes_by_version", "owner", "version"),
)

statements = sa.Table(  # every time that something was stated; facts and their history follow from these
    "cerne_memory_statements",
    metadata,
    _owner(),
    sa.Column("id", Text, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("attribute", Text, nullable=False),
    sa.Column("value", Text, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("quote", Text, nullable=False),
    sa.Column("single", sa.Boolean, nullable=False),
    sa.Column("authority", Text, nullable=False),
    sa.Column("origin", Text, nullable=False),
    sa.Column("speaker", Text, nullable=False),
    sa.Column("source", Text),  # an episode's id, which may since have expired
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("position", sa.Double, nullable=False),  # orders what was said at the same moment
    sa.Column("stored_at", sa.Double, nullable=False),
    sa.Column("embedder", Text),
    sa.Column("vector", Vector),
)

jobs = sa.Table(  # work on a range of episodes; it holds no text
    "cerne_memory_jobs",
    metadata,
    _owner(),
    sa.Column("stage", sa.Integer, primary_key=True),
    sa.Column("first", sa.Integer, primary_key=True),
    sa.Column("last", sa.Integer, nullable=False),
    sa.Column("queued_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double),  # empty when parked; the end of the lease while a worker has it
    sa.Column("lease", Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", Text),
    sa.Index("cerne_memory_jobs_by_due", "stage", "due_at"),
)

erasures = sa.Table(
    "cerne_memory_erasures",
    metadata,
    sa.Column("owner", Text, primary_key=True),
    sa.Column("mark", Text, primary_key=True),  # a keyed hash of what was erased
    sa.Column("at", sa.Double, nullable=False),
)

audit = sa.Table(  # neither a user's words nor their id, so that it can outlive an erasure
    "cerne_memory_audit",
    metadata,
    sa.Column("id", Text, primary_key=True),  # sorts by time
    sa.Column("tenant", Text, nullable=False),
    sa.Column("owner", Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("actor", Text, nullable=False),
    sa.Column("count", sa.Integer, nullable=False),
    sa.Column("items", Text, nullable=False),
    sa.Index("cerne_memory_audit_by_owner", "owner", "id"),
)
