"""A file being read, with what the user says about its tables."""

import io
import unicodedata
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from cerne.config.sections import TableSettings
from cerne.errors import InputError
from cerne.knowledge.drafts import FIELDS, Calendar, Draft, canonical, draft
from cerne.knowledge.records import Sheet
from cerne.lang.texts import say
from cerne.text import files
from cerne.text.folding import fold

CONTENT, EXCLUDED = "content", "excluded"
_SYNONYMS = {"question": "title", "pergunta": "title", "answer": "text", "resposta": "text"}
_ROLES = ("text", "code", "name", CONTENT, EXCLUDED, *FIELDS)


@dataclass(frozen=True, slots=True)
class Layout:
    roles: Mapping[str, str] = field(default_factory=dict)
    """By the column's name, as the user wrote it."""
    header_row: int | None = None

    def over(self, earlier: "Layout") -> "Layout":
        """With what an earlier one says of the other columns, unless it gives one of them a role that is taken."""
        named, taken = set(map(column_key, self.roles)), set(self.roles.values()) - {CONTENT, EXCLUDED}
        kept = {
            name: role for name, role in earlier.roles.items() if column_key(name) not in named and role not in taken
        }
        return Layout({**kept, **self.roles}, earlier.header_row if self.header_row is None else self.header_row)


@dataclass(frozen=True, slots=True)
class Layouts:
    given: Layout = field(default_factory=Layout)
    """For every table of this run. It overrides the settings."""
    declared: Mapping[str, Layout] = field(default_factory=dict)
    """By a pattern of file names, with or without `#` and a sheet's name."""

    def of(self, file: str, sheet: str) -> Layout:
        found = [each for pattern, each in self.declared.items() if applies(pattern, file, sheet)]
        found.append(self.given)
        rows = [each.header_row for each in found if each.header_row is not None]
        return Layout({name: role for each in found for name, role in each.roles.items()}, rows[-1] if rows else None)


def layout(stated: TableSettings) -> Layout:
    roles = {column: _role(column, role) for column, role in stated.columns.items()}
    return Layout(roles | dict.fromkeys(stated.exclude, EXCLUDED), stated.header_row)


def scope_role(name: str) -> str | None:
    """For a canonical name such as "escopo_canal"."""
    return f"scope_{canonical(name.partition('_')[2])}" if name.startswith(("scope_", "escopo_")) else None


def column_key(name: str) -> str:
    """Names match whatever their case, accents and spacing."""
    return " ".join(fold(name).replace("_", " ").split())


def applies(pattern: str, file: str, sheet: str) -> bool:
    """To the end of the file's path, so that it does not matter from which folder the file is loaded."""
    wanted = "*/" + fold(pattern).replace("[", "[[]")  # a file's own name may hold brackets
    return any(fnmatchcase(fold(f"/{file}{end}"), wanted) for end in ("", f"#{sheet}"))


def _role(column: str, stated: str) -> str:
    name = canonical(stated)
    role = scope_role(name) or _SYNONYMS.get(name, name)
    if role not in _ROLES and not scope_role(name):
        known = ", ".join(("question", "answer", *_ROLES, "scope_NAME"))
        raise InputError(
            "The column '{column}' cannot be read as '{stated}'. It can be: {known}.",
            column=column,
            stated=stated,
            known=known,
        )
    return role


MAX_EXPANSION = 10
_OLE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    name: str
    """Its path within the folder being loaded."""
    overrides: Mapping[str, Any]
    calendar: Calendar
    max_bytes: int
    layouts: Layouts = field(default_factory=Layouts)
    content: bytes | None = None
    """Of a file that was handed over, and is not on disk."""
    notices: dict[str, None] = field(default_factory=dict)
    """In order, each once."""
    sheets: list[Sheet] = field(default_factory=list)

    @property
    def stem(self) -> str:
        return unicodedata.normalize("NFC", str(PurePosixPath(self.name).with_suffix("")))

    @property
    def whole_name(self) -> str:
        """What the patterns in settings are matched with."""
        return self.name if self.content is not None else self.path.absolute().as_posix()

    def data(self) -> bytes:
        if self.content is not None:
            if len(self.content) > self.max_bytes:
                raise self.refusal("larger than the limit of {max_bytes:,} bytes", max_bytes=self.max_bytes)
            return self.content
        if self.path.exists() and not self.path.is_file():
            raise self.refusal("not a regular file")
        return files.read_bytes(self.path, self.max_bytes)

    def text(self) -> str:
        return tidy(files.decode(self.data(), str(self.path))).removesuffix("\x1a")

    def package(self) -> io.BytesIO:
        """An Office file, checked before anything unpacks it."""
        data = self.data()
        if data.startswith(_OLE) and _ENCRYPTED in data:
            raise self.refusal("it is encrypted. Save a copy without a password")
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            unpacked = 0  # an older format, or damaged: its reader will say
        if unpacked > MAX_EXPANSION * self.max_bytes:
            raise self.refusal(
                "it unpacks to more than the limit of {limit:,} bytes", limit=MAX_EXPANSION * self.max_bytes
            )
        return io.BytesIO(data)

    def draft(self, text: str, fields: Mapping[str, Any], calendar: Calendar, place: str = "") -> Draft:
        """`place` names the row that it comes from. A file's top folder is its collection, unless it says otherwise."""
        defaults = {"id": self.stem, "source": self.name, "collection": self.stem.rpartition("/")[0].partition("/")[0]}
        stated = {name: value for name, value in fields.items() if value not in (None, "")}
        try:
            return draft(text, {**defaults, **stated, **self.overrides}, calendar, row=bool(place))
        except InputError as error:
            raise self.refusal(error.text, place) from None

    def refusal(self, cause: str, place: str = "", /, **values: object) -> InputError:
        return InputError(self._about(say(cause, **values), place))

    def notice(self, what: str, place: str = "", /, **values: object) -> None:
        self.notices[self._about(say(what, **values), place)] = None

    def notice_pictures(self, count: int) -> None:
        self.notice("{n:,} pictures were not read" if count > 1 else "{n:,} picture was not read", n=count)

    def _about(self, what: str, place: str) -> str:
        where = say("{file}, {place}", file=self.path, place=place) if place else self.path
        return say("{where}: {what}" if what.endswith(".") else "{where}: {what}.", where=where, what=what)


def listed(names: Iterable[object], most: int = 10) -> str:
    every = list(map(str, names))
    first = ", ".join(every[:most])
    return say("{first} and {n:,} more", first=first, n=len(every) - most) if len(every) > most else first


def tidy(text: str) -> str:
    """Without the differences that nobody sees."""
    return (
        unicodedata.normalize("NFC", text)
        .replace("\xa0", " ")
        .replace("\u202f", " ")
        .replace("\u200b", "")
        .replace("\ufeff", "")
    )
