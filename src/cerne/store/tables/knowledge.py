"""Tables for knowledge. Each version of a document is a row, and its chunks hang from it."""

import sqlalchemy as sa

from cerne.store.tables.base import Text, metadata
from cerne.store.tables.vector import Vector

bases = sa.Table(  # one row tells a process whether its copy in memory is current
    "cerne_knowledge_bases",
    metadata,
    sa.Column("tenant", Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises with every write
    sa.Column("generation", Text, nullable=False),  # changes when rows are deleted
    sa.Column("synonyms", sa.LargeBinary),
)

documents = sa.Table(
    "cerne_documents",
    metadata,
    sa.Column("key", Text, primary_key=True),
    sa.Column("tenant", Text, nullable=False),
    sa.Column("id", Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # the order in which an id's versions were added
    sa.Column("version", Text, nullable=False),
    sa.Column("digest", Text, nullable=False),  # of everything that its author stated
    sa.Column("origin", Text),  # the file that states it
    sa.Column("text", Text, nullable=False),
    sa.Column("details", sa.LargeBinary, nullable=False),  # title, collection, priority, scope and the like
    sa.Column("passages", sa.LargeBinary, nullable=False),
    sa.Column("valid_from", sa.Double),
    sa.Column("valid_until", sa.Double),
    sa.Column("added_at", sa.Double, nullable=False),
    sa.Column("withdrawn_at", sa.Double),
    sa.Column("revision", sa.BigInteger, nullable=False),  # of the last write to this row or its chunks
    sa.Index("cerne_documents_by_id", "tenant", "id", "number", unique=True),
    sa.Index("cerne_documents_by_revision", "tenant", "revision"),
)

chunks = sa.Table(
    "cerne_chunks",
    metadata,
    sa.Column("document", sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("passage", sa.Integer, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("embedder", Text),
    sa.Column("vector", Vector),
    sa.Column("author", Text),  # of a phrasing; empty for a part of the passage itself
)

phrasing_jobs = sa.Table(  # the passages that a model has been asked to phrase
    "cerne_phrasing_jobs",
    metadata,
    sa.Column("document", sa.ForeignKey("cerne_documents.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("passage", sa.Integer, primary_key=True),
    sa.Column("until", sa.Double),  # when one that it left out is tried again; empty once it is done
)
