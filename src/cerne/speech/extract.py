"""From a message to its claims."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from cerne.lang.phrases import MOOD
from cerne.speech import others
from cerne.speech.answers import LONGEST_QUESTION, asked_for, offers_options
from cerne.speech.claim import Attribute, Claim
from cerne.speech.corrections import corrections_in
from cerne.speech.facts import FactReader, note_in
from cerne.speech.instructions import instructions_in
from cerne.speech.patterns import FactPatterns, patterns_for
from cerne.speech.prose import typed_sentences
from cerne.speech.secrets import MASK, mask_secrets
from cerne.speech.sentence import Sentence
from cerne.text.folding import fold
from cerne.text.language import language_of, likely_language

_LONGEST_ANSWER = 300
_A_GREETING = 20
LOOK_BACK = 6
"""How many of the user's earlier messages bear on a new one."""

AskedAndSaid = tuple[str, str]
"""The assistant's message, or "", and the user's after it."""


def claims_in(
    text: str, *, asked: str = "", attributes: Sequence[Attribute] = (), earlier: Sequence[AskedAndSaid] = ()
) -> list[Claim]:
    """What the user states or instructs in their own words, in order.

    `asked` is the assistant's previous message. `earlier` holds the exchanges before that, the oldest first, which
    show whom the talk is about and what a correction refers to.
    Secrets are masked before anything is read, so no claim or quote holds one.
    """
    patterns, earlier = patterns_for(tuple(attributes)), earlier[-LOOK_BACK:]
    sentences, stated = _read(text, asked, patterns, _others_in(earlier))
    claims = list(stated)

    @cache
    def recent() -> list[list[Claim]]:
        return [_read(said, q, patterns, _others_in(earlier[:at]))[1] for at, (q, said) in enumerate(earlier)][::-1]

    if sentences and not any(each.find(MOOD.joke) or each.find(MOOD.make_believe) for each in sentences):
        claims = corrections_in(sentences, claims, patterns, recent) + claims
    return claims


def _others_in(earlier: Sequence[AskedAndSaid]) -> bool:
    return any(others.are_mentioned(said[:_LONGEST_ANSWER]) for _, said in earlier)


@lru_cache(maxsize=2 * LOOK_BACK)  # a correction reads the last few messages again
def _read(text: str, asked: str, patterns: FactPatterns, others_around: bool) -> tuple[list[Sentence], list[Claim]]:
    sentences = list(own_sentences(text, asked))
    return sentences, _stated(sentences, asked, patterns, others_around) if sentences else []


def _stated(sentences: list[Sentence], asked: str, patterns: FactPatterns, others_around: bool) -> list[Claim]:
    is_an_answer = asked and sum(len(sentence.text) for sentence in sentences) <= _LONGEST_ANSWER
    wanted = asked_for(asked, patterns, others_around=others_around) if is_an_answer else []
    facts = FactReader(patterns, wanted, lambda: others_around or others.are_mentioned(asked[-LONGEST_QUESTION:]))
    is_a_choice = offers_options(asked)
    by_sentence: list[list[Claim]] = []
    pretending = False
    for sentence in sentences:
        if sentence.find(MOOD.joke):
            by_sentence[-1:] = by_sentence[-1:] if len(sentence) > 5 else []
            continue
        found = [] if pretending else facts.read(sentence)
        claims = [fact.claim for fact in found]
        claims += instructions_in(
            sentence, [fact.at for fact in found if _may_change(fact.claim)], is_a_choice=is_a_choice
        )
        if not claims and (note := note_in(sentence)) and MASK not in note.value:
            claims.append(note)
        by_sentence.append(claims)
        pretending = pretending or bool(sentence.after(MOOD.make_believe, 0))
    return _settled([claim for claims in by_sentence for claim in claims])


def own_sentences(text: str, asked: str = "") -> Iterator[Sentence]:
    usual = likely_language(text, asked)
    for typed in typed_sentences(text):
        is_alone = len(text) - len(typed.text) < _A_GREETING
        language = usual if is_alone else language_of(typed.text) or usual
        yield Sentence(mask_secrets(typed.text, asked=asked), language, typed.heading, is_alone=is_alone)


def _may_change(claim: Claim) -> bool:
    return claim.kind == "fact" and claim.attribute != "dislike"  # "não gosto de ligação" is an instruction too


def _settled(claims: list[Claim]) -> list[Claim]:
    """Each claim once and, where the user corrects a value within the message, only the last."""
    latest: dict[tuple[str, str, str], Claim] = {}
    for claim in claims:
        replaces = claim.single and claim.kind == "fact"
        latest[claim.kind, claim.attribute, "" if replaces else fold(claim.value)] = claim
    return list(latest.values())
