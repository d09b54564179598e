"""Decoding one conversation's requests in order. Most repeat the one before, so only their end is read."""

from dataclasses import replace

from cerne.dialects.base import Dialect
from cerne.dialects.request import Decoder, Request
from cerne.wire import Json


class Series:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._last: Request | None = None

    def decode(self, body: Json, dialect: Dialect) -> Request:
        self._last = self._continued(body, dialect) or self._decoder.decode(body, dialect.name)
        return self._last

    def _continued(self, body: Json, dialect: Dialect) -> Request | None:
        last, items = self._last, dialect.history(body)
        if not last or last.dialect is not dialect:
            return None
        known = dialect.history(last.body)
        if len(items) <= len(known) or items[: len(known)] != known:
            return None
        end = self._decoder.decode({**body, dialect.history_key: items[len(known) :]}, dialect.name)
        return replace(end, body=body, leading=last.leading, messages=[*last.messages, *end.leading, *end.messages])
