"""How far an instruction reaches: whether it outlives the task, and whether it replaces another on its subject."""

import re

from cerne.speech.rules import CHANNEL, FROM_NOW_ON, HERE, LANGUAGE, LENGTH, REPLIES
from cerne.speech.sentence import Phrase, Sentence, Span

FOR_NOW = Phrase("""
    for (?:now|the moment|the time being|today)|right now|yet|today|tonight|until|this (?:time|once|week)|at the moment
    (?:in|for|on|during) this (?:task|pr|change|fix|one|conversation|chat|session|ticket|branch|commit|trip|order)
    tomorrow|amanha|this (?:morning|afternoon|evening|weekend|month)|till|n?es[st][ea] (?:mes|fim de semana|tarde|noite)
    ate (?:segunda|terca|quarta|quinta|sexta|sabado|domingo|(?:o )?dia)|nes[st]a semana
    so (?:n?es[st][ea])|just this|while i|enquanto (?:eu|estou)
    por (?:enquanto|ora|hoje)|ainda|(?<!de )hoje|(?<!de )agora(?= (?:[.!,] |$|nao ))
    , (?:que |porque )?(?:estou|i am) (?:em|n[oa]|in|at|\\w+ndo|\\w+ing|ocupad[oa]|busy)
    ate (?:eu|que|amanha|segunda ordem)|d?es[st]a (?:vez|semana)
    (?:nes[st][ea]|para es[st][ea]) (?:tarefa|pr|conversa|sessao|pedido|branch|compra)|no momento
""")
FOR_GOOD = Phrase(rf"""
    ever|again|anymore|always|never|mais(?= (?:[.!,] |$))|nunca|sempre|in general|generally|usually|{FROM_NOW_ON}
    {HERE}|nao (?:me )?\S+ mais(?! (?:de|do|que|tarde|cedo) )
""")
_HABIT = Phrase(rf"""
    {CHANNEL}|{REPLIES}|me (?:mand|envi|cham|avis|trat|incomod|interromp|transf|cobr)\w+
    (?:send|address|ask|bother|transfer|remind|message) me|comigo|contat\w+|contact\w*|lig(?:ue|uem|a|ar)|calling
    emojis?|us(?:e|em|a|ar|ing)|utiliz\w+|push\w*|comm?it\w*|deploys?|touch\w*|mex\w+|toque|comments|comentarios
    markdown|jargon|jargao|girias?|apologi\w+|desculpas?|shar(?:e|ing)|compartilh\w+|suggest\w*|sug[ei]r\w+|ofere\w+
    recommend\w*|spoilers?|bullets?|preambles?|mocks?|promoc\w+|propagandas?|marketing|dependenc\w+
    prod(?:uction|ucao)?|main|master|secrets?|portaria|vizinhos?|neighbou?rs?|semicolons|em dashes|hard-?code
""")
_ONE_OFF = Phrase(r"""
    modify|change|edit|alter|update|cancel|remove|fix|close|book|go|start|do(?! not)|tell|give|only|stop|their|his|her
    modifi\w+|mud\w+|edit\w+|alter\w+|atualiz\w+|cancel\w+|remov\w+|fech\w+|fa[cz]a?|so|somente|apenas
""")
_THIS_ONE = Phrase("""
    it(?! if you)|that(?= [.!,] | $| one )|this|these|those|them|isso|isto|ess[ea]s?|est[ea]s?|nisso|nel[ea]
""")
_A_CHOICE = Phrase(r"""
    (?:prefiro|preferimos) (?:[oa]s?|um|uma|\w+r)|would (?:\S+ )?(?:prefer|rather)|prefer (?:the|an?|not|to)|\S*\d\S*
    (?:mon|tues|wednes|thurs|fri|satur|sun)day|option
""")
_ONE_THING = Phrase("the|my|o|a|os|as|meus?|minhas?|yet")
TO_THE_AGENT = Phrase("que|you")
_CHANNEL_NOW = Phrase(f"{CHANNEL} agora")
_PREFERS = Phrase("prefiro|preferimos|prefer|rather")
RULE_LIST = re.compile(rf"\b(?:rules|regras|conventions|convencoes|guidelines|preferenc(?:es|ias)|{FROM_NOW_ON})\b")
_TASK_LIST = re.compile(r"\b(?:for now|this task|por enquanto|es[st]a tarefa)\b")

# Subjects on which a user holds one choice at a time: what names the choice, and what shows that it is this subject.
_TOPICS = {
    "language": (
        LANGUAGE,
        rf"respond\w*|fal\w+|atend\w+|convers\w+|answer\w*|repl\w+|speak|talk|prefiro|prefer\w*|{REPLIES}",
    ),
    "contact": (
        f"{CHANNEL}|(?<=me )lig(?:ue|uem|a|ar)",
        r"contat\w+|contact\w*|reach\w*|avisad[oa]|notifi\w+|receber|comigo|me|so|somente|apenas|tudo|only|prefiro|prefer\w*|rather",
    ),
    "length": (LENGTH, rf"{REPLIES}|seja|be|respond\w*|answer|reply"),
    "indentation": ("tabs?|spaces|espacos", r"us\w+|indent\w*|prefiro|prefer"),
    "package manager": ("p?npm|yarn|bun", r"us\w+|utiliz\w+|prefiro|prefer"),
    "units": (r"metric[oa]?|imperial", r"units?|unidades?|sistema|system|use"),
}
_TOPIC_PATTERNS = {topic: (Phrase(choice), Phrase(sign)) for topic, (choice, sign) in _TOPICS.items()}
_NARROWED = Phrase(r"""
    commits?|code|codigo|comments|comentarios|docs|variables|notas?|boletos?|faturas?|invoices?|receipts?|comprovantes?
    resumo|summary
    (?:in|for|inside|n[oa]s?|para|em) (?:the |[oa]s? )?(?:front\S*|back\S*|legacy|legado|python|go|yaml|makefiles?)
    (?:in|for|inside) (?:the )?\S+ (?:files|folder|package)
    if|when|unless|se|quando|caso|after|before|depois|antes|apos
""")
_FORBIDS = Phrase("""
    nunca|jamais|nao|never|not|no(?= (?:more|calls?|phone|emails?|texts?) )|stop|avoid|evitem?|parem?|para de|chega|sem
    nada de|odeio|detesto|hate
""")


def is_lasting(sentence: Sentence, span: Span, *, for_good: bool, beside_a_task: bool) -> bool:
    """Where no word settles it, a habit of work or contact lasts, and what qualifies one job does not."""
    is_a_switch = for_good and sentence.find(_CHANNEL_NOW, *span)  # "só por WhatsApp agora"
    first_clause = Span(span.start, min(sentence.clause(span.start).end, span.end))
    limited = first_clause if sentence.word(span.start) in ("nunca", "jamais", "never") else span
    if (sentence.find(FOR_NOW, *limited) and not is_a_switch) or _TASK_LIST.search(sentence.heading):
        return False
    if for_good or sentence.find(FOR_GOOD, *span) or RULE_LIST.search(sentence.heading):
        return True
    if sentence.find(_THIS_ONE, *first_clause):
        return False
    if sentence.find(_PREFERS, *span):  # English has a tense for habits. "Prefiro de manhã" may be of one visit.
        return not sentence.find(_A_CHOICE, *span) and bool(sentence.language == "en" or sentence.find(_HABIT, *span))
    is_of_a_kind = not (sentence.find(_ONE_OFF, *first_clause) or sentence.find(_ONE_THING, *first_clause))
    return bool(sentence.find(_HABIT, *span) or (sentence.is_alone and is_of_a_kind)) and not beside_a_task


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
