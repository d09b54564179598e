"""What a sentence says about the user."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech import answers, mood, others, values
from cerne.speech.claim import Claim
from cerne.speech.frames import Frame, Frames
from cerne.speech.letters import fold, words
from cerne.speech.lexicon import CITIES, GIVEN_NAMES
from cerne.speech.secrets import MASK
from cerne.speech.sentence import ADVERBS, Phrase, Sentence, Span
from cerne.speech.spans import PREPOSITION, spans_at, strictly
from cerne.speech.talk import is_go_ahead
from cerne.speech.traits import Trait

_NOW = "(?:(?:agora|now|hoje|na verdade|actually)(?: ,)? )?"
_IT_IS = "(?:eh|it is|it should be|use|usa|uso|i use|pode usar)"
_RESUMPTION = Phrase(f"""
    (?:^|(?<=[,;:-] )){_NOW}(?:use|usa|uso|pode usar|anot[ae]|estou com|estou usando) (?:o|ess[ea]|est[ea])
    (?:^|(?<=[,;:-] )|(?:mas|but|and) ){_NOW}{_IT_IS}(?: now| actually)?{PREPOSITION}
    (?:agora e|(?<=, )e(?: sim)?|(?:e|mas) sim|(?<=, )mas){PREPOSITION}|(?:mudou|mudei|troquei) para|passou a ser|:
    (?:o|a) (?:novo|nova|certo|correto|atual) eh?|i meant|new (?:number|email|address)(?: ,| is)?
    the (?:new|right|correct) one is|(?:mand|envi)[ae] para(?: o)?
    (?:estou|estamos|sou)(?: agora)? (?:em|[nd][oa])|(?:fui|fomos|vim|viemos) para
    (?:i am|we are)(?: now)? (?:in|at|with|on)
""")
_NOT_NOW = Phrase(r"""
    next (?:week|month|year)|tomorrow|(?:ano|mes|semana) que vem|amanha|when i was|as a (?:kid|child|teen\w*)
    quando (?:eu )?(?:era|tinha)|for (?:the|a) (?:summer|weekend|week)|in (?:my|our) (?:dreams?|heart)
""")
FOR_A_WHILE = Phrase(r"""
    (?:so|por|apenas|somente) (?:hoje|amanha|enquanto|uns dias)|d?es[st]a (?:vez|semana)|temporari\w+|provisori\w+
    emprestad[oa]|de ferias|(?:just|only|for) (?:today|now|tomorrow)|today only|this (?:time|once|week)|temporar\w+
    enquanto|while|so ate|ate (?:eu|que)|until|borrowed
    on (?:holiday|vacation)|(?:for|para) (?:this|es[st][ea]) (?:order|delivery|pedido|entrega)
""")
_WAYS_TO_REACH = words("phone email address postal_code city")
_FIRST_PERSON = Phrase(r"meus?|minhas?|noss[oa]|my|our|i|we|me|eu|sou|tenho|possuo|estou|uso|\w+ei|descobri|desenvolvi")
_WHERE_AND_WHEN = words("city country address employer")
_OF_ANOTHER = Phrase(rf"""
    (?:, )?(?:[oa] )?{others.PERSON} d[oa]|, \S+'s {others.PERSON}
    (?:[,(] )?(?:que )?(?:eh? )?(?:dele|dela|d[oa] (?:meu|minha))|for my \S+|is (?:his|her|not mine)|nao eh? meu
    (?:[,(] )?(?:it|that|which) is my \S+'s
""")
_ABOUT_OTHERS = re.compile(
    r"\b(?:d[oa]s? \w+|del[ae]|his|her|their|\w+'s|for|of|customer|recipient|passenger|example)\b"
)
_REQUEST = Phrase("^(?:(?:voces? )?(?:podem?|poderia|consegue)|tem como|da para|(?:can|could) you)")
_FORMER = Phrase("old|wrong|antig[oa]|errad[oa]")
_KNOWN = Phrase(CITIES)
_MOVE = Phrase("mudei|mudamos|mudar|moved|relocated")
_OPPOSITES = {"like": ("dislike", ("não gosta de", "dislikes"))}
_CHANGED_MIND = words("mais anymore longer")


class Found(NamedTuple):
    at: int
    """Where in the sentence its statement starts."""
    claim: Claim


class FactReader:
    """Reads one message, a sentence at a time. A value may answer the assistant, or the sentence before it."""

    def __init__(self, frames: Frames, asked: list[Trait], *, others_around: bool) -> None:
        self._frames = frames
        self._asked = asked
        self._others_around = others_around
        self._awaited: Trait | None = None

    def read(self, sentence: Sentence) -> list[Found]:
        awaited, self._awaited = self._awaited, None
        self._others_around = self._others_around or others.names_a_person(sentence)
        found = list(self._stated(sentence))
        if awaited and not found:
            found = list(resumed(sentence, awaited, 0)) or _answer(
                sentence, [awaited] * (awaited.read in values.SHAPES)
            )
        if self._asked and not any(fact.at <= sentence.skip(answers.LEAD, 0) for fact in found):
            found = _answer(sentence, self._asked) + found
        if self._asked and not is_go_ahead(sentence.text):
            answered = {fact.claim.attribute for fact in found}
            self._asked = [trait for trait in self._asked if answered and trait.name not in answered]
        return [fact for fact in found if _is_earnest(sentence, fact.claim)]

    def _stated(self, sentence: Sentence) -> Iterator[Found]:
        skeleton, origin = sentence.skeleton
        for frame, match in self._frames.matches(skeleton):
            first, last = skeleton.position(match.start()), skeleton.position(match.end())
            if first == len(origin):
                continue
            lead = Span(origin[first], origin[last - 1] + 1 if last > first else origin[first])
            if self._others_around and self._names_no_owner(sentence, frame.trait, lead):
                continue
            if frame.awaits:
                is_a_request = frame.trait.read in values.SHAPES and sentence.find(_REQUEST, 0, lead.start)
                if is_a_request or _is_meant(sentence, frame, lead.start):
                    later = list(resumed(sentence, frame.trait, lead.end))
                    self._awaited = None if later else frame.trait
                    yield from later
                continue
            named = [origin[skeleton.position(offset)] for offset in match.span(1)] if match.lastindex else [0, -1]
            captured = re.sub("['’]s$", "", sentence.written(named[0], named[1] + 1).lower())
            yield from self._statement(sentence, frame, lead, captured)

    def _names_no_owner(self, sentence: Sentence, trait: Trait, lead: Span) -> bool:
        """As in "CPF: ..." or "alérgica a ...", which may as well go on about the person just mentioned."""
        if sentence.find(_FIRST_PERSON, *lead) or not trait.nouns or trait.presupposed or trait.chosen:
            return False
        return trait.name == "allergy" or any(trait is each for each, _ in self._frames.named_in(sentence, lead))

    def _statement(self, sentence: Sentence, frame: Frame, lead: Span, captured: str) -> Iterator[Found]:
        trait, at = frame.trait, lead.end
        while sentence.word(at) in ADVERBS or sentence.is_negation(at) or sentence.word(at) in _CHANGED_MIND:
            at += 1
        spans = spans_at(sentence, trait, frame.read, at) if frame.read else [Span(at, at)]
        if not spans or not _is_meant(sentence, frame, lead.start) or sentence.after(_OF_ANOTHER, spans[-1].end):
            return
        negated = _is_negated(sentence, Span(lead.start, at))
        if negated if frame.ends else (not negated and (trait.negative or not frame.read)):
            return
        retracts = frame.ends or negated != trait.negative
        for span in spans:
            yield from _claims(sentence, trait, span, lead.start, retracts=retracts, captured=captured)
        if retracts and trait.single:
            later = list(resumed(sentence, trait, spans[-1].end))
            self._awaited = None if later else trait
            yield from later


def _is_earnest(sentence: Sentence, claim: Claim) -> bool:
    """With a laugh, a plain word is likely the joke: "sou alérgico a boleto kkk"."""
    is_plain = claim.kind == "fact" and claim.value.islower() and not re.search(r"[\d@]", claim.value)
    return not (is_plain and mood.laughs(sentence)) or bool(sentence.find(_KNOWN) or fold(claim.value) in GIVEN_NAMES)


def _is_meant(sentence: Sentence, frame: Frame, at: int) -> bool:
    trait = frame.trait
    if mood.is_supposed(sentence, at) or mood.is_reported(sentence, at):
        return False
    if trait.name in _WAYS_TO_REACH and sentence.find(FOR_A_WHILE) and not sentence.find(_MOVE):
        return False
    if frame.presupposes:
        return True
    if sentence.word(at) == "and" and not mood.continues_about_speaker(sentence, at):
        return False
    if sentence.word(at - 1) in ("o", "meu", "do", "de", "no", "seu") and sentence.word(at) in (
        "trabalho",
        "uso",
        "gosto",
    ):
        return False  # nouns here, not verbs
    if trait.name in _WHERE_AND_WHEN and sentence.find(_NOT_NOW, *sentence.clause(at)):
        return False
    if _ABOUT_OTHERS.search(sentence.heading) and not re.search(r"\b(?:meus?|my)\b", sentence.heading):
        return False
    return not mood.is_asked(sentence, at) and (trait.chosen or not mood.is_hedged(sentence, at))


def _is_negated(sentence: Sentence, lead: Span) -> bool:
    """Portuguese puts the negation before the verb that opens the statement. Before "meu" or "I", it is a bare "no"."""
    start = lead.start
    while sentence.word(start - 1) in ADVERBS or sentence.word(start - 1) in ("mais", "me"):
        start -= 1
    opens_with_subject = sentence.word(lead.start) in ("meu", "minha", "my", "i", "we")
    return any(map(sentence.is_negation, range(lead.start if opens_with_subject else start - 1, lead.end)))


def resumed(sentence: Sentence, trait: Trait, at: int) -> Iterator[Found]:
    if (
        trait.read in values.SHAPES
        and sentence.word(at) in (",", "-")
        and (span := strictly(sentence, trait.read, at + 1))
    ):
        is_the_old_one = sentence.find(_FORMER, 0, at)
        yield from _claims(sentence, trait, span, at, retracts=bool(is_the_old_one))
    while resumption := sentence.find(_RESUMPTION, at):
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
    english = sentence.language == "en"
    label = trait.labels[english].replace("{}", captured)
    attribute = f"{trait.name} {captured}" if captured and trait.name == "favorite" else trait.name
    if not retracts:
        yield Found(at, Claim("fact", attribute, value, f"{label}: {value}", sentence.text, trait.single))
        if trait.name == "country" and sentence.find(_MOVE, at, span.start):
            yield Found(at, Claim("retraction", "city", "", f"{label}: {value}", sentence.text, True))
        return
    denial = (
        f"{label}: {'not' if english else 'não'} {value}" if value else f"{label}: {'none' if english else 'nenhum'}"
    )
    yield Found(at, Claim("retraction", attribute, value, denial, sentence.text, trait.single))
    if trait.name in _OPPOSITES and _CHANGED_MIND.isdisjoint(sentence.words):
        opposite, labels = _OPPOSITES[trait.name]
        yield Found(at, Claim("fact", opposite, value, f"{labels[english]}: {value}", sentence.text, False))
