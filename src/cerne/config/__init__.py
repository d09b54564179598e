"""Settings: one optional `cerne.toml`, read once and passed down. An error names the line and the nearest valid key."""

import difflib
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from cerne.config.sections import (
    CaseSettings,
    ContextSettings,
    KnowledgeSettings,
    MemorySettings,
    ModelSettings,
    Own,
    PlainName,
    ProfileSettings,
    ProjectSettings,
    SearchSettings,
    Section,
    ServerSettings,
    ToolSettings,
    WebhookSettings,
)
from cerne.errors import ConfigError, InputError
from cerne.text import files

_SERVER_WIDE = {
    "context": {"prune", "retention_days", "report_days"},
    "memory": {"worker", "episode_days", "audit_days"},
    "server": set(ServerSettings.model_fields) - {"upstream"},
}


class TenantSettings(Section):
    """The sections that a tenant may set for itself, as `[tenants.NAME.SECTION]`."""

    model: ModelSettings | None = None
    """A chat model that keeps the case, in place of each call's own. None is required."""
    case: CaseSettings = Field(default_factory=CaseSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    knowledge: KnowledgeSettings = Field(default_factory=KnowledgeSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    tools: ToolSettings = Field(default_factory=ToolSettings)
    project: Own[ProjectSettings] = Field(default_factory=ProjectSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    webhooks: Own[dict[PlainName, WebhookSettings]] = Field(default_factory=dict)


def _only_its_own(given: TenantSettings) -> TenantSettings:
    for section, names in _SERVER_WIDE.items():
        for name in sorted(names & getattr(given, section).model_fields_set):
            raise ValueError(f"{section}.{name} holds for the whole server, so it belongs at the top level")
    return given


class Settings(TenantSettings):
    store: str = "cerne.db"
    """A path, or a postgresql:// URL."""
    profiles: dict[str, ProfileSettings] = Field(default_factory=dict)
    search: SearchSettings = Field(default_factory=SearchSettings)
    tenants: dict[str, Annotated[TenantSettings, AfterValidator(_only_its_own)]] = Field(default_factory=dict)
    """Each tenant's own settings, as `[tenants.NAME.SECTION]`, which replace those of the top level key by key."""


_TOP_LEVEL_ONLY = set(Settings.model_fields) - set(TenantSettings.model_fields)
MAX_BYTES = 1_000_000
Location = Sequence[str | int]


def load_settings(path: Path) -> Settings:
    try:
        text = files.read_text(path, MAX_BYTES)
        values = tomllib.loads(text)
    except InputError as error:
        raise ConfigError(str(error)) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
    folder = path.resolve().parent
    store = values.get("store", Settings.model_fields["store"].default)
    if isinstance(store, str) and "://" not in store and store != ":memory:":
        values["store"] = str(folder / Path(store).expanduser())
    try:
        return Settings.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        problems = (f"{path}, line {_line_of(each['loc'], text)}: {_explain(each)}" for each in error.errors())
        raise ConfigError("\n".join(problems)) from None


def as_settings(values: Settings | Mapping[str, Any] | None) -> Settings:
    try:
        return Settings.model_validate(values or {})
    except ValidationError as error:
        raise ConfigError("\n".join(map(_explain, error.errors()))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    location = problem["loc"]
    name = ".".join(str(part) for part in location if "[" not in str(part) and "constrained-" not in str(part))
    if len(location) == 3 and location[0] == "tenants" and location[2] in _TOP_LEVEL_ONLY:
        return f"{name} holds for the whole server, so it belongs at the top level."
    if problem["type"] != "extra_forbidden":
        return f"{name}: {problem['msg']}."
    if name.endswith("memory.attributes"):
        return f'{name}: write each as [case.fields.NAME], with of = "user" and a description in place of its cues.'
    return f"unknown setting '{name}'. Did you mean '{_nearest(location)}'?"


def _nearest(location: Location) -> str:
    """The closest key in the same section, or the same key in the section where it belongs."""
    section: type[BaseModel] = Settings
    for part in location[:-1]:
        if part in section.model_fields:
            section = _section_in(section.model_fields[str(part)].annotation) or section
    key, siblings = str(location[-1]), list(section.model_fields)
    if close := difflib.get_close_matches(key, siblings, n=1):
        return close[0]
    for name, field in Settings.model_fields.items():
        other = _section_in(field.annotation)
        if other and key in other.model_fields:
            return f"{name}.{key}"
    return difflib.get_close_matches(key, siblings or list(Settings.model_fields), n=1, cutoff=0)[0]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _line_of(location: Location, text: str) -> int:
    """tomllib keeps no positions, so each part of the key is looked for after the one before it."""
    start = 0
    for part in location:
        pattern = re.compile(rf"""(?:^|[\[.{{,])[ \t]*["']?({re.escape(str(part))})["']?[ \t]*[=.\]]""", re.MULTILINE)
        if isinstance(part, str) and (found := pattern.search(text, start)):
            start = found.start(1)
    return text.count("\n", 0, start) + 1
