"""A route takes `engine: Tenant` to get the engine of the tenant that the request speaks for."""

from typing import Annotated

from fastapi import Depends

from cerne.engine import Engine
from cerne.server.access import tenant_of

Tenant = Annotated[Engine, Depends(tenant_of)]
