"""Cases, and the count of what background model work spends."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "cerne_cases",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, sa.ForeignKey("cerne_memory_owners.id", ondelete="CASCADE"), index=True),
        sa.Column("conversation", sa.Text, sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), index=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("tenant", "generation")),
        *(sa.Column(name, sa.Text) for name in ("user_id", "session", "lease", "error")),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("body", "progress")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("promises", "attempts")),
        sa.Column("due_at", sa.Double, index=True),
        sa.Index("cerne_cases_by_user", "tenant", "user_id"),
    )
    for name in ("cerne_case_turns", "cerne_case_versions"):
        op.create_table(
            name,
            sa.Column("case_id", sa.Text, sa.ForeignKey("cerne_cases.id", ondelete="CASCADE"), primary_key=True),
            sa.Column("number", sa.Integer, primary_key=True),
            sa.Column("body", sa.LargeBinary, nullable=False),
        )
    counts = ("calls", "input", "output", "cache_read", "cache_write")
    op.create_table(
        "cerne_spending",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("tenant", "day", "purpose", "model")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
    )
