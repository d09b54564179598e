"""The folders that the operator configured, and a reader that stays inside them and notices edits."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from cerne.config.sections import ProjectSettings
from cerne.errors import ConfigError, InputError
from cerne.text.files import read_text

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None

_HOME_FOLDERS = (".claude", ".codex", ".agents")
_CLOCK_TICK = 2_000_000_000
"""Nanoseconds. On the coarsest file systems, two edits this close together can leave the same timestamp."""


def real(path: Path) -> Path:
    """The path with its links followed. Unlike `Path.resolve`, it never raises on a loop."""
    return Path(os.path.realpath(path))


@dataclass(frozen=True)
class Folders:
    levels: tuple[Path, ...]
    """From the project's root down to the working folder."""
    skills: tuple[Path, ...]
    home: Path | None

    @classmethod
    def of(cls, settings: ProjectSettings) -> "Folders":
        levels = _levels(settings.root, settings.workdir) if settings.root else ()
        skills = tuple(_existing(folder, "skills") for folder in settings.skills)
        return cls(levels, skills, real(Path.home()) if settings.home else None)

    @property
    def root(self) -> Path | None:
        return self.levels[0] if self.levels else None

    def allow(self, target: Path) -> bool:
        """Whether a real path may be read. The home folders hold other programs' keys, so only Markdown may, there."""
        if self.home and any(target.is_relative_to(real(self.home / name)) for name in _HOME_FOLDERS):
            return target.suffix.lower() == ".md"
        return any(target.is_relative_to(folder) for folder in (*self.levels[:1], *self.skills))

    def name(self, path: Path) -> str:
        if self.root and path.is_relative_to(self.root):
            return path.relative_to(self.root).as_posix()
        if self.home and path.is_relative_to(self.home):
            return f"~/{path.relative_to(self.home).as_posix()}"
        return path.as_posix()


def _existing(folder: Path, setting: str) -> Path:
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises where permission is denied)
        raise ConfigError(f"[project] {setting}: {folder} is not a folder.")
    return real(folder)


def _levels(root: Path, workdir: Path) -> tuple[Path, ...]:
    root = _existing(root, "root")
    workdir = _existing(root / workdir, "workdir")
    if not workdir.is_relative_to(root):
        raise ConfigError(f"[project] workdir: {workdir} is outside the root, {root}.")
    return tuple(level for level in (*reversed(workdir.parents), workdir) if level.is_relative_to(root))


@dataclass
class FolderScan:
    """One pass over the files. It notes every path that it looked for, so that a change to any of them shows."""

    folders: Folders
    problems: list[str] = field(default_factory=list)
    _stamps: dict[str, Stamp] = field(default_factory=dict)
    _began: int = field(default_factory=time.time_ns)

    def exists(self, path: Path) -> bool:
        return self._stamps.setdefault(str(path), _stamp(str(path))) is not None

    def entries(self, folder: Path) -> list[Path]:
        """What a folder holds, hidden entries aside."""
        try:
            found = sorted(folder.iterdir()) if self.exists(folder) and folder.is_dir() else []
        except OSError as error:
            self.note(folder, f"{error.strerror}.")
            return []
        return [entry for entry in found if not entry.name.startswith(".")]

    def text(self, path: Path, limit: int) -> str | None:
        """None for a file that is absent, and for one that cannot be used, which is then named among the problems."""
        if not self.exists(path):
            if os.path.islink(path):  # noqa: PTH114
                self.note(path, "a broken link.")
            return None
        target = real(path)
        if not self.folders.allow(target):
            self.note(path, "it leads outside the configured folders, and was not read.")
        elif not target.is_file():
            self.note(path, "not a regular file.")
        else:
            try:
                return read_text(target, limit)
            except InputError as error:
                self.note(path, str(error).removeprefix(f"{target}: "))
        return None

    def note(self, path: Path, problem: str) -> None:
        self.problems.append(f"{self.folders.name(path)}: {problem}")

    def is_current(self) -> bool:
        settled = self._began - _CLOCK_TICK
        return all(
            stamp == _stamp(path) and not (stamp and settled < stamp[0] <= self._began)
            for path, stamp in self._stamps.items()
        )


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs on every request, and a Path doubles its cost)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Watched(Generic[T]):
    """Something read from files, and read again once any of them has changed."""

    def __init__(self, folders: Folders, read: Callable[[FolderScan], T]) -> None:
        self._folders = folders
        self._read = read
        self._last: tuple[T, FolderScan] | None = None
        self._lock = threading.Lock()

    @property
    def value(self) -> T:
        return self._current()[0]

    @property
    def problems(self) -> list[str]:
        return self._current()[1].problems

    def _current(self) -> tuple[T, FolderScan]:
        with self._lock:
            if not (self._last and self._last[1].is_current()):
                reading = FolderScan(self._folders)
                self._last = self._read(reading), reading
            return self._last
