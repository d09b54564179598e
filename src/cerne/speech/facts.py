"""What a sentence says about the user."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech import mood, values
from cerne.speech.claim import Claim
from cerne.speech.frames import Frame, Frames
from cerne.speech.letters import words
from cerne.speech.secrets import MASK
from cerne.speech.sentence import ADVERBS, PAUSES, Phrase, Sentence, Span
from cerne.speech.talk import is_go_ahead
from cerne.speech.traits import Trait
from cerne.speech.values import Reader

_PREPOSITION = "(?: (?:em|n[oa]|para|in|at|to|a|ao))?"
_I_MEAN = "(?:quer dizer|digo|ou melhor|alias|ops|na verdade|i mean|sorry|oops|no wait|make that)"
_CORRECTION = Phrase(f"(?:[,.-] )*{_I_MEAN}(?: ,)?(?: eh| it is| i mean)?{_PREPOSITION}")
_NOW = "(?:(?:agora|now|hoje|na verdade|actually)(?: ,)? )?"
_IT_IS = "(?:eh|it is|it should be|use|usa|uso|i use|pode usar)"
_RESUMPTION = Phrase(f"""
    (?:^|(?<=[,;:-] )){_NOW}(?:use|usa|uso|pode usar|anot[ae]|estou com|estou usando) (?:o|ess[ea]|est[ea])
    (?:^|(?<=[,;:-] )|(?:mas|but|and) ){_NOW}{_IT_IS}(?: now| actually)?{_PREPOSITION}
    (?:agora e|(?<=, )e(?: sim)?|(?:e|mas) sim|(?<=, )mas){_PREPOSITION}|(?:mudou|mudei|troquei) para|passou a ser|:
    (?:o|a) (?:novo|nova|certo|correto|atual) eh?|the (?:new|right|correct) one is|(?:mand|envi)[ae] para(?: o)?
    (?:estou|estamos|sou)(?: agora)? (?:em|[nd][oa])|(?:fui|fomos|vim|viemos) para
    (?:i am|we are)(?: now)? (?:in|at|with|on)
""")
_NEXT_ITEM = Phrase(",(?: e| and)?|e|and|nem|or")
_ITEM_LEAD = Phrase("tambem|also|a|ao|aos|de|to|o")
_NOT_NOW = Phrase(r"""
    next (?:week|month|year)|tomorrow|(?:ano|mes|semana) que vem|amanha|when i was|as a (?:kid|child|teen\w*)
    quando (?:eu )?(?:era|tinha)|for (?:the|a) (?:summer|weekend|week)|in (?:my|our) (?:dreams?|heart)
""")
_WHERE_AND_WHEN = words("city country address employer")
_OF_ANOTHER = Phrase(r"dele|dela|d[oa] (?:meu|minha)|for my \S+|is (?:his|her|not mine)|nao eh? meu")
_ABOUT_OTHERS = re.compile(
    r"\b(?:d[oa]s? \w+|del[ae]|his|her|their|\w+'s|for|of|customer|recipient|passenger|example)\b"
)
_ANSWER_LEAD = Phrase(r"""
    sim|nao(?= ,)|no(?= ,)|claro|ok|ah|oi|ola|opa|bom dia|boa (?:tarde|noite)|entao|eh?|sou(?: eu)?|aqui|com|em|n[oa]
    de|dia|tenho|segue|pode ser|quero|prefiro|pelo|por|so|a(?= \S)|yes|yeah|sure|of course|oh|hi|hello|it is|that is
    i am|this is|in|at|from|by|to|just|only|that would be|here you go|[,.!:-]
""")
_AFTER_AN_ANSWER = PAUSES | words("e and mesmo por please anos years plan obrigado obrigada thanks")
_AFTER_A_VALUE = _AFTER_AN_ANSWER | ADVERBS | words("desde since these as como")
_STRICTER: dict[Reader, Reader] = {
    values.name: values.likely_name,
    values.place: values.likely_place,
    values.words_of: values.job,
}
_EVASION = Phrase("nenhuma?|none|nope|depende|depends|esqueci|forgot|pera|perai|espera|calma|wait|hold|skip|pular")
_REQUEST = Phrase("^(?:(?:voces? )?(?:podem?|poderia|consegue)|tem como|da para|(?:can|could) you)")
_FORMER = Phrase("old|wrong|antig[oa]|errad[oa]")
_MOVE = Phrase("mudei|mudamos|mudar|moved|relocated")
_OPPOSITES = {"like": ("dislike", ("não gosta de", "dislikes"))}
_CHANGED_MIND = words("mais anymore longer")


class Found(NamedTuple):
    at: int
    """Where in the sentence its statement starts."""
    claim: Claim


class FactReader:
    """Reads one message, a sentence at a time. A value may answer the assistant, or the sentence before it."""

    def __init__(self, frames: Frames, question: Sentence | None) -> None:
        self._frames = frames
        self._asked = frames.asked_for(question) if question else []
        self._awaited: Trait | None = None

    def read(self, sentence: Sentence) -> list[Found]:
        awaited, self._awaited = self._awaited, None
        found = list(self._stated(sentence))
        if awaited and not found:
            found = list(_resumed(sentence, awaited, 0)) or _answer(sentence, [awaited] * _has_shape(awaited))
        if self._asked and not any(fact.at <= sentence.skip(_ANSWER_LEAD, 0) for fact in found):
            found = _answer(sentence, self._asked) + found
        if self._asked and not is_go_ahead(sentence.text):
            answered = {fact.claim.attribute for fact in found}
            self._asked = [trait for trait in self._asked if answered and trait.name not in answered]
        return found

    def _stated(self, sentence: Sentence) -> Iterator[Found]:
        skeleton, origin = sentence.skeleton
        for frame, match in self._frames.matches(skeleton):
            first, last = skeleton.position(match.start()), skeleton.position(match.end())
            if first == len(origin):
                continue
            lead = Span(origin[first], origin[last - 1] + 1 if last > first else origin[first])
            if frame.awaits:
                is_a_request = _has_shape(frame.trait) and sentence.find(_REQUEST, 0, lead.start)
                if is_a_request or _is_meant(sentence, frame, lead.start):
                    resumed = list(_resumed(sentence, frame.trait, lead.end))
                    self._awaited = None if resumed else frame.trait
                    yield from resumed
                continue
            named = [origin[skeleton.position(offset)] for offset in match.span(1)] if match.lastindex else [0, -1]
            captured = re.sub("['’]s$", "", sentence.written(named[0], named[1] + 1).lower())
            yield from self._statement(sentence, frame, lead, captured)

    def _statement(self, sentence: Sentence, frame: Frame, lead: Span, captured: str) -> Iterator[Found]:
        trait, at = frame.trait, lead.end
        while sentence.word(at) in ADVERBS or sentence.is_negation(at) or sentence.word(at) in _CHANGED_MIND:
            at += 1
        spans = _values(sentence, trait, frame.read, at) if frame.read else [Span(at, at)]
        if not spans or not _is_meant(sentence, frame, lead.start) or sentence.after(_OF_ANOTHER, spans[-1].end):
            return
        negated = _is_negated(sentence, Span(lead.start, at))
        if negated if frame.ends else (not negated and (trait.negative or not frame.read)):
            return
        retracts = frame.ends or negated != trait.negative
        for span in spans:
            yield from _claims(sentence, trait, span, lead.start, retracts=retracts, captured=captured)
        if retracts and trait.single:
            resumed = list(_resumed(sentence, trait, spans[-1].end))
            self._awaited = None if resumed else trait
            yield from resumed


def _has_shape(trait: Trait) -> bool:
    return trait.read in (values.email, values.phone, values.postal_code, values.address)


def _is_meant(sentence: Sentence, frame: Frame, at: int) -> bool:
    trait = frame.trait
    if mood.is_supposed(sentence, at) or mood.is_reported(sentence, at):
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


def _values(sentence: Sentence, trait: Trait, read: Reader, at: int) -> list[Span]:
    """The value, as last corrected, or each item of a list of them."""
    if not (span := read(sentence, at)):
        return []
    if (corrected := sentence.after(_CORRECTION, span.end)) and (better := _strictly(sentence, read, corrected)):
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


def _strictly(sentence: Sentence, read: Reader, at: int) -> Span | None:
    """Far from the words that introduce it, a value must be known by its own looks and end its clause."""
    span = _STRICTER.get(read, read)(sentence, at)
    return span if span and sentence.word(span.end) in _AFTER_A_VALUE else None


def _resumed(sentence: Sentence, trait: Trait, at: int) -> Iterator[Found]:
    if _has_shape(trait) and sentence.word(at) in (",", "-") and (span := _strictly(sentence, trait.read, at + 1)):
        is_the_old_one = sentence.find(_FORMER, 0, at)
        yield from _claims(sentence, trait, span, at, retracts=bool(is_the_old_one))
    while resumption := sentence.find(_RESUMPTION, at):
        if (span := _strictly(sentence, trait.read, resumption.end)) and not mood.is_asked(sentence, span.start):
            yield from _claims(sentence, trait, span, resumption.start)
            return
        at = resumption.end


def _answer(sentence: Sentence, asked: list[Trait]) -> list[Found]:
    """Values given bare, in reply to a question, in the order asked."""
    found: list[Found] = []
    at = 0
    while asked and at < mood.question_start(sentence):
        answers = ((trait, spans) for trait in asked if (spans := _bare_values(sentence, trait, at)))
        if answer := next(answers, None):
            trait, spans = answer
            found += [fact for span in spans for fact in _claims(sentence, trait, span, 0)]
            asked, at = [other for other in asked if other is not trait], spans[-1].end
        elif not (at := sentence.after(_ANSWER_LEAD, at) or (at + 1 if sentence.word(at) == "and" else 0)):
            break
    return found


def _bare_values(sentence: Sentence, trait: Trait, at: int) -> list[Span]:
    spans = _values(sentence, trait, trait.read, at)
    if not spans or sentence.word(spans[-1].end) not in _AFTER_AN_ANSWER:
        return []
    value = sentence.written(*spans[0])
    is_a_remark = is_go_ahead(value) or sentence.find(_EVASION, *spans[0])
    is_a_phrase = (
        trait.read is values.name
        and spans[0].end - spans[0].start > 1
        and not values.likely_name(sentence, spans[0].start)
    )
    return [] if is_a_remark or is_a_phrase else spans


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
