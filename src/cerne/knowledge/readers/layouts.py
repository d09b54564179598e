"""What users say about their tables, in settings and in arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from cerne.config.sections import TableSettings
from cerne.errors import InputError
from cerne.knowledge.drafts import FIELDS, canonical
from cerne.text.folding import fold

CONTENT, EXCLUDED = "content", "excluded"
_SYNONYMS = {"question": "title", "pergunta": "title", "answer": "text", "resposta": "text"}
_ROLES = ("text", "code", "name", CONTENT, EXCLUDED, *FIELDS)


@dataclass(frozen=True, slots=True)
class Layout:
    roles: Mapping[str, str] = field(default_factory=dict)
    """By the column's name, as the user wrote it."""
    header_row: int | None = None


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
        raise InputError(f"The column '{column}' cannot be read as '{stated}'. It can be: {known}.")
    return role
