"""Which tenant a request speaks for."""

import base64
import hashlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import SecretStr
from starlette.requests import Request

from cerne.errors import ConfigError
from cerne.server.caller import HeaderMap, header_map, parameters
from cerne.server.errors import Refusal

if TYPE_CHECKING:
    from cerne.engine import Engine

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_CHALLENGE = {"www-authenticate": 'Basic realm="Cerne", charset="UTF-8"'}


class Access:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        # Looking up a hash takes a time that says nothing about the key.
        self._tenants = {_hash(key): tenant for key, tenant in read_keys(engine.settings.server.keys).items()}

    @property
    def has_keys(self) -> bool:
        return bool(self._tenants)

    def is_cerne_key(self, credential: str) -> bool:
        return self.has_keys and _hash(credential_in(credential)) in self._tenants

    def engine_for(self, headers: HeaderMap) -> "Engine":
        credentials = sorted({credential_in(headers.get(name, "")) for name in CREDENTIAL_HEADERS} - {""})
        if not self.has_keys:
            compartment = _hash("\n".join(credentials))[:20]
            return self._engine.for_tenant(f"{self._engine.tenant}/{compartment}") if credentials else self._engine
        packed = [value for name, value in parameters(headers.get("x-cerne-user", "")) if name.lower() == "key"]
        named = [key for key in (headers.get("x-cerne-key"), *packed) if key]
        tenants = {self._tenants[hashed] for hashed in map(_hash, named or credentials) if hashed in self._tenants}
        if len(tenants) != 1:
            problem = "This Cerne key is not valid." if named else "This server needs a Cerne key."
            raise Refusal(401, f"{problem} Send one in X-Cerne-Key, or as a bearer token.", _CHALLENGE)
        return self._engine.for_tenant(tenants.pop())


async def tenant_of(request: Request) -> "Engine":
    access: Access = request.app.state.access
    return access.engine_for(header_map(request.scope["headers"]))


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


def _hash(key: str) -> str:
    return hashlib.sha256(b"cerne key\0" + key.encode(errors="surrogatepass")).hexdigest()
