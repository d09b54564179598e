"""Whether a message that found no knowledge shows a gap in the base."""

from cerne.knowledge.asking import wants
from cerne.lang.phrases import SEARCH
from cerne.log.offers import Question
from cerne.search.analyser import terms
from cerne.text.folding import fold
from cerne.text.values import IDENTIFIER, is_code

LONGEST = 1000


def is_gap(question: Question) -> bool:
    """A document could answer it: it is a question, about nobody's own record, and the prompt does not cover it."""
    text = question.text[:LONGEST]
    words, plain = set(terms(IDENTIFIER.sub(" ", text))), fold(text)  # people sign a question with their number
    if question.answers or not words or not ("?" in text or wants(text)):
        return False
    if any(is_code(word, short_numbers=True) for word in words) or SEARCH.own_matter.whole.search(plain):
        return False
    if SEARCH.assistant_said.whole.search(plain) or SEARCH.looks_back.whole.search(plain):
        return False
    # Only the lines that could hold a word are analysed, since a prompt may be long.
    lines = (line for line in fold(question.visible_text).split("\n") if any(word in line for word in words))
    return not any(3 * len(words.intersection(terms(line))) >= 2 * len(words) for line in lines)
