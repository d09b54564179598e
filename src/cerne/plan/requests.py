"""What the planner asks for when it needs something fetched. It yields one of these, and is sent the answer."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from cerne.log.offers import Matter, Question
from cerne.plan.view import View

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class FindChanges:
    """Which of the offers in view no longer hold? The answer is a list of `Change`."""

    question: Question


@dataclass(frozen=True, slots=True)
class Retrieve:
    """What does the newest message need? The answer is a `Retrieval`."""

    knowledge: Question
    recall: Question
    view: View
    skills: tuple[str, ...]
    rows_room: int
    """For rows of tool results that were left out. At 0, nothing of this conversation is searched."""


@dataclass(frozen=True, slots=True)
class FindRules:
    """Which rules does the matter in hand call for? The answer is a `Retrieval`."""

    question: Question
    matter: Matter


@dataclass(frozen=True, slots=True)
class RankTools:
    """Which of the request's tools fit this message? The answer is a `ToolRanking`."""

    query: str
    limit: int
    quick: bool = False


@dataclass(frozen=True, slots=True)
class ToolRanking:
    names: tuple[str, ...] = ()
    """The best first."""
    relevant: tuple[str, ...] = ()
    kinds: str = ""
    """What all the tools are for, in a few words."""


@dataclass(frozen=True, slots=True)
class ListSubjects:
    """What is the knowledge in this call's scope about? The answer is one line, empty if there is none."""


Fetch: TypeAlias = FindChanges | FindRules | ListSubjects | Retrieve | RankTools
Planning: TypeAlias = Generator[Fetch, Any, T]
