"""The fixed layer: the system prompt, instruction files, and what tools there are."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    tokens: int
    text: str = ""


@dataclass(frozen=True)
class Fixed:
    """Stored once for a conversation. Tool definitions are not: they can hold credentials."""

    id: str
    system: Part
    files: tuple[Part, ...] = ()
    tools: tuple[Part, ...] = ()
    skills: str = ""
    """The list of skills that the skill tool shows, if there are any."""

    @cached_property
    def tokens(self) -> int:
        return self.system.tokens + sum(file.tokens for file in self.files)
