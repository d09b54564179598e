"""Turning drafts into stored versions. All that is said of one id is written in one transaction, or not at all."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from cerne.knowledge import phrasings
from cerne.knowledge.chunks import Passage, chunks_of, passages_of
from cerne.knowledge.documents import BATCH, DocumentStore, Row, stated, version_of
from cerne.knowledge.drafts import UPLOAD, Draft
from cerne.knowledge.governance import NUMBERED, newest, short_hash
from cerne.knowledge.phrasings import StoredPhrasing
from cerne.knowledge.records import Ingested, Progress
from cerne.lang.texts import say
from cerne.search.analyser import spelled_out
from cerne.search.embeddings import Embeddings
from cerne.search.index import pack
from cerne.store.tables import chunks, documents
from cerne.text import wire

BATCH_CHARACTERS = 150_000
EMBED_BATCH = 256

Batch = Mapping[str, Sequence[Draft]]


@dataclass(slots=True)
class Plan:
    """What to do for one id."""

    stored: Sequence[Row]
    new: list[Draft] = field(default_factory=list)
    withdrawn: list[Row] = field(default_factory=list)
    moved: list[tuple[Row, Draft]] = field(default_factory=list)
    waiting: list[Row] = field(default_factory=list)
    """Scheduled versions that the file does not state."""


@dataclass(frozen=True, slots=True)
class Cut:
    passages: list[Passage]
    chunks: list[tuple[int, str]]
    """Each with its passage's number."""


class Writer:
    def __init__(self, shelf: DocumentStore, embeddings: Embeddings) -> None:
        self._shelf = shelf
        self._embeddings = embeddings

    def save(self, drafts: Batch, files: Collection[str] = (), progress: Progress | None = None) -> Ingested:
        """`files` were read in full: whatever they stated before and no longer do is withdrawn."""
        outcome, done = Ingested(), 0
        for batch in _batches(drafts):
            self._save(batch, files, outcome)
            done += len(batch)
            if progress:
                progress("Indexing", done, len(drafts))
        return outcome

    def preview(self, drafts: Batch, files: Collection[str]) -> Ingested:
        """What `save` would do."""
        outcome = Ingested()
        for batch in _batches(drafts):
            plans = self._plans(batch, files)
            _tell(plans, outcome)
            outcome.texts |= {id: plan.new[-1].text for id, plan in plans.items() if plan.new}
        return outcome

    def embed(self, rows: Sequence[Row], progress: Progress | None = None) -> int:
        """Give stored chunks their vectors. Returns how many got one."""
        done = 0
        for at in range(0, len(rows), EMBED_BATCH):
            batch = [(row, spelled_out(row.text) if row.author else row.text) for row in rows[at : at + EMBED_BATCH]]
            vectors = self._vectors({text for _, text in batch})
            if found := [(row, vectors[text]) for row, text in batch if text in vectors]:
                self._shelf.set_vectors(str(self._embeddings.identity), found)
            done += len(found)
            if progress:
                progress("Embedding", at + len(batch), len(rows))
        return done

    def _save(self, batch: Batch, files: Collection[str], outcome: Ingested) -> None:
        plans = self._plans(batch, files)
        if any(plan.new or plan.withdrawn or plan.moved for plan in plans.values()):
            # The slow part comes before the transaction, and the plan is made again inside it.
            cuts = {_digest(draft): _cut(draft) for plan in plans.values() for draft in plan.new}
            earlier = [plan.stored[-1].key for plan in plans.values() if plan.new and plan.stored]
            vectors = self._shelf.vectors(earlier, self._embeddings.identity or "")
            vectors |= self._vectors({text for cut in cuts.values() for _, text in cut.chunks} - vectors.keys())
            texts = {text for plan in plans.values() for draft in plan.new for text in draft.details.phrasings}
            own = phrasings.embedded(self._embeddings, [StoredPhrasing(0, text, "document") for text in texts])
            with self._shelf.writing() as (connection, revision):
                plans = self._plans(batch, files)
                _update(connection, revision, plans.values())
                self._insert(connection, revision, plans.values(), cuts, vectors)
                self._add_phrasings(connection, revision, plans.values(), {each.text: each for each in own})
        _tell(plans, outcome)

    def _plans(self, batch: Batch, files: Collection[str]) -> dict[str, Plan]:
        stored = defaultdict(list)
        for row in sorted(self._shelf.rows(list(batch)), key=lambda row: row.number):
            stored[row.id].append(row)
        return {id: _plan(drafts, stored[id], files) for id, drafts in batch.items()}

    def _vectors(self, texts: set[str]) -> dict[str, bytes]:
        ordered = sorted(texts)
        vectors = map(pack, self._embeddings.documents(ordered))
        return {text: vector for text, vector in zip(ordered, vectors, strict=True) if vector}

    def _insert(
        self,
        connection: sa.Connection,
        revision: int,
        plans: Collection[Plan],
        cuts: dict[str, Cut],
        vectors: dict[str, bytes],
    ) -> None:
        rows, parts = [], []
        common = {"tenant": self._shelf.tenant, "revision": revision, "added_at": time.time()}
        for draft, number, version in (each for plan in plans for each in _numbered(plan)):
            digest = _digest(draft)
            cut = cuts.get(digest) or _cut(draft)
            key = self._key(draft, number, revision)
            rows.append(
                common | _columns(draft, cut) | {"key": key, "number": number, "version": version, "digest": digest}
            )
            for position, (passage, text) in enumerate(cut.chunks):
                vector = vectors.get(text)
                part = {"document": key, "number": position, "passage": passage, "text": text, "vector": vector}
                parts.append(part | {"embedder": vector and self._embeddings.identity})
        for table, values in ((documents, rows), (chunks, parts)):
            if values:
                connection.execute(table.insert(), values)

    def _add_phrasings(
        self, connection: sa.Connection, revision: int, plans: Collection[Plan], known: Mapping[str, StoredPhrasing]
    ) -> None:
        """Those that each new version states, and those that it takes over from the one before."""
        earlier = {}
        for plan in plans:
            for draft, number, _ in _numbered(plan):
                key = self._key(draft, number, revision)
                if own := [known.get(text) or StoredPhrasing(0, text, "document") for text in draft.details.phrasings]:
                    phrasings.append(connection, revision, key, phrasings.beside_closest(connection, key, own))
                if plan.stored:
                    earlier[key] = plan.stored[-1].key
        if earlier:
            phrasings.carry_over(connection, revision, earlier, ("team", "model"))

    def _key(self, draft: Draft, number: int, revision: int) -> str:
        return self._shelf.store.keyed_hash(self._shelf.tenant, draft.id, str(number), str(revision))


def _tell(plans: Mapping[str, Plan], outcome: Ingested) -> None:
    for id, plan in plans.items():
        if plan.new:
            (outcome.updated if plan.stored else outcome.added).append(id)
        else:
            (outcome.withdrawn if plan.withdrawn else outcome.unchanged).append(id)
        for row in plan.waiting:
            if row in plan.withdrawn:
                what = say("{id}: the scheduled version {version} is cancelled.", id=id, version=row.version)
            else:
                what = say(
                    "{id}: version {version} is not in this file, and stays scheduled.", id=id, version=row.version
                )
            outcome.notices.append(what)


def _plan(drafts: Sequence[Draft], stored: Sequence[Row], files: Collection[str]) -> Plan:
    plan, now = Plan(stored), time.time()
    live = [row for row in stored if row.withdrawn_at is None]
    kept = set()
    # A file that holds only next month's version leaves today's in force until then.
    if all_ahead := bool(drafts) and all(draft.valid_from and draft.valid_from > now for draft in drafts):
        drafts = [replace(each, details=replace(each.details, came_ahead=bool(each.origin))) for each in drafts]
    for draft in drafts:
        if same := _already_stored(draft, live):
            kept.add(same.key)
            if draft.origin and (same.origin, same.details) != (draft.origin, wire.dump(stated(draft.details))):
                plan.moved.append((same, draft))
        elif not (stored and _is_overtaken(draft, drafts, now)):
            plan.new.append(draft)
    has_started = any((row.valid_from or 0) <= now for row in live)  # or else the file only moves its date
    for row in live:
        dropped = row.origin in files and not (all_ahead and (row.valid_from or 0) <= now)
        if dropped and row.key not in kept and (row.valid_from or 0) > now:
            plan.waiting.append(row)
            dropped = not (has_started and _outlasts(row, drafts, now))
        amended = not all_ahead or (row.valid_from or 0) > now
        if row.key not in kept and (dropped or (amended and any(row.version == new.version for new in plan.new))):
            plan.withdrawn.append(row)
    return plan


def _is_overtaken(draft: Draft, drafts: Sequence[Draft], now: float) -> bool:
    """An undated row, beside one that has started since. As the newest version, it would bring the old price back."""
    return not (draft.valid_from or draft.version) and any(0 < (each.valid_from or 0) <= now for each in drafts)


def _outlasts(scheduled: Row, drafts: Sequence[Draft], now: float) -> bool:
    """A file for today alone cancels no rise. Only one on disk that stated both, and has dropped it, does."""
    is_for_today = bool(drafts) and all((draft.valid_from or 0) <= now for draft in drafts)
    return is_for_today and (scheduled.origin.startswith(UPLOAD) or version_of(scheduled).details.came_ahead)


def _already_stored(draft: Draft, live: Sequence[Row]) -> Row | None:
    digest = _digest(draft)
    same = next((row for row in reversed(live) if row.digest == digest), None)
    if same is None or draft.version or draft.valid_from or (draft.origin and draft.origin == same.origin):
        return same
    # Saying again what an older version said is a change back.
    return same if newest([version_of(row) for row in live]).key == same.key else None


def _numbered(plan: Plan) -> Iterator[tuple[Draft, int, str]]:
    """A draft that states no version gets the next whole number."""
    labels = [row.version for row in plan.stored] + [draft.version for draft in plan.new if draft.version]
    highest = max((int(re.findall(r"\d+", label)[0]) for label in labels if NUMBERED.fullmatch(label)), default=0)
    in_order = sorted(plan.new, key=lambda draft: draft.valid_from or 0)
    for number, draft in enumerate(in_order, start=plan.stored[-1].number + 1 if plan.stored else 1):
        highest += draft.version is None
        yield draft, number, draft.version or str(highest)


def _update(connection: sa.Connection, revision: int, plans: Collection[Plan]) -> None:
    change = documents.update().where(documents.c.key == sa.bindparam("row")).values(revision=revision)
    if withdrawn := [{"row": row.key} for plan in plans for row in plan.withdrawn]:
        connection.execute(change.values(withdrawn_at=time.time()), withdrawn)
    moved = [
        {"row": row.key, "origin": draft.origin, "details": wire.dump(stated(draft.details))}
        for plan in plans
        for row, draft in plan.moved
    ]
    if moved:
        connection.execute(change, moved)


def _columns(draft: Draft, cut: Cut) -> dict[str, Any]:
    return {
        **{name: getattr(draft, name) for name in ("id", "text", "origin", "valid_from", "valid_until")},
        "details": wire.dump(stated(draft.details)),
        "passages": wire.dump([(passage.heading, passage.text) for passage in cut.passages]),
    }


def _cut(draft: Draft) -> Cut:
    if condition := draft.details.condition:  # a rule is sent whole, and found first of all by its condition
        rule = Passage(condition, draft.text)
        return Cut([rule], [(0, text) for text in (condition, *chunks_of(rule))])
    passages = passages_of(draft.text, draft.details.title, is_row=draft.details.row)
    return Cut(passages, [(number, text) for number, passage in enumerate(passages) for text in chunks_of(passage)])


def _digest(draft: Draft) -> str:
    """A file's name is no part of it, so renaming the file makes no new version."""
    details = stated(replace(draft.details, came_ahead=False)) | ({"source": None} if draft.origin else {})
    return short_hash(draft.text, wire.text([draft.version, draft.valid_from, draft.valid_until, details]))


def _batches(drafts: Batch) -> Iterator[Batch]:
    batch: dict[str, Sequence[Draft]] = {}
    size = 0
    for id, group in drafts.items():
        batch[id] = group
        size += sum(len(draft.text) for draft in group)
        if len(batch) == BATCH or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
