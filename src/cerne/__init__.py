"""Cerne: on every model call, only what the model needs now."""

import importlib
from typing import TYPE_CHECKING, Any

from cerne.errors import (
    BudgetError,
    CerneError,
    ConfigError,
    InputError,
    NotFoundError,
    StoreError,
    TakenOverError,
    UpstreamError,
)

if TYPE_CHECKING:
    from cerne.aio import AsyncEngine, AsyncTurn
    from cerne.call.turn import Turn
    from cerne.config import Settings
    from cerne.engine import Engine
    from cerne.log.messages import Usage
    from cerne.log.report import Item, Report
    from cerne.plan.digest.maker import Digest

__version__ = "0.1.0"
__all__ = [
    "AsyncEngine",
    "AsyncTurn",
    "BudgetError",
    "CerneError",
    "ConfigError",
    "Digest",
    "Engine",
    "InputError",
    "Item",
    "NotFoundError",
    "Report",
    "Settings",
    "StoreError",
    "TakenOverError",
    "Turn",
    "UpstreamError",
    "Usage",
]

# Imported on first use, so that `import cerne` costs nothing.
_HOMES = {
    "AsyncEngine": "aio",
    "AsyncTurn": "aio",
    "Digest": "plan.digest.maker",
    "Engine": "engine",
    "Item": "log.report",
    "Report": "log.report",
    "Settings": "config",
    "Turn": "call.turn",
    "Usage": "log.messages",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cerne' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cerne.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
