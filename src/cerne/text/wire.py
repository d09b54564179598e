"""JSON as providers carry it: lone surrogates and huge integers survive, and nesting is bounded."""

import dataclasses
import json
import re
from typing import Any

import orjson

from cerne.errors import InputError
from cerne.lang.texts import say

Json = dict[str, Any]

MAX_DEPTH = 200
_SMALL_BYTES = 65_536
_TOO_DEEP = say("The JSON is nested more than {limit} levels deep.", limit=MAX_DEPTH)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Leading whitespace is legal JSON. Here it marks data that orjson would refuse or round.
_EXOTIC = b" "


def dump(value: Any) -> bytes:
    """Compact JSON that `load` reads back exactly."""
    try:
        data = orjson.dumps(value)
        # orjson leaves kilobytes of spare room in each result, and caches keep thousands of small ones.
        return bytes(memoryview(data)) if len(data) < _SMALL_BYTES else data
    except orjson.JSONEncodeError:
        check_depth(value)
    try:
        return _EXOTIC + json.dumps(value, separators=(",", ":"), default=dataclasses.asdict).encode()
    except (TypeError, ValueError) as error:
        raise InputError("The value cannot be written as JSON: {error}", error=error) from None


def dump_record(value: Any) -> bytes:
    """As `dump`, but a value that has a `stored` form, as a reason does, is written in that form."""
    try:
        return orjson.dumps(value, default=lambda each: each.stored(), option=orjson.OPT_PASSTHROUGH_SUBCLASS)
    except orjson.JSONEncodeError:
        return dump(value)


def load(data: bytes) -> Any:
    """Read what `dump` wrote. For JSON from outside, use `parse`."""
    return json.loads(data) if data.startswith(_EXOTIC) else orjson.loads(data)


def parse(data: bytes | str) -> Any:
    """Read JSON from outside, exactly, or raise an InputError that says where it is wrong."""
    try:
        return json.loads(data)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise InputError("Not valid JSON: {error}", error=error) from None


def text(value: Any) -> str:
    """Compact JSON for a model or a person to read."""
    return dump(value).decode().lstrip()


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        groups = [node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list)]
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
        if not level:
            return
    raise InputError(_TOO_DEEP)


def well_formed(value: str) -> str:
    """The text with each lone surrogate replaced, so that it can be encoded."""
    if value.isascii():
        return value
    try:
        value.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", value)
    return value
