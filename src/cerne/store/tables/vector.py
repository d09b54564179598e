"""The column type for embeddings: a BLOB on SQLite, pgvector's type on PostgreSQL."""

import struct
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from cerne.store.failures import unreadable


class Vector(sa.TypeDecorator[bytes]):
    """Of any size. In Python it is always the bytes that `cerne.search.vectors.pack` makes: little-endian float32."""

    impl = sa.LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return _pgvector() if dialect.name == "postgresql" else sa.LargeBinary()

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        if value is None or is_vector(value):
            return value
        raise unreadable("vector")


def is_vector(value: object) -> bool:
    return isinstance(value, bytes) and len(value) % 4 == 0


@cache
def _pgvector() -> TypeEngine[Any]:
    from pgvector.sqlalchemy import VECTOR

    class Packed(VECTOR):
        cache_ok = True

        def bind_processor(self, dialect: sa.Dialect) -> Callable[[bytes | None], str | None]:
            return _as_text

        def column_expression(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
            # Parsing the text form takes twenty times as long as reading the binary one.
            return sa.func.vector_send(column, type_=self)

        def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[bytes | None], bytes | None]:
            return _from_binary

    return Packed()


def _as_text(packed: bytes | None) -> str | None:
    if packed is None:
        return None
    size = len(packed) // 4
    return "[" + ("%.9g," * size % struct.unpack(f"<{size}f", packed))[:-1] + "]"


def _from_binary(sent: bytes | None) -> bytes | None:
    if sent is None:
        return None
    values = array("f", sent[4:])  # big-endian, after a four-byte header
    values.byteswap()
    return values.tobytes()
