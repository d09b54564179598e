"""A table's rows as documents: an entry of a FAQ, or an item of a catalogue."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cerne.knowledge.drafts import FIELDS, Draft
from cerne.knowledge.governance import short_hash
from cerne.knowledge.readers import nested, web
from cerne.knowledge.readers.columns import prices_among, roles_of
from cerne.knowledge.readers.exports import SECTION, published, with_products, with_sections
from cerne.knowledge.readers.file import EXCLUDED, File
from cerne.knowledge.readers.header import Record, Table
from cerne.knowledge.readers.values import decimal_mark, shown
from cerne.knowledge.records import Sheet
from cerne.lang.texts import say
from cerne.text import wire
from cerne.text.folding import fold


def items(file: File, table: Table, is_first: bool) -> list[Draft]:
    """The first table's name is no part of its ids, so that adding a second sheet changes none."""
    place = say("sheet '{name}'", name=table.sheet) if table.sheet else ""
    columns = _by_column(table.records)
    layout = file.layouts.of(file.whole_name, table.sheet)
    roles, records = roles_of(file, columns, table.hidden, layout, place), table.records
    if not (table.typed or "text" in roles.values()):
        records = list(with_products(list(with_sections(records)), roles))
    records, unpublished_by = published(file, records, roles, layout, place)
    every_role = roles | {SECTION: SECTION}
    records = [(at, kept) for at, values in records if (kept := _readable(file, values, every_role))]
    prefix = "/".join(filter(None, (file.overrides.get("id") or file.stem, "" if is_first else table.name)))
    without_id = replace(file, overrides={name: value for name, value in file.overrides.items() if name != "id"})
    drafts = list(_drafts(without_id, replace(table, records=records), every_role, prefix))
    named = (name for name in table.columns if name in columns or not re.fullmatch(r"column \d+", name))
    file.sheets.append(
        Sheet(
            file=str(file.path),
            name=table.sheet,
            kind="faq" if "text" in roles.values() else "catalogue",
            header_rows=table.header_rows,
            columns=dict.fromkeys(named, "empty") | roles,
            documents=len(drafts),
            example="\n".join(filter(None, (drafts[0].details.title, drafts[0].text))) if drafts else "",
            unpublished_by=unpublished_by,
        )
    )
    return drafts


def _by_column(records: list[Record]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for _, values in records:
        for name, value in values.items():
            columns.setdefault(name, []).append(value)
    return columns


def _readable(file: File, values: dict[str, Any], roles: dict[str, str]) -> dict[str, Any]:
    """Excluded columns go first of all, so that not even an id is made from them."""
    kept = ((name, value) for name, value in values.items() if roles[name] != EXCLUDED)
    read = {
        name: web.cell(file, value) if isinstance(value, str) else nested.for_customers(file, value)
        for name, value in kept
    }
    return {name: value for name, value in read.items() if value != ""}


def _drafts(file: File, table: Table, roles: dict[str, str], prefix: str) -> Iterator[Draft]:
    columns = _by_column(table.records)
    sample = " ".join(str(value) for _, values in table.records[:20] for value in (*values, *values.values()))
    calendar = file.calendar.judging_by(
        (value for values in columns.values() for value in values), sample, _in_portuguese(columns)
    )
    marks = {} if table.typed else {name: decimal_mark(values) for name, values in columns.items()}
    twins = _twins(table.records, roles)
    seen = set()
    for place, values in table.records:
        fields = _fields(values, roles)
        written = {
            name: shown(value, marks.get(name), None if table.typed else calendar) for name, value in values.items()
        }
        text = _text(written, values, roles)
        key = _key(values, roles)
        is_named_by_row = "id" not in fields and "code" not in map(roles.get, values)
        if "id" not in fields and key in twins and not fields.keys() & {"version", "valid_from"}:
            key += f"-{short_hash(text, str(fields.get('scope')))[:6]}"
        if "id" not in fields or str(fields["id"]).isdigit():  # row numbers repeat from one file to the next
            fields["id"] = f"{prefix}/{fields.get('id', key)}"
        if not text:
            file.notice("skipped, as it has no text", place)
        elif (identity := wire.text([fields, text])) not in seen:
            seen.add(identity)
            made = file.draft(f"{text}\n({table.name})" if table.name else text, fields, calendar, place)
            made = replace(made, is_named_by_row=is_named_by_row or _key(values, roles) in twins)
            yield _outlined(made, values, roles) if table.typed and nested.needs_headings(values) else made


def _outlined(made: Draft, values: dict[str, Any], roles: dict[str, str]) -> Draft:
    """A long item with objects in it is cut along them, as a document is along its headings."""
    content = {name: each for name, each in values.items() if roles[name] in ("text", "code", "name", "content")}
    named = (str(each) for role in ("name", "id") for name, each in values.items() if roles[name] == role)
    details = replace(made.details, row=False, title=made.details.title or next(named, "")[:200])
    return replace(made, text="\n".join(nested.outline(content)).replace("\0", "\ufffd"), details=details)


def _twins(records: list[Record], roles: dict[str, str]) -> set[str]:
    """The keys that name several things. A row that only gives another's price or answer from a date is its version."""
    dated = {column for column, role in roles.items() if role in ("valid_from", "version")}
    changing = {*dated, *prices_among(roles), *(c for c, role in roles.items() if role in ("text", "valid_until"))}
    undated, kinds = Counter[str](), defaultdict(set)
    for _, values in records:
        undated[key := _key(values, roles)] += dated.isdisjoint(values)
        kinds[key].add(repr([each for each in values.items() if each[0] not in changing]))
    return {key for key in kinds if undated[key] > 1 or len(kinds[key]) > 1}


def _in_portuguese(columns: dict[str, list[Any]]) -> bool:
    return any(
        re.search("valid[oa]|vigen|pergunta|resposta|preco|codigo|nome|produto|descricao", fold(name))
        for name in columns
    )


def _fields(values: dict[str, Any], roles: dict[str, str]) -> dict[str, Any]:
    named = {roles[column]: value for column, value in values.items()}
    fields = {name: value for name, value in named.items() if name in FIELDS}
    if scope := {name.removeprefix("scope_"): value for name, value in named.items() if name.startswith("scope_")}:
        stated = fields.get("scope", {})
        fields["scope"] = (
            stated | scope if isinstance(stated, dict) else ",".join([stated, *(f"{k}={v}" for k, v in scope.items())])
        )
    if len(str(fields.get("title", ""))) > 200:
        del fields["title"]  # too long for a heading, so it stays in the text
    return fields


def _text(written: dict[str, str], values: dict[str, Any], roles: dict[str, str]) -> str:
    """The text column, then every column that does not govern, by name."""
    has_text = "text" in roles.values()
    body, lines = [], []
    for column, value in written.items():
        role = roles[column]
        if role == "text" or (role == "title" and len(value) > 200):
            body.append(str(values[column]) if isinstance(values[column], str) else value)
        elif role == SECTION:
            body.append(value)
        elif role == "code" or (role == "id" and not has_text):
            lines.append(f"{column}: {values[column]}")
        elif role not in FIELDS and not role.startswith("scope_"):
            lines.append(f"{column}: {value}")
    is_answered = not has_text or any(roles[column] == "text" for column in values)
    return "\n".join(body + lines) if is_answered else ""


def _key(values: dict[str, Any], roles: dict[str, str]) -> str:
    """From what names the row, so that it keeps its id when rows move or its other values change."""
    named = {roles[column]: value for column, value in values.items()}
    first = next((value for column, value in values.items() if column != SECTION), "")
    name = str(next((named[role] for role in ("code", "title", "name") if role in named), first))
    return name[:80] if "code" in named else re.sub(r"\W+", "-", fold(name)).strip("-")[:80]
