"""Bringing a store up to this release's schema, in one transaction."""

import secrets
import threading
from pathlib import Path

import sqlalchemy as sa

from cerne.errors import NotFoundError, StoreError
from cerne.store.backends import VERSION_TABLE, Backend
from cerne.store.tables import meta, metadata

MIGRATIONS = Path(__file__).with_name("migrations")
_REVISION = sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSION_TABLE))
_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in a global


class OlderFormatError(StoreError):
    """The store needs a migration, and was to be left as it is."""


def revisions() -> list[str]:
    """A migration's file is named after its revision, which spares a current store from importing Alembic."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def revision_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(_REVISION)


def require_current(backend: Backend, connection: sa.Connection) -> None:
    current = known_revision(backend, connection)
    if current is None:
        raise NotFoundError("{name} holds no Cerne store.", name=backend.name)
    if current != revisions()[-1]:
        raise OlderFormatError(
            f"The store {backend.name} has format {current}, from an earlier Cerne. It was left as it is. "
            "Use that release for this, or start this one on the store, which upgrades it."
        )


def refuse_if_migrated(backend: Backend, connection: sa.Connection, expected: str) -> None:
    """Begins every write. An older process would miss what a newer format holds, and so would only half erase it."""
    if (current := connection.scalar(_REVISION)) != expected:
        raise StoreError(
            "A newer Cerne has upgraded the store {name} to format {current}, so this process no longer "
            "writes to it. Stop this process, and upgrade it.",
            name=backend.name,
            current=current,
        )


def upgrade(connection: sa.Connection) -> None:
    """Run every migration that this database has not had."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")


def bring_up_to_date(backend: Backend, connection: sa.Connection) -> None:
    """Inside a transaction."""
    backend.lock(connection, "migrate")  # replicas that start together take turns
    current = known_revision(backend, connection)
    if current is None:
        _create(connection)
    elif current != revisions()[-1]:
        if connection.dialect.name == "postgresql":  # writes under way end first, and later ones see the new format
            connection.exec_driver_sql(f"LOCK TABLE {VERSION_TABLE}")
        upgrade(connection)
    secret = backend.insert(meta).values(key="secret", value=secrets.token_hex(32))
    connection.execute(secret.on_conflict_do_nothing())


def _create(connection: sa.Connection) -> None:
    """Today's schema, stamped as Alembic would. Importing Alembic would cost a server a tenth of its memory."""
    if connection.dialect.name == "postgresql":
        _require_pgvector(connection)
    version = sa.Table(
        VERSION_TABLE,
        sa.MetaData(),
        sa.Column("version_num", sa.String(32)),
        sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc"),
    )
    metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=revisions()[-1]))


def _require_pgvector(connection: sa.Connection) -> None:
    try:
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except sa.exc.DBAPIError as error:
        raise StoreError(
            "A PostgreSQL store needs pgvector. Install it on the server, and as a superuser run in this database: "
            "CREATE EXTENSION vector"
        ) from error


def known_revision(backend: Backend, connection: sa.Connection) -> str | None:
    current = revision_of(connection)
    if current is not None and current not in (known := revisions()):
        raise StoreError(
            "The store {name} has format {current}, from a newer Cerne; this one reads up to {known}. It "
            "was left as it is. Upgrade Cerne.",
            name=backend.name,
            current=current,
            known=known[-1],
        )
    return current
