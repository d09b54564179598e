"""One update: one model call outside any transaction, and then the case and memory's facts in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from cerne.background import BackgroundModel
from cerne.case import facts, rows
from cerne.case.prompt import instructions, prompt_for
from cerne.case.queue import CaseQueue
from cerne.case.revise import Revision
from cerne.case.rows import CaseRow
from cerne.case.state import OUTSIDE, CaseTurn
from cerne.memory import MemoryService
from cerne.memory.jobs import Stage
from cerne.memory.owners import OvertakenError
from cerne.speech import Claim

PURPOSE = "case"
KEPT_TURNS = 4
"""Turns that stay after they were read, since the next answer may be to one of them."""
MAX_DOUBTED, MAX_CONVERSATIONS = 60, 100


@dataclass(frozen=True, slots=True)
class Updater:
    queue: CaseQueue
    memory: MemoryService
    max_tokens: int

    def run(self, taken: CaseRow, model: BackgroundModel) -> None:
        """Raises OvertakenError if the case was corrected or erased meanwhile."""
        store, subject, read = self.queue.store, taken.subject, taken.progress.read
        end = taken.progress.ends[0]
        held = rows.turns_of(store, subject.id)
        turns, known = [turn for turn in held if turn.number <= end], facts.Known()
        if subject.owner:
            unread = {turn.id for turn in held if turn.number > read}
            known = facts.Known.before(subject.owner, unread, self.memory.attributes)
        prompt = prompt_for(taken.case, known.shown() if subject.owner else {}, turns, read)
        reply = model.ask(instructions(with_facts=bool(subject.owner)), prompt, purpose=PURPOSE).json()
        revision = Revision(taken.case, turns, read)
        case = revision.apply(reply, self.max_tokens)
        claims = facts.claims_of(reply["facts"], turns, read, known) if isinstance(reply.get("facts"), list) else {}
        with store.write() as connection:
            if subject.owner:
                subject.owner.advance(connection, 0)
            row = rows.hold(store, subject)
            if row is None or (row.generation, row.lease) != (taken.generation, taken.lease):
                raise OvertakenError
            self._remember(connection, row, claims, turns)
            rows.add_version(connection, row, case, model.name)
            _mark_read(row, turns, end, revision.doubted)
            rows.drop_turns(connection, subject.id, end - KEPT_TURNS)
            self.queue.schedule(row)
            rows.save(connection, row)

    def _remember(
        self, connection: sa.Connection, row: CaseRow, claims: dict[str, list[Claim]], turns: Sequence[CaseTurn]
    ) -> None:
        if (owner := row.subject.owner) and claims:
            whole = {turn.id for turn in turns if turn.is_whole and turn.id in claims}
            version = facts.write(connection, owner, claims, whole, self.memory.attributes)
            if version and self.memory.embeds:
                self.memory.queue.add(connection, owner, Stage.EMBED, [(version, version)])


def _mark_read(row: CaseRow, turns: Sequence[CaseTurn], end: int, doubted: list[str]) -> None:
    progress = row.progress
    for turn in turns:
        if turn.conversation != OUTSIDE:
            progress.read_to.pop(turn.conversation, None)
            progress.read_to[turn.conversation] = (turn.position, turn.id)
    progress.read_to = dict(list(progress.read_to.items())[-MAX_CONVERSATIONS:])
    progress.read, progress.ends = end, progress.ends[1:]
    progress.doubted = list(dict.fromkeys([*progress.doubted, *doubted]))[-MAX_DOUBTED:]
    row.attempts, row.error = 0, None
