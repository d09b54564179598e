"""Knowledge: versions of documents, and their chunks."""

import sqlalchemy as sa
from alembic import op

from cerne.errors import StoreError
from cerne.store.tables import Vector

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        _enable_pgvector()
    op.create_table(
        "cerne_knowledge_bases",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.Text, nullable=False),
    )
    op.create_table(
        "cerne_documents",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("origin", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("details", sa.LargeBinary, nullable=False),
        sa.Column("passages", sa.LargeBinary, nullable=False),
        sa.Column("valid_from", sa.Double),
        sa.Column("valid_until", sa.Double),
        sa.Column("added_at", sa.Double, nullable=False),
        sa.Column("withdrawn_at", sa.Double),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Index("cerne_documents_by_id", "tenant", "id", "number", unique=True),
        sa.Index("cerne_documents_by_revision", "tenant", "revision"),
    )
    op.create_table(
        "cerne_chunks",
        sa.Column("document", sa.Text, sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("passage", sa.Integer, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", Vector),
    )


def _enable_pgvector() -> None:
    try:
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except sa.exc.DBAPIError as error:
        raise StoreError(
            "A PostgreSQL store needs pgvector. Install it on the server, and as a superuser run in this database: "
            "CREATE EXTENSION vector"
        ) from error
