"""Loading files and folders. A file that is refused changes nothing, and the rest still load."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cerne.errors import ConfigError, InputError
from cerne.knowledge.dates import Calendar
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.drafts import Draft
from cerne.knowledge.readers import SUFFIXES, File, read
from cerne.knowledge.records import Ingested, Progress
from cerne.knowledge.writer import Writer
from cerne.wire import well_formed

_UNREAD = (".doc", ".odt", ".rtf", ".ppt", ".pptx", ".pages", ".epub")


class Ingest:
    """One run. Everything is read before anything is written, so that two files cannot fight over an id."""

    def __init__(self, calendar: Calendar, max_bytes: int, fields: Mapping[str, Any]) -> None:
        self._calendar = calendar
        self._max_bytes = max_bytes
        self._fields = {name: value for name, value in fields.items() if value is not None}
        self._found: dict[Path, str] = {}
        self._drafts: dict[str, list[Draft]] = defaultdict(list)
        self._read: set[str] = set()
        self._errors: list[str] = []
        self._notices: list[str] = []

    def include(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path.is_dir():
                self._found |= {each: each.relative_to(path).as_posix() for each in self._walk(path)}
            else:
                self._found[path] = path.name
        if "id" in self._fields and len(self._found) > 1:
            raise InputError(f"An id names one document, and {len(self._found)} files were given.")

    def run(
        self, shelf: DocumentStore, writer: Writer, progress: Progress | None, mirrored: Path | None = None
    ) -> Ingested:
        """What came from files that are no longer in `mirrored` is withdrawn."""
        for done, (path, name) in enumerate(self._found.items(), start=1):
            self._take(path, name)
            if progress:
                progress("Reading", done, len(self._found))
        stated = shelf.from_files()
        if mirrored:
            within = _origin(mirrored).rstrip(os.sep) + os.sep
            known = {row.origin for row in stated if row.origin.startswith(within)} - set(map(_origin, self._found))
            self._read |= set(filter(_is_gone, known))
        dropped: dict[str, list[Draft]] = {row.id: [] for row in stated if row.origin in self._read}
        outcome = writer.save(dropped | self._drafts, self._read, progress)
        return replace(outcome, errors=self._errors, notices=self._notices)

    def _walk(self, folder: Path) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            self._errors.append(f"{error.filename}: {error.strerror}.")

        for parent, folders, names in os.walk(folder, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            for path in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))):
                if path.suffix.lower() in (*SUFFIXES, *_UNREAD):
                    yield path
                else:
                    self._notices.append(f"{path}: skipped, as Cerne does not read this kind of file.")

    def _take(self, path: Path, name: str) -> None:
        file = File(path, well_formed(name), self._fields, self._calendar, self._max_bytes)
        origin = _origin(path)
        try:
            drafts = [replace(each, origin=origin) for each in read(file)]
            self._check_unique(path, drafts)
        except InputError as error:
            self._errors.append(str(error))
        except ConfigError as error:
            self._errors.append(f"{path}: {error}")
        else:
            self._read.add(origin)
            self._notices += file.notices
            for each in drafts:
                self._drafts[each.id].append(each)

    def _check_unique(self, path: Path, drafts: list[Draft]) -> None:
        own: dict[object, Draft] = {}
        for each in drafts:
            slot = each.version or each.valid_from
            others = (other for other in self._drafts.get(each.id, ()) if (other.version or other.valid_from) == slot)
            rival = next(others, own.setdefault((each.id, slot), each))
            if rival is not each:
                where = "twice" if rival.origin == each.origin else f"in {rival.origin} too"
                raise InputError(f"{path}: the id '{each.id}' is {where}. Give each its own id, version or valid_from.")


def _origin(path: Path) -> str:
    return well_formed(str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name))


def _is_gone(origin: str) -> bool:
    """A file in a folder that cannot be read just now is not."""
    try:
        Path(origin).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
