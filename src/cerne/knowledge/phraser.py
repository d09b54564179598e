"""Having a model write phrasings, in the background. Processes that share a store share the work."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

import sqlalchemy as sa

from cerne.background import BackgroundModel, Models, PausedError
from cerne.errors import CerneError, StoreError
from cerne.knowledge import phrasing_prompt, phrasings
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.governance import Version
from cerne.knowledge.phrasings import StoredPhrasing
from cerne.knowledge.records import Progress
from cerne.knowledge.snapshot import Snapshot
from cerne.search.embeddings import Embeddings
from cerne.store.tables.knowledge import documents, phrasing_jobs

BATCH_PASSAGES, BATCH_CHARACTERS = 25, 20_000
QUIET_SECONDS = 5.0  # so that documents added one by one share a call
RECHECK_SECONDS = 600.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 60.0, 6 * 3600.0
SKIPPED_SECONDS = 86_400.0
"""When a passage that the model left out is tried again."""

Job: TypeAlias = tuple[Version, int]
"""A version, and the number of one of its passages."""

log = logging.getLogger(__name__)


class Phraser:
    def __init__(
        self, shelf: DocumentStore, embeddings: Embeddings, models: Models, snapshot: Callable[[], Snapshot | None]
    ) -> None:
        self._shelf = shelf
        self._embeddings = embeddings
        self._models = models
        self._snapshot = snapshot
        self._limit = models.settings.knowledge.phrased_passages
        self._lender = shelf.tenant
        self._working = threading.Lock()
        self._starting = threading.Lock()
        self._timer: threading.Timer | None = None
        self._held: Sequence[Job] = ()
        self._seen: object = None
        self._recheck_at = self._retry_at = self._retry_seconds = 0.0
        self._closed = False

    def model(self) -> BackgroundModel | None:
        return self._models.of(self._lender) if self._limit else None

    def wake(self, state: object, lender: str | None = None) -> None:
        """Cheap. `state` tells whether the base has changed, and `lender` is the tenant whose call lent a model."""
        self._lender, now = lender or self._lender, time.time()
        if now < self._retry_at or (state == self._seen and now < self._recheck_at) or not self.model():
            return
        with self._starting:
            if self._timer:
                self._timer.cancel()
            self._seen, self._recheck_at = state, now + RECHECK_SECONDS
            self._timer = threading.Timer(QUIET_SECONDS, self.flush)
            self._timer.name, self._timer.daemon = "cerne-phrasings", True
            if not self._closed:
                self._timer.start()

    def flush(self) -> None:
        """Like `run`, but a failure is logged, and puts off the next try."""
        try:
            self.run()
        except CerneError as error:
            self._retry_seconds = min(LAST_RETRY_SECONDS, 2 * self._retry_seconds or FIRST_RETRY_SECONDS)
            self._retry_at = error.until if isinstance(error, PausedError) else time.time() + self._retry_seconds
            self._seen = None
            if not self._closed:
                log.warning("Some knowledge has no phrasings yet, and will be tried again. %s", error)

    def run(self, progress: Progress | None = None) -> int:
        """Returns how many passages got phrasings."""
        with self._working:
            if self._closed or not (model := self.model()):
                return 0
            jobs, written, done = self._due(model), 0, 0
            for batch in _batches(jobs):
                if self._closed:
                    break
                written += self._write(model, batch)
                done += len(batch)
                if progress:
                    progress("Phrasing", done, len(jobs))
            return written

    def close(self) -> None:
        """It does not wait for the model. What it was working on is left to the next process."""
        with self._starting:
            self._closed = True
            if self._timer:
                self._timer.cancel()
        self._release()

    def _due(self, model: BackgroundModel) -> list[Job]:
        """Catalogue rows come last, as they are many, and mostly asked for by name."""
        if not (snapshot := self._snapshot()):
            return []
        status = snapshot.standing(time.time()).status
        # One caller's key must not carry documents that are only for others.
        is_borrowed = model.tenant != self._shelf.tenant and not self._models.settings.model
        versions = [
            each
            for each in status
            if status[each] in ("in_force", "scheduled")
            and each.details.need != "required"
            and not (is_borrowed and each.details.scope)
        ]
        versions.sort(key=lambda each: (each.details.row and not each.details.title, each.id, each.number))
        jobs = [(version, at) for version in versions for at in range(len(version.passages))][: self._limit]
        taken = sa.select(phrasing_jobs.c.document, phrasing_jobs.c.passage).join(documents)
        is_taken = phrasing_jobs.c.until.is_(None) | (phrasing_jobs.c.until > time.time())
        with self._shelf.store.read() as connection:
            rows = connection.execute(taken.where(documents.c.tenant == self._shelf.tenant, is_taken))
            others = {(row.document, row.passage) for row in rows}
        return [(version, at) for version, at in jobs if (version.key, at) not in others]

    def _write(self, model: BackgroundModel, batch: Sequence[Job]) -> int:
        self._held = jobs = self._claim(batch, time.time() + 2 * model.chat.timeout + 60)
        if not jobs:
            return 0
        try:
            prompt = phrasing_prompt.prompt_for([version.passages[at] for version, at in jobs])
            answer = model.ask(phrasing_prompt.SYSTEM, prompt, purpose="phrasings")
            found = phrasing_prompt.phrasings_in(answer, len(jobs))
            self._save(jobs, found)
        except BaseException:
            self._release()
            raise
        self._held, self._retry_seconds = (), 0
        return sum(map(bool, found))

    def _claim(self, batch: Sequence[Job], until: float) -> list[Job]:
        store, claimed = self._shelf.store, []
        with store.write() as connection:
            stored = sa.select(documents.c.key).where(documents.c.key.in_({version.key for version, _ in batch}))
            keys = set(connection.scalars(stored))
            for version, at in (job for job in batch if job[0].key in keys):
                insert = store.insert(phrasing_jobs).values(document=version.key, passage=at, until=until)
                claim = insert.on_conflict_do_update(
                    index_elements=["document", "passage"],
                    set_={"until": until},
                    where=phrasing_jobs.c.until <= time.time(),
                )
                if connection.execute(claim.returning(phrasing_jobs.c.passage)).first():
                    claimed.append((version, at))
        return claimed

    def _save(self, jobs: Sequence[Job], found: Sequence[Sequence[str]]) -> None:
        written = [
            (version.key, StoredPhrasing(at, text, "model"))
            for (version, at), texts in zip(jobs, found, strict=True)
            for text in texts
        ]
        by_key = defaultdict(list)
        for (key, _), each in zip(written, phrasings.embedded(self._embeddings, [p for _, p in written]), strict=True):
            by_key[key].append(each)
        with self._shelf.writing() as (connection, revision):
            for key, new in by_key.items():
                phrasings.append(connection, revision, key, new)
            for job, texts in zip(jobs, found, strict=True):
                until = None if texts else time.time() + SKIPPED_SECONDS
                connection.execute(phrasing_jobs.update().where(_row_of(job)).values(until=until))

    def _release(self) -> None:
        held, self._held = self._held, ()
        if held:
            unfinished = sa.or_(*map(_row_of, held)) & phrasing_jobs.c.until.is_not(None)
            with suppress(StoreError), self._shelf.store.write() as connection:  # the claim also ends by itself
                connection.execute(phrasing_jobs.delete().where(unfinished))


def _row_of(job: Job) -> sa.ColumnElement[bool]:
    return (phrasing_jobs.c.document == job[0].key) & (phrasing_jobs.c.passage == job[1])


def _batches(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    size = 0
    for version, at in jobs:
        batch.append((version, at))
        size += len(version.passages[at].text)
        if len(batch) == BATCH_PASSAGES or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
