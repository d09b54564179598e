"""One table of messages, one of notes, one of erasure marks and one queue."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from cerne.store.migrations.old_log import rewrite_log
from cerne.store.migrations.old_rows import Mover
from cerne.store.tables import Vector

revision = "0007"
down_revision = "0006"

OLD_TABLES = (  # each before the one that it hangs from
    *("case_turns", "case_versions", "cases"),
    *("memory_episodes", "memory_statements", "memory_jobs", "memory_erasures", "memory_owners"),
    *("words", "entries"),
)


def upgrade() -> None:
    op.add_column("cerne_conversations", sa.Column("words", sa.Text))
    op.add_column("cerne_tombstones", sa.Column("at", sa.Double))
    _create_cases()
    _create_messages()
    _create_jobs()
    Mover(op.get_bind()).move_all()
    rewrite_log(op.get_bind())
    for name in OLD_TABLES:
        op.drop_table(f"cerne_{name}")


def _columns(kind: type[sa.types.TypeEngine[Any]], *names: str, nullable: bool = True) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def _create_cases() -> None:
    op.create_table(
        "cerne_case_files",
        sa.Column("id", sa.Text, primary_key=True),
        *_columns(sa.Text, "tenant", "generation", nullable=False),
        *_columns(sa.Text, "user_id", "session"),
        sa.Column("is_personal", sa.Boolean, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.Index("cerne_case_files_by_user", "tenant", "user_id"),
    )
    op.create_table(
        "cerne_notes",
        sa.Column("case_id", sa.Text, sa.ForeignKey("cerne_case_files.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        *_columns(sa.Text, "entry", "kind", "attribute", "status", nullable=False),
        sa.Column("is_current", sa.Boolean, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", Vector),
        *(sa.Index(f"cerne_notes_by_{name}", "case_id", name) for name in ("entry", "attribute", "revision")),
        sa.Index("cerne_notes_by_kind", "kind", "status"),
    )


def _create_messages() -> None:
    op.create_table(
        "cerne_messages",
        sa.Column("row", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text, sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE")),
        *_columns(sa.Integer, "number", "parent", "version"),
        *_columns(sa.Text, "fingerprint", "dialect", "words"),
        sa.Column("hidden", sa.Boolean),
        *_columns(sa.LargeBinary, "body", "form"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("case_id", sa.Text, sa.ForeignKey("cerne_case_files.id", ondelete="CASCADE")),
        *_columns(sa.Integer, "turn", "utc_offset", "revision"),
        *_columns(sa.Text, "session", "role", "speaker", "text", "embedder"),
        sa.Column("stored_at", sa.Double, index=True),
        sa.Column("is_covered", sa.Boolean),
        sa.Column("vector", Vector),
        sa.Index("cerne_messages_by_id", "id"),
        sa.Index("cerne_messages_by_number", "conversation", "number", unique=True),
        sa.Index("cerne_messages_by_version", "conversation", "version"),
        sa.Index("cerne_messages_by_turn", "case_id", "turn", unique=True),
        sa.Index("cerne_messages_by_revision", "case_id", "revision"),
    )


def _create_jobs() -> None:
    op.create_table(
        "cerne_jobs",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("kind", "subject")),
        sa.Column("tenant", sa.Text, nullable=False),
        *_columns(sa.Text, "runner", "lease", "error"),
        *_columns(sa.Integer, "asked", "attempts", nullable=False),
        *_columns(sa.Double, "queued_at", "leased_until", nullable=False),
        sa.Column("due_at", sa.Double, index=True),
    )
