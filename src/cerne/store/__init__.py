"""One schema and its migrations, on SQLite and PostgreSQL."""

from cerne.store.database import Store
from cerne.store.integrity import Damage, check
from cerne.store.transfer import backup, copy, restore

__all__ = ["Damage", "Store", "backup", "check", "copy", "restore"]
