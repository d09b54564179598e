"""One tenant's cases: the public face of this package.

A case is named by its `user`. One that has no long-term memory is named by its `session`. Any is named by its `key`.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any, get_args

from cerne.background import Spent
from cerne.case import rows
from cerne.case.keeper import ADDED_BATCH_TOKENS, Keeper
from cerne.case.results import Briefing, Case, Promise
from cerne.case.revise import is_worth_keeping
from cerne.case.rows import CaseRow, Subject
from cerne.case.state import MAX_NAME, MAX_TEXT, Author, CaseEntry, CaseVersion, Kind, Status
from cerne.case.text import dialogue, size_of, words_for
from cerne.case.turns import turn_of
from cerne.clock import moment
from cerne.errors import InputError, NotFoundError
from cerne.log.messages import Message
from cerne.memory import Memory, manual
from cerne.memory.episodes import MAX_CHARACTERS, local
from cerne.memory.owners import Owner
from cerne.speech import Claim, mask_secrets
from cerne.store.tables.base import within
from cerne.store.tables.cases import cases

OPERATOR = "operator"
BRIEFING_TOKENS = 1500  # for the messages that follow the case


class Cases:
    def __init__(self, keeper: Keeper, tenant: str) -> None:
        self._keeper, self._store, self.tenant = keeper, keeper.store, tenant
        self._owned = within(cases.c.tenant, tenant)

    # Reading

    def get(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> Case:
        return Case.of(self._find(user, session, key))

    def all(self, *, limit: int = 100) -> list[Case]:
        return [Case.of(row) for row in rows.where(self._store, self._owned, limit=max(limit, 0))]

    def versions(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> list[Case]:
        """The last twenty, the oldest first."""
        row = self._find(user, session, key)
        return [Case.of(row, version) for version in rows.versions_of(self._store, row.subject.id)]

    def promises(self, *, due_by: date | None = None) -> list[Promise]:
        """The open promises to every user, by due date. Those with none come last, unless `due_by` is given."""
        found = [
            Promise(row.subject.id, row.subject.user, row.subject.session, entry)
            for row in rows.where(self._store, self._owned, cases.c.promises > 0)
            for entry in row.case.entries
            if (entry.kind, entry.status) == ("promise", "open")
            and (entry.due or date.max) <= (_day(due_by) or date.max)
        ]
        return sorted(found, key=lambda promise: promise.entry.due or date.max)

    def spent(self, *, days: int = 1) -> list[Spent]:
        """What all background model work took in the last UTC days, for each day, purpose and model."""
        return self._keeper.models.spent(self.tenant, days)

    def flush(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> None:
        """Update the case named, or else every one that has unread turns, and wait. A failure is in its `error`."""
        is_named = user or session or key
        self._keeper.catch_up(cases.c.id == self._find(user, session, key).subject.id if is_named else self._owned)

    # Handing off

    def handoff(
        self,
        *,
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
        timeout: float = 30,
    ) -> Briefing:
        """Bring the case up to date if the model can, and brief the person who takes over."""
        subject = self._find(user, session, key).subject
        self._keeper.catch_up(cases.c.id == subject.id, deadline=time.monotonic() + timeout, in_background=True)
        case = self.get(user=user, session=session, key=key)
        said = dialogue(rows.turns_of(self._store, subject.id), case.language, BRIEFING_TOKENS)
        last = f"{words_for(case.language)['last']}:\n{said}" if said else ""
        return Briefing("\n\n".join(filter(None, [case.text, last])), case, not case.unread)

    def add_reply(
        self,
        text: str,
        *,
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
        speaker: str = "",
    ) -> None:
        """What a person said to the user, on the agent's side. It counts as the agent's own words would."""
        subject = self._find(user, session, key).subject
        text, speaker = _text("text", text, MAX_CHARACTERS), _text("speaker", speaker, MAX_NAME, may_be_empty=True)
        if subject.owner:
            message = {"role": "assistant", "content": text} | ({"name": speaker} if speaker else {})
            Memory(self._keeper.memory, subject.tenant).add([message], user=subject.owner.user, session=session)
            return
        now = local(None, self._keeper.memory.zone)
        turn = turn_of(secrets.token_hex(8), Message("assistant", text, name=speaker), now, ())
        with self._store.write() as connection:
            row = self._held(subject)
            row.progress.edition += 1
            self._keeper.queue.add(connection, row, [(turn, 0)] if turn else [], ADDED_BATCH_TOKENS)

    # Correcting. The model may close what an operator wrote, but not reword it.

    def add(
        self,
        kind: Kind,
        text: str,
        *,
        about: str = "",
        due: date | None = None,
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
    ) -> Case:
        about = _text("about", about, MAX_NAME, may_be_empty=True)
        entry = CaseEntry("", _one_of("kind", kind, Kind), _text("text", text, MAX_TEXT), about, due=_day(due))
        return self._change(self._find(user, session, key).subject, lambda case: _with(case, entry))

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        status: Status | None = None,
        due: date | None = None,
        by: Author = "operator",
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
    ) -> Case:
        """A closed matter or promise stays as a line. Any other entry goes when it is closed.

        A model can be talked into anything, so `by="model"` cannot touch a rule, or reword a promise.
        """
        changes: dict[str, Any] = {} if text is None else {"text": _text("text", text, MAX_TEXT)}
        changes |= {} if status is None else {"status": _one_of("status", status, Status)}
        changes |= {} if due is None else {"due": _day(due)}
        if not changes:
            raise InputError("Give the entry a new text, status or due date.")

        def edited(case: CaseVersion) -> CaseVersion:
            entry = _entry(case, id)
            is_guarded = entry.by == OPERATOR or entry.kind == "rule" or (entry.kind == "promise" and text is not None)
            if is_guarded and _one_of("by", by, Author) == "model":
                raise InputError("Only an operator can change a rule, a promise's wording or what an operator wrote.")
            return _with(case, replace(entry, **changes), by)

        return self._change(self._find(user, session, key).subject, edited, by)

    def move(
        self, id: str, *, to: str, user: str | None = None, session: str | None = None, key: str | None = None
    ) -> Case:
        """File an entry, or one of memory's facts about the user, under another person. "" is the user."""
        row, name = self._find(user, session, key), _text("to", to, MAX_NAME, may_be_empty=True)
        owner = row.subject.owner
        facts = Memory(self._keeper.memory, owner.tenant).facts(user=owner.user) if owner and name else []
        fact = next((each for each in facts if each.id == id), None)
        if not (fact and owner):
            return self._change(row.subject, lambda case: _with(case, replace(_entry(case, id), about=name)))
        with self._store.write():
            ended = Claim("retraction", fact.attribute, fact.value, "", "", single=False)
            manual.write(owner, None, [ended], "operator", max(moment(), fact.confirmed_at), fact.speaker)
            entry = CaseEntry("", "detail", fact.text, name, sources=fact.sources)
            return self._change(row.subject, lambda case: _with(case, entry))

    def remove(self, id: str, *, user: str | None = None, session: str | None = None, key: str | None = None) -> Case:
        """Earlier versions keep it. To erase it for good, use `memory.forget_text`."""

        def without(case: CaseVersion) -> CaseVersion:
            gone = _entry(case, id)
            return replace(case, entries=tuple(entry for entry in case.entries if entry is not gone))

        return self._change(self._find(user, session, key).subject, without)

    def _change(self, subject: Subject, change: Callable[[CaseVersion], CaseVersion], by: str = OPERATOR) -> Case:
        with self._store.write() as connection:
            row = self._held(subject)
            case, limit = change(row.case), self._keeper.settings.case.max_tokens
            if _binding(case) > max(limit, _binding(row.case)):
                raise InputError(f"The case is full: it may take {limit:,} tokens (case.max_tokens). Close something.")
            rows.add_version(connection, row, replace(case, notices=()), by)
            rows.overtake(row)
            rows.save(connection, row)
        return Case.of(row)

    def _held(self, subject: Subject) -> CaseRow:
        if row := rows.hold(self._store, subject):
            return row
        raise NotFoundError("This case has just been erased.")

    def _find(self, user: str | None, session: str | None, key: str | None) -> CaseRow:
        """The tenant's own or, failing that, the only one in its compartments."""
        if key:
            which = [cases.c.id == str(key)]
        elif user:
            user = Owner.of(self._store, self.tenant, user).user
            which = [cases.c.user_id == user, cases.c.session.is_(None) | (cases.c.session == session)]
        elif session:
            which = [cases.c.user_id.is_(None), cases.c.session == str(session)]
        else:
            raise InputError("Name the case by its user or, if it has none, by its session.")
        found = rows.where(self._store, self._owned, *which)
        found = [row for row in found if row.subject.tenant == self.tenant] or found
        if len({row.subject.tenant for row in found}) > 1:
            names = ", ".join(sorted({row.subject.tenant for row in found}))
            raise InputError(f"Several compartments have such a case. Use one of them as the tenant: {names}.")
        if not found:
            raise NotFoundError("There is no such case. One is kept only for calls that ask for it, as `--case` does.")
        return max(found, key=lambda row: row.subject.owner is not None)


def _with(case: CaseVersion, entry: CaseEntry, by: Author = "operator") -> CaseVersion:
    last_id = case.last_id + (not entry.id)
    entry = replace(entry, id=entry.id or f"e{last_id}", by=by, at=entry.at or moment(), is_doubted=False)
    entries = {each.id: each for each in (*case.entries, entry)}
    return replace(case, entries=tuple(filter(is_worth_keeping, entries.values())), last_id=last_id)


def _entry(case: CaseVersion, id: str) -> CaseEntry:
    if entry := next((each for each in case.entries if each.id == id), None):
        return entry
    raise NotFoundError(f"This case has no entry {str(id)[:40]!r}.")


def _binding(case: CaseVersion) -> int:
    return sum(size_of(entry) for entry in case.entries if entry.binds)


def _text(name: str, value: object, limit: int, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str) or len(value) > limit or not (may_be_empty or value.strip()):
        raise InputError(f"`{name}` must be a text of {int(not may_be_empty)} to {limit:,} characters.")
    return mask_secrets(value.strip())


def _one_of(name: str, value: Any, kind: Any) -> Any:
    if value not in get_args(kind):
        raise InputError(f"`{name}` must be one of: {', '.join(get_args(kind))}.")
    return value


def _day(value: date | None) -> date | None:
    if not isinstance(value, date | None):
        raise InputError(f"A due date must be a date, not {type(value).__name__}.")
    return value and date(value.year, value.month, value.day)
