"""Everything that deciding one call depends on. Nothing here does I/O."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cerne.background.loan import Loan
from cerne.config import Settings
from cerne.config.sections import Pace
from cerne.dialects.request import Request
from cerne.lang.wording import Wording, wording_for
from cerne.log.clients import core_tools
from cerne.log.entries import REPOSITORY, Entry, Sent
from cerne.log.epoch import Epoch, Fixed
from cerne.log.messages import Message
from cerne.plan.cache import PathTotals, PlanCache, lasting_in
from cerne.plan.caching import Caching, caching_of
from cerne.plan.case import CaseInput, said_from, times_of
from cerne.plan.digest.maker import Digester
from cerne.plan.digest.transcript import Spoken
from cerne.plan.profiles import Profile
from cerne.plan.sizes import AGENT_KEPT, PREAMBLE_SHARE, ROOM_KEPT, TARGET_KEPT, priced_target
from cerne.plan.view import View, view_of
from cerne.speech import asks_for_work
from cerne.text.language import language_of
from cerne.tools.use.records import ToolUse

TARGET_SHARE = 0.4  # of the window
LOG_TOKENS = 14_000
"""The most that a chat carries beyond what its client sent. An epoch keeps about 12,000 of it."""
AGENT_CALLS_PER_TURN, AGENT_MIN_CALLS = 3, 6
TOOLS_WINDOW_SHARE, TOOLS_BUDGET_SHARE = 0.1, 1 / 3
MIN_DEFERRED_TOKENS = 1000  # below this, the search tool would cost about what it saves
OWN_TOOLS = 4  # at most, while nothing is deferred
TASK_SEARCH, LANGUAGE_SEARCH = 200, 5  # turns
_TIME_OF_DAY = re.compile(r"\d[:h]\d\d|\d{10}")


@dataclass(frozen=True, slots=True)
class Options:
    now: datetime
    user: str | None = None
    session: str | None = None
    budget: int | None = None
    serve_tools: bool = False
    scope: Mapping[str, str] = field(default_factory=dict)
    coding_client: bool = False
    strict: bool = True
    shadow: bool = False
    local: bool = True
    """False when the call came over the network."""
    pace: Pace = "lazy"
    loan: Loan | None = None
    speaker: str = ""
    words: str | None = None
    """What the person said, if the caller names it."""
    side: bool | None = None
    """Whether it is a side call. None leaves that to its structure."""
    delegated: bool = False
    """Whether another agent wrote its user's messages."""
    fallback: str | None = None
    """Why the original was sent. Then the call is only logged."""

    @property
    def is_in_repository(self) -> bool:
        return self.coding_client and (self.user or "").startswith(REPOSITORY)


@dataclass(frozen=True)
class CallInput:
    id: str
    """Names the call, its report and any epoch that it begins."""
    request: Request
    options: Options
    settings: Settings
    profile: Profile
    fixed: Fixed
    path: list[Entry]
    previous: Epoch
    ratio: float
    """The model's tokens for each of Cerne's."""
    digester: Digester
    cache: PlanCache = field(default_factory=PlanCache)
    skills: frozenset[str] = frozenset()
    """The names of the project's skills."""
    has_rules: bool = False
    notices: tuple[str, ...] = ()
    case: CaseInput | None = None
    """None until it has a turn or a note."""
    has_model: bool = False
    """Whether anything could update the case."""
    pending: str | None = None
    """Why this call must begin an epoch: "erasure" or "compact"."""
    drawn: tuple[str, ...] = ()
    """The keys of the passages whose figures the agent has given this user."""
    thinking_from: int = 0
    """The thinking before this position is known to be gone."""

    @cached_property
    def totals(self) -> PathTotals:
        return self.cache.totals_of(self.path)

    @cached_property
    def stated_budget(self) -> int:
        """In the model's tokens."""
        return self.options.budget or self.settings.context.budget or self.profile.input_room(self.request.max_output)

    @property
    def is_strict(self) -> bool:
        """Whether passing the budget is an error. Only the provider can say that a guessed window was passed."""
        is_stated = bool(self.options.budget or self.settings.context.budget) or not self.profile.is_guessed
        return self.options.strict and is_stated

    @cached_property
    def budget(self) -> int:
        return int(self.stated_budget / self.ratio)

    @cached_property
    def room(self) -> int:
        """For tools, history and what is retrieved."""
        return self.budget - self.fixed.tokens

    @cached_property
    def workload(self) -> str:
        if self.settings.context.workload != "auto":
            return self.settings.context.workload
        return "agent" if self.options.coding_client or is_busy(self.totals.calls, self.totals.turns) else "chat"

    @cached_property
    def writes_code(self) -> bool:
        """A new session has made no calls yet, but a coding client's tools show what its earlier ones were."""
        return self.options.coding_client or bool(core_tools(self.request.toolset.by_name, is_coding=False))

    @cached_property
    def target(self) -> int:
        """The size past which even what the client sent is cut."""
        context = self.settings.context
        wanted = (context.history_target or TARGET_SHARE * self.profile.window) / self.ratio
        if self.is_priced:
            wanted = min(wanted, priced_target(self.caching.rewrite), self._cheap_room)
        is_bounded = context.history_target or not self.stands_alone
        return int(wanted) if context.digest and is_bounded else self.budget

    @property
    def is_sized(self) -> bool:
        """Whether somebody has said how large a request should be."""
        context = self.settings.context
        return bool(self.options.budget or context.budget or context.history_target)

    @property
    def is_priced(self) -> bool:
        """Whether the prices set the target."""
        return self.workload == "agent" and not self.is_sized

    @property
    def _cheap_room(self) -> float:
        """The history that stays under the model's dear tier, unless that would leave too little to work from."""
        room = (self.profile.dear_from or math.inf) / self.ratio - self.fixed.tokens - self.request.toolset.tokens
        return max(room, priced_target(0))

    def low_water(self, limit: int, room: int) -> float:
        """What an epoch keeps of the history."""
        return max(0, min(TARGET_KEPT * limit, ROOM_KEPT * room, AGENT_KEPT if self.is_priced else math.inf))

    @cached_property
    def stands_alone(self) -> bool:
        """Whether nothing shows it to be a conversation: it has no ids, and continues no call."""
        options = self.options
        is_named = options.user or options.session or options.coding_client
        return not (is_named or any(entry.form.sent for entry in self.path[:-1]))

    @cached_property
    def limit(self) -> int:
        """The size past which the history is cut: the target, or less if most of it would come from the log."""
        if self.workload == "agent" or self.settings.context.history_target:
            return self.target
        return min(self.target, sum(message.tokens for message in self.request.messages) + LOG_TOKENS)

    @cached_property
    def sent_from(self) -> int:
        """The position of the first message that the client itself sent."""
        sent, latest = self.request.messages, len(self.path) - len(self.request.messages)
        return next((at for at in range(latest, 0, -1) if sent and self.path[at].fingerprint == sent[0].fingerprint), 0)

    def is_covered(self, entry: Entry) -> bool:
        return self.case is not None and self.case.covers(entry, can_recall=self.serves_tools)

    @cached_property
    def last_call(self) -> Sent | None:
        return next((entry.form.sent for entry in reversed(self.path) if entry.form.sent), None)

    @cached_property
    def caching(self) -> Caching:
        return caching_of(self.request, self.profile)

    @cached_property
    def is_promised(self) -> bool:
        """Whether the bill is held to the client's own: it sends its whole history, and nobody has set a size."""
        return not (self.is_sized or self.settings.context.digest_every or self.request.remote or self.sent_from)

    @cached_property
    def is_cold(self) -> bool:
        """Whether the provider can have nothing of this conversation in its cache, so that any edit is free."""
        last, lifetime = self.last_call, self.caching.seconds
        return not (last and lifetime and last.fixed == self.fixed.id and self.at - last.at <= lifetime)

    @cached_property
    def clock(self) -> tuple[int, int] | None:
        return _clock_in(self.request.system)

    @cached_property
    def serves_tools(self) -> bool:
        """Whether Cerne may offer tools of its own."""
        request = self.request
        has_tools = bool(request.toolset.tools) or self.settings.tools.add_to_toolless
        has_room = request.has_room_for(OWN_TOOLS) or self.needs_deferral
        is_possible = has_room and not request.remote and request.dialect.takes_own_tools(request.body)
        would_show = request.body.get("stream") and request.forces_json  # a hidden round's text, inside the JSON
        return self.options.serve_tools and has_tools and is_possible and not would_show

    @property
    def may_leave_out_tools(self) -> bool:
        is_allowed = self.settings.tools.defer != "never" and not self.request.remote
        return is_allowed and not self.request.toolset.client_defers and bool(self.spare_tools)

    @cached_property
    def spare_tools(self) -> set[str]:
        """Those that may be left out: neither the provider's, nor the client's own, nor the operator's core."""
        toolset = self.request.toolset
        core = core_tools(toolset.by_name, is_coding=self.options.coding_client).union(self.settings.tools.core)
        return {tool.name for tool in toolset.deferrable} - core

    @cached_property
    def needs_deferral(self) -> bool:
        limit = min(TOOLS_WINDOW_SHARE * self.profile.window / self.ratio, TOOLS_BUDGET_SHARE * self.budget)
        is_large = self.request.toolset.tokens > max(limit, min(MIN_DEFERRED_TOKENS, self.room / 2))
        return self.may_leave_out_tools and (is_large or self.settings.tools.defer == "always")

    @property
    def remembers(self) -> bool:
        return self.options.user is not None and self.settings.memory.enabled

    @property
    def knows_more(self) -> bool:
        """Whether there is memory from outside this conversation."""
        return self.case is not None and self.case.knows_more

    @property
    def is_side_call(self) -> bool:
        """A coding client's call without tools is its own housekeeping, such as finding a title."""
        return self.options.coding_client and not self.request.toolset.tools

    @cached_property
    def held_before(self) -> int:
        """Where the request begins, if the provider holds all before it. It has not seen Cerne's last answers."""
        if not self.request.remote:
            return 0
        start = max(0, len(self.path) - len(self.request.messages))
        while start and self.path[start - 1].hidden:
            start -= 1
        return start

    def view(self, epoch: Epoch) -> View:
        is_remote, dialect = self.request.remote, self.request.dialect
        return view_of(
            self.path,
            epoch,
            dialect,
            self.profile.alternates,
            self.held_before if is_remote else None,
            self.cache.shown,
        )

    @property
    def takes_notes(self) -> bool:
        """Whether corrections go to a project's MEMORY.md. A server's callers must not write to its files."""
        return self.settings.project.root is not None and self.options.local

    @property
    def at(self) -> float:
        return self.options.now.timestamp()

    def turns(self, start: int = 0) -> Iterator[Entry]:
        """The user's messages from `start` on, the newest first."""
        return (self.path[at] for at in range(len(self.path) - 1, start - 1, -1) if self.path[at].opens_turn)

    def story(self) -> list[Spoken]:
        """The conversation as the client knows it."""
        return [
            Spoken(e.position, e.message, at, e.handle)
            for e, at in zip(self.path, times_of(self.path), strict=True)
            if not (e.hidden or e.is_out)
        ]

    def records(self, start: int = 0) -> list[tuple[Entry, ToolUse]]:
        """The results from `start` on, each with its call."""
        said = said_from(self.path, start, self.settings.context.prune)
        return [(entry, each) for entry, each in said if isinstance(each, ToolUse)]

    @cached_property
    def question(self) -> Entry | None:
        """The newest thing that the user said."""
        return next(self.turns(), None)

    @cached_property
    def task(self) -> Entry | None:
        """The last user message that asked for work, rather than saying "ok, go on"."""
        recent = islice(self.turns(), TASK_SEARCH)
        return next((e for e in recent if _is_task(e.message)), None) or next(
            (self.path[at] for at in reversed(self.previous.kept) if self.path[at].opens_turn), None
        )

    @cached_property
    def required(self) -> set[int]:
        """The positions of the messages that survive every digest."""
        last = next((e for e in reversed(self.path) if e.message.role == "user" and not e.is_out), None)
        asked = {entry.position for entry in (self.task, self.question, last) if entry}
        # Whole, an opening is also read from the provider's cache after each digest.
        fits = sum(entry.message.tokens for entry in self.opening) <= PREAMBLE_SHARE * self.room
        opening = {entry.position for entry in self.opening if fits}
        return asked | opening | (lasting_in(self.path, self.request.dialect) if self.totals.lasting else set())

    @cached_property
    def opening(self) -> list[Entry]:
        """What a coding client put in the user's role before the first reply: its task, folder and instructions."""
        path = self.path if self.options.coding_client else []
        before = takewhile(lambda entry: entry.message.role != "assistant" or entry.message.is_lasting, path)
        return [entry for entry in before if entry.message.role == "user" and not entry.is_out]

    @cached_property
    def language(self) -> str:
        """That of the last messages that show one."""
        languages = (language_of(entry.message.speech) for entry in islice(self.turns(), LANGUAGE_SEARCH))
        return next(filter(None, languages), None) or self.previous.language

    @property
    def wording(self) -> Wording:
        return wording_for(self.language)

    @cached_property
    def zone(self) -> tzinfo:
        """A time with an offset says where the user is. UTC says nothing, so the configured zone applies."""
        now = self.options.now
        return now.tzinfo if now.tzinfo and now.utcoffset() else ZoneInfo(self.settings.memory.timezone)


@lru_cache(maxsize=32)
def _clock_in(system: str) -> tuple[int, int] | None:
    if not _TIME_OF_DAY.search(system):
        return None
    whole = system.encode(errors="replace")
    return zlib.crc32(whole.translate(None, b"0123456789")), zlib.crc32(whole)


def is_busy(calls: int, turns: int) -> bool:
    """Whether tool calls so outnumber the user's messages that this is an agent at work."""
    return calls >= max(AGENT_MIN_CALLS, AGENT_CALLS_PER_TURN * turns)


def _is_task(message: Message) -> bool:
    is_bare_command = message.speech.startswith("<command-") and "<command-args></command-args>" in message.speech
    return bool(message.opaque) or (asks_for_work(message.speech) and not is_bare_command)
