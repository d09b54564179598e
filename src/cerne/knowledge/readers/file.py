"""A file being read."""

import io
import unicodedata
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from cerne import files
from cerne.errors import InputError
from cerne.knowledge.dates import Calendar
from cerne.knowledge.drafts import Draft, draft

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
    notices: list[str] = field(default_factory=list)

    @property
    def stem(self) -> str:
        return unicodedata.normalize("NFC", str(PurePosixPath(self.name).with_suffix("")))

    def data(self) -> bytes:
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
            raise self.refusal(f"it unpacks to more than the limit of {MAX_EXPANSION * self.max_bytes:,} bytes")
        return io.BytesIO(data)

    def draft(self, text: str, fields: Mapping[str, Any], calendar: Calendar, place: str = "") -> Draft:
        """`place` names the row that it comes from. A file's top folder is its collection, unless it says otherwise."""
        defaults = {"id": self.stem, "source": self.name, "collection": self.stem.rpartition("/")[0].partition("/")[0]}
        stated = {name: value for name, value in fields.items() if value not in (None, "")}
        try:
            return draft(text, {**defaults, **stated, **self.overrides}, calendar, row=bool(place))
        except InputError as error:
            raise self.refusal(str(error), place) from None

    def refusal(self, cause: str, place: str = "") -> InputError:
        return InputError(f"{self.path}{', ' if place else ''}{place}: {cause}.")


def tidy(text: str) -> str:
    """Without the differences that nobody sees."""
    return (
        unicodedata.normalize("NFC", text)
        .replace("\xa0", " ")
        .replace("\u202f", " ")
        .replace("\u200b", "")
        .replace("\ufeff", "")
    )
