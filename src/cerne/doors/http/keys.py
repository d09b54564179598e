"""Whose key a request has, and whether that key may do what it asks."""

import base64
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass

import anyio
import anyio.to_thread
from pydantic import SecretStr
from starlette.requests import Request

from cerne.case import audit
from cerne.config.tenants import own_names
from cerne.doors.http.access import CREDENTIAL_HEADERS, HeaderMap, header_map, parameters
from cerne.doors.http.errors import Refusal
from cerne.engine import Engine
from cerne.errors import ConfigError, StoreError
from cerne.lang.texts import say
from cerne.store import Store, keys
from cerne.store.keys import FROM_SETTINGS, Key, Role, hash_of, ticket_of

FRESH_SECONDS = 1.0
"""How long the stored keys are trusted, so that a call pays for no query, and how long a slow store is waited for."""
_CHALLENGE = {"www-authenticate": 'Basic realm="Cerne", charset="UTF-8"'}
_ADMITTED = "cerne.admitted"

logger = logging.getLogger("cerne")


@dataclass(frozen=True, slots=True)
class Admitted:
    engine: Engine
    key: Key | None
    """None on a server that has no keys."""


class Access:
    def __init__(self, engine: Engine) -> None:
        self._engine, configured = engine, read_keys(engine.settings.server.keys)
        # Looking up a hash takes a time that says nothing about the key.
        self._fixed = {_hash(key): Key(tenant, FROM_SETTINGS, "admin") for key, tenant in configured.items()}
        self._keys = keys.stored(engine.store) | self._fixed
        self._read_at, self._reading = time.monotonic(), anyio.Lock()
        self._check_owner()

    @property
    def has_keys(self) -> bool:
        return bool(self._keys)

    async def refresh(self) -> None:
        """While the store is down, the keys last read still serve, so that calls can be forwarded."""
        if not self._is_stale():
            return
        async with self._reading:
            if self._is_stale():
                try:
                    with anyio.fail_after(max(FRESH_SECONDS, 1)):
                        read = await anyio.to_thread.run_sync(keys.stored, self._engine.store, abandon_on_cancel=True)
                    self._keys = read | self._fixed
                except (StoreError, TimeoutError) as error:
                    logger.warning("The keys could not be read, so those last read still serve. %s", error)
                self._read_at = time.monotonic()

    @property
    def store(self) -> Store:
        return self._engine.store

    def is_cerne_key(self, credential: str) -> bool:
        """A revoked one too, which is no more for the provider to see."""
        return self.has_keys and _hash(credential_in(credential)) in self._keys

    def key_of(self, ticket: str) -> Key | None:
        key = self._keys.get(hash_of(ticket))
        return key if key and not key.revoked_at else None

    def admit(self, headers: HeaderMap, role: Role, ticket: str = "") -> Admitted:
        """`ticket` is the inspector's cookie."""
        if not self.has_keys:
            audit.act_as(None)
            return Admitted(self._engine, None)
        key = self.key_of(ticket) or self._key_in(headers)
        require(key, role)
        audit.act_as(key.name)
        return Admitted(self._engine.for_tenant(key.tenant), key)

    def _key_in(self, headers: HeaderMap) -> Key:
        credentials = {credential_in(headers.get(name, "")) for name in CREDENTIAL_HEADERS} - {""}
        packed = [value for name, value in parameters(headers.get("x-cerne-user", "")) if name.lower() == "key"]
        named = [key for key in (headers.get("x-cerne-key"), *packed) if key]
        found = [key for secret in named or credentials if (key := self.key_of(ticket_of(secret)))]
        if len({key.tenant for key in found}) != 1:
            problem = say("This Cerne key is not valid." if named else "This server needs a Cerne key.")
            message = say("{problem} Send one in X-Cerne-Key, or as a bearer token.", problem=problem)
            raise Refusal(401, message, _CHALLENGE)
        return min(found, key=lambda key: (len(keys.ALLOWED[key.role]), key.name))

    def _is_stale(self) -> bool:
        return time.monotonic() - self._read_at >= FRESH_SECONDS

    def _check_owner(self) -> None:
        """Settings that would serve nobody were surely meant for somebody."""
        tenants, keyed = self._engine._tenants, {key.tenant for key in self._keys.values()}
        if keyed and keyed.isdisjoint(tenants.owners) and (names := own_names(tenants.top)):
            raise ConfigError(
                f"These settings hold for one business, and do not say which: {', '.join(names)}. Move each under "
                f"its tenant, as [tenants.{min(keyed)}.{names[0].partition('.')[0]}]."
            )


def require(key: Key | None, role: Role) -> None:
    if key and not key.may(role):
        least = next(name for name, allowed in keys.ALLOWED.items() if role in allowed)
        raise Refusal(403, say("This needs a key with the role {least}, not {role}.", least=least, role=key.role))


def admit(request: Request, role: Role, ticket: str = "") -> Admitted:
    """Before a route runs, which then gets the outcome from `admitted` or `tenant_of`."""
    access: Access = request.app.state.access
    request.scope[_ADMITTED] = found = access.admit(header_map(request.scope["headers"]), role, ticket)
    return found


async def admitted(request: Request) -> Admitted:
    found: Admitted = request.scope[_ADMITTED]
    return found


async def tenant_of(request: Request) -> Engine:
    return (await admitted(request)).engine


def read_keys(configured: Mapping[str, SecretStr | list[SecretStr]]) -> dict[str, str]:
    """The tenant of each key."""
    tenants: dict[str, str] = {}
    for tenant, listed in configured.items():
        if not tenant.strip() or "/" in tenant:
            raise ConfigError(f"server.keys: a tenant's name cannot be empty or contain '/': {tenant!r}.")
        if not listed:
            raise ConfigError(f"server.keys: tenant '{tenant}' has no key.")
        for secret in listed if isinstance(listed, list) else [listed]:
            key = _resolved(secret.get_secret_value().strip(), tenant)
            if tenants.setdefault(key, tenant) != tenant:
                raise ConfigError(f"server.keys: tenants '{tenants[key]}' and '{tenant}' have the same key.")
    return tenants


def credential_in(header: str) -> str:
    """The secret in a header's value: a bare key, a bearer token, or the password of HTTP Basic."""
    scheme, _, rest = header.partition(" ")
    if scheme.lower() == "basic":
        try:
            name, _, password = base64.b64decode(rest).decode().partition(":")
        except ValueError:
            return header
        return password or name
    return rest.strip() if scheme.lower() == "bearer" else header


def _resolved(key: str, tenant: str) -> str:
    variable = key.removeprefix("env:") if key.startswith("env:") else None
    key = key if variable is None else os.environ.get(variable, "").strip()
    if not key:
        why = f"is in the environment variable {variable}, which is not set" if variable else "is empty"
        raise ConfigError(f"server.keys: the key of tenant '{tenant}' {why}.")
    return key


def _hash(secret: str) -> str:
    return hash_of(ticket_of(secret))
