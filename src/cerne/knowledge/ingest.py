"""Loading files and folders. A file that is refused changes nothing, and the rest still load."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from cerne.config.sections import KnowledgeSettings, TableSettings
from cerne.errors import ConfigError, InputError, NotFoundError
from cerne.knowledge.choices import choices_of, choosing
from cerne.knowledge.documents import DocumentStore, version_of
from cerne.knowledge.drafts import FIELDS, UPLOAD, Calendar, Draft
from cerne.knowledge.readers import SUFFIXES, File, read
from cerne.knowledge.readers.file import EXCLUDED, Layout, Layouts, applies, column_key, layout, listed
from cerne.knowledge.records import Ingested, Progress, Sheet
from cerne.knowledge.twins import with_old_ids
from cerne.knowledge.writer import Writer
from cerne.lang.texts import say
from cerne.text.wire import well_formed

_UNREAD = (".doc", ".odt", ".rtf", ".ppt", ".pptx", ".pages", ".epub")


class Ingest:
    """One run. Everything is read before anything is written, so that two files cannot fight over an id."""

    def __init__(
        self, calendar: Calendar, settings: KnowledgeSettings, fields: Mapping[str, Any], given: Layout
    ) -> None:
        if unknown := sorted(fields.keys() - set(FIELDS)):
            raise InputError(
                "A document has no field '{unknown}'. It has: {fields}.", unknown=unknown[0], fields=", ".join(FIELDS)
            )
        self._calendar = calendar
        self._max_bytes = settings.max_file_megabytes * 1_000_000
        self._layouts = Layouts(given, {pattern: layout(each) for pattern, each in settings.tables.items()})
        self._given = given
        self._replaced: str | None = None
        self._fields = {name: value for name, value in fields.items() if value is not None}
        self._found: dict[Path, str] = {}
        self._contents: dict[Path, bytes] = {}
        self._sheets: list[Sheet] = []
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
            raise InputError("An id names one document, and {n} files were given.", n=len(self._found))

    def include_content(self, name: str, content: bytes, shelf: DocumentStore, replaces: str | None) -> None:
        """It takes the name of the file that it replaces, so that its documents keep their ids."""
        if not isinstance(content, bytes) or not isinstance(name, str) or not PurePosixPath(name).suffix:
            raise InputError("A file takes a name with its extension, such as faq.xlsx, and its content as bytes.")
        if replaces:
            self._replaced, old_name = _stored_file(shelf, replaces)
            name = str(PurePosixPath(old_name).with_suffix(PurePosixPath(name).suffix))
        earlier = choices_of(shelf).layouts.get(_stem(name), Layout())
        self._layouts = replace(self._layouts, given=self._given.over(earlier))
        self._found[Path(name)], self._contents[Path(name)] = name, content

    def run(
        self, shelf: DocumentStore, writer: Writer, progress: Progress | None, mirrored: Path | None, dry_run: bool
    ) -> Ingested:
        """What came from files that are no longer in `mirrored` is withdrawn."""
        for done, (path, name) in enumerate(self._found.items(), start=1):
            self._take(path, name)
            if progress:
                progress("Reading", done, len(self._found))
        self._check_columns()
        stated = shelf.from_files()
        if self._replaced and self._read:
            self._read.add(self._replaced)
        if mirrored:
            within = _origin(mirrored).rstrip(os.sep) + os.sep
            known = {row.origin for row in stated if row.origin.startswith(within)} - set(map(_origin, self._found))
            self._read |= set(filter(_is_gone, known))
        dropped: dict[str, list[Draft]] = {row.id: [] for row in stated if row.origin in self._read}
        drafts = dropped | with_old_ids(shelf, self._drafts, dropped)
        if self._contents and self._read and self._given != Layout() and not dry_run:
            with choosing(shelf) as choices:
                choices.layouts |= {_stem(name): self._layouts.given for name in self._found.values()}
        outcome = writer.preview(drafts, self._read) if dry_run else writer.save(drafts, self._read, progress)
        return replace(outcome, errors=self._errors, notices=self._notices + outcome.notices, sheets=self._sheets)

    def _check_columns(self) -> None:
        """A slip in a name would send the very column that was to be kept back."""
        left_out = [name for name, role in self._layouts.given.roles.items() if role == EXCLUDED]
        if self._sheets and (missing := _missing(left_out, self._sheets)):
            self._notices.append(say("A column was left out before, but {missing}.", missing=missing))
        if missing := _missing(self._given.roles, self._sheets):
            message = say("Nothing was loaded: {missing}.", missing=missing)
            for error in self._errors[:3]:
                message = say("{message} {error}", message=message, error=error)
            raise InputError(message)

    def _walk(self, folder: Path) -> Iterator[Path]:
        def refuse(error: OSError) -> None:
            self._errors.append(f"{error.filename}: {error.strerror}.")

        for parent, folders, names in os.walk(folder, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            for path in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))):
                if path.suffix.lower() in (*SUFFIXES, *_UNREAD):
                    yield path
                else:
                    self._notices.append(say("{path}: skipped, as Cerne does not read this kind of file.", path=path))

    def _take(self, path: Path, name: str) -> None:
        content = self._contents.get(path)
        file = File(path, well_formed(name), self._fields, self._calendar, self._max_bytes, self._layouts, content)
        origin = _origin(path) if content is None else UPLOAD + file.name
        try:
            drafts = [replace(each, origin=origin) for each in read(file)]
            self._check_unique(path, drafts)
            _check_declared(file)
        except InputError as error:
            self._errors.append(error.text)
        except ConfigError as error:
            self._errors.append(say("{path}: {error}", path=path, error=error))
        else:
            self._read.add(origin)
            self._notices += file.notices
            self._sheets += file.sheets
            for each in drafts:
                self._drafts[each.id].append(each)

    def _check_unique(self, path: Path, drafts: list[Draft]) -> None:
        own: dict[object, Draft] = {}
        for each in drafts:
            slot = each.version or each.valid_from
            others = (other for other in self._drafts.get(each.id, ()) if (other.version or other.valid_from) == slot)
            rival = next(others, own.setdefault((each.id, slot), each))
            if rival is not each:
                where = say("twice") if rival.origin == each.origin else say("in {file} too", file=rival.origin)
                raise InputError(
                    "{path}: the id '{id}' is {where}. Give each its own id, version or valid_from.",
                    path=path,
                    id=each.id,
                    where=where,
                )


def given_layout(columns: Mapping[str, str] | None, exclude: Iterable[str] | None, header_row: int | None) -> Layout:
    stated = {"columns": columns or {}, "exclude": [exclude] if isinstance(exclude, str) else exclude or ()}
    try:
        return layout(TableSettings.model_validate({**stated, "header_row": header_row}))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError("{field}: {cause}.", field=problem["loc"][0], cause=problem["msg"]) from None


def _check_declared(file: File) -> None:
    """A setting that names this very file must fit it. A pattern may cover files with other columns."""
    for pattern, declared in file.layouts.declared.items():
        sheets = [each for each in file.sheets if applies(pattern, file.whole_name, each.name)]
        if sheets and (missing := _missing(declared.roles, sheets)):
            what = say('knowledge.tables."{pattern}" does not fit: {missing}', pattern=pattern, missing=missing)
            if "*" not in pattern:
                raise file.refusal(what)
            file.notice(what)


def _missing(names: Iterable[str], sheets: list[Sheet]) -> str:
    present = {column_key(column): repr(column) for sheet in sheets for column in sheet.columns}
    if absent := [repr(name) for name in names if column_key(name) not in present]:
        known = listed(present.values(), 30) or say("none")
        return say("no table has the column {absent}. There are: {known}", absent=listed(absent), known=known)
    return ""


def _stem(name: str) -> str:
    return well_formed(str(PurePosixPath(name).with_suffix("")))


def _stored_file(shelf: DocumentStore, name: str) -> tuple[str, str]:
    """Its origin, and the name that its ids were made from, which has its folders."""
    found = next((row for row in shelf.from_files() if row.origin in (name, UPLOAD + name)), None)
    if found is None:
        raise NotFoundError("There is no file '{name}'.", name=name)
    source = version_of(shelf.rows([found.id])[-1]).details.source
    return found.origin, name if found.origin != name else source if name.endswith(source) else Path(name).name


def _origin(path: Path) -> str:
    return well_formed(str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name))


def _is_gone(origin: str) -> bool:
    """A file in a folder that cannot be read just now is not."""
    try:
        Path(origin).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
