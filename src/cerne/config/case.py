"""The `[case]` section."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from cerne.config.base import Section
from cerne.errors import InputError

Pace = Literal["off", "lazy", "eager"]


class CaseSettings(Section):
    enabled: bool | None = None
    """Unset, a model updates a case when that repays its cost. True also does so when a conversation goes quiet, as
    `--case` does. False spends nothing on any background work, even with a `[model]`, as `--no-case` does."""
    model: str | None = None
    """A cheaper model at the call's upstream, in place of the call's own."""
    daily_tokens: PositiveInt = 2_000_000
    """The cap on all background model work, for one tenant in one UTC day. Its last quarter is kept for hand-offs."""
    quiet_seconds: PositiveFloat = 1800
    """With `enabled = true`, a conversation that has been silent for this long gets its update."""
    max_tokens: Annotated[int, Field(ge=200, le=32_000)] = 4000
    """The most of a case that one call carries. The entries that do not fit are found by search."""
    timeout: PositiveFloat = 120
    """Seconds to wait for the call's own upstream."""

    def pace(self, option: bool | str | None = None) -> Pace:
        """From a door's `case` option or, where it has none, from these settings."""
        if not isinstance(option, bool | str | None):
            raise InputError(f"`case` must be True, False or a model's name, not {type(option).__name__}.")
        wanted = self.enabled if option is None else option
        return "lazy" if wanted is None else "eager" if wanted else "off"
