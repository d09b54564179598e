"""Which words of a sentence are an attribute's values: one, a list, or the last of several attempts."""

from cerne.speech import values
from cerne.speech.letters import words
from cerne.speech.sentence import ADVERBS, PAUSES, Phrase, Sentence, Span
from cerne.speech.traits import Trait
from cerne.speech.values import Reader

PREPOSITION = "(?: (?:em|n[oa]|para|in|at|to|a|ao))?"
_I_MEAN = "(?:quer dizer|digo|ou melhor|alias|ops|na verdade|i mean|sorry|oops|no wait|make that)"
_CORRECTION = Phrase(f"(?:[,.-] )*{_I_MEAN}(?: ,)?(?: eh| it is| i mean)?{PREPOSITION}")
_NEXT_ITEM = Phrase(",(?: e| and)?|e|and|nem|or")
_ITEM_LEAD = Phrase("tambem|also|a|ao|aos|de|to|o")
AFTER_AN_ANSWER = PAUSES | words("e and mesmo por please anos years plan obrigado obrigada thanks")
_AFTER_A_VALUE = AFTER_AN_ANSWER | ADVERBS | words("desde since these as como")
_STRICTER: dict[Reader, Reader] = {
    values.name: values.likely_name,
    values.place: values.likely_place,
    values.words_of: values.job,
}


def spans_at(sentence: Sentence, trait: Trait, read: Reader, at: int) -> list[Span]:
    """The value, as last corrected, or each item of a list of them."""
    if not (span := read(sentence, at)):
        return []
    if (corrected := sentence.after(_CORRECTION, span.end)) and (better := strictly(sentence, read, corrected)):
        return [better]
    return [span] if trait.single or "{}" in trait.labels else _list_from(sentence, span, read)


def _list_from(sentence: Sentence, first: Span, read: Reader) -> list[Span]:
    items = [first]
    while following := sentence.after(_NEXT_ITEM, items[-1].end):
        item = read(sentence, sentence.skip(_ITEM_LEAD, following))
        if not item or item.end - item.start > 3 or item != values.thing(sentence, item.start):
            break
        items.append(item)
    # Several words after the last comma are the next clause, since a list would have ended with "and".
    while len(items) > 1 and sentence.word(items[-1].start - 1) == "," and items[-1].end - items[-1].start > 1:
        items.pop()
    return items


def strictly(sentence: Sentence, read: Reader, at: int) -> Span | None:
    """Far from the words that introduce it, a value must be known by its own looks and end its clause."""
    span = _STRICTER.get(read, read)(sentence, at)
    return span if span and sentence.word(span.end) in _AFTER_A_VALUE else None
