"""Cerne keys with a name and a role. A key is shown once, and the store keeps only its hash."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from cerne.errors import InputError, NotFoundError
from cerne.store.database import Store
from cerne.store.tables import keys
from cerne.text.dates import from_seconds

Role = Literal["call", "read", "correct", "administer"]
"""What a caller must be allowed: to run an agent's turn, to look at what is stored, to change one user's case,
or to change what holds for everyone and erase for good."""
KeyRole = Literal["agent", "operator", "admin"]
ALLOWED: dict[KeyRole, set[Role]] = {
    "agent": {"call"},
    "operator": {"call", "read", "correct"},
    "admin": {"call", "read", "correct", "administer"},
}
FROM_SETTINGS = "(settings)"
"""The name of a key that is in the settings or the environment. No stored key can have it."""
_NAME = re.compile(r"\w[\w .@-]{0,63}")


@dataclass(frozen=True, slots=True)
class Key:
    tenant: str
    name: str
    role: KeyRole
    made_at: datetime | None = None
    revoked_at: datetime | None = None

    def may(self, role: Role) -> bool:
        return role in ALLOWED[self.role]


def ticket_of(secret: str) -> str:
    """What a browser keeps in place of the key. It gives back no key, and the stored hash gives back no ticket."""
    return hashlib.sha256(b"cerne key\0" + secret.encode(errors="surrogatepass")).hexdigest()


def hash_of(ticket: str) -> str:
    """A made key has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(ticket.encode(errors="surrogatepass")).hexdigest()


def stored(store: Store) -> dict[str, Key]:
    """By hash, the oldest first, and the revoked ones too."""
    with store.read() as connection:
        rows = connection.execute(keys.select().order_by(keys.c.made_at)).all()
    return {
        row.hash: Key(
            row.tenant, row.name, row.role, from_seconds(row.made_at), row.revoked_at and from_seconds(row.revoked_at)
        )
        for row in rows
    }


def add(store: Store, tenant: str, name: str, role: KeyRole) -> str:
    """Returns the key. A name is never used twice in a tenant, so that the audit trail names one holder."""
    if not _NAME.fullmatch(name):
        raise InputError("A key's name has up to 64 letters, digits, spaces and the signs . @ - _.")
    secret = f"cerne_{secrets.token_hex(32)}"
    with store.write() as connection:
        store.lock(connection, "keys")
        if connection.execute(keys.select().where(keys.c.tenant == tenant, keys.c.name == name)).first():
            raise InputError("This tenant has had a key named {name}. Choose another name.", name=repr(name))
        row = {"hash": hash_of(ticket_of(secret)), "tenant": tenant, "name": name, "role": role}
        connection.execute(keys.insert().values(**row, made_at=time.time()))
    return secret


def revoke(store: Store, tenant: str, name: str) -> None:
    this = keys.update().where(keys.c.tenant == tenant, keys.c.name == name, keys.c.revoked_at.is_(None))
    with store.write() as connection:
        if not connection.execute(this.values(revoked_at=time.time())).rowcount:
            raise NotFoundError("Nothing was revoked: this tenant has no key in use named {name}.", name=repr(name))
