"""Writing the audit trail, with the name of the key that the request in hand came with."""

import secrets
import time
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import quote

from cerne.store import Store
from cerne.store.tables import audit

AUDITED_IDS = 200
_INSERT = audit.insert()


@dataclass(slots=True)
class _Request:
    key: str | None
    is_recorded: bool = False


_REQUEST: ContextVar[_Request | None] = ContextVar("cerne_request", default=None)


def act_as(key: str | None) -> None:
    """For the rest of this request, in its task and in the threads that it waits for."""
    _REQUEST.set(_Request(key))


def row(tenant: str, owner: str, action: str, actor: str, items: Sequence[str], count: int) -> dict[str, object]:
    what = {"action": action, "actor": actor, "count": count, "items": " ".join(items[:AUDITED_IDS])}
    when = {"id": f"{time.time_ns():016x}{secrets.token_hex(4)}", "at": time.time()}
    return {"tenant": tenant, "owner": owner} | what | when


def write(store: Store, rows: Sequence[dict[str, object]]) -> None:
    """Joins the caller's transaction, if any."""
    request = _REQUEST.get() or _Request(None)
    request.is_recorded = True
    with store.write() as connection:
        connection.execute(_INSERT, [each | {"key_name": request.key} for each in rows])


def changed(store: Store, tenant: str, what: str, id: str = "") -> None:
    """After a door made a change. One to a user's memory has its own record by now, and any other gets this one."""
    request = _REQUEST.get()
    if not (request and request.is_recorded):
        item = f"{what}:{quote(id[:200], errors='replace')}" if id else what
        write(store, [row(tenant, "", "change", "operator", [item], 1)])
