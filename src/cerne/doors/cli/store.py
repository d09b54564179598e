"""`cerne store`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cerne import store as stores
from cerne.doors.cli import common
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, printable

OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace what is there, and lose it.")]

app = common.new_app()


@app.callback()
def _store() -> None:
    """Back up, restore, copy and check a whole store, with all its tenants.

    Example: cerne store backup backups/monday.db
    """


@app.command()
def backup(
    file: Annotated[str, typer.Argument(help="The file to write.")],
    overwrite: OverwriteOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one moment of the store to a file, while it is in use.

    Example: cerne store backup backups/monday.db --store postgresql://cerne@db/cerne
    """
    _show("Backed up", stores.backup(_location(store, config), file, overwrite=overwrite), as_json)


@app.command()
def restore(
    file: Annotated[str, typer.Argument(help="A backup.")],
    overwrite: OverwriteOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fill the store from a backup. Stop its servers and workers first.

    Example: cerne store restore backups/monday.db --store cerne.db
    """
    _show("Restored", stores.restore(file, _location(store, config), overwrite=overwrite), as_json)


@app.command()
def copy(
    destination: Annotated[str, typer.Argument(help="A path or a postgresql:// URL.")],
    overwrite: OverwriteOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the store to another, of either kind.

    Example: cerne store copy postgresql://cerne@db/cerne --store cerne.db
    """
    _show("Copied", stores.copy(_location(store, config), destination, overwrite=overwrite), as_json)


@app.command()
def check(store: StoreOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Read all of a store or a backup, and name any damage. Exits with 1 if there is some.

    Example: cerne store check --store backups/monday.db
    """
    found = stores.check(_location(store, config))
    if as_json:
        common.print_json([asdict(damage) for damage in found])
    else:
        typer.echo(printable("\n".join(map(str, found)) or "No damage was found."))
    if found:
        raise typer.Exit(1)


def _location(store: str | None, config: Path | None) -> str:
    return store or common.settings_from(config).store


def _show(done: str, counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        common.print_json(counts)
    else:
        typer.echo(f"{done} {sum(counts.values()):,} rows in {len(counts)} tables, and verified each.")
