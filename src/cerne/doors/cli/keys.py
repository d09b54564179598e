"""`cerne keys`."""

from rich.table import Table

from cerne.case import audit
from cerne.doors.cli import commands, common
from cerne.engine import Engine
from cerne.store import keys
from cerne.store.keys import Key, KeyRole

group = commands.Group("keys", "Make, list and revoke a tenant's keys.\n\nExample: cerne keys add n8n --role agent")
app = group.app


@group.command(
    "keys add recepcao --role operator --tenant acme",
    name="Who or what holds it. The audit trail shows this.",
    role="An agent makes calls. An operator also reads and corrects. An admin also erases and changes knowledge.",
)
def add(engine: Engine, name: str, *, role: KeyRole) -> None:
    """Make a key and print it, this once. From its first key on, a server answers only to keys."""
    with engine.store.write():
        secret = keys.add(engine.store, engine.tenant, name, role)
        audit.changed(engine.store, engine.tenant, f"keys_add_{role}", name)
    common.console().print(secret, soft_wrap=True)


@group.command("keys revoke recepcao --tenant acme", name="As `keys list` shows it.")
def revoke(engine: Engine, name: str) -> None:
    """End a key. Running servers refuse it within a second."""
    with engine.store.write():
        keys.revoke(engine.store, engine.tenant, name)
        audit.changed(engine.store, engine.tenant, "keys_revoke", name)


@group.command("keys list --tenant acme")
def list_(engine: Engine) -> list[Key]:
    """List the tenant's stored keys, without their secrets."""
    return [key for key in keys.stored(engine.store).values() if key.tenant == engine.tenant]


@group.view(list[Key])
def _listed(found: list[Key], engine: Engine) -> Table | str:
    rows = (
        (k.name, k.role, f"{k.made_at:%Y-%m-%d}", f"{k.revoked_at:%Y-%m-%d}" if k.revoked_at else "") for k in found
    )
    return commands.table(["name", "role", "made", "revoked"], rows, f"The tenant {engine.tenant} has no stored keys.")
