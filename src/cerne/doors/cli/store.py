"""`cerne store`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cerne import store as stores
from cerne.doors.cli import common
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, printable
from cerne.errors import InputError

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


@app.command()
def compartments(store: StoreOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List the compartments that an earlier release left, each with its latest users and sessions.

    Example: cerne store compartments
    """
    from cerne.case import merging

    with stores.Store(_location(store, config)) as opened:
        found = {name: merging.latest_in(opened, name) for name in merging.compartments(opened)}
    if as_json:
        common.print_json(found)
    else:
        lines = (f"{name}  {', '.join(latest)}" for name, latest in found.items())
        typer.echo(printable("\n".join(lines) or "There are no compartments."))


@app.command()
def merge(
    names: Annotated[list[str] | None, typer.Argument(help="Compartments, as `store compartments` lists them.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every compartment.")] = False,
    into: Annotated[str | None, typer.Option(help="The tenant that gets them. By default, their own.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Move compartments' conversations, cases and erasures into a tenant. Stop its servers and workers first.

    Example: cerne store merge --all
    """
    from cerne.case import merging

    if bool(names) == everything:
        raise InputError("Name the compartments to merge, or pass --all.")
    with stores.Store(_location(store, config)) as opened:
        found = merging.compartments(opened)
        if unknown := sorted(set(names or ()) - set(found)):
            raise InputError(f"There is no compartment {unknown[0]!r}. `cerne store compartments` lists them.")
        merging.merge(opened, chosen := sorted(set(names or found)), into)
    typer.echo(f"Merged {len(chosen)} of {len(found)} compartments.")
    if into:
        typer.echo(printable(f"Knowledge stays where it was. Load what {into} needs with --tenant {into}."))


def _location(store: str | None, config: Path | None) -> str:
    return store or common.settings_from(config).store


def _show(done: str, counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        common.print_json(counts)
    else:
        typer.echo(f"{done} {sum(counts.values()):,} rows in {len(counts)} tables, and verified each.")
