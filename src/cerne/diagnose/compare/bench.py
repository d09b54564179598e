"""The three set-ups on one throwaway store: everything, what people do without Cerne, and Cerne."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from cerne.call.turn import Turn
from cerne.config import Settings
from cerne.diagnose.transcript import RecordedCall, Transcript
from cerne.dialects import ANTHROPIC, CHAT, GEMINI, detect, dialect_named
from cerne.dialects.base import SEARCH_TOOL, Dialect
from cerne.dialects.content import parts_of
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request, read_tool
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.lang.texts import Text
from cerne.log.messages import Call, Message, Tool
from cerne.plan.input import MIN_DEFERRED_TOKENS
from cerne.text import dates, wire
from cerne.text.blocks import block
from cerne.text.wire import Json

LONGEST_SUMMARY = 2000  # tokens
SUMMARY_SHARE, KEPT_SHARE = 0.1, 0.25  # of the threshold


class CutHistory(NamedTuple):
    messages: Sequence[Message]
    summarised: Sequence[Message] = ()
    """What a model read just now to write the first of `messages`."""


Cutter = Callable[[Sequence[Message]], CutHistory]
"""Called with the whole history before each call of one conversation, in order."""


@dataclass(frozen=True, slots=True)
class Baseline:
    setup: str
    title: str
    start: Callable[[float], Cutter]
    """Called for each conversation, with its model's tokens for each of Cerne's."""


def baselines(window: int | None, summarise_at: int | None) -> list[Baseline]:
    if any(number is not None and number < 1 for number in (window, summarise_at)):
        raise InputError("`window` and `summarise_at` must be at least 1.")
    found = []
    if window:
        found.append(Baseline("window", f"Last {window:,} messages", lambda _: _window(window)))
    if summarise_at:
        found.append(
            Baseline("summary", f"Summary at {summarise_at:,}", lambda ratio: _Summariser(summarise_at / ratio))
        )
    return found


def _window(size: int) -> Cutter:
    return lambda history: CutHistory(history[_valid_start(history, len(history) - size) :])


class _Summariser:
    """No model writes the summary, so it has a size and no words."""

    def __init__(self, threshold: float) -> None:
        self._threshold, self._start = threshold, 0
        self._summary: list[Message] = []

    def __call__(self, history: Sequence[Message]) -> CutHistory:
        held = [*self._summary, *history[self._start :]]
        if sum(each.tokens for each in held) <= self._threshold or (start := self._kept_from(history)) <= self._start:
            return CutHistory(held)
        size = min(LONGEST_SUMMARY, round(SUMMARY_SHARE * self._threshold))
        self._summary, self._start = [Message("user", opaque=(f"summary to {start}",), opaque_tokens=size)], start
        return CutHistory([*self._summary, *history[start:]], held)

    def _kept_from(self, history: Sequence[Message]) -> int:
        start, room = len(history), KEPT_SHARE * self._threshold
        while start and (room := room - history[start - 1].tokens) >= 0:
            start -= 1
        return _valid_start(history, start)


def _valid_start(history: Sequence[Message], start: int) -> int:
    """Providers refuse a result without its call, and the newest message always stays."""
    start = max(min(start, len(history) - 1), 0)
    while start and history[start].role == "tool":
        start -= 1
    return start


def missing_tools(reply: Message | None, sent: Request, transcript: Transcript) -> list[str]:
    """The tools that the reply calls, that the client defined, and that the model could not call in `sent`."""
    if not reply or not reply.calls or transcript.whole.toolset.client_defers:
        return []
    wanted = dict.fromkeys(call.name for call in reply.calls if call.name in transcript.whole.toolset.by_name)
    loaded = {tool.name for tool in loaded_tools(sent)}
    return [name for name in wanted if name not in loaded]


def loaded_tools(request: Request) -> list[Tool]:
    """The definitions that the model reads: those not deferred, and those that a search result loaded."""
    tools = [tool for tool in request.toolset.tools if not tool.definition.get("defer_loading")]
    return tools + [tool for each in request.messages if each.opaque for tool in tools_loaded_by(each, request)]


def tools_loaded_by(message: Message, request: Request) -> list[Tool]:
    if message.role != "tool" or not message.opaque:
        return []
    item = message.items[0]
    if item.get("type") == "tool_search_output":  # its definitions are in the message, and counted with it
        return [replace(read_tool(definition), tokens=0) for definition in item.get("tools") or []]
    blocks = [part for block in parts_of(item.get("content")) for part in parts_of(block.get("content"))]
    known = request.toolset.by_name
    return [known[block["tool_name"]] for block in blocks if block.get("tool_name") in known]


def search_for(sent: Request, call_id: str, query: str) -> Message:
    arguments = {"query": query}
    if any(tool.definition.get("type") == "tool_search" for tool in sent.toolset.tools):
        call = {"type": "tool_search_call", "call_id": call_id, "execution": "client", "arguments": arguments}
        return sent.dialect.message([call])
    return sent.dialect.assistant("", [Call(call_id, SEARCH_TOOL, wire.text(arguments))])


Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much of it is done, and its total."""
_KEEPS_TOOLS = 'The third set-up keeps every tool loaded, as the settings say. Try defer = "always" under [tools].'
MAX_NOTICES = 8
SETUPS = ("full", "retrieved", "digested")


@dataclass(frozen=True, slots=True)
class Step:
    """One recorded call, as a set-up would send it."""

    recorded: RecordedCall
    at: datetime
    rounds: list[Request]
    """The request and, after it, one for each hidden round."""
    searches: list[Message]
    """What the model would have written to start each hidden round."""
    turns: list[Turn]
    """Empty for full context, where Cerne takes no part."""
    seconds: float


class Bench:
    def __init__(self, settings: Settings, budget: int | None, knowledge: Path | None, progress: Progress) -> None:
        self.settings, self.budget, self._folder, self._progress = settings, budget, knowledge, progress
        self.base = ""
        """The whole knowledge base, as a prompt would hold it."""
        self.notices: list[str] = []
        self.shows_real = False
        """Whether the third set-up takes a stored call as Cerne made it then, and does not make it again."""
        self.decoder = Decoder()
        self._sessions = count()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            store = str(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cerne-"))) / "replay.db")
            self._engines = {
                setup: stack.enter_context(Engine(store, settings=_settings_for(setup, self.settings)))
                for setup in SETUPS[1:]
            }
            if self._folder:
                self._load(self._folder)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def steps(
        self, setup: str, transcript: Transcript, model: str, until: int | None = None, unseen: int = 0
    ) -> Iterator[Step]:
        """As `_steps`, and a request that continues what the provider holds is counted with that."""
        held: list[Message] = []
        for step in self._steps(setup, transcript, model, until, unseen):
            rounds = [replace(each, messages=held + each.messages) if each.remote else each for each in step.rounds]
            held = [*rounds[-1].messages, *filter(None, [step.recorded.reply])]
            yield replace(step, rounds=rounds)

    def _steps(self, setup: str, transcript: Transcript, model: str, until: int | None, unseen: int) -> Iterator[Step]:
        """Each call in order, in a conversation of its own. The call at `until` is the last, left unanswered.

        The budget is for a whole request, so `unseen` tokens, which the recording leaves out, take their part of it.
        """
        at = dates.moment(next(filter(None, transcript.times), None))
        # A recorded reply never calls Cerne's tools, so they are served only where there are tools worth deferring,
        # or where a real model is about to answer.
        serves = transcript.whole.toolset.tokens > MIN_DEFERRED_TOKENS or (until is not None and setup == "digested")
        whole_budget = self.budget or self.settings.context.budget
        budget = max(whole_budget - unseen, 1) if whole_budget and setup == "digested" else None
        options: Json = {"session": str(next(self._sessions)), "budget": budget, "serve_tools": serves, "strict": False}
        for recorded in islice(transcript.calls(), None if until else replayed(transcript)):
            at, body = max(at, recorded.at or at), {**recorded.request, "model": model}
            dialect = detect(recorded.request) if transcript.logged else transcript.whole.dialect
            dialect = dialect_named(recorded.dialect) if recorded.dialect else dialect
            if setup == "digested" and recorded.with_cerne and self.shows_real:
                rounds = [self.decoder.decode(each, dialect.name) for each in recorded.with_cerne]
                searches = [next(m for m in reversed(each.messages) if m.role != "tool") for each in rounds[1:]]
                yield Step(recorded, at, rounds, searches, [], 0)
                continue
            if setup == "full":
                body = dialect.with_instructions(body, self.base) if self.base else body
                yield Step(recorded, at, [self.decoder.decode(body, dialect.name)], [], [], 0)
                continue
            started = time.perf_counter()
            turn = self._prepare(setup, transcript, recorded, body, options | {"now": at, "dialect": dialect.name})
            seconds = time.perf_counter() - started
            step = Step(recorded, at, [self._sent(turn)], [], [turn], seconds)
            if recorded.position == until:
                yield step
                return
            if setup == "digested" and serves and until is None and SEARCH_TOOL not in turn.own_tools:
                self._notice(_KEEPS_TOOLS)
            yield self._answered(step, transcript)

    def _prepare(self, setup: str, transcript: Transcript, recorded: RecordedCall, body: Json, options: Json) -> Turn:
        return self._engines[setup].prepare(body, **options)

    def _answered(self, step: Step, transcript: Transcript) -> Step:
        """When the recorded reply calls a tool that was deferred, the model would have had to search for it first."""
        reply, turn = step.recorded.reply, step.turns[0]
        wanted = missing_tools(reply, step.rounds[0], transcript)
        if not reply or not wanted or SEARCH_TOOL not in turn.own_tools:
            if reply and step.recorded.dialect == reply.dialect:  # a client that sends no history never repeats it
                turn.record(_as_response(reply, turn.dialect))
            return step
        started = time.perf_counter()
        search = search_for(step.rounds[0], f"search{step.recorded.position}", " ".join(wanted))
        following = turn.follow(_as_response(search, turn.dialect))
        seconds = step.seconds + time.perf_counter() - started
        following.record(_as_response(reply, turn.dialect))
        rounds = [*step.rounds, self._sent(following)]
        return replace(step, rounds=rounds, searches=[search], turns=[turn, following], seconds=seconds)

    def _sent(self, turn: Turn) -> Request:
        for notice in turn.report.notices:
            self._notice(notice)
        return self.decoder.decode(turn.request, turn.dialect.name)

    def _notice(self, notice: str) -> None:
        """One of each kind, in its latest wording, or one whose figure grows with every call would hide the others."""
        kinds = [_kind_of(each) for each in self.notices]
        if _kind_of(notice) in kinds:
            self.notices[kinds.index(_kind_of(notice))] = notice
        elif len(self.notices) < MAX_NOTICES:
            self.notices.append(notice)

    def _load(self, folder: Path) -> None:
        knowledge = self._engines["digested"].knowledge
        loaded = knowledge.sync(folder, progress=self._progress)
        versions = [version for document in knowledge.documents() for version in knowledge.history(document.id)]
        if not versions:
            raise InputError(" ".join([f"{folder}: no document could be loaded from it.", *loaded.errors[:3]]))
        self.notices += [*loaded.errors, *loaded.notices]
        # A prompt that holds everything holds the expired versions too.
        self.base = "\n\n".join(block("knowledge", each.text, id=each.id, version=each.version) for each in versions)


def replayed(transcript: Transcript) -> int:
    """How many calls are replayed. A last message that got no reply was never paid for, unless it is all there is."""
    answered = sum(position < len(transcript.messages) for position in transcript.call_positions)
    return len(transcript.logged) or answered or 1


def _kind_of(notice: str) -> str:
    return notice.code if isinstance(notice, Text) else notice


def _settings_for(setup: str, settings: Settings) -> Settings:
    """A replay calls no model and no live source, and touches no project file."""
    intents = {name: each.model_copy(update={"live": ()}) for name, each in settings.knowledge.intents.items()}
    changes: dict[str, Any] = {
        "model": None,
        "project": Settings().project,
        "knowledge": settings.knowledge.model_copy(update={"live": {}, "intents": intents}),
        "memory": settings.memory.model_copy(update={"worker": False}),
    }
    if setup == "retrieved":
        changes["context"] = settings.context.model_copy(update={"digest": False, "budget": None, "schedule": None})
        changes["tools"] = settings.tools.model_copy(update={"defer": "always"})
    return settings.model_copy(update=changes)


def _as_response(reply: Message, dialect: Dialect) -> Json:
    items = reply.items
    if dialect is CHAT:
        return {"choices": [{"message": items[0]}]}
    if dialect is GEMINI:
        return {"candidates": [{"content": items[0]}]}
    return {"content": parts_of(items[0]["content"])} if dialect is ANTHROPIC else {"output": items}
