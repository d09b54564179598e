"""What every section of the settings shares."""

from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveFloat, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


SettingsPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that, when relative, starts from the folder of the settings file."""


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone; write it like America/Sao_Paulo") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class ModelSettings(Section):
    name: str
    """The model's name at the endpoint."""
    url: str
    """The base URL, as its official client takes it."""
    api: Literal["openai", "anthropic"] = "openai"
    """Which protocol the endpoint speaks."""
    key_env: str | None = None
    """The environment variable that holds the key."""
    timeout: PositiveFloat = 60
    """Seconds to wait for an answer."""
