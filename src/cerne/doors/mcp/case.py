"""The case as MCP tools. The model reads these docstrings."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

from mcp.server.mcpserver import Context
from pydantic import Field

from cerne.case.note import MAX_TEXT, Status
from cerne.text.blocks import block

if TYPE_CHECKING:
    from cerne.case.results import Case


class CaseTools:
    def __init__(self, guest: Callable[[Context], AbstractContextManager[Any]]) -> None:
        self._guest = guest

    def read_case(self, context: Context) -> str:
        """Read the user's case: people, open matters, promises, what is awaited and what comes next."""
        with self._guest(context) as guest:
            return _listed(guest.engine.cases.get(user=guest.user))

    def correct_case(
        self,
        id: Annotated[str, Field(pattern=r"^e\d{1,9}$")],
        context: Context,
        text: Annotated[str, Field(max_length=MAX_TEXT)] = "",
        status: Status | None = None,
        clear_due: bool = False,
    ) -> str:
        """Reword or close one entry, by the id that read_case gave, when the user says that it is wrong.

        A promise that was not kept is "broken".
        """
        with self._guest(context) as guest:
            edit = guest.engine.cases.edit
            return _listed(edit(id, text=text or None, status=status, clear_due=clear_due, by="model", user=guest.user))


def _listed(case: "Case") -> str:
    return block("case", case.listing()) if case.entries else "The case is empty."
