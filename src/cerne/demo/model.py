"""Scripted replies in place of the model that keeps the case. The checks that they pass are the real ones."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from cerne import wire
from cerne.demo.script import Scene
from cerne.dialects import CHAT
from cerne.engine import Engine
from cerne.llm import ChatModel
from cerne.loan import Loan
from cerne.wire import Json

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
