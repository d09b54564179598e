"""What a sentence tells the agent to do, or not to do, from now on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech import mood
from cerne.speech.claim import Claim
from cerne.speech.letters import words
from cerne.speech.reach import FOR_GOOD, FOR_NOW, RULE_LIST, TO_THE_AGENT, is_lasting, topic_of
from cerne.speech.rules import FROM_NOW_ON, NOT_A_RULE, Rule, rules
from cerne.speech.sentence import PAUSES, Phrase, Sentence, Span
from cerne.speech.verbs import DO_EN, DO_PT, INFINITIVE_PT

FILLER = Phrase("""
    ah|oh|ok|okay|oi|ola|olha|opa|bom|bem|entao|e|mas|tambem|alias|ai|por (?:favor|gentileza)|gente|obs|ps
    (?:mais uma|outra|so uma) coisa|(?:so )?lembrando(?: que)?|lembr[ae](?: que)?|importante|atencao|regra|na verdade
    beleza|(?:bom dia|boa tarde|boa noite)|obrigad[oa]|pensando (?:bem|melhor)|agora(?! em)|and|but|so|also|then|please
    kindly|just|hey|hi|well|btw|by the way|(?:one more|another|one) thing|remember(?: that)?|note|important|reminder
    rule|actually|seriously|thanks|now|whatever you do|i (?:said|told you(?: to)?)|(?:eu )?ja (?:falei|disse)(?: que)?
    [,;:.!()-]
""")
_FILLER_WORDS = frozenset(re.findall("[a-z]+", FILLER.source)) | words("obrigado obrigada lembra lembre")
_COMMAND = Phrase(f"{DO_EN}|{DO_PT}|{INFINITIVE_PT}")
_JOINS = words("e mas entao and but so then")
_UNMISTAKABLE = Phrase("""
    (?:nunca|nao|sempre)(?: mais)? me (?:ligue|mande|envie|chame|avise)m?
    (?:never|do not) (?:call|text|email|send|contact) me|do not ever
""")
_FROM_NOW_ON = Phrase(FROM_NOW_ON)
_POLITE = words("please favor")
_NARRATOR = words("i we they he she it eu ele ela eles voces the o a my meu minha")
_CONDITION = Phrase(f"""
    if|when|unless|for|in|on|while|before|after|until|during|se|caso|quando|para|em|n[oa]s?|nes[st][ea]|antes|depois
    por|enquanto|ate|hoje|today|this time|dessa vez|{FROM_NOW_ON}
""")
_REPLACED = Phrase("""
    (?:, )?(?:instead of|rather than|em vez d[eoa]|ao inves d[eoa]|no lugar d[eoa]|(?:e )?nao mais|(?:and )?no longer)
""")
_REJECTED = Phrase(r"instead|over|(?:,|e|and) (?:nao|not)(?! (?:me|mande|ligue) )|do que")
_BARE_HEADING = re.compile(r"\W*(?:please |por favor\W+)?(never|always|do not|don'?t|nunca|sempre|nao)\W*")


class Start(NamedTuple):
    at: int
    end: int
    """Of the words that show it to be a rule."""
    rule: Rule


def instructions_in(sentence: Sentence, facts: list[int], *, is_a_choice: bool = False) -> Iterator[Claim]:
    """`facts` are the places where the sentence states one. A rule's text leaves them out, since they may change.

    `is_a_choice` says that the assistant has just offered options.
    """
    starts = list(_starts(sentence))
    if not starts:
        yield from _listed(sentence)
        return
    opening = sentence.skip(FILLER, 0)
    if opening < starts[0].at and sentence.after(_CONDITION, opening) and not any(at < starts[0].at for at in facts):
        starts = [starts[0]._replace(at=opening)]  # what comes first limits all that follows
    elif starts[0].rule.name in ("from now on", "each time"):
        starts = starts[:1]
    asking = mood.question_start(sentence)
    for start, following in zip(starts, [*(start.at for start in starts[1:]), len(sentence)], strict=True):
        core = range(start.at, sentence.clause(start.at).end if start.rule.name == "prefer" else start.end)
        if any(at in core for at in facts):
            continue  # "prefiro pagar com Pix" is a fact already
        if start.rule.name == "prefer" and is_a_choice and not sentence.find(FOR_GOOD):
            continue
        end = min([following, *(at for at in (*facts, asking) if at >= start.end and _opens_clause(sentence, at))])
        claim = _claim(sentence, Span(start.at, end), start.rule)
        if claim.lasting or start.rule.name != "prefer" or sentence.find(TO_THE_AGENT, start.at, end):
            yield claim  # a choice of this date or that colour is no instruction at all


def _opens_clause(sentence: Sentence, at: int) -> bool:
    return sentence.word(at - 1) in PAUSES or not _JOINS.isdisjoint((sentence.word(at - 1), sentence.word(at)))


def _starts(sentence: Sentence) -> Iterator[Start]:
    candidates = rules().candidates(sentence.words)
    reached, has_rule = 0, False
    for at in range(len(sentence) if candidates else 0):
        if at < reached or not _may_start(sentence, at, after_rule=has_rule):
            continue
        for phrase, rule in candidates:
            if (end := sentence.after(phrase, at)) and _is_meant(sentence, at):
                if not (has_rule and rule.name in ("only this channel", "this channel", "none of that", "correction")):
                    yield Start(at, end, rule)
                reached, has_rule = end, True
                break


def _may_start(sentence: Sentence, at: int, *, after_rule: bool) -> bool:
    """An order has no subject, but after "and" a verb may share the one before: "I try and never get through"."""
    before = sentence.word(at - 1)
    if sentence.word(at) in PAUSES:
        return False
    if before in PAUSES or before in _POLITE or sentence.word(at) == "prefiro":
        return True
    if at == 1 and before not in _NARRATOR and sentence.after(_FROM_NOW_ON, at):
        return True  # after the agent's name
    if before not in _FILLER_WORDS:
        return sentence.word(at) in ("nunca", "nao") and bool(sentence.after(_UNMISTAKABLE, at))  # chat has no commas
    clause = sentence.clause(at).start
    if sentence.skip(FILLER, clause) >= at and (clause == 0 or before not in _JOINS):
        return True
    if before not in _JOINS:
        return bool(sentence.after(_UNMISTAKABLE, at))
    opening = sentence.skip(FILLER, 0)
    if (
        after_rule
        or before in ("so", "entao")
        or sentence.word(at) in ("i", "you", "eu")
        or sentence.after(_UNMISTAKABLE, at)
    ):
        return True
    follows_a_command = sentence.after(_COMMAND, opening) or sentence.after(_COMMAND, sentence.skip(FILLER, clause))
    return bool(follows_a_command) or (clause >= at - 1 and sentence.word(opening) not in _NARRATOR)


def _is_meant(sentence: Sentence, at: int) -> bool:
    if sentence.after(NOT_A_RULE, at) or mood.is_reported(sentence, at) or sentence.find(mood.MAKE_BELIEVE, 0, at):
        return False
    is_request = sentence.word(at) in ("can", "could", "would", "will", "pode", "podem")
    return is_request or at < mood.question_start(sentence)


def _listed(sentence: Sentence) -> Iterator[Claim]:
    """An item under "Rules:" or "Never:" needs no marker of its own."""
    if not sentence.heading or "?" in sentence.words:
        return
    text = sentence.trimmed(Span(0, len(sentence)))
    if marker := _BARE_HEADING.fullmatch(sentence.heading):
        text = f"{marker[1].capitalize().replace('Nao', 'Não')}: {text}"
        yield Claim("instruction", "rule", text, text, text, False)
    elif RULE_LIST.search(sentence.heading) and (sentence.after(_COMMAND, 0) or sentence.word(0) in ("no", "sem")):
        yield Claim("instruction", "rule", text, text, sentence.text, False, lasting=not sentence.find(FOR_NOW))


def _claim(sentence: Sentence, span: Span, rule: Rule) -> Claim:
    inferred = rule.inferred
    if inferred:
        span = Span(next(at for at in range(*span) if sentence.word(at).startswith(("us", "utiliz"))), span.end)
    topic = topic_of(sentence, span)
    lasting = is_lasting(
        sentence, span, for_good=rule.for_good or bool(topic), beside_a_task=_follows_a_task(sentence, span.start)
    )
    if topic or inferred:
        cuts = (sentence.find(pattern, span.start + 2, span.end) for pattern in (_REPLACED, _REJECTED))
        choice = sentence.words.index(topic[1], span.start) if topic else span.start
        span = Span(span.start, min([span.end, *(cut.start for cut in cuts if cut and cut.start > choice)]))
    text = sentence.trimmed(span)
    single = bool(topic) and lasting
    return Claim(
        "instruction", topic[0] if topic and single else "rule", text, text, sentence.text, single, inferred, lasting
    )


def _follows_a_task(sentence: Sentence, at: int) -> bool:
    opening = sentence.skip(FILLER, 0)
    return opening < at and bool(sentence.after(_COMMAND, opening)) and not sentence.after(_UNMISTAKABLE, at)
