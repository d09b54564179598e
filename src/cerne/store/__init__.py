"""One schema and its migrations, on SQLite and PostgreSQL."""

from cerne.store.database import Store

__all__ = ["Store"]
