"""The `[memory]` section."""

import re
from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from cerne.config.base import Section, TimeZone


class AttributeSettings(Section):
    """Something that a team wants to know about its users, as `[memory.attributes.NAME]`."""

    single: bool = True
    """Whether a newer value replaces the older one, as with a plan. Otherwise values add up, as with allergies."""
    cues: tuple[str, ...] = ()
    """What users call it, such as "placa" or "shoe size". The model is told."""
    pattern: str | None = None
    """A regular expression. A value that does not match it is kept, but not under this attribute."""
    label: str | None = None
    """What the model reads before the value. By default, the attribute's name."""
    days: PositiveInt | None = None
    """A value not repeated for this long expires. By default, `fact_days`."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class MemorySettings(Section):
    enabled: bool = True
    """Whether calls that have a user id write to long-term memory and draw on it."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.38
    """Nothing is recalled unless some item is this relevant. `cerne calibrate` suggests a value."""
    timezone: TimeZone = "UTC"
    """Where users are, such as "America/Sao_Paulo", for turns whose time comes in UTC or without an offset."""
    profile: tuple[str, ...] = ("name", "plan")
    """Attributes that go first in a call that cannot hold the whole case."""
    instruction_tokens: PositiveInt | None = None
    """A cap on standing instructions in one call, past which the newest stay. By default, the case's own room."""
    episode_days: PositiveInt = 730
    """Turns are deleted this long after they were stored. The facts learned from them stay."""
    fact_days: PositiveInt | None = None
    """A fact not repeated for this long expires. By default, facts hold until they are replaced."""
    instruction_days: PositiveInt | None = None
    """A standing instruction not repeated for this long expires. By default, it holds until it is revoked."""
    audit_days: PositiveInt = 730
    """Audit records are deleted after this long."""
    worker: bool = True
    """Do the background work in a thread of this process. Turn it off when `cerne memory worker` runs apart."""
    attributes: dict[str, AttributeSettings] = Field(default_factory=dict)
    """The team's own attributes, which the model is asked to look for."""
