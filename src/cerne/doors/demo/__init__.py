"""Months of a customer of a shop, in Portuguese, played through the real engine. Every model reply is scripted."""

import random
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain

from cerne.background.llm import ChatModel
from cerne.background.loan import Loan
from cerne.dialects import CHAT
from cerne.doors.demo import script
from cerne.doors.demo.script import Scene
from cerne.engine import Engine
from cerne.log.messages import Call
from cerne.log.report import Report
from cerne.text import wire
from cerne.text.dates import moment
from cerne.text.wire import Json

NAME = "scripted replies"


@dataclass(frozen=True)
class _ScriptedModel(ChatModel):
    scenes: dict[str, Scene]
    """By what the user said."""
    written: dict[str, str] = field(default_factory=dict)
    """The last text given for each topic."""

    def post(self, body: Json) -> Json:
        case, _, new = body["messages"][-1]["content"].rpartition("<cerne-new>")
        shown = [wire.parse(line) for line in case.splitlines() if line.startswith("{")]
        ids, entries = {entry["text"]: entry["id"] for entry in shown}, []
        for topic, entry in dict(self._entries_for(new)).items():
            old = ids.get(self.written.get(topic))
            entries.append(entry | {"id": old} if old else entry)
            self.written[topic] = entry["text"]
        return {"choices": [{"message": {"role": "assistant", "content": wire.text({"entries": entries})}}]}

    def _entries_for(self, new: str) -> Iterator[tuple[str, Json]]:
        """Each cites the turns from the user's message to the reply."""
        scene, first = None, 0
        for number, role, text in re.findall(r"(?m)^\[(\d+)\] (user|assistant): (.*)", new):
            if role == "user":
                scene, first = self.scenes.get(text), int(number)
            elif scene:
                turns = list(range(first, int(number) + 1))
                yield from ((topic, entry | {"turns": turns}) for topic, entry in scene.entries.items())


@contextmanager
def scripted(engine: Engine, scenes: Iterable[Scene]) -> Iterator[None]:
    route = Loan("", (), CHAT.name, NAME)
    engine._models.stand_in = _ScriptedModel(route, 0, {scene.asked: scene for scene in scenes})
    try:
        yield
    finally:
        engine._models.stand_in = None


USER = "maria"
PAUSE, MONTH = timedelta(seconds=45), timedelta(days=30)
RETENTION = {"retention_days": 365, "report_days": 365}
"""For `[context]`, so that the inspector still has the first month's calls."""


@dataclass(frozen=True)
class Demo:
    months: list[list[script.Scene]]
    reports: list[Report]
    """Of every call in those months."""
    month_later: Report
    """Of a new conversation's first call."""
    update_tokens: int


def play(engine: Engine) -> Demo:
    for document in script.DOCUMENTS:
        engine.knowledge.add(**document)
    rng, today = random.Random(7), moment()
    months, thread = script.months(rng), _Thread(engine, rng)
    spent_before = _spent(engine)
    with scripted(engine, chain(*months)):
        for number, scenes in enumerate(months):
            thread.visit(scenes, today - (len(months) - number) * MONTH)
            # With `--case`, her silence would bring this update. The script must read nobody else's turns.
            engine.cases.flush(user=USER)
    engine.memory.flush()
    (later := _Thread(engine, rng)).visit([script.COMING_BACK], today)
    return Demo(months, thread.reports, later.reports[0], _spent(engine) - spent_before)


def _spent(engine: Engine) -> int:
    return sum(each.usage.input + each.usage.output for each in engine.cases.spent(days=2))


@dataclass
class _Thread:
    engine: Engine
    rng: random.Random
    session: str = field(default_factory=lambda: f"whatsapp-{secrets.token_hex(2)}")
    messages: list[Json] = field(default_factory=lambda: [{"role": "system", "content": script.SYSTEM}])
    reports: list[Report] = field(default_factory=list)

    def visit(self, scenes: list[script.Scene], start: datetime) -> None:
        for number, scene in enumerate(scenes):
            for message in self._messages_of(scene):
                if message["role"] == "assistant":
                    self._call(message, start + number * PAUSE)
                self.messages.append(message)

    def _call(self, reply: Json, now: datetime) -> None:
        request = {"model": script.MODEL, "tools": script.tools(), "messages": list(self.messages)}
        turn = self.engine.prepare(request, user=USER, session=self.session, serve_tools=True, now=now)
        turn.record({"choices": [{"message": reply}]})
        self.reports.append(turn.report)

    def _messages_of(self, scene: script.Scene) -> list[Json]:
        work = []
        if scene.tool:
            arguments = {"cliente": "C-2291", "busca": scene.search}
            call = Call(f"call_{len(self.messages)}", scene.tool, wire.text(arguments))
            work = [CHAT.assistant("", [call]), CHAT.result(call, script.api_reply(scene.data, self.rng))]
        return CHAT.join([CHAT.user(scene.asked), *work, CHAT.assistant(scene.reply)])


__all__ = ["Demo", "play"]
