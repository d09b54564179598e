"""One update: one model call outside any transaction, and then the case and memory's facts in one commit."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sqlalchemy as sa

from cerne.background import MAX_TENANTS, BackgroundModel, PausedError
from cerne.case import facts, rows
from cerne.case.prefix import ASIDE, SentPrefix
from cerne.case.prompt import instructions, prompt_for
from cerne.case.queue import CaseQueue
from cerne.case.revise import Revision, proposals_in
from cerne.case.rows import CaseRow
from cerne.case.state import OUTSIDE, CaseTurn
from cerne.errors import UpstreamError
from cerne.lru import Lru
from cerne.memory import MemoryService
from cerne.memory.jobs import Stage
from cerne.memory.owners import OvertakenError
from cerne.speech import Claim

PURPOSE = "case"
KEPT_TURNS = 4
"""Turns that stay after they were read, since the next answer may be to one of them."""
MAX_DOUBTED, MAX_CONVERSATIONS = 60, 100

logger = logging.getLogger("cerne")


@dataclass(frozen=True, slots=True)
class Updater:
    queue: CaseQueue
    memory: MemoryService
    max_tokens: int
    wayward: Lru[tuple[str, str], bool] = field(default_factory=lambda: Lru(MAX_TENANTS))
    """Each tenant's models that went on with the conversation when asked after it. That is paid for only once."""

    def run(self, taken: CaseRow, model: BackgroundModel, prefix: SentPrefix | None = None) -> None:
        """Raises OvertakenError if the case was corrected or erased meanwhile."""
        store, subject, read = self.queue.store, taken.subject, taken.progress.read
        end = taken.progress.ends[0]
        held = rows.turns_of(store, subject.id)
        turns, known = [turn for turn in held if turn.number <= end], facts.Known()
        if subject.owner:
            unread = {turn.id for turn in held if turn.number > read}
            known = facts.Known.before(subject.owner, unread, self.memory.attributes)
        write = partial(prompt_for, taken.case, known.shown() if subject.owner else {}, read=read)
        system = instructions(with_facts=bool(subject.owner))
        reply = self._after(prefix, model, system, write, turns) if prefix else None
        reply = reply or model.ask(system, write(turns), purpose=PURPOSE).json()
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

    def _after(
        self,
        prefix: SentPrefix,
        model: BackgroundModel,
        system: str,
        write: Callable[[Sequence[CaseTurn]], str],
        turns: Sequence[CaseTurn],
    ) -> Any:
        """The reply to an update that follows the prefix. None if that is no cheaper, or gave no update."""
        question, whose = "\n\n".join([ASIDE, system, write(prefix.mentions(turns))]), (model.tenant, model.name)
        if self.wayward.get(whose) or not prefix.is_cheaper(f"{system}\n{write(turns)}", question):
            return None
        try:
            reply = model.send(prefix.followed_by(question, model.chat.body("", "")), purpose=PURPOSE).json()
            proposals_in(reply)
        except PausedError:
            raise
        except UpstreamError as error:
            logger.warning(
                "The case's updates will be asked alone, since one after the cached prefix failed: %s", error
            )
            self.wayward.put(whose, True)
            return None
        return reply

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
