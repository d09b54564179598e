"""Each call's figures, and each conversation's words. Migration 0007 works them out for older rows."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    kinds = {"at": sa.Double, "model": sa.Text, "outcome": sa.Text, "status": sa.Integer, "hidden_round": sa.Integer}
    for name, kind in kinds.items():
        op.add_column("cerne_calls", sa.Column(name, kind))
    counts = ("input", "output", "cache_read", "cache_write")
    figures = [f"{side}_{count}" for side in ("everything", "cerne", "reported") for count in counts]
    for name in figures:
        op.add_column("cerne_calls", sa.Column(name, sa.BigInteger))
    op.drop_index("ix_cerne_calls_conversation", "cerne_calls")
    op.create_index("cerne_calls_by_conversation", "cerne_calls", ["conversation", "number"])
    op.create_index(
        "cerne_calls_by_time", "cerne_calls", ["at", "model", "outcome", "conversation", "hidden_round", *figures]
    )
    op.create_table(
        "cerne_words",
        sa.Column(
            "conversation", sa.Text, sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("words", sa.Text, nullable=False),
    )
