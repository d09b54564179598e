"""The log, its epochs and its reports."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _conversation(primary_key: bool = True) -> sa.Column[str]:
    owner = sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE")
    return sa.Column("conversation", sa.Text, owner, primary_key=primary_key, nullable=False, index=not primary_key)


def upgrade() -> None:
    op.create_table(
        "cerne_meta",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "cerne_conversations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("session", sa.Text),
        sa.Column("generation", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("active_at", sa.Double, nullable=False),
        sa.Column("touched_at", sa.Double, nullable=False),
        sa.Index("cerne_conversations_by_user", "tenant", "user_id"),
        sa.Index("cerne_conversations_by_touch", "touched_at"),
    )
    op.create_table(
        "cerne_entries",
        _conversation(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("parent", sa.Integer),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("dialect", sa.Text, nullable=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("form", sa.LargeBinary),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Index("cerne_entries_by_id", "id"),
        sa.Index("cerne_entries_by_version", "conversation", "version"),
    )
    for name, key in (("cerne_epochs", "id"), ("cerne_blobs", "key")):
        op.create_table(
            name,
            _conversation(),
            sa.Column(key, sa.Text, primary_key=True),
            sa.Column("body", sa.LargeBinary, nullable=False),
        )
    op.create_table(
        "cerne_calls",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        _conversation(primary_key=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("usage", sa.LargeBinary),
        sa.Column("touched_at", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "cerne_tombstones",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("mark", sa.Text, primary_key=True),
    )
