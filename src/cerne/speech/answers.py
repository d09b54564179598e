"""Values given bare, in reply to the assistant's question. They count only if the question had one reading."""

from collections.abc import Iterator

from cerne.lang.phrases import FACTS, VALUES
from cerne.speech import mood, others, values
from cerne.speech.attributes import Trait
from cerne.speech.patterns import FactPatterns
from cerne.speech.prose import typed_sentences
from cerne.speech.sentence import Sentence, Span
from cerne.speech.spans import spans_at
from cerne.speech.talk import is_go_ahead, is_small_talk
from cerne.text.language import likely_language

LONGEST_QUESTION = 400
_OPEN_ENDED = ("allergy", "job", "employer")
"""Any word could be their value, so it could as well answer anything else that was asked."""


def asked_for(asked: str, patterns: FactPatterns, *, others_around: bool) -> list[Trait]:
    """What the assistant's message ends by asking about the user, in order."""
    language = likely_language(asked[-LONGEST_QUESTION:])
    said = [typed.text for typed in typed_sentences(asked[-LONGEST_QUESTION:])]
    requests = [text for text in said if FACTS.asks_for_a_value.any_case.search(text) and not is_small_talk(text)]
    question = Sentence(" ".join(requests[-2:]), language)
    traits = patterns.asked_for(question)
    if not traits or others.names_a_person(question) or question.find(FACTS.another_one):
        return []
    if others.may_refer_to_another(question):
        traits = [trait for trait in traits if trait.chosen]  # "o Básico" is no person
    if others_around or others.names_a_person(Sentence(" ".join(said), language)):
        # "Tem alergia?" has no subject, and may then be of either.
        traits = [trait for trait in traits if trait.presupposed or question.find(FACTS.to_the_user)]
    return [trait for trait in traits if _is_the_only_reading(question, trait)]


def offers_options(asked: str) -> bool:
    """For the matter in hand, unlike a question on how the user likes to be reached."""
    question = asked[-LONGEST_QUESTION:]
    return bool(FACTS.options.regex.search(question)) and not FACTS.contact.any_case.search(question)


def _is_the_only_reading(question: Sentence, trait: Trait) -> bool:
    if question.find(FACTS.alternative) and not (trait.chosen or trait.read is values.email):
        return False
    return not (trait.name in _OPEN_ENDED and question.find(FACTS.second_question))


def answered(sentence: Sentence, asked: list[Trait]) -> Iterator[tuple[Trait, Span]]:
    """In the order asked."""
    at = 0
    while asked and at < mood.question_start(sentence) and not others.names_a_person(sentence):
        answers = ((trait, spans) for trait in asked if (spans := _bare_values(sentence, trait, at)))
        if answer := next(answers, None):
            trait, spans = answer
            yield from ((trait, span) for span in spans)
            asked, at = [other for other in asked if other is not trait], spans[-1].end
        elif sentence.word(at) in FACTS.words.next_answer:
            at += 1
        elif not (at := sentence.after(FACTS.answer_lead, at) or 0):
            break


def _bare_values(sentence: Sentence, trait: Trait, at: int) -> list[Span]:
    spans = spans_at(sentence, trait, trait.read, at)
    if not spans or sentence.word(spans[-1].end) not in FACTS.words.after_an_answer:
        return []
    first = spans[0]
    if is_go_ahead(sentence.written(*first)) or sentence.find(FACTS.evasion, *first):
        return []
    if trait.name == "birthday" and sentence.find(FACTS.choosing, 0, at):
        return []  # a day for the visit
    if trait.read is values.name:
        return spans if _is_a_name(sentence, first) else []
    if trait.name == "allergy":
        is_denied = sentence.word(0) in FACTS.words.no  # "não, só rinite"
        return [] if is_denied or any(_has_a_verb(sentence, span) for span in spans) else spans
    return spans


def _is_a_name(sentence: Sentence, span: Span) -> bool:
    """A word that is no known name has to be capitalised, or to end the answer."""
    if span.end - span.start > 1:
        return bool(values.likely_name(sentence, span.start))
    has_more = any(word.isalpha() for word in sentence.words[span.end :])
    goes_on = has_more and sentence.word(span.end + 1) in FACTS.words.goes_on
    return sentence.word(span.start) in VALUES.words.given_names or not goes_on


def _has_a_verb(sentence: Sentence, span: Span) -> bool:
    """Where a verb needs no subject, of two plain words in a row the first may well be a verb: "tomo losartana"."""
    is_two_words = span.end - span.start > 1 and sentence.word(span.start + 1) not in FACTS.words.of
    return bool(sentence.find(FACTS.own_verb, *span)) or (is_two_words and sentence.grammar.drops_subjects)
