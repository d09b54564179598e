"""The `cerne` command. Each command's module is imported only when it is needed."""

import importlib
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cerne import __version__
from cerne.errors import CerneError, ConfigError, InputError, NotFoundError

# Each is a module here that has a Typer named `app`.
COMMANDS = [
    "demo",
    "init",
    "context",
    "serve",
    "run",
    "repo",
    "chat",
    "knowledge",
    "prompt",
    "memory",
    "case",
    "calibrate",
    "doctor",
    "compare",
    "flags",
    "test",
    "mcp",
    "keys",
    "store",
]
USER_MISTAKE, FAILURE = 2, 3  # 1 is for a check that ran and found something


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(importlib.import_module(f"cerne.doors.cli.{cmd_name}").app)
        command.name = cmd_name
        return command


app = typer.Typer(cls=_LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"cerne {__version__}")
        raise typer.Exit


@app.callback()
def _cerne(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Cerne decides what a model needs to see now, keeps the rest within reach, and says why.

    Example: cerne demo
    """


def main(arguments: list[str] | None = None) -> None:
    from cerne.doors.cli.common import warn

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write redirected output in its ANSI code page
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        app(arguments, prog_name="cerne")
    except CerneError as error:
        warn(f"error: {error}")
        sys.exit(USER_MISTAKE if isinstance(error, ConfigError | InputError | NotFoundError) else FAILURE)
