"""What a sentence tells the agent to do, or not to do, from now on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech import mood
from cerne.speech.claim import Claim
from cerne.speech.letters import any_of, words
from cerne.speech.rules import CHANNEL, FROM_NOW_ON, HERE, LANGUAGE, LENGTH, NOT_A_RULE, REPLIES, Rule, rules
from cerne.speech.sentence import PAUSES, Sentence, Span, Phrase
from cerne.speech.verbs import DO_EN, DO_PT, INFINITIVE_PT

FILLER = Phrase(
    any_of(r"""
        ah, oh, ok, okay, oi, ola, olha, opa, bom, bem, entao, e, mas, tambem, alias, ai, por (?:favor|gentileza), gente, obs, ps,
        (?:mais uma|outra|so uma) coisa, (?:so )?lembrando(?: que)?, lembr[ae](?: que)?, importante, atencao, regra, na verdade, beleza,
        (?:bom dia|boa tarde|boa noite), obrigad[oa], pensando (?:bem|melhor), agora(?! em), and, but, so, also, then, please, kindly,
        just, hey, hi, well, btw, by the way, (?:one more|another|one) thing, remember(?: that)?, note, important, reminder, rule,
        actually, seriously, thanks, now, whatever you do, [\,;:.!()-]
    """)
)
_LAST_WORDS_OF_FILLERS = frozenset(re.findall("[a-z]+", FILLER.source)) | words("obrigado obrigada lembra lembre")
_COMMAND = Phrase(f"{DO_EN}|{DO_PT}|{INFINITIVE_PT}")
_JOINS = words("e mas entao and but so then")
_POLITE = words("please favor")
_NARRATOR = words("i we they he she it eu ele ela eles voces the o a my meu minha")
_CONDITION = Phrase(rf"if|when|unless|for|in|on|while|before|after|until|during|se|caso|quando|para|em|n[oa]s?|nes[st][ea]|antes|depois|por|enquanto|ate|hoje|today|this time|dessa vez|{FROM_NOW_ON}")
_FOR_NOW = Phrase(
    any_of("""
        for (?:now|the moment|the time being|today), right now, yet, today, tonight, until, this (?:time|once|week), at the moment,
        (?:in|for|on|during) this (?:task|pr|change|fix|one|conversation|chat|session|ticket|branch|commit|trip|flight|order),
        por (?:enquanto|ora|hoje), ainda, (?<!de )hoje, (?<!de )agora(?= (?:[.!\\,] |$|nao )), ate (?:eu|que|amanha|segunda ordem), d?es[st]a (?:vez|semana),
        (?:nes[st][ea]|para es[st][ea]) (?:tarefa|pr|conversa|sessao|pedido|branch|compra), no momento
    """)
)
_FOR_GOOD = Phrase(rf"ever|again|anymore|always|never|mais(?= (?:[.!,] |$))|nunca|sempre|in general|generally|usually|{FROM_NOW_ON}|{HERE}")
_HABIT = Phrase(
    any_of(f"""
        {CHANNEL}, {REPLIES}, me (?:mand|envi|cham|avis|trat|incomod|interromp|transf|cobr)\\w+, (?:send|address|ask|bother|transfer|remind|message) me, comigo, contat\\w+, contact\\w*, lig(?:ue|uem|a|ar), calling, emojis?, us(?:e|em|a|ar|ing), utiliz\\w+, push\\w*,
        comm?it\\w*, deploys?, touch\\w*, mex\\w+, toque, comments, comentarios, markdown, jargon, jargao, girias?, apologi\\w+, desculpas?,
        shar(?:e|ing), compartilh\\w+, suggest\\w*, sug[ei]r\\w+, ofere\\w+, recommend\\w*, spoilers?, bullets?, preambles?, mocks?,
        promoc\\w+, propagandas?, marketing, dependenc\\w+, prod(?:uction|ucao)?, main, master, secrets?, portaria, vizinhos?, neighbou?rs?, semicolons, em dashes, hard-?code
    """)
)
_ONE_OFF = Phrase(r"""
    modify|change|edit|alter|update|cancel|remove|fix|close|book|go|start|do(?! not)|tell|give|only|stop|their|his|her
    modifi\w+|mud\w+|edit\w+|alter\w+|atualiz\w+|cancel\w+|remov\w+|fech\w+|fa[cz]a?|so|somente|apenas
""")
_THIS_ONE = Phrase("it|that(?= [.!,] | $| one )|this|these|those|them|isso|isto|ess[ea]s?|est[ea]s?|nisso|nel[ea]")
_A_CHOICE = Phrase(r"(?:prefiro|preferimos) (?:[oa]s?|nao|cancelar|trocar|devolver|ficar|manter|um|uma)|would (?:\S+ )?(?:prefer|rather)|prefer (?:the|an?|not|to (?:keep|cancel|wait|stay|go|proceed|use (?:my|the)))")
_REPLACED = Phrase(r"(?:, )?(?:instead of|rather than|em vez d[eoa]|ao inves d[eoa]|no lugar d[eoa]|(?:e )?nao mais|(?:and )?no longer)")
_REJECTED = Phrase(r"instead|over|(?:,|e|and) (?:nao|not)(?! (?:me|mande|ligue) )|do que")
_FORBIDS = Phrase(r"nunca|jamais|nao|never|not|no(?= (?:more|calls?|phone|emails?|texts?) )|stop|avoid|evitem?|parem?|para de|chega|sem|nada de|odeio|detesto|hate")
_RULE_LIST = re.compile(r"\b(?:rules|regras|conventions|convencoes|guidelines|preferences|preferencias|from now on|daqui pra frente|de agora em diante)\b")
_BARE_HEADING = re.compile(r"\W*(?:please |por favor\W+)?(never|always|do not|don'?t|nunca|sempre|nao)\W*")
_NOTE = Phrase("""
    (?:lembre|lembra|lembrem|lembrando|nao (?:se )?esqueca|nao esquece)(?: sempre)?(?: de)?(?: que| :| disso :)
    (?:anot[ae]|guard[ae]|registr[ae]|memoriz[ae]|grav[ae]|salv[ae])(?: ai| isso| es[st]a informacao)?(?: que| :)
    (?:fique sabendo|saiba|tenha em mente|deixa anotado|quero que (?:voce )?(?:lembre|saiba)) que
    para (?:voce saber|constar|registro)(?: [,:])?|for (?:future reference|the record|your records)(?: [,:])?
    (?:i want you to )?(?:remember|do not forget|never forget)(?: this)?(?: that| :|(?: ,)?(?= (?:i|my|our|we) ))
    (?:keep|bear) in mind(?: that| :| ,)?|(?:make a note|save this|write this down)(?: that| :)
    (?:note that|you should know(?: that)?|so you know ,|fyi(?: [,:])?)(?= (?:i|my|our|we) )
""")
_NOTE_LEAD = Phrase(r"ah|oh|ok|e|and|also|please|por favor|so|just|btw|mas|but|(?:can|could) you|[,:.!-]")

# Subjects on which a user holds one choice at a time: what names the choice, and what shows that it is this subject.
_TOPICS = {
    "language": (LANGUAGE, rf"respond\w*|fal\w+|atend\w+|convers\w+|answer\w*|repl\w+|speak|talk|prefiro|prefer\w*|{REPLIES}"),
    "contact": (f"{CHANNEL}|(?<=me )lig(?:ue|uem|a|ar)", r"contat\w+|contact\w*|reach\w*|comigo|me|so|somente|apenas|only|prefiro|prefer\w*|rather"),
    "length": (LENGTH, rf"{REPLIES}|seja|be|respond\w*|answer|reply"),
    "indentation": ("tabs?|spaces|espacos", r"us\w+|indent\w*|prefiro|prefer"),
    "package manager": ("p?npm|yarn|bun", r"us\w+|utiliz\w+|prefiro|prefer"),
    "units": (r"metric[oa]?|imperial", r"units?|unidades?|sistema|system|use"),
}
_TOPIC_PATTERNS = {topic: (Phrase(choice), Phrase(sign)) for topic, (choice, sign) in _TOPICS.items()}
_NARROWED = Phrase(
    r"commits?|code|codigo|comments|comentarios|docs|variables|notas?|boletos?|faturas?|invoices?|receipts?|comprovantes?|resumo|summary"
    r"|(?:in|for|inside|n[oa]s?|para|em) (?:the |[oa]s? )?(?:front\S*|back\S*|legacy|legado|python|go|yaml|makefiles?|\S+ (?:files|folder|package))"
    r"|if|when|unless|se|quando|caso|after|before|depois|antes|apos"
)


class Start(NamedTuple):
    at: int
    rule: Rule




def instructions_in(sentence: Sentence, facts: list[int]) -> Iterator[Claim]:
    """`facts` are the places where the sentence states one. A rule's text leaves them out, since they may change."""
    starts = list(_starts(sentence))
    if not starts:
        yield from _listed(sentence)
        return
    opening = sentence.skip(FILLER, 0)
    if opening < starts[0].at and sentence.after(_CONDITION, opening) and not any(at < starts[0].at for at in facts):
        starts = [Start(opening, starts[0].rule)]  # what comes first limits all that follows
    elif starts[0].rule.name in ("from now on", "each time"):
        starts = starts[:1]
    asking = mood.question_start(sentence)
    for start, following in zip(starts, [*(start.at for start in starts[1:]), len(sentence)], strict=True):
        first_clause = sentence.clause(start.at).end
        if start.rule.name == "prefer" and any(start.at <= at < first_clause for at in facts):
            continue  # "prefiro pagar com Pix" is a fact already
        end = min([following, *(at for at in (*facts, asking) if at > start.at + 1 and _opens_clause(sentence, at))])
        yield _claim(sentence, Span(start.at, end), start.rule)


def note_in(sentence: Sentence) -> Claim | None:
    """A "remember that ...", where what follows is no attribute that is known."""
    start = sentence.after(_NOTE, sentence.skip(_NOTE_LEAD, 0))
    if not start or len(sentence) - start < 3 or ("?" in sentence.words and sentence.word(0) not in ("can", "could")):
        return None
    if sentence.word(start) in ("time", "day", "when", "you", "voce") and sentence.word(start - 1) in ("that", "que"):
        return None
    note = _trimmed(sentence, Span(start, len(sentence)))
    return Claim("fact", "note", note, f"{'note' if sentence.language == 'en' else 'nota'}: {note}", sentence.text, False)


def topic_of(sentence: Sentence, span: Span) -> tuple[str, str] | None:
    """The subject of a rule that makes one choice among rivals, and the choice."""
    if sentence.find(_NARROWED, *span):
        return None
    for topic, (choices, sign) in _TOPIC_PATTERNS.items():
        at = span.start
        while choice := sentence.find(choices, at, span.end):
            clause_start = max(sentence.clause(choice.start).start, span.start)
            if sentence.find(sign, *span) and not sentence.find(_FORBIDS, clause_start, choice.start):
                return topic, sentence.word(choice.start)
            at = choice.end
    return None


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
                if not (has_rule and rule.name in ("only this channel", "none of that", "correction")):
                    yield Start(at, rule)
                reached, has_rule = end, True
                break


def _may_start(sentence: Sentence, at: int, *, after_rule: bool) -> bool:
    """An order has no subject. After "and", the verb may still be that of the one before: "I call and never get through"."""
    before = sentence.word(at - 1)
    if sentence.word(at) in PAUSES:
        return False
    if before in PAUSES or before in _POLITE or sentence.word(at) == "prefiro":
        return True
    if before not in _JOINS and before not in _LAST_WORDS_OF_FILLERS and sentence.word(at) not in ("nunca", "nao"):
        return False
    clause = sentence.clause(at).start
    if sentence.skip(FILLER, clause) >= at and (clause == 0 or before not in _JOINS):
        return True
    if before not in _JOINS:
        return sentence.language == "pt" and sentence.word(at) in ("nunca", "nao") and bool(sentence.after(_UNMISTAKABLE, at))
    opening = sentence.skip(FILLER, 0)
    if after_rule or before in ("so", "entao") or sentence.word(at) in ("i", "you", "eu") or sentence.after(_UNMISTAKABLE, at):
        return True
    follows_a_command = sentence.after(_COMMAND, opening) or sentence.after(_COMMAND, sentence.skip(FILLER, clause))
    return bool(follows_a_command) or (clause >= at - 1 and sentence.word(opening) not in _NARRATOR)


_UNMISTAKABLE = Phrase(r"(?:nunca|nao|sempre)(?: mais)? me (?:ligue|mande|envie|chame|avise)m?|(?:never|do not) (?:call|text|email|send|contact) me|do not ever")


def _is_meant(sentence: Sentence, at: int) -> bool:
    if sentence.after(NOT_A_RULE, at) or mood.is_reported(sentence, at) or sentence.find(mood.MAKE_BELIEVE, 0, at):
        return False
    is_request = sentence.word(at) in ("can", "could", "would", "will", "pode", "podem")
    return is_request or at < mood.question_start(sentence)


def _listed(sentence: Sentence) -> Iterator[Claim]:
    """An item under "Rules:" or "Never:" needs no marker of its own."""
    if not sentence.heading or "?" in sentence.words:
        return
    text = _trimmed(sentence, Span(0, len(sentence)))
    if marker := _BARE_HEADING.fullmatch(sentence.heading):
        text = f"{marker[1].capitalize().replace('Nao', 'Não')}: {text}"
        yield Claim("instruction", "rule", text, text, text, False)
    elif _RULE_LIST.search(sentence.heading) and (sentence.after(_COMMAND, 0) or sentence.word(0) in ("no", "sem")):
        yield Claim("instruction", "rule", text, text, sentence.text, False, lasting=not sentence.find(_FOR_NOW))


def _claim(sentence: Sentence, span: Span, rule: Rule) -> Claim:
    inferred = rule.inferred
    if inferred:
        span = Span(next(at for at in range(*span) if sentence.word(at).startswith(("us", "utiliz"))), span.end)
    topic = topic_of(sentence, span)
    lasting = _is_lasting(sentence, span, rule, has_topic=bool(topic))
    if topic or inferred:
        cuts = (sentence.find(pattern, span.start + 2, span.end) for pattern in (_REPLACED, _REJECTED))
        choice = sentence.words.index(topic[1], span.start) if topic else span.start
        span = Span(span.start, min([span.end, *(cut.start for cut in cuts if cut and cut.start > choice)]))
    text = _trimmed(sentence, span)
    single = bool(topic) and lasting
    return Claim("instruction", topic[0] if topic and single else "rule", text, text, sentence.text, single, inferred, lasting)


def _is_lasting(sentence: Sentence, span: Span, rule: Rule, *, has_topic: bool) -> bool:
    if sentence.find(_FOR_NOW, *span) or re.search(r"\b(?:for now|this task|por enquanto|est[ae] tarefa)\b", sentence.heading):
        return False
    if rule.for_good or has_topic or sentence.find(_FOR_GOOD, *span) or _RULE_LIST.search(sentence.heading):
        return True
    first_clause = Span(span.start, min(sentence.clause(span.start).end, span.end))
    if sentence.find(_THIS_ONE, *first_clause):
        return False
    if rule.name == "prefer":
        return not sentence.find(_A_CHOICE, *span)
    opening = sentence.skip(FILLER, 0)
    qualifies_a_task = opening < span.start and sentence.after(_COMMAND, opening) and not sentence.after(_UNMISTAKABLE, span.start)
    is_general = sentence.find(_HABIT, *span) or (sentence.is_alone and not sentence.find(_ONE_OFF, *first_clause))
    return bool(is_general) and not qualifies_a_task


def _trimmed(sentence: Sentence, span: Span) -> str:
    end = span.end
    while end > span.start + 1 and (sentence.word(end - 1) in _JOINS or sentence.word(end - 1) in PAUSES - {")"}):
        end -= 1
    return " ".join(sentence.written(span.start, end).replace("**", "").split())
