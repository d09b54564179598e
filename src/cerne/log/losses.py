"""What an erasure takes, item by item, so that it can be shown before it is done."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

LEAD, SHOWN = 100, 400  # characters


@dataclass(frozen=True, slots=True)
class ErasedItem:
    kind: Literal["fact", "instruction", "message", "conversation", "case"]
    id: str
    fate: Literal["erased", "redacted", "kept"]
    """A kept fact holds the value as part of its own, as an e-mail address can, and is forgotten only by its own id."""
    tenant: str
    """With its compartment, if it is in one."""
    before: str = ""
    """Only a dry run gives it. A long text is cut to where it first changes."""
    after: str = ""
    role: str = ""
    session: str | None = None
    at: datetime | None = None


def excerpts(before: str, after: str) -> tuple[str, str]:
    first = next((at for at, (one, other) in enumerate(zip(before, after, strict=False)) if one != other), 0)
    start = max(0, first - LEAD) if len(before) > SHOWN else 0

    def cut(text: str) -> str:
        return "…" * bool(start) + text[start : start + SHOWN] + "…" * (len(text) > start + SHOWN)

    return cut(before), cut(after)
