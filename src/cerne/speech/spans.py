"""Which words of a sentence are an attribute's values: one, a list, or the last of several attempts."""

from cerne.lang.phrases import FACTS, LANGUAGE
from cerne.speech import values
from cerne.speech.attributes import Trait
from cerne.speech.sentence import Sentence, Span
from cerne.speech.values import Reader

_STRICTER: dict[Reader, Reader] = {
    values.name: values.likely_name,
    values.place: values.likely_place,
    values.words_of: values.job,
}


def spans_at(sentence: Sentence, trait: Trait, read: Reader, at: int) -> list[Span]:
    """The value, as last corrected, or each item of a list of them."""
    if not (span := read(sentence, at)):
        return []
    if (corrected := sentence.after(FACTS.correction, span.end)) and (better := strictly(sentence, read, corrected)):
        return [better]
    return [span] if trait.single or trait.is_named else _list_from(sentence, span, read)


def _list_from(sentence: Sentence, first: Span, read: Reader) -> list[Span]:
    items = [first]
    while following := sentence.after(FACTS.next_item, items[-1].end):
        item = read(sentence, sentence.skip(FACTS.item_lead, following))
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
    endings = (FACTS.words.after_an_answer, LANGUAGE.words.adverbs, FACTS.words.after_a_value)
    return span if span and any(sentence.word(span.end) in ending for ending in endings) else None
