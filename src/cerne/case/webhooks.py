"""Telling a tenant's workflows what happened. A job only points at its event, so what was erased is never sent."""

import hashlib
import hmac
import os
import time
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from cerne.background.jobs import Job
from cerne.background.worker import Worker
from cerne.case import file as files
from cerne.case import notes
from cerne.case.file import Subject
from cerne.case.note import Draft, Note
from cerne.config.sections import Event, WebhookSettings
from cerne.config.tenants import Tenants
from cerne.errors import ConfigError, UpstreamError
from cerne.log.entries import Conversation, ConversationState
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import cases, conversations
from cerne.store.tables import notes as note_table
from cerne.text import wire
from cerne.text.dates import from_seconds


class Webhooks:
    """What queues an event joins the transaction that causes it, so neither is stored without the other."""

    def __init__(self, store: Store, tenants: Tenants, worker: Worker) -> None:
        self._store, self._tenants, self._worker = store, tenants, worker
        if any(settings.webhooks for settings in tenants.named.values()):
            worker.handlers["webhook"] = self._deliver

    def after_change(self, subject: Subject, draft: Draft) -> None:
        settings = self._tenants.of(subject.tenant)
        for entry in {note.entry for note in draft.changed.values()} if settings.webhooks else ():
            old, new = _around([note for note in draft.changed.values() if note.entry == entry], draft.version)
            if _changes(old, new, settings.case.attributes):
                self._put(subject.tenant, "field.changed", f"{subject.id} {entry} {draft.version}")
            if (due := _owed_by(new)) and due != _owed_by(old):
                self._put_promise(subject.tenant, subject.id, entry, due)

    def after_takeover(self, conversation: Conversation, since: float) -> None:
        self._put(conversation.owner.tenant, "takeover.began", f"{conversation.id} - {since}")

    def schedule_promises(self) -> None:
        """Those that were made before their webhook was set, and have yet to fall due."""
        is_open = (note_table.c.kind == "promise", note_table.c.status == "open", note_table.c.is_current)
        query = sa.select(cases.c.id, note_table.c.body).join_from(note_table, cases).where(*is_open)
        for tenant in (name for name, settings in self._tenants.named.items() if settings.webhooks):
            with self._store.write() as connection:
                for id, body in connection.execute(query.where(cases.c.tenant == tenant)).all():
                    if (note := restore(Note, body)).due and self._seconds_until(tenant, note.due) > 0:
                        self._put_promise(tenant, id, note.entry, note.due)

    def _put_promise(self, tenant: str, case: str, entry: str, due: date) -> None:
        self._put(tenant, "promise.due", f"{case} {entry} {due}", max(0, self._seconds_until(tenant, due)))

    def _seconds_until(self, tenant: str, day: date) -> float:
        zone = ZoneInfo(self._tenants.of(tenant).memory.timezone)
        return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() - time.time()

    def _put(self, tenant: str, event: Event, where: str, wait: float = 0) -> None:
        for name, hook in self._tenants.of(tenant).webhooks.items():
            if event in hook.events:
                self._worker.put("webhook", f"{name} {event} {where}", tenant, wait=wait)

    def _deliver(self, job: Job) -> bool:
        name, event, owner, entry, mark = job.subject.split()
        hook = self._tenants.of(job.tenant).webhooks.get(name)
        if hook and event in hook.events:
            is_takeover = event == "takeover.began"
            told = self._takeover(owner, float(mark)) if is_takeover else self._of_entry(event, owner, entry, mark)
            if told:  # an erased user who returns has the same case and entry ids, but another first note
                id = self._store.keyed_hash("webhook", job.subject, told.pop("origin", ""))
                _post(name, hook, {"id": id, "event": event, "tenant": job.tenant, **told})
        return False

    def _takeover(self, id: str, since: float) -> wire.Json | None:
        with self._store.read() as connection:
            row = connection.execute(conversations.select().where(conversations.c.id == id)).first()
        if row is None:
            return None
        held = restore(ConversationState, row.state).takeover
        by = held.by if held and held.since == since else ""
        return {"at": from_seconds(since), "user": row.user_id, "session": row.session, "conversation": id, "by": by}

    def _of_entry(self, event: str, case: str, entry: str, mark: str) -> wire.Json | None:
        with self._store.read() as connection:
            file, versions = files.load(self._store, case), notes.load(connection, case, note_table.c.entry == entry)
        if file is None:
            return None
        if event == "promise.due":
            note = next((each for each in versions if each.fate == "current" and str(_owed_by(each)) == mark), None)
            told: wire.Json = {"due": mark}
        else:
            old, new = _around(versions, int(mark))
            changes = _changes(old, new, self._tenants.of(file.subject.tenant).case.attributes)
            note, told = (new or old) if changes else None, {"version": int(mark), "changes": changes}
        if note is None:
            return None
        whose = {"origin": versions[0].id, "user": file.subject.user, "session": file.subject.session}
        return {**whose, "entry": entry, "about": note.about, "text": note.text, **told}


def _around(versions: Collection[Note], version: int) -> tuple[Note | None, Note | None]:
    """Of one entry: the note that a version of the case ended, and the one that it left in its place."""
    ended = (note for note in versions if note.added_in < version and note.ended_in == version)
    added = (note for note in versions if note.added_in == version and note.ended_in != version)
    return next(ended, None), next(added, None)


def _changes(old: Note | None, new: Note | None, attributes: Iterable[str]) -> wire.Json:
    def values(note: Note | None) -> Mapping[str, str]:
        if note and note.is_fact and note.attribute in attributes:
            return {note.attribute: note.value}
        return note.fields if note else {}

    before, after = values(old), values(new)
    changed = (name for name in {**before, **after} if before.get(name) != after.get(name))
    return {name: {"from": before.get(name), "to": after.get(name)} for name in changed}


def _owed_by(note: Note | None) -> date | None:
    return note.due if note and (note.kind, note.status) == ("promise", "open") else None


def _post(name: str, hook: WebhookSettings, event: wire.Json) -> None:
    """A redirect is a failure: it would lead to an address that is not in the settings."""
    import httpx2

    if not (secret := os.environ.get(hook.secret_env, "")):
        raise ConfigError("The webhook {name} has no secret: set {variable}.", name=name, variable=hook.secret_env)
    body, now = wire.dump(event).lstrip(), str(int(time.time()))
    signature = hmac.new(secret.encode(), f"{now}.".encode() + body, hashlib.sha256).hexdigest()
    headers = {"content-type": "application/json", "x-cerne-delivery": event["id"], "x-cerne-timestamp": now}
    headers["x-cerne-signature"] = f"sha256={signature}"
    try:
        with httpx2.stream("POST", hook.url, content=body, headers=headers, timeout=hook.timeout) as response:
            cause = "" if response.is_success else str(response.status_code)
    except httpx2.HTTPError as error:
        cause = type(error).__name__
    if cause:
        raise UpstreamError("The webhook {name} failed: {cause}.", name=name, cause=cause)
