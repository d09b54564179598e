"""Having a model write phrasings: a job of the one queue, for each tenant."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import sqlalchemy as sa

from cerne.background.jobs import named
from cerne.background.llm import RefusedError
from cerne.background.models import BackgroundModel, Models
from cerne.background.worker import Worker
from cerne.knowledge import phrasing_prompt, phrasings
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.governance import Version
from cerne.knowledge.phrasings import StoredPhrasing
from cerne.knowledge.records import Progress
from cerne.knowledge.snapshot import Snapshot
from cerne.search.embeddings import Embeddings
from cerne.store.tables import documents, phrasing_jobs
from cerne.store.tables import jobs as job_table

BATCH_PASSAGES, BATCH_CHARACTERS = 25, 20_000
QUIET_SECONDS = 5.0  # so that documents added one by one share a call
RECHECK_SECONDS = 600.0
SKIPPED_SECONDS = 86_400.0
"""When a passage that the model left out is tried again."""

Passage: TypeAlias = tuple[Version, int]
"""A version, and the number of one of its passages."""


class Phraser:
    def __init__(
        self,
        shelf: DocumentStore,
        embeddings: Embeddings,
        models: Models,
        worker: Worker,
        snapshot: Callable[[], Snapshot | None],
    ) -> None:
        self._shelf, self._embeddings, self._models, self._worker = shelf, embeddings, models, worker
        self._snapshot = snapshot
        self._limit = models.settings.knowledge.phrased_passages
        self._lender = shelf.tenant
        self._seen: object = None
        self._recheck_at = 0.0

    def model(self) -> BackgroundModel | None:
        return self._models.of(self._lender) if self._limit else None

    def wake(self, state: object, lender: str | None = None) -> None:
        """Cheap. `state` tells whether the base has changed, and `lender` is the tenant whose call lent a model."""
        self._lender, now = lender or self._lender, time.time()
        if (state != self._seen or now >= self._recheck_at) and self.model():
            self._seen, self._recheck_at = state, now + RECHECK_SECONDS
            self._worker.put("phrasings", self._shelf.tenant, self._shelf.tenant, wait=QUIET_SECONDS)

    def flush(self) -> None:
        """Wait for the job. If it fails, it waits for its retry."""
        if self.model():
            self._worker.put("phrasings", self._shelf.tenant, self._shelf.tenant)
            self._worker.drain(["phrasings"], named("phrasings", self._shelf.tenant))

    def step(self) -> bool:
        """One batch. Returns whether more is left."""
        batches = list(_batches(self._due(model))) if (model := self.model()) else []
        if model and batches:
            self._write(model, batches[0])
        return len(batches) > 1

    def run(self, progress: Progress | None = None) -> int:
        """All of them now, in this thread. Returns how many passages got phrasings."""
        if not (model := self.model()):
            return 0
        job = named("phrasings", self._shelf.tenant)  # it must not pay for the same passages as well
        self._worker.queue.drop(job, job_table.c.leased_until <= time.time())
        self._worker.drain(["phrasings"], job)
        due, written, done = self._due(model), 0, 0
        for batch in _batches(due):
            written += self._write(model, batch)
            done += len(batch)
            if progress:
                progress("Phrasing", done, len(due))
        return written

    def _due(self, model: BackgroundModel) -> list[Passage]:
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
        versions.sort(key=lambda each: (each.details.is_item, each.id, each.number))
        jobs = [(version, at) for version in versions for at in range(len(version.passages))][: self._limit]
        taken = sa.select(phrasing_jobs.c.document, phrasing_jobs.c.passage).join(documents)
        is_taken = phrasing_jobs.c.until.is_(None) | (phrasing_jobs.c.until > time.time())
        with self._shelf.store.read() as connection:
            rows = connection.execute(taken.where(documents.c.tenant == self._shelf.tenant, is_taken))
            others = {(row.document, row.passage) for row in rows}
        return [(version, at) for version, at in jobs if (version.key, at) not in others]

    def _write(self, model: BackgroundModel, batch: Sequence[Passage]) -> int:
        """A batch that the provider refuses is split, down to the passage that is at fault, which is skipped."""
        prompt = phrasing_prompt.prompt_for([version.passages[at] for version, at in batch])
        try:
            found = phrasing_prompt.phrasings_in(
                model.ask(phrasing_prompt.SYSTEM, prompt, purpose="phrasings"), len(batch)
            )
        except RefusedError:
            if half := len(batch) // 2:
                return self._write(model, batch[:half]) + self._write(model, batch[half:])
            found = [[]]
        self._save(batch, found)
        return sum(map(bool, found))

    def _save(self, jobs: Sequence[Passage], found: Sequence[Sequence[str]]) -> None:
        written = [
            (version.key, StoredPhrasing(at, text, "model"))
            for (version, at), texts in zip(jobs, found, strict=True)
            for text in texts
        ]
        by_key = defaultdict(list)
        for (key, _), each in zip(written, phrasings.embedded(self._embeddings, [p for _, p in written]), strict=True):
            by_key[key].append(each)
        with self._shelf.writing() as (connection, revision):
            stored = sa.select(documents.c.key).where(documents.c.key.in_({version.key for version, _ in jobs}))
            keys = set(connection.scalars(stored))  # a document may have been deleted meanwhile
            for key in keys.intersection(by_key):
                phrasings.append(connection, revision, key, by_key[key])
            for (version, at), texts in zip(jobs, found, strict=True):
                until = None if texts else time.time() + SKIPPED_SECONDS
                done = self._shelf.store.insert(phrasing_jobs).values(document=version.key, passage=at, until=until)
                if version.key in keys:
                    connection.execute(
                        done.on_conflict_do_update(index_elements=["document", "passage"], set_={"until": until})
                    )


def _batches(jobs: Sequence[Passage]) -> Iterator[list[Passage]]:
    batch: list[Passage] = []
    size = 0
    for version, at in jobs:
        batch.append((version, at))
        size += len(version.passages[at].text)
        if len(batch) == BATCH_PASSAGES or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
