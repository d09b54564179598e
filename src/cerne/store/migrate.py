"""Bringing a store up to this release's schema, in one transaction."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cerne.errors import StoreError

if TYPE_CHECKING:
    from cerne.store.database import Store

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "cerne_version"
_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in a global


def revisions() -> list[str]:
    """A migration's file is named after its revision, which spares a current store from importing Alembic."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def revision_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSION_TABLE)))


def migrate(store: "Store") -> None:
    known = revisions()
    with store.read() as connection:
        current = revision_of(connection)
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise StoreError(
            f"The store {store.name} has format {current}, from a newer Cerne; this one reads up to {known[-1]}. "
            "It was left as it is. Upgrade Cerne."
        )
    _upgrade(store)


def _upgrade(store: "Store") -> None:
    from alembic import command
    from alembic.config import Config

    with _ALEMBIC, store.write() as connection:
        store.lock(connection, "migrate")  # replicas that start together take turns
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
