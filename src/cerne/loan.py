"""A call's own way to its model, lent to the background work. It lives in memory and is never stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cerne.errors import InputError

_OF_ONE_REQUEST = (b"content-", b"accept", b"host", b"transfer-encoding", b"idempotency-key", b"x-client-request-id")


@dataclass(frozen=True, slots=True)
class Loan:
    url: str = field(repr=False)
    """Of the model's route, with its query, which may hold a key."""
    headers: tuple[tuple[bytes, bytes], ...] = field(repr=False)
    dialect: str
    model: str = ""
    """Empty for the model that the call names."""


def loan_of(case: bool | str, url: object, headers: Iterable[tuple[bytes, bytes]], dialect: str) -> Loan | None:
    """`case` is the option as a door got it: off, on, or the name of a cheaper model."""
    if not case:
        return None
    kept = tuple((name, value) for name, value in headers if not name.lower().startswith(_OF_ONE_REQUEST))
    return Loan(str(url), kept, dialect, case if isinstance(case, str) else "")


def checked_option(case: object) -> bool | str | None:
    if case is None or isinstance(case, bool | str):
        return case
    raise InputError(f"`case` must be True, False or a model's name, not {type(case).__name__}.")
