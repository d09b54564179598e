"""Telling when a message returns to a subject of its own conversation that the last turns had left."""

from cerne.memory.past import Past
from cerne.offers import Question
from cerne.search.analyser import terms

QUERY_LENGTH = 2000
MIN_TURNS = 2  # a word that was said once is no subject
MIN_SHARE = 0.2  # of the message's words


def unmet_words(past: Past, question: Question, session: str) -> str:
    """The words that name such a subject, if they are a fair part of the message."""
    words = {term: word for word in question.text[:QUERY_LENGTH].split() for term in terms(word)}
    ranker, unmet = past.ranker(), []
    for term, word in words.items():
        turns = (past.episodes[at] for at in ranker.holding(term))
        ids = [turn.id for turn in turns if turn.session == session and turn.text != question.text]
        if len(set(ids) - question.in_view) >= MIN_TURNS and question.recent.isdisjoint(ids):
            unmet.append(word)
    return " ".join(unmet) if len(unmet) >= MIN_SHARE * len(words) else ""
