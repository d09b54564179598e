"""Tables for background work: its one queue, and what it spent."""

import sqlalchemy as sa

from cerne.store.tables.base import Text, metadata

jobs = sa.Table(  # a job says only where there is work, and holds no text of anyone's
    "cerne_jobs",
    metadata,
    sa.Column("kind", Text, primary_key=True),
    sa.Column("subject", Text, primary_key=True),  # a case's id, or for phrasings a tenant
    sa.Column("tenant", Text, nullable=False),
    sa.Column("runner", Text),  # the only process that can run it, since that one holds the lent credentials
    sa.Column("asked", sa.Integer, nullable=False),  # rises each time that it is queued, even while it runs
    sa.Column("queued_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, index=True),  # empty when parked
    sa.Column("lease", Text),
    sa.Column("leased_until", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", Text),
)

spending = sa.Table(
    "cerne_spending",
    metadata,
    *(sa.Column(name, Text, primary_key=True) for name in ("tenant", "day", "purpose", "model")),
    *(sa.Column(n, sa.BigInteger, nullable=False) for n in ("calls", "input", "output", "cache_read", "cache_write")),
)
