"""A project's instruction files and skills, and adding a note to its MEMORY.md."""

import codecs
import os
import re
import sys
import threading
from difflib import get_close_matches
from pathlib import Path
from typing import BinaryIO

from cerne.config.sections import ProjectSettings
from cerne.errors import ConfigError, InputError, NotFoundError
from cerne.search.embeddings import Embeddings
from cerne.speech import mask_secrets
from cerne.text.files import decode
from cerne.text.folding import fold
from cerne.tools.folders import Folders, Watched, real
from cerne.tools.index import ToolIndex
from cerne.tools.instructions import (
    MAX_FILE_BYTES,
    MEMORY_BYTES,
    MEMORY_FILE,
    MEMORY_LINES,
    InstructionFile,
    loaded_part_of_memory,
    read_instructions,
    without_comments,
)
from cerne.tools.skills import Skill, read_bundled, read_skills

MAX_NOTE = 1_000

_BULLET = re.compile(r"^\s*[-*+]\s+")
_WRITING = threading.Lock()


def append_note(root: Path, text: str, name: str = MEMORY_FILE) -> bool:
    """False when the file already says it."""
    note = _one_line(text)
    path = real(root / name)
    # A link could aim a model's words at a script or a setting, even inside the project.
    if not path.is_relative_to(root) or path.suffix.lower() != ".md" or (path.exists() and not path.is_file()):
        raise InputError(f"{name} is not a Markdown file inside the project, so nothing was written.")
    try:
        with _WRITING, path.open("a+b") as file:
            _lock(file)
            return _append(file, note, name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Nothing was saved.") from None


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


def _append(file: BinaryIO, note: str, name: str) -> bool:
    file.seek(0)
    data = file.read(MAX_FILE_BYTES)
    text, loaded = decode(data, name), loaded_part_of_memory if name == MEMORY_FILE else str
    if _gist(note) in map(_gist, loaded(without_comments(text)).split("\n")):
        return False
    addition = ("\n" if text and not text.endswith("\n") else "") + f"- {note}\n"
    whole = without_comments(text + addition)
    if loaded(whole) != whole or len(data) == MAX_FILE_BYTES:
        raise InputError(
            f"{name} is full: only its first {MEMORY_LINES} lines or {MEMORY_BYTES:,} bytes are read. "
            "Shorten it, then save the note again."
        )
    file.write(_encoded_like(data, text, addition, name))
    file.flush()
    os.fsync(file.fileno())
    return True


def _encoded_like(data: bytes, text: str, addition: str, name: str) -> bytes:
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
    raise InputError(f"{name}: its text encoding cannot hold the note. Save it as UTF-8.")


def _gist(line: str) -> str:
    return " ".join(fold(_BULLET.sub("", line)).split()).rstrip(".!")


class Project:
    """Reads only from the configured folders, on first need and again after any edit. Threads may share it."""

    def __init__(self, settings: ProjectSettings, embeddings: Embeddings | None = None) -> None:
        self._folders = Folders.of(settings)
        self._embeddings = embeddings
        self._instructions = Watched(self._folders, read_instructions)
        self._skills = Watched(self._folders, read_skills)
        self._indexed: tuple[dict[str, str], ToolIndex] | None = None

    @property
    def problems(self) -> list[str]:
        """Each file that was skipped or cut, by name, with the reason."""
        return list(dict.fromkeys([*self._instructions.problems, *self._skills.problems]))

    def instructions(self) -> list[InstructionFile]:
        """From the most general to the most specific, which is the order to send them in."""
        return list(self._instructions.value)

    def skills(self) -> list[Skill]:
        return list(self._skills.value.values())

    def skill(self, name: str) -> Skill:
        skills, wanted = self._skills.value, name.strip().removeprefix("/").lower()[:100]
        if wanted not in skills:
            close = get_close_matches(wanted, skills)
            hint = f" The closest: {', '.join(close)}." if close else ""
            raise NotFoundError(f"There is no skill named {wanted!r}.{hint}")
        return skills[wanted]

    def search_skills(self, query: str, limit: int = 5) -> list[Skill]:
        """The likeliest first, among those that the model may load."""
        skills = self._skills.value
        offered = {name: skill.description for name, skill in skills.items() if not skill.user_only}
        indexed = self._indexed
        if not indexed or indexed[0] != offered:
            indexed = offered, ToolIndex(self._embeddings)
            indexed[1].add([{"name": name, "description": description} for name, description in offered.items()])
            self._indexed = indexed
        return [skills[hit.name] for hit in indexed[1].search(query, limit=limit)]

    def read_skill_file(self, name: str, path: str) -> str:
        return read_bundled(self.skill(name), path)

    def remember(self, text: str) -> bool:
        """Adds a line to the project's MEMORY.md, with any secret masked. False when it is already there."""
        if not self._folders.root:
            raise ConfigError("There is no project to remember this in. Set [project] root.")
        return append_note(self._folders.root, text)
