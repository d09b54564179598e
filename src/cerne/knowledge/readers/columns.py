"""What each of a table's columns is for."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from cerne.knowledge.drafts import FIELDS, canonical, is_valid
from cerne.knowledge.governance import NUMBERED
from cerne.knowledge.readers.file import CONTENT, EXCLUDED, File, Layout, column_key, listed, scope_role
from cerne.knowledge.readers.values import FIGURE
from cerne.lang.texts import say

CLAUSE_WORDS = 3

_ROLES = {
    "title": "title question questions pergunta perguntas duvida q",
    "text": "text texto answer answers resposta respostas content conteudo body a",
    "code": "sku code codigo cod ref referencia ean codigo_do_produto product_code",
    "name": "name nome product item plan plano servico service",
}
_ROLE = {name: role for role, names in _ROLES.items() for name in names.split()}
# "Pergunta do cliente" and "Standard answer", but neither "Tempo de resposta" nor "Answer time".
_DESCRIBED = {
    role: re.compile(rf"(?:(?:texto|text)_d[ae]_|[a-z]+_)?(?:{words})s?(?:_(?!id$|time$|date$)\w+)?")
    for role, words in (("title", "pergunta|duvida|question"), ("text", "resposta|answer|reply|response"))
}
_NOTE = r"(?:obs|observac\w+|notas?|notes?|anotac\w+|coment\w+|comments?|remarks?|info\w*|uso|use|only|custos?|costs?)"
_INTERNAL = re.compile(
    rf"\b{_NOTE} intern[oa]s?\b|\b(?:internal|private|staff) {_NOTE}\b|^intern(?:[oa]s?|al)$"
    r"|\b(?:confiden[ct]ial|sigilos[oa]|nao (?:enviar|divulgar|mostrar)|do not (?:send|share|show))\b"
)
_INTERNAL_IN_A_FAQ = re.compile(r"\bintern(?:[oa]s?|al)\b")  # in a catalogue, "memória interna" is for customers
_COST = re.compile(
    r"^(?:(?:variant|meta|wc|alg) )*(?:(?:preco|valor|precio) (?:unitario )?(?:d[aeo] )?(?:custo|compra|costo)\b.*"
    r"|(?:(?:ultimo|total) )?custo (?:medio|unit\w*|(?:por|do|da|de) (?:item|produto|mercadoria|compra|aquisicao))\b.*"
    r"|cost (?:per item|price|of goods)\b.*|(?:unit|item|purchase|supplier) cost|purchase price|cogs?\b.*|cmv"
    r"|(?:(?:gross|net|profit) )?(?:margin|profit)|mark ?up|(?:margem|lucro)(?: (?:de lucro|brut[oa]|liquid[oa]))?"
    r"|margem de contribuicao)(?: r| em| usd)?$"
)
_BARE_COST = re.compile(r"^(?:custo|costo?)(?: total)?(?: r| usd)?$")
_PRICE = re.compile(r"\b(?:prec(?:o|io)|price|valor|venda|mensalidade)\b")


def costs_among(columns: Mapping[str, object]) -> list[str]:
    """A plain "cost" is what the customer pays, unless another column has the price."""
    costs = _matching(_COST, columns)
    return costs + _matching(_BARE_COST, columns) if set(prices_among(columns)).difference(costs) else costs


def prices_among(columns: Mapping[str, object]) -> list[str]:
    return _matching(_PRICE, columns)


def is_known(column: str) -> bool:
    return len(name := canonical(column)) > 1 and (name in _ROLE or name in FIELDS or bool(scope_role(name)))


def roles_of(
    file: File, columns: Mapping[str, list[Any]], hidden: Collection[str], layout: Layout, place: str
) -> dict[str, str]:
    """What the user stated comes first, and names decide the rest."""
    stated = _stated(file, columns, layout, place)
    free = {column: values for column, values in columns.items() if column not in stated}
    unseen = [column for column in free if column in hidden and not _works_unseen(column)]
    internal = [column for column in _matching(_INTERNAL, free) if column not in unseen]
    internal += [column for column in costs_among(columns) if column in free and column not in (*unseen, *internal)]
    roles = _guessed({column: free[column] for column in free if column not in (*unseen, *internal)}, stated)
    if "text" in roles.values():
        internal += [column for column in _matching(_INTERNAL_IN_A_FAQ, free) if roles.get(column) == CONTENT]
    unseen += [column for column in free if column in hidden and roles.get(column) == CONTENT]
    for why, names in ((say("hidden"), unseen), (say("internal"), internal)):
        if names:
            left_out = "left out as {why}: the column {names}. To send one, map it to `content`"
            file.notice(left_out, place, why=why, names=listed(map(repr, names)))
    return {column: EXCLUDED if column in (*unseen, *internal) else roles[column] for column in columns}


def _stated(file: File, columns: Collection[str], layout: Layout, place: str) -> dict[str, str]:
    wanted = {column_key(name): role for name, role in layout.roles.items()}
    stated = {column: wanted[column_key(column)] for column in columns if column_key(column) in wanted}
    for role in set(stated.values()) - {CONTENT, EXCLUDED}:
        if len(rivals := [column for column in stated if stated[column] == role]) > 1:
            raise file.refusal(
                "only one column can be the {role}, and {n} are: {rivals}",
                place,
                role=role,
                n=len(rivals),
                rivals=listed(rivals),
            )
    return stated


def _works_unseen(column: str) -> bool:
    """Hiding a column of dates or scopes must not put a row in force for everyone."""
    name = canonical(column)
    return bool(scope_role(name)) or (name in FIELDS and name not in ("title", "source"))


def _matching(pattern: re.Pattern[str], columns: Mapping[str, object]) -> list[str]:
    return [column for column in columns if pattern.search(canonical(column).replace("_", " "))]


def _guessed(columns: Mapping[str, list[Any]], stated: Mapping[str, str]) -> dict[str, str]:
    """In a catalogue, a "version" of "1.0 Turbo" or a "source" of "12 V" is just content."""
    roles = {**stated, **_described(columns, stated)}
    if "q" not in map(canonical, columns):  # then "A" is a size or a class, and no answer
        roles |= {column: CONTENT for column in columns if canonical(column) == "a"}
    columns = {column: values for column, values in columns.items() if column not in roles}
    has_text = "text" in roles.values() or any(_ROLE.get(canonical(column)) == "text" for column in columns)
    for column in columns:
        name = canonical(column)
        role = scope_role(name) or _ROLE.get(name)
        if name in FIELDS and _governs(name, columns[column], has_text):
            role = name
        elif role == "title" and not has_text:
            role = "name"
        roles[column] = role if role and role not in roles.values() else CONTENT
    return roles


def _described(columns: Mapping[str, list[Any]], stated: Mapping[str, str]) -> dict[str, str]:
    """A longer name counts as a question or an answer only when the table has both."""
    found = {}
    for role, pattern in _DESCRIBED.items():
        if role in stated.values() or any(_ROLE.get(canonical(column)) == role for column in columns):
            continue
        named = (column for column in columns if pattern.fullmatch(canonical(column)) and column not in found)
        worded = [column for column in named if not all(FIGURE.fullmatch(str(each)) for each in columns[column])]
        if not worded:
            return {}
        found[max(worded, key=lambda column: sum(len(str(each)) for each in columns[column]))] = role
    return found


def _governs(name: str, values: list[Any], has_text: bool) -> bool:
    if name in ("id", "valid_from", "valid_until", "conflict_group", "phrasings"):
        return True
    if name in ("when", "scope"):
        return any(is_valid(name, value) for value in values)
    if name == "condition":  # a product's is "new" or "used", and a rule's is a clause
        return has_text and all(len(str(value).split()) >= CLAUSE_WORDS for value in values)
    if has_text:
        return True
    if name == "version":
        return all(NUMBERED.fullmatch(str(value)) for value in values)
    return name in ("priority", "need") and all(is_valid(name, value) for value in values)
