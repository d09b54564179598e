"""Phrasings, synonyms, and the questions that found no knowledge."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("cerne_knowledge_bases", sa.Column("synonyms", sa.LargeBinary))
    op.add_column("cerne_chunks", sa.Column("author", sa.Text))
    op.create_table(
        "cerne_phrasing_jobs",
        sa.Column("document", sa.Text, sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("passage", sa.Integer, primary_key=True),
        sa.Column("until", sa.Double),
    )
    op.create_table(
        "cerne_unanswered",
        sa.Column(
            "conversation", sa.Text, sa.ForeignKey("cerne_conversations.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("entry", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False, index=True),
    )
