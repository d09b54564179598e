"""Checking the model's sorting. Whatever is unclear stays in the core, and only a person settles a contradiction."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from textwrap import dedent
from typing import Any

from cerne.diagnose.split.source import lines_of
from cerne.errors import InputError
from cerne.knowledge.drafts import MAX_NAME, MAX_PHRASINGS, MAX_RULE
from cerne.lang.texts import say
from cerne.speech import sounds_like_a_rule
from cerne.text.folding import fold
from cerne.text.wire import well_formed

CHOICES = ("a", "b", "both")
NOTES_SHARE = 0.15
"""Of the prompt. A model that calls more than this change notes is not believed."""

_RANGE = re.compile(r"(\d{1,7})(?:\s*[-–]\s*(\d{1,7}))?")
_EXPRESSION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_CONSTANT = re.compile(r"\s*\$(?:vars|env|workflow)\.\w+\s*")


@dataclass(frozen=True, slots=True)
class Part:
    """A rule, or a reference document if it has no condition."""

    name: str
    lines: frozenset[int]
    condition: str
    title: str
    phrasings: tuple[str, ...]
    tools: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Contradiction:
    number: int
    about: str
    a: frozenset[int]
    b: frozenset[int]
    choice: str | None
    """One of `CHOICES`. Until there is one, both passages stay in the core."""


class Split:
    """Where each line of a prompt goes. `choices` settles contradictions, by their numbers."""

    def __init__(self, prompt: str, reply: Mapping[str, Any], choices: Mapping[int, str] | None = None) -> None:
        self.prompt, self.lines, self.notices = prompt, lines_of(prompt), list[str]()
        self.contradictions = self._contradictions(reply, choices or {})
        self.open = [each for each in self.contradictions if each.choice is None]
        parts, notes = self._parts(reply), self._named(reply.get("notes"))
        repeats = [(self._named(e.get("lines")), self._named(e.get("of"))) for e in _objects(reply, "duplicates")]
        labels = self._named(reply.get("variables"))
        claims = [self._named(reply.get("core")) | labels, notes, *(p.lines for p in parts), *(r for r, _ in repeats)]
        counts = Counter(number for claim in claims for number in claim)
        unclear = {number for number in self.lines if counts[number] != 1}
        self._notice(unclear, say("the model put them nowhere, or in two places"))
        # Only the system message is evaluated, so an expression can live nowhere else.
        stays = unclear.union(filter(self._expressions, self.lines), *(each.a | each.b for each in self.open))
        lost = (each.b if each.choice == "a" else each.a for each in self.contradictions if each.choice in ("a", "b"))
        self.superseded = set[int]().union(*lost)
        self.notes = self._checked_notes(notes - stays - self.superseded)
        kept = (replace(part, lines=self._checked_lines(part, stays | self.superseded)) for part in parts)
        self.parts = [part for part in kept if part.lines]
        self.core = set(self.lines).difference(self.superseded, self.notes, *(part.lines for part in self.parts))
        self.duplicates = self._checked_duplicates(repeats, stays)
        self.core -= self.duplicates.keys()
        changing = {n for n in self.core if not all(map(_CONSTANT.fullmatch, self._expressions(n)))}
        self.variables = changing | (labels & self.core) if changing else set()

    def text_of(self, numbers: Iterable[int]) -> str:
        """In the prompt's order, with a blank line wherever they were not neighbours."""
        texts, end = list[str](), None
        for number in sorted(numbers):
            texts += [""] * (end not in (None, number)) + [self.lines[number]]
            end = number + self.lines[number].count("\n") + 1
        return dedent("\n".join(texts))

    def spans(self, numbers: Iterable[int]) -> str:
        """Such as "3-10, 14". Blank lines do not end a span."""
        wanted = set(numbers)
        runs = (list(run) for is_in, run in groupby(self.lines, wanted.__contains__) if is_in)
        return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    @property
    def core_text(self) -> str:
        return "\n\n".join(filter(None, map(self.text_of, (self.core - self.variables, self.variables))))

    def _named(self, given: object) -> frozenset[int]:
        ranges = [(int(first), int(last or first)) for first, last in _RANGE.findall(str(given or ""))]
        return frozenset(number for number in self.lines if any(first <= number <= last for first, last in ranges))

    def _expressions(self, number: int) -> list[str]:
        return _EXPRESSION.findall(self.lines[number]) if "}}" in self.lines[number] else []

    def _notice(self, numbers: Iterable[int], why: str) -> None:
        if spans := self.spans(numbers):
            self.notices.append(say("Lines {lines} stay in the core: {why}.", lines=spans, why=why))

    def _contradictions(self, reply: Mapping[str, Any], choices: Mapping[int, str]) -> list[Contradiction]:
        found: list[Contradiction] = []
        for each in _objects(reply, "contradictions"):
            a, b, about = self._named(each.get("a")), self._named(each.get("b")), _words(each.get("about"))
            if a - b and b - a:
                found.append(Contradiction(len(found) + 1, about, a - b, b - a, choices.get(len(found) + 1)))
            else:
                self.notices.append(
                    say("The model saw a contradiction, but named no two passages: {about}", about=about)
                )
        if any(not 1 <= number <= len(found) or choice not in CHOICES for number, choice in choices.items()):
            raise InputError("There are {n} contradictions, and each takes a, b or both.", n=len(found))
        return found

    def _parts(self, reply: Mapping[str, Any]) -> list[Part]:
        parts: dict[str, Part] = {}
        for kind in ("rules", "documents"):
            for each in _objects(reply, kind):
                condition = _words(each.get("condition")) if kind == "rules" else ""
                if kind == "rules" and not condition:
                    continue
                name = re.sub(r"[^a-z0-9]+", "-", fold(_words(each.get("name"))))[:50].strip("-") or kind[:-1]
                while name in parts:
                    name += f"-{len(parts)}"
                title = "" if condition else _words(each.get("title"))
                tools = _texts(each.get("tools")) if condition else ()
                lines = self._named(each.get("lines"))
                parts[name] = Part(name, lines, condition, title, _texts(each.get("phrasings")), tools)
        return list(parts.values())

    def _checked_lines(self, part: Part, taken: set[int]) -> frozenset[int]:
        """A document is not read as an order, so a "never" cannot go into one."""
        lines = part.lines - taken
        if part.condition and len(self.text_of(lines)) > MAX_RULE:
            self._notice(lines, say("they are too long for one rule"))
            return frozenset()
        orders = set() if part.condition else {n for n in lines if sounds_like_a_rule(self.lines[n])}
        self._notice(orders, say("they read like orders"))
        return lines - orders

    def _checked_notes(self, notes: frozenset[int]) -> set[int]:
        is_little = len(self.text_of(notes)) <= NOTES_SHARE * len(self.prompt)
        kept = {number for number in notes if is_little and not sounds_like_a_rule(self.lines[number])}
        self._notice(notes - kept, say("they may be more than change notes"))
        return kept

    def _checked_duplicates(
        self, repeats: list[tuple[frozenset[int], frozenset[int]]], stays: set[int]
    ) -> dict[int, int]:
        """For each, the line that it repeats. That line is in the core, or was itself superseded."""
        found: dict[int, int] = {}
        claimed = set[int]().union(*(lines for lines, _ in repeats)) - stays - self.superseded
        for lines, originals in repeats:
            for number in lines & claimed:
                kept = (n for n in sorted(originals - claimed) if n in self.core or n in self.superseded)
                if original := next((n for n in kept if _repeats(self.lines[number], self.lines[n])), None):
                    found[number] = original
        self._notice(claimed - found.keys(), say("they do not just repeat a line of the core"))
        return found


def _repeats(line: str, original: str) -> bool:
    """Word for word, whatever the marks and numbering. One small word can turn a sentence round."""
    said, known = (re.findall(r"\w+", fold(re.sub(r"^\W*\d+[.)] ", "", each))) for each in (line, original))
    return said == known


def _objects(reply: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    return [each for each in found if isinstance(each, dict)] if isinstance(found := reply.get(key), list) else []


def _words(value: object) -> str:
    return " ".join(well_formed(value).split())[:MAX_NAME] if isinstance(value, str) else ""


def _texts(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_words, value[:MAX_PHRASINGS]))) if isinstance(value, list) else ()
