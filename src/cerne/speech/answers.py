"""Values given bare, in reply to the assistant's question. They count only if the question had one reading."""

import re
from collections.abc import Iterator

from cerne.speech import mood, others, values
from cerne.speech.frames import Frames
from cerne.speech.letters import words
from cerne.speech.lexicon import GIVEN_NAMES
from cerne.speech.prose import typed_sentences
from cerne.speech.sentence import Phrase, Sentence, Span
from cerne.speech.spans import AFTER_AN_ANSWER, spans_at
from cerne.speech.talk import is_go_ahead, is_small_talk, language_of
from cerne.speech.traits import Trait

LONGEST_QUESTION = 400
_REQUEST = re.compile(
    r"(?i)\?|inform[ae]\b|\bme (?:diga|diz|fal[ae]|cont[ae]|pass|envi|mand)|digite|confirm|preciso d"
    r"|provide|(?:tell|give) me|enter |share|need your|your \w+,? please|por (?:favor|gentileza),? (?:o )?seu "
)
_OPTIONS = re.compile(r"\b(?:ou|or)\b|\n\W{0,2}2\W")
_CONTACT = re.compile(r"(?i)\b(?:contat|contact|reach|avisad|notifi)")
_TO_THE_USER = Phrase("seus?|suas?|teu|tua|voce|te|senhora?|your?|com quem|who am i")
_ANOTHER_ONE = Phrase("emergenc(?:ia|y)|recado|antig[oa]|anterior|previous|old|former|d[eo] trabalho|work address")
_ALTERNATIVE = Phrase("ou|or|/")
_SECOND_QUESTION = Phrase(r"(?<!^)(?<!, )(?:e|and)|\?(?= \S)")
_OPEN_ENDED = words("allergy job employer")
"""Any word could be their value, so it could as well answer anything else that was asked."""
LEAD = Phrase(r"""
    sim|nao(?= ,)|no(?= ,)|claro|ok|ah|oi|ola|opa|bom dia|boa (?:tarde|noite)|entao|eh?|sou(?: eu)?|aqui|com|em|n[oa]
    de|dia|tenho(?= (?:,|sim|a|ao|\d+) )|segue|pode ser|quero|prefiro|pelo|por|so|a(?= \S)|ao|quase|yes|yeah|sure
    of course|oh|hi|hello|it is|that is|i am|this is|in|at|from|by|to|just|only|that would be|here you go|almost
    [,.!:-]
""")
_EVASION = Phrase("""
    nenhuma?|none|nope|negativo|depende|depends|esqueci|forgot|pera|perai|espera|calma|wait|hold|skip|pular|desconheco|segredo
    vari[oa]s|several|talvez|maybe|unsure|unknown|dunno|infelizmente|unfortunately|leve|mild|grave|severe
""")
_CHOOSING = Phrase("pode ser|quero|prefiro")
_OWN_VERB = Phrase(r"tom(?:o|ando|ei)|us(?:o|ando|ei)|faco|sinto|fico|taking|using|take|use|got|get")


def asked_for(asked: str, frames: Frames, *, others_around: bool) -> list[Trait]:
    """What the assistant's message ends by asking about the user, in order."""
    language = language_of(asked[-LONGEST_QUESTION:]) or "pt"
    said = [typed.text for typed in typed_sentences(asked[-LONGEST_QUESTION:])]
    requests = [text for text in said if _REQUEST.search(text) and not is_small_talk(text)]
    question = Sentence(" ".join(requests[-2:]), language)
    if not (traits := frames.asked_for(question)) or others.names_a_person(question) or question.find(_ANOTHER_ONE):
        return []
    if others.may_refer_to_another(question):
        traits = [trait for trait in traits if trait.chosen]  # "o Básico" is no person
    if others_around or others.names_a_person(Sentence(" ".join(said), language)):
        # "Tem alergia?" has no subject, and may then be of either.
        traits = [trait for trait in traits if trait.presupposed or question.find(_TO_THE_USER)]
    return [trait for trait in traits if _is_the_only_reading(question, trait)]


def offers_options(asked: str) -> bool:
    """For the matter in hand, unlike a question on how the user likes to be reached."""
    return bool(_OPTIONS.search(asked[-LONGEST_QUESTION:])) and not _CONTACT.search(asked[-LONGEST_QUESTION:])


def _is_the_only_reading(question: Sentence, trait: Trait) -> bool:
    if question.find(_ALTERNATIVE) and not (trait.chosen or trait.read is values.email):
        return False
    return not (trait.name in _OPEN_ENDED and question.find(_SECOND_QUESTION))


def answered(sentence: Sentence, asked: list[Trait]) -> Iterator[tuple[Trait, Span]]:
    """In the order asked."""
    at = 0
    while asked and at < mood.question_start(sentence) and not others.names_a_person(sentence):
        answers = ((trait, spans) for trait in asked if (spans := _bare_values(sentence, trait, at)))
        if answer := next(answers, None):
            trait, spans = answer
            yield from ((trait, span) for span in spans)
            asked, at = [other for other in asked if other is not trait], spans[-1].end
        elif not (at := sentence.after(LEAD, at) or (at + 1 if sentence.word(at) == "and" else 0)):
            break


def _bare_values(sentence: Sentence, trait: Trait, at: int) -> list[Span]:
    spans = spans_at(sentence, trait, trait.read, at)
    if not spans or sentence.word(spans[-1].end) not in AFTER_AN_ANSWER:
        return []
    first = spans[0]
    if is_go_ahead(sentence.written(*first)) or sentence.find(_EVASION, *first):
        return []
    if trait.name == "birthday" and sentence.find(_CHOOSING, 0, at):
        return []  # a day for the visit
    if trait.read is values.name:
        return spans if _is_a_name(sentence, first) else []
    if trait.name == "allergy":
        is_denied = sentence.word(0) in ("nao", "no")  # "não, só rinite"
        return [] if is_denied or any(_has_a_verb(sentence, span) for span in spans) else spans
    return spans


def _is_a_name(sentence: Sentence, span: Span) -> bool:
    """A word that is no known name has to be capitalised, or to end the answer."""
    if span.end - span.start > 1:
        return bool(values.likely_name(sentence, span.start))
    goes_on = any(word.isalpha() for word in sentence.words[span.end :]) and sentence.word(span.end + 1) in ("eh", "it")
    return sentence.word(span.start) in GIVEN_NAMES or not goes_on


def _has_a_verb(sentence: Sentence, span: Span) -> bool:
    """Portuguese needs no subject, so of two plain words in a row the first may well be a verb: "tomo losartana"."""
    is_two_words = span.end - span.start > 1 and sentence.word(span.start + 1) not in ("de", "do", "da")
    return bool(sentence.find(_OWN_VERB, *span)) or (is_two_words and sentence.language == "pt")
