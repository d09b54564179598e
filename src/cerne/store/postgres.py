"""A store that replicas share."""

import secrets
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from cerne.errors import ConfigError, StoreError
from cerne.store import backends
from cerne.store.backends import CONNECTIONS, LEAVING_SECONDS, Upsert

# A server that has vanished is noticed within a minute. The URL's own parameters win over these.
_PARAMETERS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "30000", "client_encoding": "utf8"}
_IDLE_SECONDS = 120
_OTHERS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    " AND application_name LIKE 'cerne %' AND application_name != current_setting('application_name')"
)


class Postgres:
    writers = CONNECTIONS // 2

    def __init__(self, location: str) -> None:
        try:
            url = sa.make_url(location)
            parameters = {"application_name": f"cerne {secrets.token_hex(4)}", **_PARAMETERS, **url.query}
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg", query=parameters),
                pool_size=CONNECTIONS // 2,
                max_overflow=CONNECTIONS // 2,
                pool_timeout=backends.WAIT_SECONDS,
                pool_pre_ping=True,
                hide_parameters=True,
                isolation_level="AUTOCOMMIT",
            )
        except ImportError:
            raise ConfigError.missing_extra("postgres", "A PostgreSQL store") from None
        except (sa.exc.ArgumentError, ValueError):
            raise ConfigError("The store's URL should look like postgresql://user:password@host:5432/name.") from None
        place = {key: value for key, value in url.query.items() if key in ("host", "port")}
        self.name = url.set(drivername="postgresql", query=place).render_as_string(hide_password=True)
        self.begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_limits('LOCAL')}"
        self.begin_snapshot = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_limits('LOCAL', idle_seconds=0)}"
        sa.event.listen(self.engine, "connect", _set_up)

    def insert(self, table: sa.Table) -> Upsert:
        return insert(table)

    def adopt(self, connection: sa.Connection) -> None:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise StoreError(
                "The database {name} is encoded in {encoding}. Create it with ENCODING 'UTF8'.",
                name=self.name,
                encoding=encoding,
            )

    def lock(self, connection: sa.Connection, name: str) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # its holder may be in a long migration
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(name, 0))))

    def scrub(self, connection: sa.Connection) -> None:
        """Dead rows go with the server's own vacuum; its WAL and backups are the operator's to expire."""

    def damage(self, connection: sa.Connection) -> list[str]:
        """The server checks each page as it is read."""
        return []

    def close(self) -> None:
        self.engine.pool.dispose()


def is_pooled(connection: Any) -> bool:
    """Of a driver's connection. A pooler greets its client with a process id of its own making."""
    return bool(
        connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()[0] != connection.info.backend_pid
    )


def is_in_use(connection: sa.Connection) -> bool:
    """Whether another Cerne is connected."""
    deadline = time.monotonic() + LEAVING_SECONDS
    while connection.scalar(_OTHERS):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.05)
    return False


def restart_numbering(connection: sa.Connection, table: sa.Table) -> None:
    """After rows were inserted with their numbers."""
    if (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(column), 0) + 1, False)))


def _set_up(connection: Any, _: object) -> None:
    """Behind a pooler, a server session passes from client to client, so nothing may be left in it."""
    if is_pooled(connection):
        connection.prepare_threshold = None
    else:
        connection.execute(_limits("SESSION"))


def _limits(scope: str, idle_seconds: int = _IDLE_SECONDS) -> str:
    """A replica that freezes inside a transaction must not hold up the others for good."""
    return (
        f"SET {scope} lock_timeout = {backends.WAIT_SECONDS * 1000:.0f}; "
        f"SET {scope} idle_in_transaction_session_timeout = {idle_seconds * 1000}"
    )
