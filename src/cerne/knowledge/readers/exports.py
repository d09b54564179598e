"""What a shop's or a help desk's export means by its rows: variants, sections, and what is not published."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cerne.knowledge.drafts import canonical
from cerne.knowledge.readers.file import CONTENT, File, Layout, column_key, listed
from cerne.knowledge.readers.header import Record
from cerne.knowledge.readers.values import FIGURE
from cerne.text.folding import fold

SECTION = "\0section"
"""Stands among a row's columns for the section that it is under."""

_NO = ("false", "falso", "no", "nao", "n", "0", "-1")
_YES = ("true", "verdadeiro", "yes", "sim", "s", "1")
_UNPUBLISHED = {  # by the column's name, its values that keep a row from customers
    "draft|is_draft|rascunho|archived|arquivado": "|".join(_YES),
    "(is_)?(published|active|visible)|publicad[oa]|ativ[oa]|visivel|exibir_na_loja|mostrar_en_tienda": "|".join(_NO),
    "(post_)?status|situacao": "draft|rascunho|archived|arquivad[oa]|inactive|inativ[oa]|excluid[oa]|trash|unpublished"
    "|nao publicad[oa]|private|privad[oa]|i",
    "visibility_in_catalog|catalog_visibility|visibilidade_no_catalogo": "hidden|oculto",
    "user_segment_ids?": ".+",  # an article that only some may read
}
_HANDLE = re.compile("(url_)?handle|identificador_(de_)?url")
_OPTION_NAME = re.compile(r"option_?\d_name|nome_da_variacao_\d")
_PICTURE = re.compile(r"(product_)?image_\w+")
_PARENT = re.compile("parent(_id)?|ascendente|(codigo_)?pai")


def is_unpublished(column: str, value: object) -> bool:
    return bool((values := _unpublished_values(column)) and re.fullmatch(values, fold(str(value)).rstrip(".")))


def _unpublished_values(column: str) -> str | None:
    return next((values for name, values in _UNPUBLISHED.items() if re.fullmatch(name, canonical(column))), None)


def published(
    file: File, records: list[Record], roles: Mapping[str, str], layout: Layout, place: str
) -> tuple[list[Record], tuple[str, ...]]:
    """Without the drafts and their variants, and the columns that marked them. One mapped to `content` marks none."""
    stated = {column_key(name) for name, role in layout.roles.items() if role == CONTENT}
    flags = [column for column in roles if _unpublished_values(column) and column_key(column) not in stated]
    marked = {at: name for at, values in records for name in flags if is_unpublished(name, values.get(name, ""))}
    if not (names := tuple(dict.fromkeys(marked.values()))):
        return records, ()
    keys = [column for column, role in roles.items() if role in ("id", "code")]
    parents = {str(values[key]) for at, values in records if at in marked for key in keys if key in values}
    links = _named(_PARENT, roles)
    out = dict.fromkeys(marked) | {
        at: None for at, values in records if any(str(values.get(n)).removeprefix("id:") in parents for n in links)
    }
    file.notice(
        "left out as not published, by the column {names}: {rows}. To send them, map it to `content`",
        place,
        names=listed(map(repr, names)),
        rows=listed(out),
    )
    return [record for record in records if record[0] not in out], names


def with_products(records: list[Record], roles: Mapping[str, str]) -> Iterator[Record]:
    """Only a product's first row has its name, and says whether it is published. Its variants get both."""
    handle = next(iter(_named(_HANDLE, roles)), None)
    names = [column for column, role in roles.items() if role == "name"]
    is_coded = not {"code", "id"}.isdisjoint(roles.values()) and names != list(roles)[:1]
    if not names or (is_coded and not handle):  # a row that opens with its own code needs no name
        yield from records
        return
    shared = [*names, *_named(_OPTION_NAME, roles), *filter(_unpublished_values, roles)]
    pictures, firsts = {handle, *_named(_PICTURE, roles)}, dict[object, dict[str, Any]]()
    for at, values in records:
        product = str(values.get(handle, at)) if handle else None
        if any(name in values for name in names) or product not in firsts:
            firsts[product] = values
            yield at, values
        elif not values.keys() <= pictures:  # or else the row only adds a picture
            inherited = {name: value for name, value in firsts[product].items() if name in shared}
            yield at, inherited | values if len(values) > 1 else values


def with_sections(records: list[Record]) -> Iterator[Record]:
    """A row with only a name heads those under it, if it opens the table or is set apart, as an item is not."""
    alone = [_lone_name(values) for _, values in records]
    opens_plainly = bool(alone and alone[0]) and not _is_set_apart(alone[0], records[0][1])
    section = ""
    for at, (place, values) in enumerate(records):
        heads = alone[at] and not all(alone[at + 1 : at + 3])
        if heads and (_is_set_apart(alone[at], values) or (opens_plainly and not alone[at + 1])):
            section = f"{section} > {alone[at]}" if at and alone[at - 1] and section else alone[at]
        else:
            yield place, {SECTION: section.rstrip(":")} | values if section else values


def _lone_name(values: Mapping[str, Any]) -> str:
    """A merged cell repeats in each of its columns."""
    name, *others = set(map(str, values.values()))
    return "" if others or FIGURE.fullmatch(name) or len(name) > 80 else name


def _is_set_apart(name: str, values: Mapping[str, Any]) -> bool:
    return name.isupper() or name.endswith(":") or len(values) > 1


def _named(pattern: re.Pattern[str], columns: Collection[str]) -> list[str]:
    return [column for column in columns if pattern.fullmatch(canonical(column))]
