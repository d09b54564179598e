"""The three set-ups, on one throwaway store."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import Any, Self

from cerne import clock
from cerne.blocks import block
from cerne.call.turn import Turn
from cerne.config import Settings
from cerne.diagnose.compare.deferral import missing_tools, search_for
from cerne.diagnose.transcript import RecordedCall, Transcript
from cerne.dialects import ANTHROPIC, CHAT, detect
from cerne.dialects.base import SEARCH_TOOL, Dialect
from cerne.dialects.content import parts_of
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.lang.reasons import Reason
from cerne.log.messages import Message
from cerne.plan.input import MIN_DEFERRED_TOKENS
from cerne.wire import Json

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
        """Each call in order, in a conversation of its own. The call at `until` is the last, left unanswered.

        The budget is for a whole request, so `unseen` tokens, which the recording leaves out, take their part of it.
        """
        at = clock.moment(next(filter(None, transcript.times), None))
        # A recorded reply never calls Cerne's tools, so they are served only where there are tools worth deferring,
        # or where a real model is about to answer.
        serves = transcript.whole.toolset.tokens > MIN_DEFERRED_TOKENS or (until is not None and setup == "digested")
        whole_budget = self.budget or self.settings.context.budget
        budget = max(whole_budget - unseen, 1) if whole_budget and setup == "digested" else None
        options: Json = {"session": str(next(self._sessions)), "budget": budget, "serve_tools": serves, "strict": False}
        for recorded in islice(transcript.calls(), None if until else replayed(transcript)):
            at, body = max(at, recorded.at or at), {**recorded.request, "model": model}
            dialect = detect(recorded.request) if transcript.logged else transcript.whole.dialect
            if setup == "full":
                body = dialect.with_instructions(body, self.base) if self.base else body
                yield Step(recorded, at, [self.decoder.decode(body, dialect.name)], [], [], 0)
                continue
            started = time.perf_counter()
            turn = self._engines[setup].prepare(body, now=at, dialect=dialect.name, **options)
            seconds = time.perf_counter() - started
            step = Step(recorded, at, [self._sent(turn)], [], [turn], seconds)
            if recorded.position == until:
                yield step
                return
            if setup == "digested" and serves and SEARCH_TOOL not in turn.own_tools:
                self._notice(_KEEPS_TOOLS)
            yield self._answered(step, transcript)

    def _answered(self, step: Step, transcript: Transcript) -> Step:
        """When the recorded reply calls a tool that was deferred, the model would have had to search for it first."""
        reply, turn = step.recorded.reply, step.turns[0]
        wanted = missing_tools(reply, step.rounds[0], transcript)
        if not reply or not wanted or SEARCH_TOOL not in turn.own_tools:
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
    return notice.code if isinstance(notice, Reason) else notice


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
    return {"content": parts_of(items[0]["content"])} if dialect is ANTHROPIC else {"output": items}
