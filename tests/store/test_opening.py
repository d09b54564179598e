"""A store that cannot serve gets a clear error, and is left as it is."""

import os
import shutil
import sqlite3
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cerne.errors import ConfigError, StoreError
from cerne.store import Store, check
from cerne.store.backends import VERSION_TABLE
from cerne.store.tables import metadata
from tests.store import released
from tests.store.chats import Chat, logged, quiet_engine

NOBODY = 65534


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run_sql(url, statement):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        result = connection.exec_driver_sql(statement)
        rows = result.all() if result.returns_rows else None
    engine.dispose()
    return rows


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


def test_the_migrations_lead_exactly_to_the_tables(location, tmp_path):
    released.put("0003", location, tmp_path)
    with Store(location) as store, store.read() as connection:
        options = {"version_table": VERSION_TABLE, "compare_type": True, "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        inspector = sa.inspect(connection)
        for name, table in metadata.tables.items():  # which Alembic does not compare
            assert inspector.get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()


def test_a_new_store_and_its_side_files_are_private(tmp_path):
    with quiet_engine(tmp_path / "cerne.db") as engine:
        Chat().say(engine, "Oi")
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


@pytest.mark.parametrize(
    ("fault", "message"),
    [("foreign", "another program's database"), ("text", "not a Cerne store"), ("cut", "damaged"), ("newer", "newer")],
)
def test_a_file_that_cannot_serve_is_left_as_it_is(tmp_path, sample, fault, message):
    path = tmp_path / "cerne.db"
    if fault == "foreign":
        run_sql(f"sqlite:///{path}", "CREATE TABLE invoices (id INTEGER)")
    else:
        path.write_bytes({"text": b"id,name\n" * 99, "cut": sample.read_bytes()[:6000]}.get(fault, sample.read_bytes()))
    if fault == "newer":
        run_sql(f"sqlite:///{path}", f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    before = files_in(tmp_path)
    with pytest.raises(StoreError, match=f"{path}.*{message}.*left as it is"):
        Store(path)
    assert files_in(tmp_path) == before


def test_a_newer_database_is_left_as_it_is(postgres_url):
    Store(postgres_url).close()
    run_sql(postgres_url, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StoreError, match=r"format 9999, from a newer Cerne"):
        Store(postgres_url)
    assert run_sql(postgres_url, f"SELECT * FROM {VERSION_TABLE}") == [("9999",)]


def test_a_locked_store_is_named_and_serves_again_afterwards(location, impatient):
    chat = Chat()
    with quiet_engine(location) as engine, Store(location) as other:
        chat.say(engine, "Oi")
        with other.write() as connection:
            connection.exec_driver_sql("UPDATE cerne_conversations SET version = version")
            with pytest.raises(StoreError, match="locked by another process"):
                chat.say(engine, "Alguém aí?")
        chat.say(engine, "Alguém aí?")
        assert logged(engine) == chat.texts


def test_a_read_only_file_cannot_serve_but_can_be_checked(sample):
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(shutil.copy(sample, name))
        check(path)  # another user may not be able to import what is not loaded yet
        folder.chmod(0o777)
        path.chmod(0o444)
        before = files_in(folder)
        with unprivileged():
            with pytest.raises(StoreError, match="cannot be written by this user"):
                Store(path)
            assert check(path) == []
        assert files_in(folder) == before


def test_a_read_only_database_says_so(postgres_url):
    Store(postgres_url).close()
    run_sql(postgres_url, f"ALTER DATABASE {sa.make_url(postgres_url).database} SET default_transaction_read_only = on")
    with quiet_engine(postgres_url) as engine, pytest.raises(StoreError, match="cannot be written"):
        Chat().say(engine, "Oi")


def test_without_pgvector_nothing_is_created_until_a_superuser_enables_it(postgres_url):
    role = f"cerne_{uuid.uuid4().hex}"
    run_sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD 'hush'; GRANT CREATE ON SCHEMA public TO {role}")
    url = sa.make_url(postgres_url).set(username=role, password="hush").render_as_string(hide_password=False)
    try:
        with pytest.raises(StoreError, match=r"needs pgvector.*CREATE EXTENSION vector"):
            Store(url)
        assert run_sql(postgres_url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
        run_sql(postgres_url, "CREATE EXTENSION vector")
        with Store(url) as store:
            assert "hush" not in store.name
    finally:
        run_sql(postgres_url, f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_database_in_another_encoding_is_refused(postgres_url):
    name = f"{sa.make_url(postgres_url).database}_latin"
    run_sql(postgres_url, f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    try:
        with pytest.raises(StoreError, match="encoded in LATIN1"):
            Store(f"{postgres_url}_latin")
    finally:
        run_sql(postgres_url, f"DROP DATABASE {name} WITH (FORCE)")


def test_a_wrong_location_is_named(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        Store(tmp_path)
    with pytest.raises(ConfigError, match="not a mysql:// URL"):
        Store("mysql://localhost/cerne")


def test_a_lost_secret_is_never_replaced(tmp_path, sample):
    path = shutil.copy(sample, tmp_path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM cerne_meta")
    with pytest.raises(StoreError, match="lost its secret"):
        Store(path)
