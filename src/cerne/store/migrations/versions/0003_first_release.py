"""The first released format, where the migrations begin. A new store is made from `store/tables.py` instead."""

revision = "0003"
down_revision = None


def upgrade() -> None:
    """No store is older, so there is nothing to change."""
