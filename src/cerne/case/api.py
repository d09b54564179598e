"""`engine.cases`: one tenant's cases, entry by entry.

A case is named by its `user`. One that has no long-term memory is named by its `session`. Any is named by its `key`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any, get_args

import sqlalchemy as sa

from cerne.background.models import Spent
from cerne.case import corrections, matters, notes
from cerne.case import fields as case_fields
from cerne.case import file as files
from cerne.case.file import CaseFile, Subject, Version
from cerne.case.keeper import Keeper
from cerne.case.matters import Matter
from cerne.case.note import MAX_NAME, MAX_TEXT, Draft, Kind, Note, Status
from cerne.case.results import Briefing, Case, CaseEntry, Promise
from cerne.case.text import words_for
from cerne.case.view import CaseView
from cerne.errors import InputError, NotFoundError
from cerne.lang.wording import wording_for
from cerne.log.episode import LOOKUP, local
from cerne.speech import mask_secrets
from cerne.store.records import restore
from cerne.store.tables import cases
from cerne.store.tables import notes as note_table
from cerne.text import tokens
from cerne.text.blocks import indented
from cerne.text.values import GAP, both_ends

LAST_TURNS = 4
"""A briefing quotes these, and any that the case does not cover."""
BRIEFING_TOKENS, TURN_TOKENS = 1500, 120


class Cases:
    def __init__(self, keeper: Keeper, tenant: str) -> None:
        self._keeper, self._store, self.tenant = keeper, keeper.store, tenant
        self._owned = cases.c.tenant == tenant

    # Reading

    def get(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> Case:
        """Give a case, as text and as entries."""
        return self._case(self._find(user, session, key))

    def all(self, *, limit: int = 100) -> list[Case]:
        return [self._today_of(file, self._stored(file)) for file in self._files(limit=max(limit, 0))]

    def versions(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> list[Case]:
        """List a case's last twenty versions, the oldest first."""
        view = self._keeper.views.of(self._find(user, session, key))
        with view.lock:
            file, known = view.file, notes.in_order(view.notes.values())
        return [self._version(file, version, known) for version in file.state.versions]

    def promises(self, *, due_by: date | None = None) -> list[Promise]:
        """List the open promises to every user, by due date.

        Those with none come last, unless `due_by` is given.
        """
        is_open = (note_table.c.kind == "promise", note_table.c.status == "open", note_table.c.is_current)
        query = sa.select(cases.c.id, cases.c.user_id, cases.c.session, note_table.c.body).join_from(note_table, cases)
        with self._store.read() as connection:
            rows = connection.execute(query.where(self._owned, *is_open).order_by(cases.c.user_id, cases.c.id)).all()
        found = [(row, note) for row in rows if (note := restore(Note, row.body)).holds_on(self._today)]
        found.sort(key=lambda each: each[1].due or date.max)
        last = _day(due_by) or date.max
        return [Promise(*row[:3], CaseEntry.of(note)) for row, note in found if (note.due or date.max) <= last]

    def matters(
        self, query: str = "", *, fields: Mapping[str, str] | None = None, status: Status | None = None
    ) -> list[Matter]:
        """Find every user's matters by words and by fields, the newest first. "*" is any value, and "" none."""
        query, declared = checked_text("query", query, MAX_TEXT, may_be_empty=True), self._keeper.settings.case.fields
        status = status and one_of("status", status, Status)
        found = matters.find(self._store, self._owned, declared, self._today, query, fields or {})
        chosen = (each for each in found if status in (None, each.status))
        return sorted(chosen, key=lambda each: (-each.at.timestamp() if each.at else 0, each.key, each.id))

    def spent(self, *, days: int = 1) -> list[Spent]:
        """What all background model work took in the last UTC days, for each day, purpose and model."""
        return self._keeper.models.spent(self.tenant, days)

    def flush(self, *, user: str | None = None, session: str | None = None, key: str | None = None) -> None:
        """Update the case named, or else every one that has unread turns, and wait. A failure is in its `error`."""
        is_named = user or session or key
        self._keeper.update_now(cases.c.id == self._find(user, session, key).id if is_named else self._owned)

    # Handing off

    def handoff(
        self, *, user: str | None = None, session: str | None = None, key: str | None = None, timeout: float = 30
    ) -> Briefing:
        """Bring the case up to date if the model can, and brief the person who takes over."""
        self._keeper.hand_off(subject := self._find(user, session, key), timeout)
        case = self._case(subject)
        said = _last_messages(self._keeper.views.of(subject), case.language)
        last = f"{words_for(case.language)['last']}:\n{said}" if said else ""
        return Briefing("\n\n".join(filter(None, [case.text, last])), case, not case.unread)

    # Correcting. The model may close a matter or a promise that an operator wrote, but not reword it.

    def add(
        self,
        kind: Kind,
        text: str,
        *,
        about: str = "",
        due: date | None = None,
        until: date | None = None,
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
    ) -> Case:
        """Add an entry, which the model may close but not reword.

        `until` is the last day of an entry that holds only for a time.
        """
        subject, text = self._find(user, session, key, may_be_new=True), checked_text("text", text, MAX_TEXT)
        note = corrections.by_operator(Note(one_of("kind", kind, Kind), text))
        if kind == "detail":  # as `memory.remember` would read it, so that "city: Recife" replaces the old city
            view, declared = self._keeper.views.of(subject), self._keeper.settings.case.attributes
            with view.lock:
                now = local(None, self._keeper.zone)
                note = replace(
                    corrections.stated(text, None, "operator", now, view.current.values(), declared), kind=kind
                )
        about = checked_text("about", about, MAX_NAME, may_be_empty=True)
        corrections.add(self._keeper, subject, replace(note, about=about, due=_day(due), until=_day(until)))
        return self._case(subject)

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        status: Status | None = None,
        due: date | None = None,
        clear_due: bool = False,
        expected: CaseEntry | str | None = None,
        by: str = "operator",
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
    ) -> Case:
        """Reword or close an entry, or set or clear its due date.

        A closed matter or promise stays as a line. Any other entry goes when it is closed.
        With `expected`, the entry or its line or text as it was read, the edit is refused if that has changed since.
        A model can be talked into anything, so `by="model"` cannot touch a rule, or reword a promise.
        """
        changes: dict[str, Any] = {} if status is None else {"status": one_of("status", status, Status)}
        changes |= {"due": _day(due)} if due or clear_due else {}
        if text is None and not changes:
            raise InputError("Give the entry a new text, status or due date.")

        def edit(draft: Draft, old: Note) -> None:
            if expected is not None and not CaseEntry.of(old).is_still(expected):
                raise InputError(corrections.STALE)
            if status == "broken" and old.kind != "promise":
                raise InputError("Only a promise can be broken.")
            wording = {} if text is None else corrections.reworded(old, checked_text("text", text, MAX_TEXT))
            new = corrections.by_operator(old, **changes, **wording)
            if by == "model":
                if old.by == "operator" or old.kind == "rule" or (old.kind == "promise" and text is not None):
                    raise InputError(
                        "Only an operator can change a rule, a promise's wording or what an operator wrote."
                    )
                new = replace(new, by="model", authority=old.authority, is_pinned=False)
            draft.put(new, old)

        return self._change(self._find(user, session, key), id, edit, by)

    def set_fields(
        self,
        id: str,
        *,
        fields: Mapping[str, str],
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
    ) -> Case:
        """Set some of a matter's fields. An empty value clears one. Later turns may change them again."""
        changes = case_fields.checked(case_fields.of_matters(self._keeper.settings.case.fields), fields)

        def change(draft: Draft, old: Note) -> None:
            if old.kind != "matter":
                raise InputError("Only a matter has fields.")
            fresh, merged = Note(old.kind, old.value), case_fields.merged(old.fields, changes)
            if merged != old.fields:
                draft.put(replace(old, id=fresh.id, stored_at=fresh.stored_at, fields=merged), old)

        return self._change(self._find(user, session, key), id, change)

    def move(
        self, id: str, *, to: str, user: str | None = None, session: str | None = None, key: str | None = None
    ) -> Case:
        """File an entry, or a fact by its id, under another person. "" is the user."""
        name = checked_text("to", to, MAX_NAME, may_be_empty=True)

        def move(draft: Draft, old: Note) -> None:
            draft.put(corrections.by_operator(old, about=name, is_speakers=False), old)

        return self._change(self._find(user, session, key), id, move)

    def remove(self, id: str, *, user: str | None = None, session: str | None = None, key: str | None = None) -> Case:
        """Take an entry out. Earlier versions keep it.

        To erase it for good, use `memory.forget`.
        """
        return self._change(self._find(user, session, key), id, lambda draft, old: draft.end(old))

    def _change(self, subject: Subject, id: str, change: Callable[[Draft, Note], object], by: str = "operator") -> Case:
        with corrections.correcting(self._keeper, subject, corrections.of_entry(subject, id), maker=by) as draft:
            change(draft, corrections.current(draft, id))
        return self._case(subject)

    @property
    def _today(self) -> date:
        return local(None, self._keeper.zone).date()

    def _case(self, subject: Subject) -> Case:
        view = self._keeper.views.of(subject)
        with view.lock:
            file, current = view.file, notes.in_order(view.current.values())
        return self._today_of(file, current)

    def _stored(self, file: CaseFile) -> list[Note]:
        with self._store.read() as connection:
            return notes.load(connection, file.subject.id, note_table.c.is_current)

    def _today_of(self, file: CaseFile, current: list[Note]) -> Case:
        today = self._today
        holding = [note for note in current if note.holds_on(today)]
        case = Case.of(file, file.state.version, holding, self._keeper.error_of(file.subject))
        return replace(case, lapsed=tuple(CaseEntry.of(note) for note in current if not note.holds_on(today)))

    def _version(self, file: CaseFile, version: Version, known: list[Note]) -> Case:
        held = [note for note in known if note.added_in <= version.number < (note.ended_in or version.number + 1)]
        return Case.of(file, version, held, self._keeper.error_of(file.subject))

    def _files(self, *which: sa.ColumnElement[bool], limit: int | None = None) -> list[CaseFile]:
        return files.where(self._store, self._owned, *which, limit=limit)

    def _find(self, user: str | None, session: str | None, key: str | None, *, may_be_new: bool = False) -> Subject:
        if key:
            which = cases.c.id == str(key)
        elif user:
            user = Subject.of_user(self._store, self.tenant, user).user
            which = (cases.c.user_id == user) & (cases.c.is_personal | (cases.c.session == session))
        elif session:
            which = cases.c.user_id.is_(None) & (cases.c.session == str(session))
        else:
            raise InputError("Name the case by its user or, if it has none, by its session.")
        found = [file.subject for file in self._files(which)]
        if found:
            return max(found, key=lambda subject: subject.is_personal)
        if may_be_new and user and not key and self._keeper.settings.memory.enabled:
            return Subject.of_user(self._store, self.tenant, user)
        raise NotFoundError("There is no such case. A user has one, and so does a session whose calls have a model.")


def _last_messages(view: CaseView, language: str) -> str:
    with view.lock:
        said = [turn for turn in view.turns if turn.role != LOOKUP and turn.text]
        wanted = [turn for at, turn in enumerate(said) if turn.id not in view.covered or at >= len(said) - LAST_TURNS]
    roles, rows, room = wording_for(language).roles, list[str](), BRIEFING_TOKENS
    for turn in reversed(wanted):
        day, who = f"[{turn.day}] " if turn.when else "", f"{roles[turn.role]} {turn.speaker}".strip()
        rows.append(f"{day}{who}: {indented(both_ends(turn.text, TURN_TOKENS))}")
        if (room := room - tokens.count(rows[-1])) < 0:
            rows[-1] = GAP
            break
    return "\n".join(reversed(rows))


def checked_text(name: str, value: object, limit: int, *, may_be_empty: bool = False) -> str:
    if not isinstance(value, str) or len(value) > limit or not (may_be_empty or value.strip()):
        raise InputError(
            "`{name}` must be a text of {what} to {limit:,} characters.",
            name=name,
            what=int(not may_be_empty),
            limit=limit,
        )
    return mask_secrets(value.strip())


def one_of(name: str, value: Any, kind: Any) -> Any:
    if value not in get_args(kind):
        raise InputError("`{name}` must be one of: {kind}.", name=name, kind=", ".join(get_args(kind)))
    return value


def _day(value: date | None) -> date | None:
    if not isinstance(value, date | None):
        raise InputError("A day must be a date, not {kind}.", kind=type(value).__name__)
    return value and date(value.year, value.month, value.day)
