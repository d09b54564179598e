"""Embeddings in memory and in the store."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector: TypeAlias = NDArray[np.float32]
"""One dimension, of length 1."""
Matrix: TypeAlias = NDArray[np.float32]
"""A vector in each row."""


def unit(values: ArrayLike) -> Vector | None:
    """None for values that have no direction: empty, all zero or not finite."""
    vector = np.asarray(values, np.float32)
    length = float(np.linalg.norm(vector))
    return vector / np.float32(length) if vector.ndim == 1 and 0 < length < np.inf else None


def unit_rows(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def cosines(rows: Matrix, others: Matrix | Vector) -> NDArray[np.float32]:
    """Not by `@`, whose BLAS threads spin while they wait, and stall on a busy machine."""
    return np.asarray(np.einsum("nd,...d->...n", rows, others))


def pack(vector: Vector | None) -> bytes | None:
    """The value for a `cerne.store.tables.Vector` column."""
    return None if vector is None else vector.astype("<f4", copy=False).tobytes()


def unpack(packed: bytes | None) -> Vector | None:
    return np.frombuffer(packed, "<f4") if packed else None
