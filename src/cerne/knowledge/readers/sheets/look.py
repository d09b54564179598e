"""How a sheet looks, which its values do not say."""

from dataclasses import dataclass, field

from cerne.knowledge.readers.file import File
from cerne.knowledge.readers.grids import MergedCell

MAX_CELLS = 20_000_000

Position = tuple[int, int]
"""Row and column, from 0."""


@dataclass(slots=True)
class Look:
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    formats: dict[Position, str] = field(default_factory=dict)
    texts: dict[Position, str] = field(default_factory=dict)
    """Where the file says just what a cell shows."""
    struck: set[Position] = field(default_factory=set)
    links: dict[Position, str] = field(default_factory=dict)
    failed: list[Position] = field(default_factory=list)
    """Formulas that ended in an error, or were saved without a result."""
    spans: list[MergedCell] = field(default_factory=list)


def check_size(file: File, sheet: str, height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise file.refusal(f"the sheet '{sheet}' spans more than the limit of {MAX_CELLS:,} cells")
