import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cerne.doors.cli import main
from cerne.errors import InputError, NotFoundError, StoreError
from cerne.store import Store, backup, check, copy, migrate, restore, upkeep
from tests.store.chats import Chat, logged, quiet_engine, remembered, rows_of


def test_every_row_survives_a_restore_and_a_backup(sample, location, tmp_path):
    before, rows = sample.read_bytes(), rows_of(sample)
    assert all(rows.values()), "the sample should have rows in every table"
    assert restore(sample, location) == {name: len(each) for name, each in rows.items()}
    backup(location, file := tmp_path / "backups" / "monday.db")
    assert rows_of(location) == rows_of(file) == rows
    assert [(path, path.stat().st_mode & 0o777) for path in file.parent.iterdir()] == [(file, 0o600)]
    assert sample.read_bytes() == before


def test_a_copy_sends_the_prefix_that_its_source_would(location, tmp_path):
    chat = Chat("newest")
    with quiet_engine(tmp_path / "source.db") as source:
        for number in range(30):
            chat.say(source, f"Onde está o pedido {4000 + number}?", budget=700)
        copy(tmp_path / "source.db", location)
        with quiet_engine(location) as moved:
            sent = [
                engine.prepare(chat.request("E o 4001?"), user="maria", session="wa-1") for engine in (source, moved)
            ]
    assert sent[0].request == sent[1].request
    assert sent[1].report.epoch > 0


def test_a_backup_under_load_is_one_moment(location, tmp_path):
    stop, busy = threading.Event(), threading.Event()

    def talk():
        chat = Chat("newest")
        while not stop.is_set():
            chat.say(engine, f"Pedido {len(chat.history)}?")
            busy.set()

    with quiet_engine(location) as engine, ThreadPoolExecutor() as pool:
        talking = pool.submit(talk)
        try:
            assert busy.wait(30)
            files = [tmp_path / f"{number}.db" for number in range(3)]
            counts = [backup(location, file) for file in files]
        finally:
            stop.set()
        talking.result()
    assert counts[0]["cerne_messages"] < counts[-1]["cerne_messages"]
    for file in files:
        assert check(file) == []
        with quiet_engine(file) as restored:  # a turn and its memory commit together, in tables copied apart
            assert logged(restored) == remembered(restored)


def test_nothing_is_overwritten_unasked_or_while_in_use(sample, location):
    with quiet_engine(location) as engine:
        Chat().say(engine, "Oi", user="outra")
        rows = rows_of(location)
        with pytest.raises(InputError, match=r"already exists.*--overwrite"):
            restore(sample, location)
        with pytest.raises(StoreError, match="in use"):
            restore(sample, location, overwrite=True)
    with pytest.raises(InputError, match="onto itself"):
        copy(location, location, overwrite=True)
    assert rows_of(location) == rows
    restore(sample, location, overwrite=True)
    assert rows_of(location) == rows_of(sample)


def test_a_store_that_closes_under_a_reader_is_free_once_it_ends(sample, location):
    store = Store(location)
    with store.read():
        store.close()
    assert restore(sample, location, overwrite=True)["cerne_documents"] == 2


def test_only_a_plain_file_is_ever_replaced(sample, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for place in (tmp_path, pipe):
        with pytest.raises(InputError, match="Name a file"):
            backup(sample, place, overwrite=True)
    assert pipe.is_fifo()


def test_a_damaged_file_is_replaced_with_its_stale_log(sample, tmp_path):
    with quiet_engine(tmp_path / "other.db") as engine:
        Chat().say(engine, "Oi")
        shutil.copy(tmp_path / "other.db-wal", tmp_path / "cerne.db-wal")
    path = tmp_path / "cerne.db"
    path.write_bytes(b"\xff" * 5000)
    restore(sample, path, overwrite=True)
    assert rows_of(path) == rows_of(sample)


def test_a_copy_that_reads_back_wrong_is_not_kept(sample, location, monkeypatch):
    with quiet_engine(location) as engine:
        Chat().say(engine, "Oi")
    rows, batches = rows_of(location), upkeep.batches

    def changed_on_the_way(store, query):
        if store.name != str(sample):
            with store.write() as connection:
                connection.exec_driver_sql("UPDATE cerne_messages SET hidden = NOT hidden WHERE number = 3")
        return batches(store, query)

    monkeypatch.setattr(upkeep, "batches", changed_on_the_way)
    with pytest.raises(StoreError, match="cerne_messages differs"):
        restore(sample, location, overwrite=True)
    assert rows_of(location) == rows


def test_an_older_backup_is_restored_and_stays_as_it_was(sample, tmp_path, monkeypatch):
    shutil.copytree(migrate.MIGRATIONS, later := tmp_path / "migrations")
    script = f'revision = "9000"\ndown_revision = "{migrate.revisions()[-1]}"\ndef upgrade(): pass\n'
    (later / "versions" / "9000_later.py").write_text(script)
    before, rows = sample.read_bytes(), rows_of(sample)
    monkeypatch.setattr(migrate, "MIGRATIONS", later)
    with pytest.raises(StoreError, match="from an earlier Cerne"):
        backup(sample, tmp_path / "never.db")
    restore(sample, tmp_path / "cerne.db")
    assert (rows_of(tmp_path / "cerne.db"), sample.read_bytes()) == (rows, before)


def test_a_source_that_is_not_there_is_not_created(location, tmp_path):
    for attempt in (lambda: backup(location, tmp_path / "b.db"), lambda: check(location)):
        with pytest.raises(NotFoundError, match="no "):
            attempt()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("DROP TABLE cerne_blobs", "cerne_blobs: the table is missing"),
        ("DROP INDEX cerne_messages_by_id", "the index cerne_messages_by_id is missing"),
        ("UPDATE cerne_messages SET body = substr(body, 1, 9) WHERE number < 5", "body cannot be read (7 in all"),
        ("DELETE FROM cerne_messages WHERE number = 3", "lack some of their messages"),
        ("DELETE FROM cerne_messages WHERE number > 3", "lack their newest messages"),
        ("UPDATE cerne_messages SET parent = 9 WHERE number = 3", "follows a later one"),
        ("DELETE FROM cerne_epochs", "lack one of their epochs"),
        ("DELETE FROM cerne_meta", "lost its secret"),
    ],
)
def test_check_names_damage(sample, location, statement, named):
    restore(sample, location)
    with Store(location) as store, store.write() as connection:
        connection.exec_driver_sql(statement)
    assert named in "\n".join(map(str, check(location)))


def test_check_finds_orphans(sample, tmp_path):
    with Store(path := shutil.copy(sample, tmp_path)) as store, store.read() as connection:
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        connection.exec_driver_sql("DELETE FROM cerne_documents")
    assert [(damage.table, damage.rows) for damage in check(path)] == [("cerne_chunks", 3), ("cerne_phrasing_jobs", 1)]


def test_a_backup_with_bad_pages_is_named_and_not_restored(sample, tmp_path):
    data = bytearray(sample.read_bytes())
    data[-20_000:-8_000] = b"\xff" * 12_000
    (file := tmp_path / "bad.db").write_bytes(data)
    assert "damaged" in str(check(file)[0])
    with pytest.raises(StoreError, match="damaged"):
        restore(file, tmp_path / "cerne.db")
    assert files_of(tmp_path) == ["bad.db"]


def files_of(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_commands(sample, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["store", *map(str, arguments)])
        return exit.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    assert run("restore", sample)[1].startswith("Restored")
    assert run("restore", sample)[0] == 2
    assert json.loads(run("backup", "monday.db", "--json")[1])["cerne_documents"] == 2
    assert run("copy", "other.db", "--store", "monday.db")[0] == 0
    assert run("check", "--store", "other.db") == (0, "No damage was found.\n")
    assert files_of(tmp_path) == ["cerne.db", "monday.db", "other.db"]
    (tmp_path / "cerne.db").write_text("junk" * 100)
    code, output = run("check", "--json")
    assert code == 1 and "damaged" in json.loads(output)[0]["problem"]
