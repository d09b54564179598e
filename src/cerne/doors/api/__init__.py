"""The HTTP API, for tools that build their own prompts. Each route decodes, calls the engine and returns."""

from fastapi import APIRouter, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from cerne.doors.api import bursts, cases, context, knowledge, log, memory
from cerne.doors.api.routing import ERRORS, PREFIX

# These two only describe the keys in the OpenAPI document. `Access` checks them.
_KEYS = (
    APIKeyHeader(name="X-Cerne-Key", scheme_name="key", description="Needed if the server has keys.", auto_error=False),
    HTTPBearer(scheme_name="bearer", description="The same key, as a bearer token.", auto_error=False),
)

router = APIRouter(prefix=PREFIX, responses=ERRORS, dependencies=[Security(key) for key in _KEYS])
for _part in (context, bursts, knowledge, memory, cases, log):
    router.include_router(_part.router)
