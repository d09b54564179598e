"""The texts that reports store. They have short codes, so that rewording one also rewords every stored report."""

from typing import Annotated

from pydantic import PlainValidator

from cerne.lang.texts import Text, keyed, restored

Worded = Annotated[str, PlainValidator(restored)]
"""For a stored field that may hold a `Text`."""


def reason(code: str, /, **values: object) -> Text:
    """The code is one of those under `[reason]` in texts.toml."""
    return keyed("reason", code, values)
