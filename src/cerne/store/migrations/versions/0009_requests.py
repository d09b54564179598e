"""Each call's requests. Older calls have none."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("cerne_calls", sa.Column("requests", sa.LargeBinary))
