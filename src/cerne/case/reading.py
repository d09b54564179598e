"""Having the model read turns, and deciding which of them its notes can stand in for."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cerne.background.llm import RefusedError
from cerne.background.models import BackgroundModel
from cerne.case.evidence import Evidence
from cerne.case.note import Draft, Note
from cerne.case.prompt import SCHEMA, instructions, prompt_for, second_try
from cerne.case.revise import NEIGHBOURS, Refusal, Revision
from cerne.case.turns import as_read, episodes_of
from cerne.config.sections import FieldSettings
from cerne.errors import InputError, UpstreamError
from cerne.lang.reasons import reason
from cerne.log.episode import Episode
from cerne.log.messages import Message
from cerne.text import tokens
from cerne.text.values import exact_values, is_code
from cerne.tools.use.reads import Rules
from cerne.tools.use.records import with_calls

MAX_BATCH_TOKENS = 12_000
TURN_OVERHEAD = 5  # tokens
CONTEXT_TURNS = 4
"""Turns that were read before and are shown again, since the first new one may be an answer to them."""

logger = logging.getLogger("cerne")


def size_of(turn: Episode) -> int:
    return tokens.count(as_read(turn)) + TURN_OVERHEAD


def first_batch(turns: Sequence[Episode]) -> Sequence[Episode]:
    size = 0
    for count, turn in enumerate(turns):
        if (size := size + size_of(turn)) > MAX_BATCH_TOKENS and count:
            return turns[:count]
    return turns


@dataclass
class Reading:
    """It changes the draft. The boundary of what is in view moves only by `covered`."""

    model: BackgroundModel
    draft: Draft
    declared: Mapping[str, FieldSettings] = field(default_factory=dict)
    is_shared: bool = False
    purpose: str = "case"
    covered: set[int] = field(default_factory=set)
    """By number. Any other turn stays quoted."""
    skipped: int = 0
    _refused_fields: int = 0
    _causes: Counter[str] = field(default_factory=Counter)

    @property
    def notices(self) -> list[str]:
        refused: list[str] = [reason("case_rejected", n=count, cause=cause) for cause, count in self._causes.items()]
        refused += [reason("case_fields_refused", n=self._refused_fields)] * bool(self._refused_fields)
        return refused + [reason("case_skipped", n=self.skipped)] * bool(self.skipped)

    def read(self, before: Sequence[Episode], new: Sequence[Episode]) -> None:
        """A batch that the provider refuses is split, down to the turn that is at fault, which is skipped."""
        try:
            self._read(before, new)
        except RefusedError:
            if before:  # the fault may be in these
                self.read((), new)
            elif len(new) > 1:
                self.read((), new[: len(new) // 2])
                self.read((), new[len(new) // 2 :])
            else:
                self.skipped += 1

    def _read(self, before: Sequence[Episode], new: Sequence[Episode]) -> None:
        revision = Revision(self.draft, [*before, *new], new[0].turn - 1, self.declared, self.is_shared)
        refusals = revision.apply(self._ask(prompt_for(self._shown(new), before, new), ""))
        refusals = self._try_again(revision, refusals, new) if refusals else []
        self._causes.update(refusal.cause for refusal in refusals)
        self._refused_fields += revision.refused_fields
        if revision.accepted and all(refusal.cited for refusal in refusals):
            quoted = {turn.turn for refusal in refusals for turn in refusal.cited} | self._overlooked(revision, new)
            covered = [turn for turn in new if turn.turn not in quoted]
            self.covered.update(turn.turn for turn in covered)
            self._retire_guesses({turn.id for turn in covered})

    def _try_again(self, revision: Revision, refusals: list[Refusal], new: Sequence[Episode]) -> list[Refusal]:
        """Once, with the causes. Returns what is still refused, or was not given again."""
        near = {t.turn + step for each in refusals for t in each.cited for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
        shown = [turn for turn in new if turn.turn in near] if all(each.cited for each in refusals) else new
        told, count = second_try([(each.proposal, each.told) for each in refusals]), len(revision.accepted)
        try:
            again = revision.apply(self._ask(prompt_for(self._shown(new), (), shown or new), told))
        except UpstreamError as error:
            logger.warning("The model's refused entries stay doubtful, since asking again failed. %s", error)
            return refusals
        first, second = revision.accepted[:count], revision.accepted[count:]
        mended = [note for note in second if not any(map(note.repeats, first))]
        return [*again, *_not_given_again(refusals, again, mended)]

    def _ask(self, prompt: str, more: str) -> object:
        prompt = f"{prompt}\n{more}" if more else prompt
        return self.model.ask(instructions(self.declared), prompt, purpose=self.purpose, schema=SCHEMA).json()

    def _shown(self, new: Sequence[Episode]) -> list[Note]:
        """Not what has lapsed, nor what patterns once guessed from these very turns: the model reads them afresh."""
        ids, day = {turn.id for turn in new}, new[0].day
        notes = (note for note in self.draft.current.values() if note.holds_on(day))
        return [note for note in notes if note.by != "rules" or not ids.issuperset(note.sources)]

    def _overlooked(self, revision: Revision, new: Sequence[Episode]) -> set[int]:
        """The user's turns with a code that no note holds, in a stretch that no note cites. A lazy model skips some."""
        sources = {id for note in revision.accepted for id in note.sources}
        near = {t.turn + step for t in new if t.id in sources for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
        noted = Evidence([(note.text, None) for note in revision.accepted])
        uncited = (turn for turn in new if turn.role == "user" and turn.turn not in near)
        return {turn.turn for turn in uncited if noted.lacks(" ".join(filter(_is_code, exact_values(as_read(turn)))))}

    def _retire_guesses(self, ids: set[str]) -> None:
        for note in list(self.draft.current.values()):
            if note.by == "rules" and note.sources and note.sources[-1] in ids:
                self.draft.end(note, note.at)


def _is_code(value: str) -> bool:
    return "@" in value or is_code(value, short_numbers=True)


def _not_given_again(refusals: Sequence[Refusal], again: Sequence[Refusal], mended: list[Note]) -> Iterator[Refusal]:
    """A note mends one refusal at most, since one turn can change several things."""
    for refusal in sorted(refusals, key=lambda each: not each.entry):
        if note := next(filter(refusal.is_mended_by, mended), None):
            mended.remove(note)
        elif not any(each.cited == refusal.cited for each in again):
            yield refusal


MAX_TOKENS = 10 * MAX_BATCH_TOKENS


def read_once(model: BackgroundModel, messages: Sequence[Message], rules: Rules) -> tuple[Reading, set[int]]:
    """With the positions of the messages that its notes do not stand in for."""
    told = [(str(at), said, None) for at, said in enumerate(with_calls(messages, rules))]
    turns = [replace(turn, turn=number) for number, turn in enumerate(episodes_of(told, None), 1)]
    if sum(map(size_of, turns)) > MAX_TOKENS:
        raise InputError("A model's digest takes at most about {limit:,} tokens of dialogue.", limit=MAX_TOKENS)
    reading, done = Reading(model, Draft((), 1, 0), purpose="digest"), 0
    while batch := first_batch(turns[done:]):
        reading.read(turns[max(0, done - CONTEXT_TURNS) : done], batch)
        done += len(batch)
    return reading, {int(turn.id) for turn in turns if turn.turn not in reading.covered}
