"""From the model's reply to changes in the case. Only what the cited turns bear out is taken."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, get_args

from cerne.background.llm import MalformedError
from cerne.case import fields
from cerne.case.evidence import Evidence
from cerne.case.note import (
    KEPT_WHEN_CLOSED,
    MAX_NAME,
    MAX_SOURCES,
    MAX_TEXT,
    Draft,
    Kind,
    Note,
    Status,
    is_single,
    labelled,
    same,
)
from cerne.config.sections import FieldSettings
from cerne.lang.reasons import reason
from cerne.log.episode import LOOKUP, TOOL, Episode
from cerne.speech import mask_secrets, own_words
from cerne.text.folding import fold
from cerne.text.redaction import ERASED
from cerne.text.sentences import sentences
from cerne.text.values import clip
from cerne.text.wire import Json

MAX_PROPOSALS = 500
NEIGHBOURS = 2  # an answer means little without its question, or a reply without its lookup
DISTINCTIVE = 3  # a value this long is found again where the model forgot to cite it
COPIED_WORDS = 6
MAX_QUOTE = 1000  # characters


class _Refused(Exception):
    def __init__(self, code: str, values: Sequence[str] = ()) -> None:
        self.cause, self.values = reason(code), values


@dataclass(frozen=True, slots=True)
class Refusal:
    proposal: Json
    cause: str
    """For the report, so it quotes nobody."""
    told: str
    """For the model."""
    cited: Sequence[Episode]
    entry: str = ""
    """The one that it would have changed."""

    def is_mended_by(self, note: Note) -> bool:
        if self.entry:
            return note.entry == self.entry
        return not self.cited or any(turn.id in note.sources for turn in self.cited)


@dataclass
class Revision:
    draft: Draft
    turns: Sequence[Episode]
    read: int
    """The turns up to this number are only context."""
    declared: Mapping[str, FieldSettings] = field(default_factory=dict)
    is_shared: bool = False
    """Whether several named people write under the user's id."""
    accepted: list[Note] = field(default_factory=list)
    """Without those that only echo an entry, which show no reading."""
    refused_fields: int = 0

    def __post_init__(self) -> None:
        self.attributes = {name: each for name, each in self.declared.items() if each.of == "user"}
        # The case as the model saw it was checked before, so a value may move from one entry to another.
        self._known = Evidence([(f"{note.about} {note.text}", None) for note in self.draft.current.values()])

    def apply(self, reply: Any) -> list[Refusal]:
        refusals = []
        for proposal in proposals_in(reply):
            old, cited = self.draft.current.get(str(proposal.get("id"))), self._cited(proposal)
            try:
                self._take(proposal, old, cited)
            except _Refused as error:
                told = f"{error.cause}: {', '.join(error.values)}" if error.values else error.cause
                old = old or self._in_its_slot(proposal)
                refusals.append(Refusal(proposal, error.cause, told, cited, old.entry if old else ""))
                if old and self._could_outdate(old, cited):
                    self.draft.amend(replace(old, is_doubted=True))
        return refusals

    def _take(self, proposal: Json, old: Note | None, cited: list[Episode]) -> None:
        new = self._read(proposal, old)
        if not any(turn.turn > self.read for turn in cited):
            raise _Refused("case_no_source")
        is_reworded = old is None or new.wording != old.wording
        if old and old.is_pinned and is_reworded and old.kind not in ("detail", "rule"):
            raise _Refused("case_operator_stands")
        self._check_speaker(new, cited, is_reworded, is_new=old is None)
        if old and old.is_speakers and not proposal.get("about") and self._is_anothers(old, cited):
            raise _Refused("case_other_speaker", [old.about])
        cited = self._bearing_out(new, cited, old) if is_reworded else cited
        if new.due and new.due != (old and old.due) and not self._evidence(list(self.turns), old).has_day(new.due):
            new = replace(new, due=None)  # the promise itself must not be lost with it
        if old and new.until and not old.until and old.kind in ("detail", "rule"):
            old = None  # the lasting one holds again afterwards
        new = self._with_sources(new, cited, old)
        is_echo = old is not None and new.repeats(old)
        if new.kind == "matter":
            new = replace(new, fields=fields.merged(new.fields, self._fields(proposal.get("fields"), cited, new)))
        if old and is_echo and old.is_pinned:  # a change of fields alone leaves the wording the operator's
            new = replace(new, by=old.by, authority=old.authority, is_pinned=True)
        if old or new.status == "open" or new.kind in KEPT_WHEN_CLOSED:
            new = replace(new, entry=self.draft.put(new, old).entry)
        if not (old and is_echo and old.by != "rules" and not old.is_doubted):
            self.accepted.append(new)

    def _fields(self, given: Any, cited: list[Episode], note: Note) -> dict[str, str]:
        """A value that is refused empties its field, since the old one is in doubt. The matter is not lost with it."""
        lines = [f"{name}: {value}" for name, value in given.items()] if isinstance(given, dict) else given
        known, evidence, changes = fields.of_matters(self.declared), self._evidence(cited, note), {}
        for line in lines if isinstance(lines, list) else []:
            name, _, said = (part.strip() for part in str(line).partition(":"))
            if name not in known:
                self.refused_fields += 1
            elif said.lower() in ("", "none"):
                changes[name] = ""
            else:
                value = fields.normal(known[name], said)
                settled = (*known[name].values, note.fields.get(name))
                is_shown = value is not None and (value in settled or not evidence.lacks(value))
                changes[name] = value if value and is_shown else ""
                self.refused_fields += not is_shown
        return changes

    def _is_anothers(self, old: Note, cited: list[Episode]) -> bool:
        """One speaker's own detail changes by their word, or by that of someone who names them."""
        spoken = [turn for turn in cited if turn.role == "user" and turn.turn > self.read]
        is_by_others = bool(spoken) and all(turn.speaker not in ("", old.about) for turn in spoken)
        return is_by_others and Evidence([(turn.text, None) for turn in spoken]).lacks_name(old.about)

    def _in_its_slot(self, proposal: Json) -> Note | None:
        """A new city outdates the old one, whether or not the model gave its id."""
        slot = fold(str(proposal.get("about") or "")), proposal.get("attribute")
        found = (note for note in self.draft.current.values() if note.kind == "detail" and note.slot == slot)
        return None if proposal.get("until") else next(found, None)

    def _could_outdate(self, old: Note, cited: list[Episode]) -> bool:
        """A tool's output alone must not cast doubt on a rule."""
        return old.kind != "rule" or any(turn.role == "user" for turn in cited)

    def _read(self, proposal: Json, old: Note | None) -> Note:
        """An entry keeps its kind, so that a promise cannot turn into something else."""
        given = {key: value.strip() for key, value in proposal.items() if isinstance(value, str) and value.strip()}
        kind: Any = old.kind if old else given.get("kind")
        status: Any = given.get("status", old.status if old else "open")
        if kind not in get_args(Kind) or status not in get_args(Status) or not (old or "text" in given):
            raise _Refused("case_malformed")
        base = old or Note(kind, "")
        text = mask_secrets(clip(given["text"], MAX_TEXT)) if given.get("text", base.text) != base.text else None
        if text and ERASED in text and ERASED not in base.text and kind in ("detail", "rule"):
            raise _Refused("case_malformed")
        label, value = (base.label, base.value) if text is None else labelled(text) if kind == "detail" else ("", text)
        attribute = self._attribute(given.get("attribute", base.attribute), value) if kind == "detail" else ""
        return Note(
            kind,
            value,
            label=mask_secrets(clip(given.get("subject", base.label), MAX_NAME)) if kind == "rule" else label,
            attribute=attribute,
            about=clip(given.get("about", base.about), MAX_NAME),
            is_single=is_single(attribute, self.attributes) or base.is_single,
            status="withdrawn" if status == "broken" and kind != "promise" else status,
            due=_day(given.get("due"), base.due),
            until=_day(given.get("until"), base.until),
            fields=base.fields,
        )

    def _attribute(self, name: str, value: str) -> str:
        """A value that does not fit its field stays a detail, but not under the name that programs read."""
        name = "_".join(re.findall(r"[a-z0-9]+", fold(name)))[:40] if name not in self.attributes else name
        return "" if name in self.attributes and fields.normal(self.attributes[name], value) is None else name

    def _with_sources(self, note: Note, cited: list[Episode], old: Note | None) -> Note:
        """A detail that changes rests on the new turns alone. A matter carries on from its earlier ones."""
        earlier = old.sources if old and note.kind not in ("detail", "rule") else ()
        sources = tuple(dict.fromkeys([*earlier, *(turn.id for turn in cited)]))[-MAX_SOURCES:]
        spoken = [turn for turn in cited if turn.role == "user"]
        speakers = {turn.speaker for turn in spoken if turn.speaker}
        is_personal = note.kind in ("detail", "rule")
        tellers = [turn for turn in spoken if same(note.value) in same(turn.text)] or spoken
        about = note.about or (tellers[-1].speaker if self.is_shared and tellers and is_personal else "")
        said = (sentence for turn in reversed(spoken) for sentence in sentences(turn.text))
        quote = next((each for each in said if same(note.value) in same(each)), "") if is_personal else ""
        at = max(cited, key=lambda turn: turn.turn).when
        is_speakers = about in speakers or bool(old and old.is_speakers and about == old.about)
        return replace(note, sources=sources, quote=quote[:MAX_QUOTE], at=at, about=about, is_speakers=is_speakers)

    def _check_speaker(self, note: Note, cited: list[Episode], is_reworded: bool, *, is_new: bool) -> None:
        """A tool's output or a pasted text can tell of things, but gives no orders and makes no promises."""
        typed = [_plain(own_words(turn.text)) for turn in cited if turn.role == "user"]
        if note.kind == "rule" and not any(_plain(note.value) in said if is_reworded else said for said in typed):
            raise _Refused("case_not_users_words")
        if note.kind == "promise" and is_new and all(turn.role != "assistant" for turn in cited):
            raise _Refused("case_not_promised")
        if is_reworded and note.kind != "matter" and self._is_copied(note):
            raise _Refused("case_copied")

    def _is_copied(self, note: Note) -> bool:
        """A tool may well give a person's details, such as an address, but not a sentence for the assistant."""
        words = [_plain(word) for word in note.text.replace("-", " ").split() if _plain(word).strip("\0")]
        runs = (words[at : at + COPIED_WORDS] for at in range(len(words) - COPIED_WORDS + 1))
        prose = (" ".join(run) for run in runs if note.kind not in ("detail", "person") or "".join(run).isalpha())
        everything, spoken = self._all_and_spoken
        return any(run in everything and run not in spoken for run in prose)

    def _bearing_out(self, note: Note, cited: list[Episode], old: Note | None) -> list[Episode]:
        """The cited turns, and any other that holds one of the note's values."""
        missing = []
        for value in self._evidence(cited, old).lacks(note.text):
            holders = (turn for turn, alone in reversed(self._each) if not alone.lacks(value))
            if len(value) >= DISTINCTIVE and (holder := next(holders, None)):
                cited = cited if holder in cited else [*cited, holder]
            elif not self._is_known(value, note):
                missing.append(value)
        if missing:
            raise _Refused("case_value_not_shown", missing)
        if note.about != (old.about if old else "") and self._is_stranger(note.about):
            raise _Refused("case_name_not_shown", [note.about])
        return cited

    def _is_known(self, value: str, note: Note) -> bool:
        """A short number is anywhere by chance, so it counts only with the words that follow it."""
        if len(value) >= DISTINCTIVE:
            return not self._known.lacks(value)
        return any(each.has_phrase(value, note.text) for each in (self._known, *(alone for _, alone in self._each)))

    def _is_stranger(self, name: str) -> bool:
        return self._evidence(list(self.turns), None).lacks_name(name) and self._known.lacks_name(name)

    def _cited(self, proposal: Json) -> list[Episode]:
        numbers = proposal.get("turns")
        wanted = set(map(str, numbers if isinstance(numbers, list) else [numbers]))
        return [turn for turn in self.turns if str(turn.turn) in wanted]

    def _evidence(self, cited: list[Episode], old: Note | None) -> Evidence:
        near = {each.turn + step for each in cited for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
        said = [(f"{turn.speaker} {turn.text}", turn.when and turn.day) for turn in self.turns if turn.turn in near]
        return Evidence([*said, (f"{old.text} {old.due or ''}", None)] if old else said)

    @cached_property
    def _each(self) -> list[tuple[Episode, Evidence]]:
        return [(turn, Evidence([(turn.text, None)])) for turn in self.turns]

    @cached_property
    def _all_and_spoken(self) -> tuple[str, str]:
        spoken = map(_spoken, self.turns)
        return "\n".join(_plain(turn.text) for turn in self.turns), "\n".join(map(_plain, spoken))


def proposals_in(reply: Any) -> list[Json]:
    proposals = reply.get("entries") if isinstance(reply, dict) else None
    if not isinstance(proposals, list) or len(proposals) > MAX_PROPOSALS:
        raise MalformedError("The model did not answer with a list of at most {limit} entries.", limit=MAX_PROPOSALS)
    return [each if isinstance(each, dict) else {} for each in proposals]


def _day(given: str | None, old: date | None) -> date | None:
    with suppress(ValueError):
        return None if given == "none" else date.fromisoformat(given or "")
    return old


def _spoken(turn: Episode) -> str:
    """Of a tool's line, the call is the agent's own, and the result is nobody's."""
    if turn.role in (TOOL, LOOKUP):
        call, arrow, _ = turn.text.partition(" → ")
        return call if arrow else ""
    return own_words(turn.text) if turn.role == "user" else turn.text


def _plain(text: str) -> str:
    return " ".join("".join(letter if letter.isalnum() else " " for letter in fold(text)).split()) or "\0"
