"""What a team has decided about its knowledge: how its uploads are read, and which conflicts are none."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("cerne_knowledge_bases", sa.Column("choices", sa.LargeBinary))
