"""What a sentence says about the user."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cerne.lang.phrases import FACTS, LANGUAGE, MOOD, VALUES
from cerne.speech import answers, mood, others, values
from cerne.speech.attributes import Trait, label_of
from cerne.speech.claim import Claim
from cerne.speech.patterns import FactPattern, FactPatterns
from cerne.speech.secrets import MASK
from cerne.speech.sentence import Sentence, Span
from cerne.speech.spans import spans_at, strictly
from cerne.speech.talk import is_go_ahead
from cerne.text.folding import fold

_WAYS_TO_REACH = ("phone", "email", "address", "postal_code", "city")
_WHERE_AND_WHEN = ("city", "country", "address", "employer")


class Found(NamedTuple):
    at: int
    """Where in the sentence its statement starts."""
    claim: Claim


class FactReader:
    """Reads one message, a sentence at a time. A value may answer the assistant, or the sentence before it."""

    def __init__(self, patterns: FactPatterns, asked: list[Trait], others_around: Callable[[], bool]) -> None:
        self._patterns = patterns
        self._asked = asked
        self._others_around = others_around
        self._read: list[Sentence] = []
        self._awaited: Trait | None = None

    def read(self, sentence: Sentence) -> list[Found]:
        awaited, self._awaited = self._awaited, None
        self._read.append(sentence)
        found = list(self._stated(sentence))
        if awaited and not found:
            bare = [awaited] if awaited.read in values.SHAPES else []
            found = list(resumed(sentence, awaited, 0)) or _answer(sentence, bare)
        if self._asked and not any(fact.at <= sentence.skip(FACTS.answer_lead, 0) for fact in found):
            found = _answer(sentence, self._asked) + found
        if self._asked and not is_go_ahead(sentence.text):
            answered = {fact.claim.attribute for fact in found}
            self._asked = [trait for trait in self._asked if answered and trait.name not in answered]
        return [fact for fact in found if _is_earnest(sentence, fact.claim)]

    def _stated(self, sentence: Sentence) -> Iterator[Found]:
        skeleton, origin = sentence.skeleton
        for pattern, match in self._patterns.matches(skeleton):
            first, last = skeleton.position(match.start()), skeleton.position(match.end())
            if first == len(origin):
                continue
            lead = Span(origin[first], origin[last - 1] + 1 if last > first else origin[first])
            if self._names_no_owner(sentence, pattern.trait, lead) and self._has_met_others():
                continue
            if pattern.awaits:
                is_a_request = pattern.trait.read in values.SHAPES and sentence.find(FACTS.request, 0, lead.start)
                if is_a_request or _is_meant(sentence, pattern, lead.start):
                    later = list(resumed(sentence, pattern.trait, lead.end))
                    self._awaited = None if later else pattern.trait
                    yield from later
                continue
            named = [origin[skeleton.position(offset)] for offset in match.span(1)] if match.lastindex else [0, -1]
            captured = re.sub("['’]s$", "", sentence.written(named[0], named[1] + 1).lower())
            yield from self._statement(sentence, pattern, lead, captured)

    def _has_met_others(self) -> bool:
        return self._others_around() or any(map(others.names_a_person, self._read))

    def _names_no_owner(self, sentence: Sentence, trait: Trait, lead: Span) -> bool:
        """As in "CPF: ..." or "alérgica a ...", which may as well go on about the person just mentioned."""
        if sentence.find(FACTS.first_person, *lead) or not trait.nouns or trait.presupposed or trait.chosen:
            return False
        return trait.name == "allergy" or any(trait is each for each, _ in self._patterns.named_in(sentence, lead))

    def _statement(self, sentence: Sentence, pattern: FactPattern, lead: Span, captured: str) -> Iterator[Found]:
        trait, at = pattern.trait, lead.end
        while sentence.is_negation(at) or sentence.word(at) in LANGUAGE.words.adverbs | FACTS.words.changed_mind:
            at += 1
        spans = spans_at(sentence, trait, pattern.read, at) if pattern.read else [Span(at, at)]
        if not spans or not _is_meant(sentence, pattern, lead.start) or sentence.after(FACTS.of_another, spans[-1].end):
            return
        negated = _is_negated(sentence, Span(lead.start, at))
        if negated if pattern.ends else (not negated and (trait.negative or not pattern.read)):
            return
        retracts = pattern.ends or negated != trait.negative
        for span in spans:
            yield from _claims(sentence, trait, span, lead.start, retracts=retracts, captured=captured)
        if retracts and trait.single:
            later = list(resumed(sentence, trait, spans[-1].end))
            self._awaited = None if later else trait
            yield from later


def _is_earnest(sentence: Sentence, claim: Claim) -> bool:
    """With a laugh, a plain word is likely the joke: "sou alérgico a boleto kkk"."""
    is_plain = claim.kind == "fact" and claim.value.islower() and not re.search(r"[\d@]", claim.value)
    is_known = fold(claim.value) in VALUES.words.given_names or sentence.find(VALUES.cities)
    return bool(is_known) or not (is_plain and mood.laughs(sentence))


def _is_meant(sentence: Sentence, pattern: FactPattern, at: int) -> bool:
    trait = pattern.trait
    if mood.is_supposed(sentence, at) or mood.is_reported(sentence, at):
        return False
    if trait.name in _WAYS_TO_REACH and sentence.find(FACTS.for_a_while) and not sentence.find(FACTS.move):
        return False
    if pattern.presupposes:
        return True
    if sentence.word(at) in FACTS.words.shares_a_subject and not mood.continues_about_speaker(sentence, at):
        return False
    if sentence.word(at - 1) in FACTS.words.before_a_noun and sentence.word(at) in FACTS.words.noun_or_verb:
        return False  # nouns here, not verbs
    if trait.name in _WHERE_AND_WHEN and sentence.find(FACTS.not_now, *sentence.clause(at)):
        return False
    if FACTS.about_others.whole.search(sentence.heading) and not FACTS.about_me.whole.search(sentence.heading):
        return False
    is_hedged = not trait.chosen and sentence.find(MOOD.hedge, sentence.clause(at).start, at)
    return not (is_hedged or mood.is_asked(sentence, at))


def _is_negated(sentence: Sentence, lead: Span) -> bool:
    """The negation may come before the verb that opens the statement. Before "meu" or "I", it is a bare "no"."""
    start = lead.start
    while sentence.word(start - 1) in LANGUAGE.words.adverbs | FACTS.words.after_a_negation:
        start -= 1
    opens_with_subject = sentence.word(lead.start) in FACTS.words.own_subject
    return any(map(sentence.is_negation, range(lead.start if opens_with_subject else start - 1, lead.end)))


def resumed(sentence: Sentence, trait: Trait, at: int) -> Iterator[Found]:
    is_set_off = trait.read in values.SHAPES and sentence.word(at) in (",", "-")
    if is_set_off and (span := strictly(sentence, trait.read, at + 1)):
        is_the_old_one = sentence.find(FACTS.former, 0, at)
        yield from _claims(sentence, trait, span, at, retracts=bool(is_the_old_one))
    while resumption := sentence.find(FACTS.resumption, at):
        if (span := strictly(sentence, trait.read, resumption.end)) and not mood.is_asked(sentence, span.start):
            yield from _claims(sentence, trait, span, resumption.start)
            return
        at = resumption.end


def _answer(sentence: Sentence, asked: list[Trait]) -> list[Found]:
    return [fact for trait, span in answers.answered(sentence, asked) for fact in _claims(sentence, trait, span, 0)]


def _claims(
    sentence: Sentence, trait: Trait, span: Span, at: int, *, retracts: bool = False, captured: str = ""
) -> Iterator[Found]:
    value = " ".join(sentence.written(*span).split()).strip("\"'“”‘’`")
    if MASK in value:
        return
    label = trait.label(sentence.language).replace("{}", captured)
    attribute = f"{trait.name} {captured}" if captured and trait.name == "favorite" else trait.name
    if not retracts:
        yield Found(at, Claim("fact", attribute, value, f"{label}: {value}", sentence.text, trait.single))
        if trait.name == "country" and sentence.find(FACTS.move, at, span.start):
            yield Found(at, Claim("retraction", "city", "", f"{label}: {value}", sentence.text, True))
        return
    denial = f"{label}: {label_of('not' if value else 'none', sentence.language)} {value}".rstrip()
    yield Found(at, Claim("retraction", attribute, value, denial, sentence.text, trait.single))
    if trait.name == "like" and FACTS.words.changed_mind.isdisjoint(sentence.words):
        text = f"{label_of('dislike', sentence.language)}: {value}"
        yield Found(at, Claim("fact", "dislike", value, text, sentence.text, False))


def note_in(sentence: Sentence) -> Claim | None:
    """What the user asks to have remembered, when it is no attribute that is known."""
    start = sentence.after(FACTS.note, sentence.skip(FACTS.note_lead, 0))
    is_a_question = "?" in sentence.words and sentence.word(0) not in FACTS.words.polite_request
    if not start or len(sentence) - start < 3 or is_a_question:
        return None
    if sentence.after(FACTS.reminiscence, start - 1):
        return None
    note = sentence.trimmed(Span(start, len(sentence)))
    return Claim("fact", "note", note, f"{label_of('note', sentence.language)}: {note}", sentence.text, False)
