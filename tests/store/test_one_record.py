"""The rows that the upgrade to format 0007 leaves. test_releases.py asks the public API about the same stores."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import fields

import pytest
import sqlalchemy as sa

from cerne.case.file import CaseState
from cerne.case.note import Note
from cerne.errors import StoreError
from cerne.log.entries import ConversationState, SentAs
from cerne.log.epoch import Epoch
from cerne.store import Store, check
from cerne.store.backends import VERSION_TABLE
from cerne.store.records import restore
from cerne.store.tables import blobs, calls, cases, conversations, entries, epochs, jobs, metadata, notes, tombstones
from tests.store import released

TREE = ("conversation", "number", "id", "parent", "fingerprint", "dialect", "hidden", "body", "version")
SAID = ("id", "session", "role", "speaker", "text", "at", "utc_offset", "stored_at", "embedder", "vector")


def old_rows(format, folder, query):
    with closing(sqlite3.connect(released.unpack(format, folder / "before.db"))) as connection:
        return connection.execute(query).fetchall()


def upgraded(format, location, folder):
    """The rows of each table."""
    released.put(format, location, folder)
    with Store(location) as store, store.read() as connection:
        assert set(sa.inspect(connection).get_table_names()) == {*metadata.tables, VERSION_TABLE}
        return {table: connection.execute(table.select()).all() for table in metadata.tables.values()}


def picked(rows, *names):
    return {tuple(getattr(row, name) for name in names) for row in rows}


def case_of(rows, user):
    (file,) = (row for row in rows[cases] if row.user_id == user)
    turns = sorted((row for row in rows[entries] if row.case_id == file.id), key=lambda row: row.turn)
    return file, restore(CaseState, file.state), turns


@pytest.mark.parametrize("format", ["0003", "0006"])
def test_every_message_turn_and_mark_moves(format, location, tmp_path):
    rows = upgraded(format, location, tmp_path)

    def old(columns, table):
        return set(old_rows(format, tmp_path, f"SELECT {', '.join(columns)} FROM cerne_{table}"))

    assert picked((row for row in rows[entries] if row.conversation), *TREE) == old(TREE, "entries")
    assert picked(rows[entries], "case_id", *SAID) >= old(("owner", *SAID), "memory_episodes")
    assert len({row.id for row in rows[entries]}) == len(rows[entries])
    marks = old(("owner", "mark", "at"), "memory_erasures")
    assert picked(rows[tombstones], "owner", "mark", "at") >= marks
    assert picked(rows[tombstones], "owner", "mark") == old(("owner", "mark"), "tombstones") | {m[:2] for m in marks}
    assert all(row.id in row.words and (row.session or "") in row.words for row in rows[conversations])
    assert any("verao-4471" in (row.words or "") for row in rows[entries])
    assert case_of(rows, "ana")[0].id in {job.subject for job in rows[jobs] if job.kind == "embed"}
    assert all(row.vector for row in rows[notes] if restore(Note, row.body).by == "rules")
    assert check(location) == []


def test_a_case_goes_on_from_the_turn_that_it_had_reached(location, tmp_path):
    rows = upgraded("0006", location, tmp_path)

    _, state, turns = case_of(rows, "marta")
    assert (state.read, state.last_turn, [turn.turn for turn in turns]) == (12, 18, list(range(1, 19)))
    assert [turn.text for turn in turns[:12] if not turn.is_covered] == ["Quanto ficou o raio-x?"]  # it was doubted
    assert [turn.role for turn in turns[12:]] == ["user", "lookup", "assistant", "user", "tool", "assistant"]
    assert "sexta 16h" in turns[13].text and not any(turn.is_covered for turn in turns[12:])
    assert [turn.turn for turn in turns if not turn.conversation] == [1, 2, 3, 4, 5, 6, 11, 12]  # expired, or added

    file, state, turns = case_of(rows, None)
    assert not file.is_personal and {turn.conversation for turn in turns} == {file.id}
    assert [turn.is_covered for turn in turns] == [True] * 8 + [False] * 2 and state.read == 8
    assert [turn.role for turn in turns] == ["user", "assistant"] * 5
    assert [turn.text for turn in turns[8:]] == ["Posso buscar no sábado?", "Pode, até o meio-dia."]

    _, state, turns = case_of(rows, "paulo")
    assert state.read == 0 and state.unread_tokens > 0 and not any(turn.is_covered for turn in turns)
    assert [version.maker for version in state.versions] == ["upgrade"]


def test_every_kept_version_follows_from_the_notes(location, tmp_path):
    rows, returned = upgraded("0006", location, tmp_path), released.recorded("0006", "returned")
    facts = {fact["id"] for history in returned["facts"].values() for fact in history}
    for key, versions in returned["versions"].items():
        own = [restore(Note, row.body) for row in rows[notes] if row.case_id == key and row.id not in facts]
        for version in versions:
            number = version["version"]
            held = [note for note in own if note.added_in <= number < (note.ended_in or number + 1)]
            assert sorted((n.entry, n.kind, n.text, n.about, n.status, n.by, n.is_doubted) for n in held) == sorted(
                tuple(entry[name] for name in ("id", "kind", "text", "about", "status", "by", "is_doubted"))
                for entry in version["entries"]
            )
    assert sorted(map(len, returned["versions"].values())) == [1, 6]


def test_a_process_stops_writing_once_a_newer_one_has_upgraded_the_store(location):
    with Store(location) as older, Store(location) as newer:
        with older.write() as connection:
            connection.execute(tombstones.insert(), {"owner": "a", "mark": "before"})
        with newer.write() as connection:
            connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        with pytest.raises(StoreError, match=r"newer Cerne.*9999.*no longer writes"), older.write() as connection:
            connection.execute(tombstones.insert(), {"owner": "a", "mark": "after"})
        with older.read() as connection:
            assert connection.scalars(sa.select(tombstones.c.mark)).all() == ["before"]


def test_a_damaged_case_stops_the_upgrade_and_leaves_the_store_as_it_was(tmp_path):
    file = released.unpack("0006", tmp_path / "cerne.db")
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE cerne_case_versions SET body = x'7b' WHERE number = 2")
        before = list(connection.iterdump())
    with pytest.raises(StoreError, match="damaged"):
        Store(file)
    with closing(sqlite3.connect(file)) as connection:
        assert list(connection.iterdump()) == before


@pytest.mark.parametrize("format", ["0003", "0006"])
def test_the_logs_records_are_rewritten_and_lose_nothing(format, location, tmp_path):
    rows = upgraded(format, location, tmp_path)
    forms = {(row.conversation, row.number): json.loads(row.form) for row in rows[entries] if row.conversation}
    for conversation, number, old in old_rows(format, tmp_path, "SELECT conversation, number, form FROM cerne_entries"):
        assert list(forms[conversation, number].values()) == list(json.loads(old).values())
    assert {key for form in forms.values() for key in form} <= {field.name for field in fields(SentAs)}
    assert any(form.get("offers") for form in forms.values())
    assert any(restore(ConversationState, row.state).heads for row in rows[conversations])
    assert all(row.at and row.cerne_input for row in rows[calls])
    assert "digest" not in {row.key for row in rows[blobs]}
    digests = [restore(Epoch, row.body).digest for row in rows[epochs]]
    handles = {handle for digest in digests for handle in re.findall(r'handle="to-(\w+)"', digest)}
    assert handles and handles <= {f"{int(row.id[:10], 16):012}" for row in rows[entries] if row.conversation}
