"""A split as files, with the proof that they hold every line, and what calls would carry with them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from cerne.config import Settings
from cerne.diagnose.split.sorting import Part, Split
from cerne.diagnose.transcript import Transcript
from cerne.dialects import CHAT
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.lang.texts import say
from cerne.speech import sounds_like_a_rule
from cerne.text import tokens
from cerne.text.dates import moment

CORE, REPORT, KNOWLEDGE = "core.txt", "report.txt", "knowledge/"
PREFIX = "prompt/"
"""Of the ids, so that a rule named "returns" does not replace the document of that name."""


@dataclass(frozen=True, slots=True)
class Sizes:
    """In tokens."""

    before: int
    core: int
    listed: int
    """The list of conditions, and the rules that are so short that they are always sent."""

    @property
    def after(self) -> int:
        return self.core + self.listed


def files_of(split: Split) -> dict[str, str]:
    """By path. They are plain text, from which no reader takes comments or markup."""
    parts = {f"{KNOWLEDGE}{part.name}.txt": _file(split, part) for part in split.parts}
    return {CORE: split.core_text + "\n", REPORT: _report(split), **parts}


def places(split: Split) -> list[tuple[str, str, str]]:
    """Each place, its lines and what it is."""
    rows: list[tuple[str, set[int], str]] = [(say("core"), split.core - split.variables, "")]
    rows += [(say("end of the core"), split.variables, "")]
    rows += [(part.name, set(part.lines), part.condition or part.title) for part in split.parts]
    rows += [(say("duplicate"), {n}, say("of line {n}", n=of)) for n, of in sorted(split.duplicates.items())]
    rows += [(say("change note"), {n}, split.lines[n].strip()) for n in sorted(split.notes)]
    rows += [(say("superseded"), {n}, split.lines[n].strip()) for n in sorted(split.superseded)]
    return [(name, split.spans(lines), what) for name, lines, what in rows if lines]


def notices(split: Split) -> list[str]:
    moved = split.spans(n for part in split.parts for n in part.lines if sounds_like_a_rule(split.lines[n]))
    check = say("Check lines {lines}: they say never or always, and are in rules, not in the core.", lines=moved)
    return [*split.notices, *([check] if moved else [])]


def load(engine: Engine, split: Split) -> list[str]:
    """Add the rules and documents to the engine's knowledge. Returns the ids that an earlier split left in force."""
    for path, text in files_of(split).items():
        if path.startswith(KNOWLEDGE) and (errors := engine.knowledge.upload(f"split/{path}", text.encode()).errors):
            raise InputError(errors[0])
    ids = {each.id for each in engine.knowledge.documents() if each.id.startswith(PREFIX) and each.status == "in_force"}
    return sorted(ids.difference(PREFIX + part.name for part in split.parts))


@contextmanager
def _trial(split: Split, settings: Mapping[str, object]) -> Iterator[Engine]:
    with Engine(":memory:", settings={**settings, "case": {"enabled": False}}) as engine:
        load(engine, split)
        yield engine


def proven(split: Split) -> Sizes:
    """Loads the files as `sync` would, and counts each line of the prompt in what was stored."""
    with _trial(split, {"search": {"embedder": "none"}}) as engine:
        stored = [document.text for document in engine.knowledge.documents()]
        book = engine.knowledge.rulebook({}, moment())
    dropped = split.text_of([*split.duplicates, *split.notes, *split.superseded])
    before, after = _counted([split.prompt]), _counted([split.core_text, dropped, *stored])
    if before != after:
        line = next(iter(before - after or after - before))
        raise InputError("This line would be lost or repeated, so the prompt was not split: {line}", line=line[:200])
    listed = f"{book.listed(True).system}\n{book.listed(True).tool}" if book else ""
    return Sizes(*map(tokens.count, (split.prompt, split.core_text, listed)))


def replay(split: Split, transcripts: Iterable[Transcript], settings: Settings) -> Iterator[tuple[str, str, list[str]]]:
    """For each user's message: its conversation, its words, and the rules in view by the end of its turn."""
    with _trial(split, {"search": settings.search, "tools": {"add_to_toolless": True}}) as engine:
        for number, transcript in enumerate(transcripts):
            said = [CHAT.translate(message) for message in transcript.messages if message.role != "system"]
            turns: list[tuple[str, list[str]]] = []
            for end, message in enumerate(said, 1):
                if message.role == "assistant" or (end < len(said) and said[end].role == "tool"):
                    continue
                messages = [{"role": "system", "content": split.core_text}, *CHAT.join(said[:end])]
                request = {"model": transcript.whole.model or "model", "messages": messages}
                report = engine.prepare(request, session=str(number), serve_tools=True, strict=False, side=False).report
                sent = "\n".join(item.sent for item in report.items if item.fate == "added")
                names = [part.name for part in split.parts if f'<cerne-rule name="{PREFIX}{part.name}"' in sent]
                asked = turns.pop()[0] if message.role == "tool" and turns else message.speech
                turns.append((asked, names))
            yield from ((transcript.name, asked, names) for asked, names in turns)


def _counted(texts: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, (line.strip() for text in texts for line in text.split("\n"))))


def _file(split: Split, part: Part) -> str:
    fields = {"condition": part.condition, "title": part.title, "phrasings": list(part.phrasings)}
    given = {"id": PREFIX + part.name} | {name: value for name, value in fields.items() if value}
    when = {"when": {"tool": list(part.tools)}} if part.tools else {}
    matter = yaml.safe_dump(given | when, allow_unicode=True, sort_keys=False, width=1000)
    return f"---\n{matter}---\n{split.text_of(part.lines)}\n"


def _report(split: Split) -> str:
    rows = (f"{name}, lines {lines}" + (f": {what}" if what else "") for name, lines, what in places(split))
    unsettled = (f"Unsettled: lines {split.spans(e.a)} against {split.spans(e.b)}: {e.about}" for e in split.open)
    return "\n".join(["Where each line of the prompt went.", "", *rows, "", *unsettled, *notices(split)]).strip() + "\n"
