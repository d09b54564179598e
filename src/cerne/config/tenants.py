"""Each tenant's own settings: those of the top level, less what was written for one business, and then its table."""

from collections.abc import Collection
from typing import TypeVar

from cerne.config import Settings, TenantSettings
from cerne.config.sections import OWN, ModelSettings, Section

S = TypeVar("S", bound=Section)


class Tenants:
    """`opened` is the tenant that the engine was opened for, and `stored` those that have keys in the store."""

    def __init__(self, settings: Settings, opened: str = "default", stored: Collection[str] = ()) -> None:
        self.top = settings
        keyed = settings.server.keys
        has_several = settings.tenants or len(keyed) > 1 or set(stored) - {opened, *keyed}
        self.owners = {"default"} if has_several else {opened, *keyed}
        """The one business that the top level was written for."""
        self._others = _without_own(settings).model_copy(update={"tenants": {}})
        self.named = dict.fromkeys(self.owners, settings)
        for name, given in settings.tenants.items():
            self.named[name] = _with(_inherited(self.of(name), given), given)

    def of(self, tenant: str) -> Settings:
        return self.named.get(tenant, self._others)


def own_names(section: Section, path: str = "") -> list[str]:
    """The settings in it that hold for one business only."""
    names = []
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if OWN in field.metadata:
            names += [path + name] * (value != field.get_default(call_default_factory=True))
        elif isinstance(value, Section):
            names += own_names(value, f"{path}{name}.")
    return names


def _without_own(section: S) -> S:
    changes = {}
    for name, field in type(section).model_fields.items():
        if OWN in field.metadata:
            changes[name] = field.get_default(call_default_factory=True)
        elif isinstance(value := getattr(section, name), Section):
            changes[name] = _without_own(value)
    return section.model_copy(update=changes)


def _inherited(settings: Settings, given: TenantSettings) -> Settings:
    """A tenant that chose its own provider has not agreed to the server's."""
    if not given.server.upstream:
        return settings
    return settings.model_copy(update={"model": None, "case": settings.case.model_copy(update={"model": None})})


def _with(section: S, given: Section) -> S:
    """Key by key. A model is replaced whole, so that one endpoint never gets another's key."""
    changes = {}
    for name in given.model_fields_set:
        value = getattr(given, name)
        is_merged = isinstance(value, Section) and not isinstance(value, ModelSettings) and getattr(section, name)
        changes[name] = _with(getattr(section, name), value) if is_merged else value
    return section.model_copy(update=changes)
