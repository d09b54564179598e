"""Recorded conversations, from a store or from whatever file a team has. The format is detected from the content."""

import gzip
import io
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cerne.diagnose.readers import claude_code, codex, n8n, pi, requests, whatsapp
from cerne.diagnose.readers.records import Record, records_in
from cerne.diagnose.readers.stored import read_stored
from cerne.diagnose.transcript import RecordedCall, Transcript
from cerne.errors import InputError
from cerne.text import files
from cerne.text.dates import DateOrder

if TYPE_CHECKING:
    from cerne.engine import Engine

__all__ = ["DateOrder", "RecordedCall", "Transcript", "read", "read_log", "read_stored"]

MAX_BYTES = 256_000_000
_SQLITE = b"SQLite format 3\0"
_FORMATS = (
    "a request body, a list of messages, JSONL of either, a session file of Claude Code, Codex or pi, "
    "an n8n_chat_histories export, a WhatsApp export or a Cerne store"
)


def read(
    path: str | Path, *, agent: str | None = None, dates: DateOrder | None = None, tenant: str = "default"
) -> list[Transcript]:
    """Every conversation in a file.

    `agent` names the WhatsApp speaker who is the agent, and `dates` says whether the day or the month comes first.
    Each is needed only when the file does not show it. `tenant` applies to a store.
    """
    path = Path(path)
    if _is_store(path):
        found = _read_store(path, tenant)
    else:
        text = files.decode(_unpacked(files.read_bytes(path, MAX_BYTES), path), str(path))
        try:
            found = _read_text(text, agent, dates)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not (found := [transcript for transcript in found if transcript.messages]):
        raise InputError(f"{path}: it holds no conversation.")
    return [replace(each, name=f"{path.name}#{each.name}" if len(found) > 1 else path.name) for each in found]


def _read_text(text: str, agent: str | None, dates: DateOrder | None) -> list[Transcript]:
    text = _unfenced(text)
    if not text.strip():
        return []
    if whatsapp.is_export(text):
        return [whatsapp.read(text, agent, dates)]
    if text.lstrip()[0] in "[{":
        return _read_records(records_in(text), dates)
    if (rows := n8n.rows_in_table(text)) is not None:
        return n8n.read(rows, dates)
    raise InputError(f"its format is not recognised. Cerne reads {_FORMATS}.")


def _read_records(records: list[Record], dates: DateOrder | None) -> list[Transcript]:
    if not records:
        return []
    if any(claude_code.is_line(record.value) for record in records):
        return claude_code.read(records)
    if codex.is_line(records[0].value):
        return codex.read(records)
    if pi.is_header(records[0].value):
        return pi.read(records)
    if n8n.is_row(records[0].value):
        return n8n.read(records, dates)
    if requests.is_message(records[0].value):
        return requests.read_messages(records, dates)
    if requests.body_in(records[0].value) is not None:
        return requests.read_requests(records, dates)
    raise records[0].error(f"this JSON is not a conversation. Cerne reads {_FORMATS}.")


def _unfenced(text: str) -> str:
    """Without the code fence that it was copied with. Its first line stays, empty, so that line numbers hold."""
    if not (text.startswith("```") and text.rstrip().endswith("\n```")):
        return text
    return text[text.index("\n") : text.rindex("```")]


def _unpacked(data: bytes, path: Path) -> bytes:
    """Logs come gzipped, and WhatsApp zips a chat with its media."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        elif data.startswith(b"PK\x03\x04"):
            data = _chat_in(zipfile.ZipFile(io.BytesIO(data)), path)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{path}: it cannot be unpacked: {error}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes once unpacked.")
    return data


def _chat_in(archive: zipfile.ZipFile, path: Path) -> bytes:
    texts = [name for name in archive.namelist() if name.endswith(".txt") and not name.startswith("__MACOSX")]
    chats = [name for name in texts if name.endswith("_chat.txt") or "WhatsApp" in name] or texts
    if len(chats) != 1:
        raise InputError(f"{path}: a zip must hold one exported chat (.txt). Save a spreadsheet as CSV.")
    with archive.open(chats[0]) as chat:
        return chat.read(MAX_BYTES + 1)


def read_log(engine: "Engine", *, user: str | None = None) -> list[Transcript]:
    """Every conversation of the engine's tenant, or of one user there."""
    transcripts = [read_stored(engine, info.id) for info in engine.log.conversations(user=user, limit=None)]
    return [transcript for transcript in transcripts if transcript.messages]


def _is_store(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    except OSError:
        return False


def _read_store(path: Path, tenant: str) -> list[Transcript]:
    # Reading any other file does not wait for the engine to load.
    from cerne.engine import Engine
    from cerne.store.upkeep import scratch_copy

    settings = {"search": {"embedder": "none"}}
    with scratch_copy(path) as copy, Engine(str(copy), settings=settings, tenant=tenant) as engine:
        return read_log(engine)
