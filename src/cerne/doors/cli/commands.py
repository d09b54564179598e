"""Turning an operation, or a function that takes the engine, into a command with the shared options."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import typer
from rich.table import Table

from cerne.doors.cli import common, repo
from cerne.doors.declaration import RANGES, Operation, parameter, signed
from cerne.doors.operations import OPERATIONS
from cerne.engine import Engine
from cerne.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
Around = Callable[[Operation, Engine, dict[str, Any]], AbstractContextManager[object]]

_FLAGS = {"user": ("--user", "-u"), "everything": ("--all",), "collections": ("--collection",)}
_SHARED = [
    parameter("store", common.StoreOption, None),
    parameter("config", common.ConfigOption, None),
    parameter("tenant", common.TenantOption, "default"),
]


class Group:
    """The commands under one word. Those that `OPERATIONS` declares for it are there from the start.

    A result is printed by the view of its function or else of its type, and as JSON if it has none.
    """

    def __init__(self, name: str, help: str, around: Around = lambda *_: nullcontext()) -> None:
        self.app = typer.Typer(add_completion=False, no_args_is_help=True, help=help)
        self._around = around
        self._views: dict[Any, Callable[[Any, Engine], str | Table]] = {}
        self._shapes: dict[Any, Callable[[Any], Any]] = {}
        for operation in OPERATIONS.values():
            if operation.command.startswith(f"{name} "):
                self._add(operation)

    def command(self, example: str, **notes: str) -> Callable[[F], F]:
        """For what only the command line has. Whoever runs it has the store itself, so no role applies."""

        def add(function: F) -> F:
            self._add(Operation(function, "administer", command=example, notes=notes))
            return function

        return add

    def view(self, of: Any, *, json: Callable[[Any], Any] = lambda result: result) -> Callable[[F], F]:
        def add(function: F) -> F:
            self._views[of], self._shapes[of] = function, json
            return function

        return add

    def _add(self, operation: Operation) -> None:
        def run(store: str | None, config: Path | None, tenant: str, json: bool = False, **given: Any) -> None:
            arguments = {each.name: _parsed(each, given[each.name]) for each in offered}
            if (is_repo := given.get("repo")) and arguments["user"]:
                raise InputError("Give --user or --repo, not both.")
            if is_repo:
                arguments["user"] = repo.repository()
            elif needs_user and arguments["user"] is None:
                raise InputError("Give --user, or --repo for this repository's case.")
            opened = (repo if is_repo else common).open_engine(store, config, tenant)
            with opened as engine, self._around(operation, engine, arguments):
                self._show(operation, operation.run(engine, **arguments), engine, json)

        # A moment is for programs that replay a history. A person at a terminal means the present.
        offered = [each for each in operation.parameters if each.name != "now"]
        users = [each for each in offered if each.name == "user" and each.kind is each.KEYWORD_ONLY]
        needs_user = any(each.default is each.empty for each in users)
        options = [_option(operation, each.replace(default=None) if each in users else each) for each in offered]
        options += [parameter("repo", common.RepoOption, False)] * len(users) + _SHARED
        if operation.result is not None:
            options.append(parameter("json", common.JsonOption, False))
        help = f"{operation.summary}\n\nExample: cerne {operation.command}"
        self.app.command(operation.command.split()[1], help=help)(signed(run, options))

    def _show(self, operation: Operation, result: Any, engine: Engine, as_json: bool) -> None:
        for notice in operation.notices(engine):
            common.warn(notice)
        of = operation.function if operation.function in self._views else operation.result
        if of in self._views:
            show(self._shapes[of](result), as_json, lambda: self._views[of](result, engine))
        elif result is not None:
            common.print_json(result)


def show(value: Any, as_json: bool, view: Callable[[], str | Table]) -> None:
    if as_json:
        common.print_json(value)
    elif isinstance(shown := view(), Table):
        common.console().print(shown)
    else:
        typer.echo(common.printable(shown))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str = "") -> Table | str:
    made = Table(box=None, pad_edge=False)
    for name in columns:
        made.add_column(name, no_wrap=name == "id", overflow="fold")
    for row in rows:
        made.add_row(*map(common.printable, row))
    return made if made.rows else when_empty


def _option(operation: Operation, given: Parameter) -> Parameter:
    """What can be passed by position is an argument, and the rest are options."""
    if get_origin(given.annotation) is Annotated:
        return given
    name, kind, help = given.name, _kind(given), operation.meaning(given.name)
    least, most = RANGES.get(name, (None, None))
    if kind is Mapping:
        help = f"{help} Write NAME=VALUE."
    if given.kind is given.KEYWORD_ONLY:
        flags = _FLAGS.get(name, ("--" + name.replace("_", "-"),))
        info = typer.Option(*flags, help=help, min=least, max=most, show_default=bool(given.default))
    else:
        info = typer.Argument(help=help)
    typed = {date: str, Mapping: list[str], Collection: list[str]}.get(kind, kind)
    return given.replace(annotation=Annotated[typed | None if given.default is None else typed, info])


def _kind(given: Parameter) -> Any:
    """Of the types that a parameter takes, the one that is typed at a terminal: a text, if it takes one."""
    kind = given.annotation
    if get_origin(kind) in (Union, UnionType):
        kinds = [each for each in get_args(kind) if each is not NoneType]
        kind = str if str in kinds else kinds[0]
    return get_origin(kind) if get_origin(kind) in (Mapping, Collection) else kind


def _parsed(given: Parameter, value: Any) -> Any:
    kind = _kind(given)
    if kind is Mapping:
        return common.scope_from(value, given.name)
    if kind is not date:
        return value
    try:
        return date.fromisoformat(value) if value else None
    except ValueError:
        raise InputError(f"{value[:40]!r} is not a day. Write it like 2026-03-01.") from None
