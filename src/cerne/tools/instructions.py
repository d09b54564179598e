"""CLAUDE.md, AGENTS.md and MEMORY.md, found and ordered as their own ecosystems do it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cerne.tools.folders import FolderScan, real

MAX_FILE_BYTES = 4 * 2**20
MAX_HOPS = 4
MAX_IMPORTS = 200
AGENTS_BYTES = 32 * 2**10
MEMORY_BYTES = 25_000
MEMORY_LINES = 200
MEMORY_FILE = "MEMORY.md"

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FENCE = r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?![^\n]*`)(?s:.*?)(?:^[ \t]*+(?P=fence)[`~]*+[^\S\n]*$|\Z)"
_COMMENT_OR_FENCE = re.compile(rf"{_FENCE}|(?P<comment>^ {{0,3}}<!--(?s:.*?)(?:(?P<closed>-->)[^\S\n]*\n?|\Z))", re.M)
_IMPORT_OR_CODE = re.compile(rf"{_FENCE}|``[^\n]{{1,500}}?``|`[^`\n]*+`|(?<![^\s(*_])@(?P<path>(?:\\ |[^\s`])+)", re.M)
_LOOKS_LIKE_A_FILE = re.compile(r"^[.~]*/|\.(?:md|txt|json|ya?ml|toml)$", re.IGNORECASE)
_PRIVATE = re.compile(r"\.env(?!\.(?:example|sample)$)(?:\..*|rc)?|\.git|\.ssh|\.netrc|.*\.(?:pem|key)", re.IGNORECASE)


@dataclass(frozen=True)
class InstructionFile:
    name: str
    """Its path from the project's root, or from "~"."""
    text: str


def read_instructions(reading: FolderScan) -> list[InstructionFile]:
    """From the most general file to the most specific, each followed by those that it imports."""
    files, home, root = _Files(reading), reading.folders.home, reading.folders.root
    if home:
        files.add(home / ".claude/CLAUDE.md")
        files.add_agents(home / ".codex")
    for level in reading.folders.levels:
        files.add_agents(level)
        for name in _CLAUDE_FILES:
            files.add(level / name)
    if root and home:
        files.add_memory(home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(root)) / "memory" / MEMORY_FILE)
    if root:
        files.add_memory(root / MEMORY_FILE)
    return files.found


def without_comments(text: str) -> str:
    return _COMMENT_OR_FENCE.sub(lambda match: "" if match["closed"] else match[0], text).strip()


def loaded_part_of_memory(text: str) -> str:
    return _whole_lines("\n".join(text.split("\n", MEMORY_LINES)[:MEMORY_LINES]), MEMORY_BYTES)


class _Files:
    def __init__(self, reading: FolderScan) -> None:
        self.found: list[InstructionFile] = []
        self._reading = reading
        self._seen: set[Path] = set()
        self._agents_room = AGENTS_BYTES
        self._imports_left = MAX_IMPORTS

    def add(self, path: Path, hops: int = 0) -> None:
        if self._keep(path, text := self._text(path)):
            self._follow_imports(path, text, hops)

    def add_agents(self, folder: Path) -> None:
        for path in (folder / "AGENTS.override.md", folder / "AGENTS.md"):
            if text := self._text(path):
                part = _whole_lines(text, self._agents_room)
                self._agents_room -= len(part.encode())
                if part != text:
                    self._reading.note(path, f"cut, because AGENTS.md files may total {AGENTS_BYTES:,} bytes.")
                if self._keep(path, part):
                    self._follow_imports(path, part, 0)
                return

    def add_memory(self, path: Path) -> None:
        """A model writes this file, so an "@path" in it imports nothing."""
        text = self._text(path)
        part = loaded_part_of_memory(text)
        if part != text:
            self._reading.note(path, f"only its first {MEMORY_LINES} lines or {MEMORY_BYTES:,} bytes are read.")
        self._keep(path, part)

    def _text(self, path: Path) -> str:
        if self._reading.exists(path) and real(path) in self._seen:
            return ""
        if self._is_private(path):
            self._reading.note(path, "it may hold credentials, and was not read.")
            return ""
        text = self._reading.text(path, MAX_FILE_BYTES)
        self._seen.add(real(path))
        return without_comments(text or "")

    def _is_private(self, path: Path) -> bool:
        parts = self._reading.folders.name(real(path)).split("/")
        return self._reading.exists(path) and any(map(_PRIVATE.fullmatch, parts))

    def _keep(self, path: Path, text: str) -> bool:
        """Projects often keep CLAUDE.md as a copy of AGENTS.md, and it is sent once."""
        is_new = bool(text) and all(file.text != text for file in self.found)
        if is_new:
            self.found.append(InstructionFile(self._reading.folders.name(path), text))
        return is_new

    def _follow_imports(self, importer: Path, text: str, hops: int) -> None:
        for mention in dict.fromkeys(_mentions(text)):
            self._imports_left -= 1
            if self._imports_left < 0:
                self._reading.note(importer, f"imports from @{mention} on are past the limit of {MAX_IMPORTS}.")
                return
            if refusal := self._import(mention, real(importer).parent, hops + 1):
                self._reading.note(importer, f"@{mention} was not imported: {refusal}.")

    def _import(self, mention: str, folder: Path, hops: int) -> str | None:
        """Why not, if it fails. "@alice" and "@types/node" are no imports, and fail in silence."""
        home = self._reading.folders.home
        if mention.startswith("~/") and not home:
            return "the home folder is read only with [project] home = true"
        path = Path(os.path.normpath(home / mention[2:] if home and mention.startswith("~/") else folder / mention))
        if not self._reading.folders.allow(real(path)):
            return "it is outside the configured folders"
        if not self._reading.exists(path) or path.is_dir():
            return "there is no such file" if _LOOKS_LIKE_A_FILE.search(mention) else None
        if hops > MAX_HOPS and real(path) not in self._seen:
            return f"it is more than {MAX_HOPS} imports away"
        self.add(path, hops)
        return None


def _mentions(text: str) -> Iterator[str]:
    for match in _IMPORT_OR_CODE.finditer(text):
        written = (match["path"] or "").partition("#")[0].rstrip(".,;:!?)*_\"'")
        if 0 < len(written) < 500:
            yield written.replace("\\ ", " ").replace("\\", "/")


def _whole_lines(text: str, room: int) -> str:
    data = text.encode()
    if len(data) <= room:
        return text
    start = data[:room].decode(errors="ignore")
    return start.rpartition("\n")[0] or start
