"""The checks that a library's types get when the values come from the network."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from cerne.doors.declaration import RANGES
from cerne.doors.http.access import MAX_ID_LENGTH, identify

MAX_TOKENS = 999_999_999
NO_NUL = r"^[^\x00]*$"
_YEARS = range(1900, 9000)


class Model(BaseModel):
    """A misspelt field is refused, because ignoring `sesion` would lose a conversation."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_the_proxy_takes(kind: str) -> AfterValidator:
    """It refuses what an expression gives when it finds no value, which would join strangers' conversations."""

    def check(value: str) -> str:
        identify({"x-cerne-user": f"{kind}={quote(value)}"})
        return value

    return AfterValidator(check)


def _moment(value: Any) -> datetime:
    """A number is refused, since it could be seconds or milliseconds."""
    if not isinstance(value, str) or (moment := datetime.fromisoformat(value)).year not in _YEARS:
        raise ValueError(f"Write it like 2026-03-01T10:00:00-03:00, with a year from {_YEARS[0]} to {_YEARS[-1]}")
    return moment


_Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=NO_NUL)]
_OR_NUMBER = BeforeValidator(_as_text, json_schema_input_type=_Id | int)

User = Annotated[_Id, _OR_NUMBER, _as_the_proxy_takes("user")]
Session = Annotated[_Id, _OR_NUMBER, _as_the_proxy_takes("session")]
Name = Annotated[str, Field(max_length=300, pattern=NO_NUL)]
Query = Annotated[str, Field(max_length=100_000)]
Tokens = Annotated[int, Field(ge=1, le=MAX_TOKENS, strict=True)]
Moment = Annotated[datetime, BeforeValidator(_moment)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Offset = Annotated[int, Field(ge=0, le=RANGES["offset"][1])]
_Text = Annotated[str, Field(min_length=1, pattern=NO_NUL)]  # the library knows how long each kind may be

_TEXTS = {
    "user": User,
    "session": Session,
    "text": _Text,
    "query": Query,
    "prompt": Query,
    "should": _Text,
    "expected": Query,
    "content": str,
}
_RANGES = RANGES | {"limit": (1, 1000), "budget": (1, MAX_TOKENS)}


def checked(name: str, kind: Any, *, in_body: bool) -> Any:
    """A parameter's type, with bounds. Any text that is not listed above is a short name."""

    def bounded(leaf: Any) -> Any:
        if leaf in (int, float):
            least, most = _RANGES.get(name, (None, None))
            return Annotated[leaf, Field(ge=least, le=most, strict=in_body)]
        return {str: _TEXTS.get(name, Name), datetime: Moment}.get(leaf, leaf)

    return as_json(kind, bounded)


def as_json(kind: Any, change: Callable[[Any], Any]) -> Any:
    """The type in JSON's own containers, with `change` applied to each type inside them."""
    origin: Any = get_origin(kind)
    if origin in (Union, UnionType):
        return reduce(or_, (as_json(each, change) for each in get_args(kind)))
    if origin in (list, Sequence, Collection, Iterable, dict, Mapping):
        container: Any = dict if issubclass(origin, Mapping) else list
        return container[tuple(as_json(each, change) for each in get_args(kind))]
    return change(kind)
