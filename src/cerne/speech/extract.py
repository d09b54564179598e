"""From a message to its claims."""

import re
from collections.abc import Iterator, Sequence

from cerne.speech import mood
from cerne.speech.claim import Attribute, Claim
from cerne.speech.facts import FactReader
from cerne.speech.frames import frames_for
from cerne.speech.instructions import instructions_in
from cerne.speech.letters import fold
from cerne.speech.notes import note_in
from cerne.speech.prose import typed_sentences
from cerne.speech.secrets import MASK, mask_secrets
from cerne.speech.sentence import Sentence
from cerne.speech.talk import language_of

_LONGEST_QUESTION = 400
_LONGEST_ANSWER = 300
_A_GREETING = 20
_REQUEST = re.compile(
    r"(?i)\?|inform[ae]\b|\bme (?:diga|diz|fal[ae]|cont[ae]|pass|envi|mand)|digite|confirm|preciso d"
    r"|provide|(?:tell|give) me|enter |share|need your|your \w+,? please|por (?:favor|gentileza),? (?:o )?seu "
)


def claims_in(text: str, *, asked: str = "", attributes: Sequence[Attribute] = ()) -> list[Claim]:
    """What the user states or instructs in their own words, in order. `asked` is the assistant's previous message.

    Secrets are masked before anything is read, so no claim or quote holds one.
    """
    question = _question_in(asked) if asked and len(text) <= _LONGEST_ANSWER else None
    facts = FactReader(frames_for(tuple(attributes)), question)
    by_sentence: list[list[Claim]] = []
    pretending = False
    for sentence in own_sentences(text, asked):
        if sentence.find(mood.JOKE):
            by_sentence[-1:] = by_sentence[-1:] if len(sentence) > 5 else []
            continue
        found = [] if pretending else facts.read(sentence)
        claims = [fact.claim for fact in found]
        claims += instructions_in(sentence, [fact.at for fact in found if _may_change(fact.claim)])
        if not claims and (note := note_in(sentence)) and MASK not in note.value:
            claims.append(note)
        by_sentence.append(claims)
        pretending = pretending or bool(sentence.after(mood.MAKE_BELIEVE, 0))
    return _settled([claim for claims in by_sentence for claim in claims])


def own_sentences(text: str, asked: str = "") -> Iterator[Sentence]:
    usual = language_of(text) or language_of(asked) or "pt"
    for typed in typed_sentences(text):
        is_alone = len(text) - len(typed.text) < _A_GREETING
        language = usual if is_alone else language_of(typed.text) or usual
        yield Sentence(mask_secrets(typed.text, asked=asked), language, typed.heading, is_alone=is_alone)


def _question_in(asked: str) -> Sentence | None:
    """What the assistant's message ends by asking for."""
    language = language_of(asked[-_LONGEST_QUESTION:]) or "pt"
    requests = [typed.text for typed in typed_sentences(asked[-_LONGEST_QUESTION:]) if _REQUEST.search(typed.text)]
    return Sentence(" ".join(requests[-2:]), language) if requests else None


def _may_change(claim: Claim) -> bool:
    return claim.kind == "fact" and claim.attribute != "dislike"  # "não gosto de ligação" is an instruction too


def _settled(claims: list[Claim]) -> list[Claim]:
    """Each claim once and, where the user corrects a value within the message, only the last."""
    latest: dict[tuple[str, str, str], Claim] = {}
    for claim in claims:
        replaces = claim.single and claim.kind == "fact"
        latest[claim.kind, claim.attribute, "" if replaces else fold(claim.value)] = claim
    return list(latest.values())
