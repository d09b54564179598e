"""`engine.memory`: a user's case as facts and turns, and the operator's view of all of them."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cerne.case import corrections, export, marks, overview, turns
from cerne.case import file as files
from cerne.case.erasure import Eraser
from cerne.case.file import Subject
from cerne.case.keeper import Keeper
from cerne.case.note import Authority, Note
from cerne.case.recall.lines import Line, Style
from cerne.case.recall.search import Search, Seen
from cerne.case.results import AuditRecord, Counts, Erasure, Fact, FailingJob, Recall, Recalled, Stats
from cerne.case.retention import Retention
from cerne.case.view import CaseView
from cerne.dialects import read_messages
from cerne.errors import InputError, NotFoundError
from cerne.log.episode import LOOKUP, TOOL, Episode, local
from cerne.log.messages import Message
from cerne.store.tables import audit, cases, entries, jobs
from cerne.text import wire
from cerne.text.dates import from_seconds
from cerne.text.language import language_of
from cerne.tools.use.records import with_calls

UPKEEP_SECONDS = 60.0


class Memory:
    def __init__(self, keeper: Keeper, eraser: Eraser, retention: Retention, tenant: str) -> None:
        self._keeper, self._eraser, self._retention = keeper, eraser, retention
        self._store, self._settings, self.tenant = keeper.store, keeper.settings, tenant
        self._own_jobs = jobs.c.tenant == tenant

    # Writing

    def add(self, messages: Sequence[Any], *, user: str, session: str | None = None, at: datetime | None = None) -> int:
        """Store new messages, in any dialect, and return how many were speech. With `at`, a repeat adds nothing."""
        subject, when, session = self._subject(user), local(at, self._keeper.zone), str(session or "")
        call, read = (
            (subject.id, session, str(when.timestamp()) if at else secrets.token_hex(8)),
            read_messages(messages),
        )
        ids = (self._store.keyed_hash(*call, str(n), message.role, message.text)[:16] for n, message in enumerate(read))
        told = [(id, said, when) for id, said in zip(ids, with_calls(read, self._settings.context.prune), strict=True)]
        with self._store.write() as connection:
            said = turns.episodes_of(told, session, self._last_said(connection, subject, session))
            new = self._keeper.add(
                subject, marks.unless_erased(self._store, subject, [t for t in said if t.role != LOOKUP])
            )
        self._retention.run_soon()
        return sum(turn.role != TOOL for turn in new)

    def flush(self, *, timeout: float | None = None) -> bool:
        """Do and await the background work that is due. False if time ran out. Failed jobs show in `stats`."""

        def has_added_turns(file: files.CaseFile) -> bool:  # a conversation under way keeps its own pace
            return file.state.last_added > file.state.read

        is_read = self._keeper.update_now(self._whose(), wanted=has_added_turns, timeout=timeout)
        return is_read and self._keeper.worker.drain(["embed"], self._own_jobs, timeout=timeout)

    def remember(
        self,
        text: str,
        *,
        user: str,
        attribute: str | None = None,
        authority: Authority = "operator",
        at: datetime | None = None,
    ) -> list[Fact]:
        """Store a fact or an standing instruction at once. An operator's outranks what the user says.

        With `attribute`, the text is its value; with "rule", an instruction.
        What is only "inferred" replaces nothing that a person said, and is never an order.
        """
        subject, when, text = self._subject(user), local(at, self._keeper.zone), corrections.checked(text)
        view = self._keeper.views.of(subject)
        with view.lock:
            note = corrections.stated(
                text, attribute, authority, when, view.current.values(), self._settings.case.attributes
            )
        return [Fact.of(corrections.add(self._keeper, subject, note))]

    def edit(self, id: str, text: str, *, user: str, at: datetime | None = None, expected: str | None = None) -> Fact:
        """Replace a fact with the operator's version, which is pinned. The old one stays in the history.

        It is refused unless the fact is still current and, if `expected` is given, has that text.
        """
        subject, text = self._subject(user), corrections.checked(text)
        with corrections.correcting(self._keeper, subject, corrections.of_entry(subject, id)) as draft:
            old = corrections.current(draft, id)
            if expected not in (None, old.text):
                raise InputError(corrections.STALE)
            new = corrections.by_operator(old, **corrections.reworded(old, text))
            return Fact.of(draft.put(replace(new, at=local(at, self._keeper.zone)) if at else new, old))

    def release(self, id: str, *, user: str) -> None:
        """Let the user change a pinned fact. What they said against it meanwhile now counts."""
        subject = self._subject(user)
        with corrections.correcting(self._keeper, subject, corrections.of_entry(subject, id)) as draft:
            if not (note := corrections.current(draft, id)).is_pinned:
                raise InputError("Nothing was released: this fact is not pinned. Look at what holds now.")
            corrections.release(draft, note)

    def withdraw(self, id: str, *, user: str) -> Fact:
        """End a fact that is wrong. Nothing is erased: it stays in the history, and what was said stays as it was."""
        subject = self._subject(user)
        with corrections.correcting(self._keeper, subject, corrections.of_entry(subject, id)) as draft:
            return Fact.of(draft.end(corrections.current(draft, id)))

    # Reading

    def recall(self, query: str, *, user: str, budget: int = 1000, now: datetime | None = None) -> Recall:
        """Give what is remembered that is relevant to the query, within the budget. Often there is nothing.

        `now` anchors "last week", and never filters.
        """
        if not isinstance(budget, int) or budget < 0:
            raise InputError("The budget is a number of tokens, zero or more.")
        view = self._keeper.views.of(subject := self._subject(user))
        with view.lock:
            if (search := self._search(view, query, now)) is None:
                return Recall()
            chosen = search.choose(self._settings.memory.threshold, budget)
        files.add_to_audit(self._store, subject, "recall", "recall", [line.item.id for line in chosen.lines])
        return Recall(chosen.text, tuple(map(_recalled, chosen.lines)), chosen.tokens, tuple(search.notices))

    def relevance(self, query: str, *, user: str, now: datetime | None = None) -> float:
        """The best item's relevance, from 0 to 1: what `memory.threshold` is compared with."""
        view = self._keeper.views.of(self._subject(user))
        with view.lock:
            search = self._search(view, query, now)
        return search.relevance if search else 0.0

    def facts(self, *, user: str, as_of: datetime | None = None) -> list[Fact]:
        """The facts and standing instructions that hold now, or that held at `as_of`. The oldest first."""
        if as_of is None:
            return [fact for fact in self.history(user=user) if fact.status == "current"]
        then = local(as_of, self._keeper.zone)
        held = (fact for fact in self.history(user=user) if fact.valid_from <= then and fact.status != "overruled")
        return [fact for fact in held if fact.valid_until is None or then < fact.valid_until]

    def history(self, *, user: str, attribute: str | None = None) -> list[Fact]:
        """Every version, the oldest first."""
        view = self._keeper.views.of(self._subject(user))
        with view.lock:
            found = export.facts_in(view.notes.values())
        return [fact for fact in found if attribute in (None, fact.attribute)]

    # Erasing. Each of these also reaches the log.

    def forget(self, id: str, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase a fact or an entry, with the sentences that state it and the mentions of its value; or a turn.

        A dry run changes nothing, and lists what would go.
        """
        return self._eraser.item(self._subject(user), id, dry_run)

    def forget_person(self, name: str, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase all the entries about someone whom the user spoke of, and that person's name."""
        return self._eraser.person(self._subject(user), name, dry_run)

    def forget_text(self, text: str, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase a phrase wherever it occurs, with any fact whose value holds it."""
        return self._eraser.text(self._subject(user), text, dry_run)

    def forget_user(self, user: str, *, dry_run: bool = False) -> Erasure:
        """Erasing nobody is a NotFoundError, since a mistyped id would otherwise pass for an erasure."""
        if not (erasure := self._eraser.user(self._subject(user), dry_run)):
            raise NotFoundError("Nothing was erased: this tenant holds nothing about a user with that id.")
        return erasure

    # Operating

    def users(self) -> list[str]:
        query = sa.select(cases.c.user_id).where(cases.c.tenant == self.tenant, cases.c.is_personal)
        with self._store.read() as connection:
            return list(connection.scalars(query.order_by(cases.c.user_id)))

    def export(self, *, user: str) -> wire.Json:
        """All that is held about a user, as plain JSON values."""
        return export.export(self._store, self._subject(user))

    def restore(self, data: wire.Json, *, user: str | None = None) -> Counts:
        """Import what `export` gave, for its own user or for `user`. Doing so twice adds nothing."""
        from cerne.case.export import restore

        return restore(self._keeper, self.tenant, user, data)

    def rebuild(self, *, user: str | None = None) -> int:
        """Queue every stored turn to be read and indexed again, and return how many. Edits and erasures stay."""
        return sum(self._keeper.read_again(file.subject) for file in files.where(self._store, self._whose(user)))

    def stats(self, *, user: str | None = None) -> Stats:
        """Count what is stored, and how far behind the background work is."""
        its_jobs = (
            self._own_jobs if user is None else jobs.c.subject.in_(sa.select(cases.c.id).where(self._whose(user)))
        )
        return overview.stats(self._store, self._whose(user), its_jobs, self._keeper.embeddings.identity)

    def audit(self, *, user: str | None = None, limit: int = 100) -> list[AuditRecord]:
        """List who changed what, the newest first. A forgotten user's records are still found by their id."""
        which = audit.c.tenant == self.tenant if user is None else audit.c.owner == self._subject(user).id
        return overview.audit_trail(self._store, which, max(limit, 0))

    def failing(self) -> list[FailingJob]:
        """Every job whose last attempt failed: updates, embeddings and phrasings."""
        return overview.failing(self._store, self._own_jobs)

    def parked(self) -> list[FailingJob]:
        """Those that kept failing, and wait for `retry`."""
        return [job for job in self.failing() if job.is_parked]

    def retry(self) -> int:
        """Make every parked or failing job due now, and return how many."""
        count = self._keeper.worker.queue.retry(self._own_jobs)
        self._keeper.worker.start()
        return count

    def work(self, *, once: bool = False) -> None:
        """Be a worker for every tenant of the store, until the engine closes or, with `once`, nothing is due."""
        worker = self._keeper.worker
        if once:
            while worker.step(worker.handlers):
                pass
            self._retention.run()
            return
        worker.wake(worker.handlers)
        self._retention.run_soon()
        while not worker.wait_for_stop(UPKEEP_SECONDS):
            self._retention.run_soon()

    def _subject(self, user: str) -> Subject:
        return Subject.of_user(self._store, self.tenant, user)

    def _whose(self, user: str | None = None) -> sa.ColumnElement[bool]:
        owned = (cases.c.tenant == self.tenant) & cases.c.is_personal
        return owned if user is None else owned & (cases.c.user_id == user)

    def _last_said(self, connection: sa.Connection, subject: Subject, session: str) -> list[Message]:
        """A bare "Xk29!mmq" is a secret only because of the message before it, which an earlier call may have added."""
        last = sa.select(entries.c.role, entries.c.session, entries.c.text).where(entries.c.case_id == subject.id)
        rows = connection.execute(last.order_by(entries.c.turn.desc()).limit(20))
        return [Message(row.role, row.text) for row in rows if row.session == session and row.role != LOOKUP][:1]

    def _search(self, view: CaseView, query: str, now: datetime | None) -> Search | None:
        if not isinstance(query, str):
            raise InputError("A query is a string, not {kind}.", kind=type(query).__name__)
        if not (view.episodes or view.current) or not query.strip():
            return None
        style = Style(language_of(query), local(now, self._keeper.zone))
        return Search(view, self._keeper.embeddings_for(view.file.subject), query, style, Seen())


def _recalled(line: Line) -> Recalled:
    item: Episode | Note = line.item
    if isinstance(item, Episode):
        return Recalled(item.id, "episode", line.text, from_seconds(item.at), line.relevance)
    kind = Fact.of(item).kind if item.is_fact else "case"
    return Recalled(item.id, kind, line.text, item.at or item.stored_at, line.relevance)
