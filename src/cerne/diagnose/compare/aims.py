"""Whether a call can still see what it is for: the user's recent requests, and the agent's newest plan."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from cerne import wire
from cerne.diagnose.transcript import Transcript
from cerne.log.messages import Call, Message
from cerne.tooluse.effects import holds_plan
from cerne.tooluse.scripts import strings_in, tools_called

RECENT = 20  # requests
SHORTEST_REQUEST, SHORTEST_STEP, OPENING = 5, 3, 30  # words
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_WORD = re.compile(r"\w+")


class Aims:
    def __init__(self, transcript: Transcript) -> None:
        self._requests: list[tuple[int, str]] = []
        self._plans: list[tuple[int, list[str]]] = []
        self._words: dict[str, str] = {}
        for position, message in enumerate(transcript.messages):
            if message.role == "user" and (opening := _opening(message.speech, SHORTEST_REQUEST)):
                self._requests.append((position, opening))
            self._plans += [(position, _steps(call)) for call in message.calls if holds_plan(call)]

    def requests_in_view(self, position: int, visible: Sequence[Message]) -> list[bool]:
        """For each recent request before `position`, whether its opening words are in view."""
        end = bisect_left(self._requests, position, key=lambda request: request[0])
        distinct = dict.fromkeys(opening for _, opening in self._requests[max(end - RECENT, 0) : end])
        return [self._shows(opening, visible) for opening in distinct]

    def plan_in_view(self, position: int, visible: Sequence[Message]) -> bool | None:
        """Whether every step of the newest plan is in view. None when there is no plan."""
        end = bisect_left(self._plans, position, key=lambda plan: plan[0])
        steps = self._plans[end - 1][1] if end else []
        return all(self._shows(step, visible) for step in steps) if steps else None

    def _shows(self, opening: str, visible: Sequence[Message]) -> bool:
        texts = (text for each in visible for text in (each.text, *(call.arguments for call in each.calls)))
        return any(opening in self._spaced(text) for text in texts)

    def _spaced(self, text: str) -> str:
        if text not in self._words:
            self._words[text] = f" {' '.join(_words(text))} "
        return self._words[text]


def _steps(call: Call) -> list[str]:
    texts = strings_in(call.arguments) if tools_called(call) else _texts(wire.parse(call.arguments))
    lines = (line for text in texts for line in text.splitlines())
    return [opening for line in lines if (opening := _opening(line, SHORTEST_STEP))]


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, (list, dict)):
            pending += value.values() if isinstance(value, dict) else value


def _opening(text: str, fewest: int) -> str:
    words = _words(text)[:OPENING]
    return f" {' '.join(words)} " if len(words) >= fewest else ""


def _words(text: str) -> list[str]:
    """The same whether or not the text is inside JSON."""
    return _WORD.findall(_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text).lower())
