"""Reading files into drafts. Every refusal is an InputError that names the file and the cause."""

from collections.abc import Callable

from cerne.errors import InputError
from cerne.knowledge.drafts import Draft
from cerne.knowledge.readers import pdf, prose, rows, tables, web, word
from cerne.knowledge.readers.file import File

__all__ = ["SUFFIXES", "File", "read"]

_PROSE: dict[str, Callable[[File], str]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".text"), File.text),
    **dict.fromkeys((".html", ".htm"), web.html),
    ".pdf": pdf.pdf,
    ".docx": word.docx,
}
SUFFIXES = (*_PROSE, *tables.READERS)


def read(file: File) -> list[Draft]:
    suffix = file.path.suffix.lower()
    if suffix in _PROSE:
        return [prose.document(file, _PROSE[suffix](file))]
    if suffix in tables.READERS:
        return [each for at, table in enumerate(tables.tables_in(file)) for each in rows.items(file, table, at == 0)]
    raise InputError(f"{file.path}: Cerne does not read this kind of file. Save it as one of: {' '.join(SUFFIXES)}")
