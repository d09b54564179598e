"""What a comparison found, ready to be shown."""

from typing import TYPE_CHECKING

from cerne.diagnose.compare.verdict import SideBySide

if TYPE_CHECKING:
    from rich.console import RenderableType


class Comparison(SideBySide):
    """Print it with rich for the table."""

    def to_html(self) -> str:
        """One page that needs no other file and runs no script."""
        from cerne.diagnose.compare.page import page

        return page(self)

    def __rich__(self) -> "RenderableType":
        from cerne.diagnose.compare.table import renderable

        return renderable(self)
