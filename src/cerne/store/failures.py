"""What a database's failure means for the operator."""

import sqlalchemy as sa

from cerne.errors import StoreError


class DamageError(StoreError):
    """Waiting will not help: the store must be restored."""


_LOCKED = "is locked by another process. Nothing was changed; try again when it has finished."
_FULL = "has no room left on its disk. Nothing was changed; free some space."
_READ_ONLY = "cannot be written by this user."
_DAMAGED = "is damaged. It was left as it is; restore a backup."
_FOREIGN = "is not a Cerne store, or is damaged. It was left as it is; restore a backup."
_MEANINGS = {
    "database is locked": _LOCKED,
    "lock timeout": _LOCKED,
    "QueuePool limit": "is busy: all of this process's connections to it are in use.",
    "disk is full": _FULL,
    "No space left": _FULL,
    "disk I/O error": "could not be read or written: its disk is full or failing. Nothing was changed.",
    "readonly database": _READ_ONLY,
    "read-only transaction": _READ_ONLY,
    "unable to open database": "cannot be opened by this user, who must be able to write to it and to its folder.",
    "file is not a database": _FOREIGN,
    "malformed": _DAMAGED,
    "Could not decode to UTF-8": _DAMAGED,
    "invalid page in block": _DAMAGED,
}


def unreadable(what: str) -> DamageError:
    return DamageError(f"The store is damaged: a stored {what} cannot be read. Restore a backup.")


def explained(name: str, error: sa.exc.SQLAlchemyError) -> StoreError:
    # Only the driver's first line: the rest can quote a statement's values.
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    if cause.startswith(("connection ", "failed to resolve host")) or getattr(error, "connection_invalidated", False):
        return StoreError(f"The store {name} cannot be reached: {cause}")
    meaning = next((meaning for sign, meaning in _MEANINGS.items() if sign in cause), f"failed: {cause}")
    return (DamageError if meaning in (_DAMAGED, _FOREIGN) else StoreError)(f"The store {name} {meaning}")
