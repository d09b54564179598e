"""The `[case]` section."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from cerne.config.base import Section


class CaseSettings(Section):
    enabled: bool = False
    """Keep a case with each call's own upstream, credentials and model, as `--case` does. It spends your tokens."""
    model: str | None = None
    """A cheaper model at that upstream, in place of the call's own."""
    daily_tokens: PositiveInt = 2_000_000
    """The cap on all background model work, `[model]` included: input and output, for one tenant in one UTC day."""
    quiet_seconds: PositiveFloat = 1800
    """A conversation that has been silent for this long gets its update."""
    max_tokens: Annotated[int, Field(ge=200, le=8000)] = 1500
    """The size of a case. Past it, closed matters go first, and are left to recall."""
    timeout: PositiveFloat = 120
    """Seconds to wait for the call's own upstream."""

    def chosen(self, option: bool | str | None = None) -> bool | str:
        """Off, on, or a model's name: from a door's option or, where it has none, from these settings."""
        wanted = self.enabled if option is None else option
        return (self.model or True) if wanted is True else wanted
