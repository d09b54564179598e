"""Reading files into drafts. Every refusal is an InputError that names the file and the cause."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from cerne.errors import InputError
from cerne.knowledge.drafts import FIELDS, SCOPES, Draft, canonical
from cerne.knowledge.readers import markdown, pdf, rows, tables, web, word
from cerne.knowledge.readers.file import File
from cerne.text import frontmatter

__all__ = ["SUFFIXES", "File", "read"]

_PROSE: dict[str, Callable[[File], str]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), markdown.markdown),
    **dict.fromkeys((".txt", ".text"), File.text),
    **dict.fromkeys((".html", ".htm"), web.html),
    ".pdf": pdf.pdf,
    ".docx": word.docx,
}
SUFFIXES = (*_PROSE, *tables.READERS)


def read(file: File) -> list[Draft]:
    suffix = file.path.suffix.lower()
    if suffix in _PROSE:
        return [_document(file, _PROSE[suffix](file))]
    if suffix in tables.READERS:
        return [each for at, table in enumerate(tables.tables_in(file)) for each in rows.items(file, table, at == 0)]
    raise InputError(
        "{path}: Cerne does not read this kind of file. Save it as one of: {suffixes}",
        path=file.path,
        suffixes=" ".join(SUFFIXES),
    )


def _document(file: File, text: str) -> Draft:
    matter, body = frontmatter.split(text, str(file.path), lambda key: canonical(key) in (*FIELDS, *SCOPES))
    fields = _fields(file, matter)
    body = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in body.split("\n")))
    dates = [(fields | dict(file.overrides)).get(name) for name in ("valid_from", "valid_until")]
    return file.draft(body, fields, file.calendar.judging_by(dates, body))


def _fields(file: File, matter: dict[str, Any]) -> dict[str, Any]:
    """Other tools' keys are let be, but not one that looks like a slip: a missed `valid_untill` would never expire."""
    fields, scope = {}, {}
    for key, value in matter.items():
        name = canonical(key)
        if value in ("null", "~"):
            continue
        if name in FIELDS:
            fields[name] = value
        elif name in SCOPES:
            scope[name] = value
        elif close := difflib.get_close_matches(name, FIELDS, n=1, cutoff=0.85):
            raise file.refusal("its front matter has '{key}'; the field is called '{close}'", key=key, close=close[0])
    if scope and not isinstance(fields.setdefault("scope", {}), dict):
        raise file.refusal(
            "its front matter has both 'scope' and '{scope}'. Put all of it under 'scope'", scope=next(iter(scope))
        )
    return fields | {"scope": fields["scope"] | scope} if scope else fields
