"""The `[tools]` section."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from cerne.config.base import Section


class ToolSettings(Section):
    defer: Literal["auto", "always", "never"] = "auto"
    """`auto` defers definitions when they pass 10% of the window or crowd the budget."""
    core: tuple[str, ...] = ()
    """Tools that are never deferred."""
    preload: NonNegativeInt = 5
    """How many of the likeliest tools are loaded ahead for a user's message."""
    add_to_toolless: bool = False
    """Add Cerne's own tools even to a request that has no tools."""
    max_rounds: PositiveInt = 4
    """Hidden rounds allowed for one call."""
