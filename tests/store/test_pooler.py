"""Behind a real PgBouncer in transaction mode, where each transaction may get another server connection."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from cerne.errors import StoreError
from cerne.store import Store, backup, check, restore
from cerne.store.tables import meta
from tests.store.chats import Chat, logged, quiet_engine, remembered, rows_of

SERVER_CONNECTIONS = 3
CONFIG = """[databases]
{url.database} = host={url.host} port={port} user={url.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
"""


@pytest.fixture
def pooled(postgres_url):
    """The URL of an empty database, through PgBouncer."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs pgbouncer")
    url = sa.make_url(postgres_url)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listen = listener.getsockname()[1]
    password = f"password={url.password}" if url.password else ""
    text = CONFIG.format(url=url, port=url.port or 5432, password=password, listen=listen, size=SERVER_CONNECTIONS)
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "pgbouncer.ini")).write_text(text)
        as_user = ["--user", "nobody"] if os.getuid() == 0 else []  # it refuses to run as root
        with subprocess.Popen([program, "--quiet", *as_user, config]) as process:
            try:
                while not is_listening(listen):
                    assert process.poll() is None, "pgbouncer did not start"
                    time.sleep(0.02)
                yield url.set(host="127.0.0.1", port=listen).render_as_string(hide_password=False)
            finally:
                process.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_replicas_serve_customers_at_once(pooled, postgres_url, tmp_path):
    with quiet_engine(pooled) as one, quiet_engine(pooled) as other:
        one.knowledge.add("O prazo para devoluções é de 30 dias.", id="devolucoes")

        def talk(user):
            chat = Chat()
            for number in range(8):
                chat.say((one, other)[number % 2], f"Onde está o pedido {4000 + number}?", user=user)
            assert "30 dias" in str(chat.say(one, "Qual é o prazo para devoluções?", user=user))
            return chat.texts

        users = [f"user-{number}" for number in range(2 * SERVER_CONNECTIONS)]
        with ThreadPoolExecutor(len(users)) as threads:
            said = list(threads.map(talk, users))
        other.flush()
        assert [logged(other, user) for user in users] == said
        other.forget(user=users[0])
        assert [bool(remembered(one, user)) for user in users[:2]] == [False, True]
    assert check(pooled) == []
    backup(pooled, tmp_path / "backup.db")
    assert rows_of(tmp_path / "backup.db") == rows_of(postgres_url)


def test_the_limits_on_waiting_hold_in_each_transaction_and_reach_no_other_client(impatient, pooled):
    limits = sa.select(*map(sa.func.current_setting, ("lock_timeout", "idle_in_transaction_session_timeout")))
    with Store(pooled) as one, Store(pooled) as other:
        with one.write() as connection:
            assert connection.execute(limits).one() == ("300ms", "2min")
            connection.execute(meta.update().values(value=meta.c.value))
            with pytest.raises(StoreError, match="is locked"), other.write() as waiting:
                waiting.execute(meta.update().values(value=meta.c.value))
        with one.read() as connection:
            assert {connection.execute(limits).one() for _ in range(SERVER_CONNECTIONS)} == {("0", "0")}


def test_only_a_direct_connection_prepares_statements(pooled, postgres_url):
    for url, prepares in (postgres_url, True), (pooled, False):
        with Store(url) as store, store.write() as connection:
            for _ in range(10):
                connection.execute(meta.select())
            assert connection.scalar(sa.text("SELECT count(*) > 0 FROM pg_prepared_statements")) is prepares


def test_a_restore_is_refused_where_other_users_of_the_store_cannot_be_seen(pooled, sample):
    with pytest.raises(StoreError, match="behind a pooler"):
        restore(sample, pooled)
    assert not rows_of(pooled)["cerne_conversations"]
