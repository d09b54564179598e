"""The HTTP API, for tools that build their own prompts: a route for each operation that declares one."""

from inspect import Parameter
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field, create_model

from cerne.case import audit
from cerne.doors.api import context, gateway
from cerne.doors.api.fields import Model, Name, checked
from cerne.doors.api.routing import Exact, Tenant, add_route, new_router
from cerne.doors.declaration import Operation, parameter, signed
from cerne.doors.operations import OPERATIONS
from cerne.engine import Engine
from cerne.text import wire

# Pydantic would spend seconds on the stack, looking for the docstrings of a class that has no source.
_NO_SOURCE = {"use_attribute_docstrings": False}


def _add(operation: Operation) -> None:
    def endpoint(engine: Engine, given: BaseModel | None = None, **in_path: str) -> Any:
        return _answer(operation, engine, dict(given or {}) | in_path)

    title = operation.name.title().replace("_", "")
    add_route(
        router,
        operation.route,
        operation.role,
        signed(endpoint, [parameter("engine", Tenant), *_inputs(operation, f"{title}Input")]),
        name=operation.name,
        description=operation.summary,
        status_code=204 if operation.result is None else 200,
        response_model=_output(operation, f"{title}Output"),
    )


def _answer(operation: Operation, engine: Engine, arguments: dict[str, Any]) -> Any:
    if operation.page:
        offset, limit = arguments.pop("offset"), arguments.pop("limit")
        result = operation.run(engine, **arguments)[offset : offset + limit]
    else:
        result = operation.run(engine, **arguments)
    if operation.role in ("correct", "administer") and not arguments.get("dry_run"):
        audit.changed(engine.store, engine.tenant, operation.name, arguments.get("id") or arguments.get("name") or "")
    if operation.key:
        return {operation.key: result, "notices": operation.notices(engine)}  # the model says which keys are sent
    return Exact(result) if operation.result == wire.Json else result


def _inputs(operation: Operation, title: str) -> list[Parameter]:
    """The path's parameters, and one model with all the others."""
    route, parameters = operation.route, operation.parameters
    if operation.page:
        parameters += [parameter("limit", int, operation.page), parameter("offset", int, 0)]
    in_body = not (route.startswith(("GET", "DELETE")) or route.endswith("?"))
    inputs, fields = [], dict[str, Any]()
    for each in parameters:
        if "{" + each.name in route:
            inputs.append(parameter(each.name, Name))
        else:
            default = ... if each.default is each.empty else each.default
            described = Field(default, description=operation.meaning(each.name))
            fields[each.name] = (checked(each.name, each.annotation, in_body=in_body), described)
    if fields:
        model = create_model(title, __base__=Model, __cls_kwargs__=_NO_SOURCE, **fields)
        inputs.append(parameter("given", model if in_body else Annotated[model, Query()]))
    return inputs


def _output(operation: Operation, title: str) -> Any:
    if not operation.key:
        return operation.result
    notices = {"notices": list[str]} if operation.searches else {}
    fields: dict[str, Any] = {operation.key: operation.result, **notices}
    return create_model(title, **fields)


router = new_router()
context.add_routes(router)
add_route(router, "POST /gateway/receive", "call", gateway.receive, response_model=gateway.Steps)
for _operation in OPERATIONS.values():
    if _operation.route:
        _add(_operation)
