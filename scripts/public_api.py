"""The public API, one promise a line, so that an addition adds lines and any other change loses one.

Running this adds what is new to the snapshot. It never removes a line: breaking a promise takes an edit by hand.
"""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import anyio
from fastapi.routing import iter_route_contexts

import cerne
from cerne.loop.exchange import UpstreamExchange
from cerne.server import access, api, caller, ui
from cerne.server.app import create_app
from cerne.server.mcp.tools import create_server
from cerne.server.metrics import Metrics
from scripts.surface import commands, sections

SNAPSHOT = Path(__file__).resolve().parent.parent / "tests/product/public_api.txt"
MODULES = ("cerne", "cerne.loop", "cerne.integrations.langchain")
DOCUMENTED = {
    "cerne.knowledge": "Considered PhrasedPassage Phrasing SearchReport Document Finding Hit Ingested LiveQuery",
    "cerne.memory": "AuditRecord Counts ErasedItem Erasure Fact Recall Recalled",
    "cerne.toolbox": "Project Skill ToolHit",
    "cerne.server": "run",
    "cerne.diagnose.compare": "compare",
    "cerne.diagnose.doctor": "examine",
    "cerne.context.archive": "ConversationInfo",
}
PARTS = ("knowledge", "memory", "tools", "log")
PROTOCOLS = ("__enter__", "__exit__", "__aenter__", "__aexit__")
# Only Cerne makes these, so their constructors promise nothing.
HANDED_OUT = ("Turn", "AsyncTurn", "Report", "Item", "Digest", "Stats")
# The parts call these on each other, and users do not.
INTERNAL = re.compile(
    r"\.(gather|changes|missing_extra|Stats\.add|tools\.kinds|memory\.(record|wake)|log\.(calls|tree|sent|catch_up))\b"
)
Parameter = inspect.Parameter


def promises() -> set[str]:
    lines = {*_commands(), *(f"setting {path}.{key}".replace(" .", " ") for path, keys in sections() for key in keys)}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        for name in PARTS:
            lines.update(_members(f"cerne.Engine.{name}", type(getattr(engine, name))))
        turn = engine.prepare({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]})
        for each in (engine, turn, cerne.AsyncEngine(), cerne.AsyncTurn(turn)):
            lines.update(f"cerne.{type(each).__name__}.{name}" for name in vars(each) if not name.startswith("_"))
        for route in iter_route_contexts([*create_app(engine).routes, *api.router.routes, *ui.router.routes]):
            lines.update(f"route {method} {route.path}" for method in route.methods or ())
        lines.update(_names_on_the_wire())
    for module, names in DOCUMENTED.items():
        for name in names.split():
            lines.update(describe(f"{module}.{name}", getattr(importlib.import_module(module), name)))
    lines.update(f"cerne.BudgetError.{name}" for name in vars(cerne.BudgetError(2, 1, "")))
    return {line for line in lines if not INTERNAL.search(line)}


def _names_on_the_wire() -> Iterator[str]:
    """Those that a client sends or reads. The headers of a response are named in the exchange, without their prefix."""
    source = "".join(map(inspect.getsource, (access, caller)))
    yield from (f"header {name}" for name in re.findall(r'"(x-cerne-[a-z-]+)"', source))
    disclosed = re.findall(r'"([a-z-]+)"(?::|\])', inspect.getsource(UpstreamExchange._disclosures))
    yield from (f"header x-cerne-{name}" for name in disclosed)
    yield from (f"metric {each.name}" for each in Metrics().registry.collect() if each.name.startswith("cerne_"))
    for tool in anyio.run(create_server(lambda context: None, memory=True).list_tools):
        yield from (f"mcp {tool.name} takes {name}" for name in tool.input_schema["properties"])


def describe(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield from _signature(name, thing)
        return
    yield name
    yield from _members(name, thing)
    if issubclass(thing, Exception):
        yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:-3])
    elif "__init__" in vars(thing) and thing.__name__ not in HANDED_OUT and not _is_result(thing):
        yield from _signature(name, thing.__init__)


def _is_result(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and kind.__name__ not in cerne.__all__


def _members(owner: str, kind: type) -> Iterator[str]:
    if dataclasses.is_dataclass(kind):
        yield from (f"{owner}.{field.name}" for field in dataclasses.fields(kind) if field.repr or field.compare)
    for name in dir(kind):
        home = next((base for base in kind.__mro__ if name in vars(base)), object)
        if not home.__module__.startswith("cerne") or (name.startswith("_") and name not in PROTOCOLS):
            continue
        if isinstance(member := getattr(kind, name), property | cached_property):
            yield f"{owner}.{name}"
        elif inspect.isroutine(member):
            yield from _signature(f"{owner}.{name}", member)


def _signature(name: str, function: Any) -> Iterator[str]:
    """What a call must give goes on one line, so that a new required parameter is a change."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    required = []
    for position, each in enumerate(parameters):
        if each.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            continue
        is_keyword = each.kind is Parameter.KEYWORD_ONLY
        if each.default is Parameter.empty:
            required.append(each.name + "=" * is_keyword)
        else:
            yield f"{name} takes {each.name}={'…' if callable(each.default) else repr(each.default)}" + (
                "" if is_keyword else f" at {position}"
            )
    yield f"{name}({', '.join(required)})" + " async" * inspect.iscoroutinefunction(function)


def _commands() -> Iterator[str]:
    for path, command in commands():
        required = [each.opts[0] for each in command.params if each.required]
        yield " ".join(["command", path, *(name if name.startswith("-") else name.upper() for name in required)])
        for each in command.params:
            if each.param_type_name == "option":
                value = "" if each.is_flag else " VALUE"
                yield from (f"option {path} {flag}{value}" for flag in each.opts + each.secondary_opts)
            elif not each.required:
                yield f"option {path} [{each.name.upper()}]"


if __name__ == "__main__":
    kept = SNAPSHOT.read_text("utf-8").splitlines() if SNAPSHOT.exists() else []
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted({*kept, *promises()})), "utf-8")
