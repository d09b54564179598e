"""A table's rows as documents: an entry of a FAQ, or an item of a catalogue."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cerne import wire
from cerne.errors import InputError
from cerne.knowledge.dates import Calendar
from cerne.knowledge.drafts import FIELDS, Draft, canonical, is_valid
from cerne.knowledge.governance import NUMBERED, short_hash
from cerne.knowledge.readers.file import File
from cerne.knowledge.readers.tables import Record, Table
from cerne.speech import fold

_ROLES = {
    "title": "title question questions pergunta perguntas duvida q",
    "text": "text texto answer answers resposta respostas content conteudo body a",
    "code": "sku code codigo cod ref referencia ean codigo_do_produto product_code",
    "name": "name nome product item plan plano servico service",
}
_ROLE = {name: role for role, names in _ROLES.items() for name in names.split()}
_DATE = re.compile(r"\d\d?([/.-])\w{1,3}\1\d{4}|\d{4}([/.-])\d\d?\2\d")  # "1.2.10" and "10/12/14" may be no dates
_CURRENCY = r"(?P<before>(?:R\$|US\$|[$€£])? ?-?)"
_NOTATIONS = {  # by decimal mark
    ",": re.compile(rf"{_CURRENCY}(?P<number>(?:[1-9]\d{{0,2}}(?:[. ]\d{{3}})+|\d+)(?:,\d+)?)(?P<after> ?[%€]?)"),
    ".": re.compile(rf"{_CURRENCY}(?P<number>(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|\d+)(?:\.\d+)?)(?P<after> ?[%€]?)"),
}


def items(file: File, table: Table, is_first: bool) -> Iterator[Draft]:
    """The first table's name is no part of its ids, so that adding a second sheet changes none."""
    columns: dict[str, list[Any]] = {}
    for _, values in table.records:
        for name, value in values.items():
            columns.setdefault(name, []).append(value)
    roles = _roles(columns)
    sample = " ".join(str(value) for _, values in table.records[:20] for value in (*values, *values.values()))
    calendar = file.calendar.judging_by(
        (value for values in columns.values() for value in values), sample, _in_portuguese(columns)
    )
    marks = {} if table.typed else {name: _decimal_mark(values) for name, values in columns.items()}
    prefix = "/".join(filter(None, (file.overrides.get("id") or file.stem, "" if is_first else table.name)))
    file = replace(file, overrides={name: value for name, value in file.overrides.items() if name != "id"})
    keys = Counter(_key(record, roles) for record in table.records)
    seen = set()
    for record in table.records:
        place, values = record
        fields = _fields(values, roles)
        shown = {
            name: _shown(value, marks.get(name), None if table.typed else calendar) for name, value in values.items()
        }
        text = _text(shown, values, roles)
        key = _key(record, roles)
        if "id" not in fields and keys[key] > 1 and not fields.keys() & {"version", "valid_from"}:
            key += f"-{short_hash(text, str(fields.get('scope')))[:6]}"
        if "id" not in fields or str(fields["id"]).isdigit():  # row numbers repeat from one file to the next
            fields["id"] = f"{prefix}/{fields.get('id', key)}"
        if not text:
            file.notices.append(f"{file.path}, {place}: skipped, as it has no text.")
        elif (identity := wire.text([fields, text])) not in seen:
            seen.add(identity)
            yield file.draft(f"{text}\n({table.name})" if table.name else text, fields, calendar, place)


def _in_portuguese(columns: dict[str, list[Any]]) -> bool:
    return any(
        re.search("valid[oa]|vigen|pergunta|resposta|preco|codigo|nome|produto|descricao", fold(name))
        for name in columns
    )


def _roles(columns: dict[str, list[Any]]) -> dict[str, str]:
    """What each column is for. In a catalogue, a "version" of "1.0 Turbo" or a "source" of "12 V" is just content."""
    names = {column: canonical(column) for column in columns}
    has_text = any(_ROLE.get(name) == "text" for name in names.values())
    roles: dict[str, str] = {}
    for column, name in names.items():
        role = _ROLE.get(name)
        if name.startswith(("scope_", "escopo_")):
            role = f"scope.{canonical(name.partition('_')[2])}"
        elif name in FIELDS and _governs(name, columns[column], has_text):
            role = name
        elif role == "title" and not has_text:
            role = "name"
        if role and role not in roles.values():
            roles[column] = role
    return roles


def _governs(name: str, values: list[Any], has_text: bool) -> bool:
    if name in ("id", "valid_from", "valid_until", "conflict_group"):
        return True
    if name in ("when", "scope"):
        return any(is_valid(name, value) for value in values)
    if has_text:
        return True
    if name == "version":
        return all(NUMBERED.fullmatch(str(value)) for value in values)
    return name in ("priority", "need") and all(is_valid(name, value) for value in values)


def _fields(values: dict[str, Any], roles: dict[str, str]) -> dict[str, Any]:
    named = {roles[column]: value for column, value in values.items() if column in roles}
    fields = {name: value for name, value in named.items() if name in FIELDS}
    if scope := {name.removeprefix("scope."): value for name, value in named.items() if name.startswith("scope.")}:
        stated = fields.get("scope", {})
        fields["scope"] = (
            stated | scope if isinstance(stated, dict) else ",".join([stated, *(f"{k}={v}" for k, v in scope.items())])
        )
    if len(str(fields.get("title", ""))) > 200:
        del fields["title"]  # too long for a heading, so it stays in the text
    return fields


def _text(shown: dict[str, str], values: dict[str, Any], roles: dict[str, str]) -> str:
    """The text column, then every column that does not govern, by name."""
    has_text = "text" in roles.values()
    body, lines = [], []
    for column, value in shown.items():
        role = roles.get(column, "")
        if role == "text" or (role == "title" and len(value) > 200):
            body.append(str(values[column]) if isinstance(values[column], str) else value)
        elif role == "code" or (role == "id" and not has_text):
            lines.append(f"{column}: {values[column]}")
        elif role not in FIELDS and not role.startswith("scope."):
            lines.append(f"{column}: {value}")
    return "\n".join(body + lines) if body or not has_text else ""


def _key(record: Record, roles: dict[str, str]) -> str:
    """From what names the row, so that it keeps its id when rows move or its other values change."""
    values = record[1]
    named = {roles[column]: value for column, value in values.items() if column in roles}
    name = str(next((named[role] for role in ("code", "title", "name") if role in named), next(iter(values.values()))))
    return name[:80] if "code" in named else re.sub(r"\W+", "-", fold(name)).strip("-")[:80]


def _decimal_mark(values: list[str]) -> str | None:
    """The one that a column's numbers agree on. With none, as when all look like 1.234, they stay as typed."""
    fits = [{mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(value)} for value in values]
    marks = {mark for fit in fits if len(fit) == 1 for mark in fit}
    return marks.pop() if len(marks) == 1 else None


def _shown(value: Any, mark: str | None, calendar: Calendar | None) -> str:
    """Numbers and dates in one notation, whichever the file was saved in."""
    if not isinstance(value, str):
        return (
            ", ".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else wire.text(value)
        )
    if mark and (found := _NOTATIONS[mark].fullmatch(value)):
        digits = re.sub(rf"[^\d{mark}]", "", found["number"]).replace(",", ".")
        return f"{found['before']}{digits}{found['after']}"
    try:
        day = calendar.read(value) if calendar and _DATE.match(value) else None
    except InputError:
        day = None
    return day.isoformat() if day else value
