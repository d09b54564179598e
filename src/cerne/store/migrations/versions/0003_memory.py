"""Long-term memory."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from cerne.store.tables import Vector

revision = "0003"
down_revision = "0002"


def _owner() -> sa.Column[str]:
    return sa.Column("owner", sa.Text, sa.ForeignKey("cerne_memory_owners.id", ondelete="CASCADE"), primary_key=True)


def _required(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "cerne_memory_owners",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "tenant", "user_id", "generation"),
        *_required(sa.Integer, "version", "statements_version"),
        sa.Index("cerne_memory_owners_by_tenant", "tenant", "user_id"),
    )
    op.create_table(
        "cerne_memory_episodes",
        _owner(),
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(sa.Text, "id", "session", "role", "speaker", "text"),
        *_required(sa.Integer, "utc_offset", "version"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("stored_at", sa.Double, nullable=False, index=True),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", Vector),
        sa.Index("cerne_memory_episodes_by_id", "owner", "id", unique=True),
        sa.Index("cerne_memory_episodes_by_version", "owner", "version"),
    )
    op.create_table(
        "cerne_memory_statements",
        _owner(),
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "kind", "attribute", "value", "text", "quote", "authority", "origin", "speaker"),
        *_required(sa.Double, "at", "position", "stored_at"),
        sa.Column("single", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", Vector),
    )
    op.create_table(
        "cerne_memory_jobs",
        _owner(),
        sa.Column("stage", sa.Integer, primary_key=True),
        sa.Column("first", sa.Integer, primary_key=True),
        *_required(sa.Integer, "last", "attempts"),
        sa.Column("queued_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("lease", sa.Text),
        sa.Column("error", sa.Text),
        sa.Index("cerne_memory_jobs_by_due", "stage", "due_at"),
    )
    op.create_table(
        "cerne_memory_erasures",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("mark", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
    )
    op.create_table(
        "cerne_memory_audit",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "tenant", "owner", "action", "actor", "items"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Index("cerne_memory_audit_by_owner", "owner", "id"),
    )
