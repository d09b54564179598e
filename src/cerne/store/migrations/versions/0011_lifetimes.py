"""How long each call asked its cache to last. Older calls are priced at the usual lifetime."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    counts = ("input", "output", "cache_read", "cache_write")
    figures = [f"{side}_{count}" for side in ("everything", "cerne", "reported") for count in counts]
    keys = ["at", "model", "outcome", "conversation", "hidden_round", "cache_seconds"]
    op.add_column("cerne_calls", sa.Column("cache_seconds", sa.Integer))
    op.drop_index("cerne_calls_by_time", "cerne_calls")
    op.create_index("cerne_calls_by_time", "cerne_calls", [*keys, *figures])
