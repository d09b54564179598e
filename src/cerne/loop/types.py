"""What the loop needs from the engine above it, and what it is told about a call."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from cerne.loan import Loan
from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.wire import Json


class TurnLike(Protocol):
    @property
    def request(self) -> Json: ...
    @property
    def changed(self) -> bool: ...
    @property
    def report(self) -> Report: ...
    @property
    def own_tools(self) -> frozenset[str]: ...
    @property
    def remedies(self) -> tuple[str, ...]: ...
    def follow(self, response: Json) -> "TurnLike": ...
    def record(self, response: Json, *, shown: Json | None = None) -> object: ...
    def refuse(self, status: int) -> None: ...
    def fail(self) -> None: ...
    def fall_back(self, cause: str) -> None: ...
    def discard(self) -> None: ...
    def recover(self, status: int, error: str) -> "TurnLike | None": ...


class EngineLike(Protocol):
    def prepare(
        self,
        request: Json,
        *,
        user: str | None,
        session: str | None,
        budget: int | None,
        serve_tools: bool,
        scope: Any,
        dialect: str,
        coding_client: bool,
        strict: bool,
        shadow: bool,
        local: bool,
        case: bool | str | None,
        loan: Loan | None,
        words: str | None,
        fallback: str | None,
    ) -> TurnLike: ...
    def fallback(
        self, request: Json, *, user: str | None, session: str | None, dialect: str, budget: int | None
    ) -> Json: ...


@dataclass(frozen=True, slots=True)
class Caller:
    user: str | None = None
    session: str | None = None
    budget: int | None = None
    scope: Mapping[str, Any] | None = None
    coding_client: bool = False
    words: str | None = field(default=None, kw_only=True)
    loan: Loan | None = None
    case: bool | str | None = None


@dataclass(frozen=True, slots=True)
class Policy:
    """The defaults are the library's: it waits, and it raises."""

    strict: bool = True
    """Whether a request that cannot fit its budget is an error."""
    forward: bool = False
    """When the engine fails or is late, go on without it."""
    deadline: float | None = None
    """Seconds allowed for each piece of the engine's work."""
    shadow: bool = False
    local: bool = True
    """Whether the caller is on this machine, and so may write to the project's files."""
    shows_history: bool = False
    """Whether the usage that a coding client is told counts its whole history."""


@dataclass
class Stats:
    """What a wrapped client has done so far."""

    report: Report | None = None
    """The report of the last request that went to the model."""
    usage: Usage = field(default_factory=Usage)
    """As the provider reported it, over every call and hidden round."""
    hidden_rounds: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False, compare=False)

    def add(self, usage: Usage, *, hidden: bool) -> None:
        with self._lock:
            self.usage += usage
            self.hidden_rounds += hidden
