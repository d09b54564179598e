"""Recall as an offer for one call. Its key lists what it shows, so no state is kept between calls."""

from dataclasses import dataclass, replace
from typing import Literal

from cerne.case.note import Note
from cerne.case.recall.lines import Line, Style
from cerne.case.recall.past import Past, reference_of
from cerne.case.recall.search import MAX_QUERY, Search, Seen
from cerne.lang.reasons import reason
from cerne.log.episode import Episode
from cerne.log.offers import Offer, Question, Rejection, Retrieval
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk

PREFIX = "recalled:"
SUBJECT_TURNS = 2  # a word that was said once is no subject
SUBJECT_SHARE = 0.2  # of the message's words


@dataclass(frozen=True)
class Offering:
    past: Past
    question: Question
    style: Style
    embeddings: Embeddings | None
    threshold: float

    def gather(self) -> Retrieval:
        question, seen = self.question, self._seen()
        is_all_in_view = len(seen.turns) == len(self.past.episodes) and len(seen.notes) == len(self.past.current)
        goes_on = question.answers and not question.is_opening  # with the matter in hand
        if is_all_in_view or goes_on or is_small_talk(question.text):
            return Retrieval()
        search, chosen = self._search(seen)
        category: Literal["memory", "messages"] = "memory" if self.style.is_memory else "messages"
        if not chosen:
            is_weak = search.relevance < self.threshold
            why = reason("memory_under_threshold", a=search.relevance, b=self.threshold)
            rejected = Rejection(category, reason("facts_and_turns"), why if is_weak else reason("shown_or_no_room"))
            return Retrieval(rejected=[rejected], notices=search.notices)
        notes = sum(isinstance(line.item, Note) for line in chosen)
        offer = Offer(
            PREFIX + "+".join(map(reference_of, (line.item for line in chosen))),
            category,
            search.render(chosen),
            reason("recalled", n=notes, m=len(chosen) - notes),
            reason("relevance", a=search.relevance),
            score=search.relevance,
        )
        return Retrieval([offer], notices=search.notices, recalled=[line.item.id for line in chosen])

    def _seen(self) -> Seen:
        question, past = self.question, self.past
        keys = (key.removeprefix(PREFIX) for key in question.in_view if key.startswith(PREFIX))
        shown = question.in_view.union(*(key.split("+") for key in keys))
        quoted = question.quoted_turns if self.style.is_memory else ()
        turns = {past.positions[id] for id in past.positions.keys() & shown}
        turns.update(past.by_reference[key] for key in past.by_reference.keys() & {*shown, *quoted})
        notes = {note.id for note in past.current.values() if note.id in shown or _is_told(note, question.recent)}
        return Seen(turns, notes, question.visible_text, question.is_opening, question.lacks_replies)

    def _search(self, seen: Seen) -> tuple[Search, list[Line]]:
        """A message is mostly words of asking, which can drown the one that names its subject."""
        question, subject, by_subject = self.question, self._subject(seen), replace(seen, is_returning=True)
        query = question.text if terms(question.text[:200]) else " ".join([*question.earlier[-1:], question.text])
        if subject and not self.embeddings:
            query, seen = subject, by_subject
        search = Search(self.past, self.embeddings, query, self.style, seen)
        chosen = search.choose(self.threshold, question.room).lines
        if subject and self.embeddings and not any(isinstance(line.item, Episode) for line in chosen):
            again = Search(self.past, None, subject, self.style, by_subject)
            chosen = again.choose(self.threshold, question.room).lines or chosen
        return search, chosen

    def _subject(self, seen: Seen) -> str:
        """The words by which the message returns to a subject of this conversation that the last turns had left."""
        ranker = self.past.ranker()
        words = {term: word for word in self.question.text[:MAX_QUERY].split() for term in terms(word)}
        unmet = [word for term, word in words.items() if self._was_left(ranker.holding(term), seen)]
        return " ".join(unmet) if len(unmet) >= SUBJECT_SHARE * len(words) else ""

    def _was_left(self, holders: list[int], seen: Seen) -> bool:
        """The newest turns are tried first, so a common word is dismissed at once however long the past is."""
        question, unseen = self.question, 0
        session = (question.session or "") if self.style.is_memory else ""
        for at in reversed(holders):
            turn = self.past.episodes[at]
            if turn.session == session and turn.text != question.text:
                if turn.id in question.recent:
                    return False
                unseen += at not in seen.turns
        return unseen >= SUBJECT_TURNS


def _is_told(note: Note, in_view: frozenset[str]) -> bool:
    return bool(note.sources) and in_view.issuperset(note.sources)
