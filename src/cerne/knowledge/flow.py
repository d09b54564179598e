"""Choosing what to offer for one message: required documents, then live data, then the relevant passages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cerne.knowledge import offer_keys
from cerne.knowledge.governance import comparable, short_hash, unmet
from cerne.knowledge.live import Reading
from cerne.knowledge.retrieval import REPORTED, Candidate, Retriever
from cerne.lang.reasons import reason
from cerne.log.offers import Offer, Question, Rejection, Retrieval
from cerne.text import tokens

MARGIN = 0.18
"""How far behind the best passage's evidence another's may be."""


def verdicts(found: Sequence[Candidate], limit: int, follow_up: bool = False) -> Iterator[tuple[Candidate, bool, str]]:
    """Whether each of the relevant passages is taken, and why."""
    for place, each in enumerate(found[: limit + REPORTED]):
        if place >= limit:
            yield each, False, reason("only_best_passages", n=limit)
        elif each.evidence < found[0].evidence - MARGIN:
            yield each, False, reason("far_less_relevant")
        elif each.narrows:
            yield each, True, reason("narrower_rule", label=each.narrows)
        else:
            yield each, True, reason("relevant_follow_up" if follow_up else "relevant", score=each.score)


class Selection:
    """Fills `gathered` within the room, with nothing that the model can already see."""

    def __init__(self, question: Question, gathered: Retrieval, corrections: Sequence[Offer]) -> None:
        self._question = question
        self._gathered = gathered
        self._room = question.room
        standing = [key for key in question.in_view if offer_keys.note_key(key) not in question.in_view]
        self._seen = {key.partition("~")[0] for key in (*standing, *(offer.key for offer in corrections))}
        self._taken: set[str] = set()
        self._visible = " ".join(question.visible_text.split())

    def add_unasked(self, retrieval: Retriever, small_talk: bool) -> None:
        """Required documents, and those whose `when` is met."""
        intent = self._gathered.intent
        here = {**retrieval.here, **({"intent": comparable("intent", intent)} if intent else {})}
        due = [
            Candidate(version, passage)
            for version in retrieval.standing.unasked
            if not unmet(version.details.scope, here) and not unmet(version.details.when, here)
            if version.details.need == "required" or not small_talk
            for passage in version.passages
        ]
        for each in retrieval.settle(due):
            details = each.version.details
            why = reason("sent_at", names=" and ".join(details.when)) if details.when else reason("document_required")
            self._add_passage(each, offer_keys.passage_offer(each, why, details.need))
        if self._room < 0:
            self._gathered.notices.append(reason("required_documents_exceed", n=-self._room))

    def add_readings(self, readings: Sequence[Reading]) -> None:
        now = self._question.now
        seen = [offer_keys.live_parts(key) for key in self._question.in_view if key.startswith(offer_keys.LIVE)]
        # Only a source's last reading counts: a value may change and change back.
        last = {
            source: text
            for text, expires, source in sorted(seen, key=lambda each: each[1])
            if now.timestamp() <= expires
        }
        for left, reading in zip(range(len(readings), 0, -1), readings, strict=True):
            label = reason("live_source", name=reading.source)
            if reading.failure:
                self._gathered.notices.append(reason("live_notice", name=reading.source, failure=reading.failure))
            if not (reading.text or reading.failure):
                self._reject(label, reason("returned_nothing"))
            elif last.get(reading.source) == short_hash(reading.text):
                self._reject(label, reason("same_reading_already"))
            else:
                self._add(offer_keys.live_offer(reading, now, str(self._gathered.intent), self._room // left))

    def add_relevant(self, found: Sequence[Candidate], limit: int, follow_up: bool) -> None:
        """A passage in view keeps its place in the ranking, so that asking again does not bring in the runners-up."""
        for each, is_taken, why in verdicts(found, limit, follow_up):
            if is_taken:
                self._add_passage(each, offer_keys.passage_offer(each, why))
            else:
                self._reject(each.label, why)

    def add_looked_up(self, found: Sequence[Candidate]) -> None:
        for each in found:
            self._add_passage(each, offer_keys.passage_offer(each, reason("model_searched", score=each.score)))

    def _add_passage(self, candidate: Candidate, offer: Offer) -> None:
        text = " ".join(candidate.passage.text.split())
        if offer.key in self._taken:
            return
        if offer.key in self._seen:
            self._reject(offer.label, reason("already_in_view"))
        elif len(text) > 30 and text in self._visible:
            self._reject(offer.label, reason("prompt_already_says"))
        elif (same := f"{candidate.passage.heading}\n{text}") in self._taken:
            self._reject(offer.label, reason("another_passage_says"))
        else:
            self._taken.add(same)
            key = offer.key
            while key in self._question.in_view:
                key += "~"
            self._add(replace(offer, key=key))
        self._taken.add(offer.key)

    def _add(self, offer: Offer) -> None:
        size = tokens.count(offer.text)
        if size > self._room and offer.need != "required":
            self._reject(offer.label, reason("too_large", n=size, m=max(self._room, 0)))
        else:
            self._room -= size
            self._gathered.offers.append(offer)

    def _reject(self, label: str, why: str) -> None:
        self._gathered.rejected.append(Rejection("knowledge", label, why))
