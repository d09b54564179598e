"""One schema and its migrations, on SQLite and PostgreSQL."""

from cerne.store.database import Store
from cerne.store.upkeep import Damage, backup, check, copy, restore

__all__ = ["Damage", "Store", "backup", "check", "copy", "restore"]
