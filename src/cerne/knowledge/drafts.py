"""A document as its author states it, in arguments, front matter or columns, and the dates between which it holds."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, tzinfo
from functools import lru_cache
from typing import Any, Literal

from cerne.errors import InputError
from cerne.knowledge.records import Conditions
from cerne.lang import grammar_of
from cerne.text.dates import possible_orders, written_date
from cerne.text.folding import fold
from cerne.text.language import language_of
from cerne.text.wire import well_formed


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: tzinfo
    order: str = "auto"
    """"dmy" or "mdy". With "auto", a date that could be either is refused."""

    def judging_by(self, values: Iterable[object], prose: str = "", day_first: bool = False) -> "Calendar":
        """With the order that one file's dates show, or else the setting, or else its language."""
        allowed = [orders for value in values if isinstance(value, str) and (orders := possible_orders(value))]
        shown = {order for orders in allowed if len(orders) == 1 for order in orders}
        if len(shown) == 1:
            return replace(self, order=shown.pop())
        is_open = allowed and not shown and self.order == "auto"
        return (
            replace(self, order="dmy") if is_open and (day_first or grammar_of(language_of(prose)).day_first) else self
        )

    def seconds(self, value: object, *, end: bool) -> float:
        """A day stands for its first moment, or with `end` for its last."""
        moment = self.read(value) if isinstance(value, str) else value
        if not isinstance(moment, date):
            raise InputError("'{value}' is not a date. Write it like 2026-03-31", value=value)
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time(23, 59, 59, 999_000) if end else time.min)
        moment = min(
            max(moment, datetime(1970, 1, 2, tzinfo=moment.tzinfo)), datetime(9999, 12, 30, tzinfo=moment.tzinfo)
        )
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp()

    def read(self, text: str) -> date | None:
        """None when the text is no date. Spreadsheets add midnight to a day, so that counts as the day."""
        try:
            found = self._read(text.strip())
        except InputError:
            raise
        except ValueError:
            return None
        is_day = isinstance(found, datetime) and not found.tzinfo and found.time() == time.min
        return found.date() if is_day else found

    def _read(self, text: str) -> datetime:
        orders = sorted(possible_orders(text)) if self.order == "auto" else [self.order]
        try:
            found = written_date(text, orders[0] if orders else "dmy")
        except ValueError:
            return datetime.fromisoformat(text.upper())
        if len(orders) > 1:
            raise InputError(
                "'{text}' could be day/month or month/day. Write it like 2026-03-31, or set knowledge.date_order",
                text=text,
            )
        return found


MAX_CHARACTERS = 20_000_000
MAX_RULE = 30_000
UPLOAD = "upload:"
MAX_NAME = 300
MAX_PHRASINGS = 100

SCOPES = ("product", "customer", "channel", "stage")
_ALIASES = {
    "version": "versao",
    "title": "titulo",
    "collection": "colecao",
    "source": "fonte",
    "valid_from": "valido_de valido_desde valido_a_partir_de vigente_desde inicio_vigencia inicio_da_vigencia "
    "inicio_de_vigencia vigencia_inicio effective_from effective_date",
    "valid_until": "valido_ate vigente_ate fim_vigencia fim_da_vigencia fim_de_vigencia vigencia_fim valid_to "
    "expires expires_at expira_em",
    "priority": "prioridade",
    "scope": "escopo",
    "need": "necessidade",
    "when": "quando",
    "condition": "condicao",
    "conflict_group": "grupo_de_conflito",
    "phrasings": "synonyms sinonimos formulacoes como_perguntam outras_perguntas",
    "product": "produto",
    "customer": "cliente",
    "channel": "canal",
    "stage": "etapa",
    "intent": "intencao",
    "tool": "ferramenta",
}
_CANONICAL = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_NEEDS = {"required": "required", "obrigatorio": "required", "conditional": "conditional", "condicional": "conditional"}


@dataclass(frozen=True, slots=True)
class Details:
    """What governs a version, besides its number and dates."""

    title: str = ""
    collection: str = ""
    source: str = ""
    priority: int = 0
    scope: Conditions = field(default_factory=dict)
    need: Literal["required", "conditional"] = "conditional"
    when: Conditions = field(default_factory=dict)
    conflict_group: str = ""
    phrasings: tuple[str, ...] = ()
    condition: str = ""
    """When it applies, in plain words. It makes the document a rule."""
    row: bool = False
    """Whether it is a row of a table."""
    came_ahead: bool = False
    """Whether its file held no version for today beside it, so that a file for today does not cancel it."""

    @property
    def is_item(self) -> bool:
        """A catalogue's row. Those all read alike, and their figures differ without contradicting each other."""
        return self.row and not (self.title or self.condition)


@dataclass(frozen=True, slots=True)
class Draft:
    id: str
    text: str
    details: Details
    version: str | None = None
    valid_from: float | None = None
    valid_until: float | None = None
    origin: str | None = None
    """The file's full path, or `UPLOAD` and its name."""
    is_named_by_row: bool = False
    """Whether its id was made from a row's name, for want of one of its own."""


@lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """ "Válido até", "valid-until" and "validUntil" are all "valid_until"."""
    plain = re.sub(r"[\W_]+", "_", fold(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name))).strip("_")
    return _CANONICAL.get(plain.replace("valida_", "valido_"), plain)


def draft(text: str, fields: Mapping[str, Any], calendar: Calendar, *, row: bool = False) -> Draft:
    """Fields have canonical names. An error's message has no full stop, so that a file's name can go before it."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("there is no text")
    if len(text) > MAX_CHARACTERS:
        raise InputError("the text is longer than the limit of {limit:,} characters", limit=MAX_CHARACTERS)
    values = {name: _field(name, value, calendar) for name, value in fields.items() if value not in (None, "")}
    if not values.get("id"):
        raise InputError("it has no id")
    if values.get("condition") and len(text) > MAX_RULE:
        raise InputError("a rule is sent whole, and this one is over the limit of {limit:,} characters", limit=MAX_RULE)
    own = {name: values.pop(name, None) for name in ("id", "version", "valid_from", "valid_until")}
    if own["valid_from"] and own["valid_until"] and own["valid_until"] < own["valid_from"]:
        raise InputError("valid_until is before valid_from")
    return Draft(text=_storable(text).strip(), details=Details(**values, row=row), **own)


def is_valid(name: str, value: object) -> bool:
    try:
        PARSERS[name](value)
    except InputError:
        return False
    return True


def _field(name: str, value: object, calendar: Calendar) -> Any:
    try:
        if name in ("valid_from", "valid_until"):
            return calendar.seconds(value, end=name == "valid_until")
        return PARSERS[name](value)
    except InputError as error:
        raise InputError("{name}: {error}", name=name, error=error) from None


def _storable(text: str) -> str:
    return well_formed(text).replace("\0", "\ufffd").replace("\r\n", "\n")


def _name(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InputError("must be text, not {kind}", kind=type(value).__name__)
    name = " ".join(_storable(str(value)).split())
    if len(name) > MAX_NAME:
        raise InputError("is longer than the limit of {limit} characters", limit=MAX_NAME)
    return name


def _priority(value: object) -> int:
    if not (match := re.fullmatch(r"([+-]?\d{1,9})(?:[.,]0{1,2})?", _name(value).replace("−", "-"))):
        raise InputError("'{value}' is not a whole number", value=value)
    return int(match[1])


def _need(value: object) -> str:
    if not (need := _NEEDS.get(fold(_name(value)).replace("oria", "orio"))):
        raise InputError("'{value}' is neither 'required' nor 'conditional'", value=value)
    return need


def phrasings_from(value: object) -> tuple[str, ...]:
    """A list, or text with one on each line or between bars or semicolons."""
    listed = re.split(r"[\n|;]", value) if isinstance(value, str) else value
    texts = tuple(dict.fromkeys(filter(None, map(_name, listed if isinstance(listed, list | tuple) else [listed]))))
    if len(texts) > MAX_PHRASINGS:
        raise InputError("there are more than the limit of {limit}", limit=MAX_PHRASINGS)
    return texts


def _conditions(value: object) -> Conditions:
    """A mapping, or text such as "channel=whatsapp|site, product=pro"."""
    if isinstance(value, str):
        pairs = [re.split("[=:]", part, maxsplit=1) for part in re.split("[,;]", value) if part.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError("'{value}' should look like channel=whatsapp|site, product=pro", value=value)
    elif isinstance(value, Mapping):
        pairs = [[name, values] for name, values in value.items() if values is not None]
    else:
        raise InputError("must map names to values, such as {'channel': 'whatsapp'}")
    found: dict[str, set[str]] = {}
    for name, values in pairs:
        listed = values if isinstance(values, list | tuple | set | frozenset) else _name(values).split("|")
        if not (names := set(filter(None, map(_name, listed)))):
            raise InputError("'{name}' has no value", name=name)
        found.setdefault(canonical(_name(name)), set()).update(names)
    return {name: tuple(sorted(found[name])) for name in sorted(found)}


PARSERS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(("id", "version", "title", "collection", "source", "conflict_group", "condition"), _name),
    "priority": _priority,
    "need": _need,
    "scope": _conditions,
    "when": _conditions,
    "phrasings": phrasings_from,
}
FIELDS = (*PARSERS, "valid_from", "valid_until")
