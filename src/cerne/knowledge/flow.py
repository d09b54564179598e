"""Choosing what to offer for one message: required documents, then live data, then the relevant passages."""

from collections.abc import Sequence
from dataclasses import replace

from cerne import tokens
from cerne.knowledge import offer_keys
from cerne.knowledge.governance import comparable, short_hash, unmet
from cerne.knowledge.live import Reading
from cerne.knowledge.retrieval import REPORTED, Candidate, Retriever
from cerne.offers import Offer, Question, Rejection, Retrieval

MARGIN = 0.18
"""How far behind the best passage's evidence another's may be."""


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
        for each in retrieval.settle(due, due):
            details = each.version.details
            reason = f"it is sent at this {' and '.join(details.when)}" if details.when else "the document is required"
            self._add_passage(each, offer_keys.passage_offer(each, reason, details.need))
        if self._room < 0:
            self._gathered.notices.append(
                f"The required documents exceed the room for knowledge by {-self._room} tokens."
            )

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
            label = f"live source {reading.source}"
            if reading.failure:
                self._gathered.notices.append(f"The {label} {reading.failure}.")
            if not (reading.text or reading.failure):
                self._reject(label, "it returned nothing")
            elif last.get(reading.source) == short_hash(reading.text):
                self._reject(label, "the same reading is already in view")
            else:
                self._add(offer_keys.live_offer(reading, now, str(self._gathered.intent), self._room // left))

    def add_relevant(self, found: Sequence[Candidate], limit: int, follow_up: bool) -> None:
        """A passage in view keeps its place in the ranking, so that asking again does not bring in the runners-up."""
        for place, each in enumerate(found[: limit + REPORTED]):
            if place >= limit:
                self._reject(each.label, f"only the best {limit} passages are taken")
            elif each.evidence < found[0].evidence - MARGIN:
                self._reject(each.label, "it is far less relevant than the best passage")
            else:
                reason = f"relevant to {'this follow-up' if follow_up else 'the message'} ({each.score:.2f})"
                self._add_passage(each, offer_keys.passage_offer(each, reason))

    def _add_passage(self, candidate: Candidate, offer: Offer) -> None:
        text = " ".join(candidate.passage.text.split())
        if offer.key in self._taken:
            return
        if offer.key in self._seen:
            self._reject(offer.label, "it is already in view")
        elif len(text) > 30 and text in self._visible:
            self._reject(offer.label, "the prompt already says it")
        elif (same := f"{candidate.passage.heading}\n{text}") in self._taken:
            self._reject(offer.label, "another passage says the same")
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
            self._reject(offer.label, f"it takes {size} tokens, and {max(self._room, 0)} are left")
        else:
            self._room -= size
            self._gathered.offers.append(offer)

    def _reject(self, label: str, reason: str) -> None:
        self._gathered.rejected.append(Rejection("knowledge", label, reason))
