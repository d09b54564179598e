"""Tables for cases. A case's turns are rows of the log's own table."""

import sqlalchemy as sa

from cerne.store.tables.base import Text, metadata
from cerne.store.tables.vector import Vector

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
    sa.Index("cerne_memory_audit_by_owner", "owner", "id"),
)
