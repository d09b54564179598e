"""Adding a note to a project's MEMORY.md, which people and other processes edit too."""

import codecs
import os
import re
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from cerne.errors import InputError
from cerne.files import decode
from cerne.speech import mask_secrets
from cerne.text.folding import fold
from cerne.toolbox.folders import real
from cerne.toolbox.instructions import (
    MAX_FILE_BYTES,
    MEMORY_BYTES,
    MEMORY_FILE,
    MEMORY_LINES,
    loaded_part_of_memory,
    without_comments,
)

MAX_NOTE = 1_000

_BULLET = re.compile(r"^\s*[-*+]\s+")
_WRITING = threading.Lock()


def append_note(root: Path, text: str) -> bool:
    """False when the file already says it."""
    note = _one_line(text)
    path = real(root / MEMORY_FILE)
    # A link could aim a model's words at a script or a setting, even inside the project.
    if not path.is_relative_to(root) or path.suffix.lower() != ".md" or (path.exists() and not path.is_file()):
        raise InputError(f"{MEMORY_FILE} is not a Markdown file inside the project, so nothing was written.")
    try:
        with _WRITING, path.open("a+b") as file:
            _lock(file)
            return _append(file, note)
    except OSError as error:
        raise InputError(f"{MEMORY_FILE}: {error.strerror or error}. Nothing was saved.") from None


def _one_line(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise InputError(f"A note may have {MAX_NOTE:,} characters, and this one has {len(text):,}.")
    printable = "".join(filter(str.isprintable, " ".join(mask_secrets(text).split())))
    if not (note := _BULLET.sub("", printable).strip()):
        raise InputError("There is nothing to remember: the note is empty.")
    return note


def _lock(file: BinaryIO) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


def _append(file: BinaryIO, note: str) -> bool:
    file.seek(0)
    data = file.read(MAX_FILE_BYTES)
    text = decode(data, MEMORY_FILE)
    if _gist(note) in map(_gist, loaded_part_of_memory(without_comments(text)).split("\n")):
        return False
    addition = ("\n" if text and not text.endswith("\n") else "") + f"- {note}\n"
    whole = without_comments(text + addition)
    if loaded_part_of_memory(whole) != whole or len(data) == MAX_FILE_BYTES:
        raise InputError(
            f"{MEMORY_FILE} is full: only its first {MEMORY_LINES} lines or {MEMORY_BYTES:,} bytes are read. "
            "Shorten it, then save the note again."
        )
    file.write(_encoded_like(data, text, addition))
    file.flush()
    os.fsync(file.fileno())
    return True


def _encoded_like(data: bytes, text: str, addition: str) -> bytes:
    """The addition in the file's own encoding and line ending, so that the file is only ever appended to."""
    if b"\r" in data:
        addition = addition.replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252"):
        existing = codecs.decode(data, encoding, "replace").lstrip("\ufeff")
        if existing.splitlines() == text.splitlines():
            try:
                return addition.encode(encoding)
            except UnicodeError:
                break
    raise InputError(f"{MEMORY_FILE}: its text encoding cannot hold the note. Save it as UTF-8.")


def _gist(line: str) -> str:
    return " ".join(fold(_BULLET.sub("", line)).split()).rstrip(".!")
