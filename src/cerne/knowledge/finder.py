"""One tenant's knowledge, loaded: searches, their explanation, and the flow for each user message."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from cerne.background.models import Models
from cerne.background.worker import Worker
from cerne.config.sections import IntentSettings
from cerne.knowledge import live
from cerne.knowledge.asking import Asking, Guess, Intents, asking, context_of
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.gaps import is_gap
from cerne.knowledge.governance import situation
from cerne.knowledge.offers import Selection, changes_in, verdicts
from cerne.knowledge.phrasings import Phraser
from cerne.knowledge.records import Hit, LiveQuery
from cerne.knowledge.retrieval import Candidate, Retriever
from cerne.knowledge.snapshot import Mirror, Snapshot
from cerne.knowledge.writer import EMBED_BATCH, Writer
from cerne.lang.reasons import reason
from cerne.log.offers import Question, Retrieval
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk

_ANY_INTENT = IntentSettings(examples=("",))
RETRY_SECONDS = 60
LOOKED_UP = 0.7
"""The share of the threshold that holds for the model's own search."""

log = logging.getLogger(__name__)


class Finder:
    def __init__(self, shelf: DocumentStore, embeddings: Embeddings, models: Models, worker: Worker) -> None:
        self.embeddings = embeddings
        self.settings = settings = models.tenants.of(shelf.tenant).knowledge
        self._mirror = mirror = Mirror(shelf, embeddings.identity)
        self.writer = Writer(shelf, embeddings)
        self.phraser = Phraser(shelf, embeddings, models, worker, mirror.current)
        self._shelf, self._worker = shelf, worker
        self._sources = {
            name: live.LiveSource(live.HttpSource(each), each.timeout, each.lifetime)
            for name, each in settings.live.items()
        }
        self._retry_at = 0.0
        self._intents = Intents(settings.intents, embeddings) if settings.intents else None
        self._logged: list[str] = []

    def snapshot(self, state: tuple[str, int] | None) -> Snapshot | None:
        snapshot = self._mirror.at(state) if state else None
        return snapshot if snapshot and snapshot.placed else None

    def search(
        self,
        snapshot: Snapshot,
        query: str,
        *,
        limit: int,
        threshold: float,
        scope: Mapping[str, str],
        collections: Collection[str] | None,
        as_of: float | None,
    ) -> list[Hit]:
        retrieval = retriever(snapshot, scope, as_of, collections)
        hits: dict[str, Hit] = {}
        for each in retrieval.find(
            self.embeddings, query, (), asking(self.embeddings, query), threshold=threshold, limit=limit, each_once=True
        ):
            hits.setdefault(each.version.id, hit_of(each))
        notices = self.after_search(retrieval)
        for notice in set(notices).difference(self._logged, [self.embeddings.notice]):
            log.warning("%s", notice)
        self._logged = notices
        return list(hits.values())[:limit]

    def is_answered(self, snapshot: Snapshot, text: str, scope: Mapping[str, str]) -> bool:
        retrieval, threshold = retriever(snapshot, scope, None), self.settings.threshold
        return bool(retrieval.find(self.embeddings, text, (), Asking(), threshold=threshold, limit=1))

    def gather(
        self, snapshot: Snapshot | None, question: Question, sources: Mapping[str, live.LiveSource]
    ) -> Retrieval:
        now, here = question.now.timestamp(), situation(question.scope)
        retrieval = Retriever(snapshot, snapshot.standing(now), here) if snapshot else None
        return self.select(retrieval, question, sources).gathered

    def select(
        self, retrieval: Retriever | None, question: Question, sources: Mapping[str, live.LiveSource] | None
    ) -> Selection:
        """With no `sources`, as when a message is only tried, no live data is read."""
        snapshot = retrieval.snapshot if retrieval else None
        small_talk = is_small_talk(question.text) or not question.text.strip()
        guess = self._intents.of(question) if self._intents and not small_talk else Guess()
        intent = self.settings.intents[guess.name] if guess.name else _ANY_INTENT
        gathered = Retrieval(intent=guess.name, tools=intent.tools, needs_customer=intent.customer)
        corrections = [change.correction for change in changes_in(snapshot, question) if change.correction]
        selection = Selection(question, gathered, corrections)
        if retrieval:
            retrieval.collections = intent.collections
            selection.add_unasked(retrieval, small_talk)
        if guess.name and intent.live and sources is not None:
            selection.add_readings(
                live.read({**self._sources, **sources}, intent.live, _live_query(question, guess.name))
            )
        if retrieval and not small_talk:
            context = [] if question.answers else context_of(question, retrieval.snapshot.indexes.words)
            asked = asking(self.embeddings, question.text, answers=question.answers)
            found = self._find(retrieval, question.text, context, asked, guess, gathered)
            selection.add_relevant(found, self.settings.passages, follow_up=bool(context))
            is_served = found or context or intent.tools or intent.live
            gathered.unanswered = asked.asks and not is_served and is_gap(question)
            gathered.notices += self.after_search(retrieval)
        elif self._intents and not small_talk and self.embeddings.notice:
            gathered.notices.append(self.embeddings.notice)
        gathered.rejected += retrieval.rejected if retrieval else []
        return selection

    def look_up(self, snapshot: Snapshot, question: Question) -> Retrieval:
        """The model asked on purpose and can judge what it gets, so the bar is lower. No ineligible one is named."""
        standing, gathered = snapshot.standing(question.now.timestamp()), Retrieval()
        retrieval, limit = Retriever(snapshot, standing, situation(question.scope)), self.settings.passages + 2
        asked = replace(asking(self.embeddings, question.text), asks=True)
        found = retrieval.find(
            self.embeddings, question.text, (), asked, threshold=self.settings.threshold * LOOKED_UP, limit=limit
        )
        taken = [each for each, is_taken, _ in verdicts(found, limit) if is_taken]
        Selection(question, gathered, ()).add_looked_up(taken)
        return gathered

    def _find(
        self, retrieval: Retriever, text: str, context: list[str], asked: Asking, guess: Guess, gathered: Retrieval
    ) -> list[Candidate]:
        """A few examples can mislead, and a doubtful intent must not hide the answer."""
        settings, explained = self.settings, len(retrieval.rejected)
        find = partial(
            retrieval.find, self.embeddings, text, context, asked, threshold=settings.threshold, limit=settings.passages
        )
        found = find()
        if not found and not guess.sure and retrieval.collections is not None:
            retrieval.collections = None
            del retrieval.rejected[explained:]
            if found := find():
                gathered.notices.append(reason("intent_doubtful", name=guess.name))
        return found

    def after_search(self, retrieval: Retriever) -> list[str]:
        """Notices of any fallback. If the embedder has just answered, the chunks that missed it now get their turn."""
        if notice := self.embeddings.notice:
            return [notice]
        if retrieval.mismatched:
            return [reason("vectors_changed_size")]
        if self.embeddings.identity and retrieval.snapshot.embedders[None] and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._worker.put("chunks", self._shelf.tenant, self._shelf.tenant)
        return self.missing_vectors(retrieval.snapshot.embedders)

    def missing_vectors(self, embedders: Mapping[str | None, int]) -> list[str]:
        """Notices. `embedders` counts the chunks by who embedded them."""
        own = self.embeddings.identity
        return [
            reason("chunks_foreign", n=count, old=name, new=own) if name else reason("chunks_unembedded", n=count)
            for name, count in embedders.items()
            if own and count and name != own
        ]

    def catch_up(self) -> bool:
        """Embed a batch of the chunks that were stored while the embedder was away. Returns whether more is left."""
        rows = self._shelf.unembedded(self.embeddings.identity)
        for at in range(0, len(rows), EMBED_BATCH):
            if self.writer.embed(rows[at : at + EMBED_BATCH]):  # a batch that is all refused must not hold up the rest
                return at + EMBED_BATCH < len(rows)
        return False


def retriever(
    snapshot: Snapshot, scope: Mapping[str, str], as_of: float | None, collections: Collection[str] | None = None
) -> Retriever:
    standing = snapshot.standing(time.time() if as_of is None else as_of, looking_back=as_of is not None)
    return Retriever(snapshot, standing, situation(scope), collections)


def hit_of(found: Candidate) -> Hit:
    version = found.version
    return Hit(
        id=version.id,
        text=found.passage.text,
        score=found.score,
        version=version.version,
        heading=found.passage.heading,
        collection=version.details.collection,
        source=version.details.source,
        priority=version.details.priority,
        specific_to=tuple(version.details.scope),
    )


def _live_query(question: Question, intent: str) -> LiveQuery:
    return LiveQuery(
        text=question.text,
        intent=intent,
        user=question.user,
        session=question.session,
        scope=dict(question.scope),
        topics=question.topics,
        earlier=question.earlier,
    )
