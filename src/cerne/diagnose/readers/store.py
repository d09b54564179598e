"""Conversations in Cerne's own store."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import dialect_named
from cerne.errors import InputError

if TYPE_CHECKING:
    from cerne.engine import Engine

_SQLITE = b"SQLite format 3\0"
_PAGE = 200


def read_stored(engine: "Engine", conversation: str) -> Transcript:
    """One conversation of the engine's tenant, by its id: the latest branch, as the client sent it.

    The store keeps the size of the tools, but not their definitions.
    """
    info, reports = engine.log.conversation(conversation), engine.log.reports(conversation)
    said = engine.log.messages(conversation)
    dialect = dialect_named(said[-1][1].dialect if said else "chat")
    entries = [TimedMessage(each if each.dialect == dialect.name else dialect.translate(each), at) for at, each in said]
    name = "/".join(filter(None, (info.user, info.session))) or info.id
    fields = {"model": reports[-1].model} if reports and reports[-1].model else {}
    system = next((item.text for item in reports[-1].items if item.category == "system"), "") if reports else ""
    leading = [TimedMessage(dialect.message([{"role": "system", "content": system}]))] if system else []
    return replace(
        Transcript.of_entries(name, dialect, [*leading, *entries], fields), reports=reports, is_complete=False
    )


def read_log(engine: "Engine", *, user: str | None = None) -> list[Transcript]:
    """Every conversation of the engine's tenant and its compartments, or of one user there."""
    transcripts: list[Transcript] = []
    offset = 0
    while page := engine.log.conversations(user=user, limit=_PAGE, offset=offset):
        transcripts += [read_stored(engine, info.id) for info in page]
        offset += len(page)
    return [transcript for transcript in transcripts if transcript.messages]


def is_store(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except OSError:
        return False


def read_file(path: Path, tenant: str) -> list[Transcript]:
    """From a copy, since opening a store may migrate it or apply its retention."""
    from cerne.engine import Engine

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.db"
        try:
            source = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            with closing(source), closing(sqlite3.connect(copy)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise InputError(f"{path}: the store cannot be read: {error}.") from None
        with Engine(str(copy), settings={"search": {"embedder": "none"}}, tenant=tenant) as engine:
            return read_log(engine)
