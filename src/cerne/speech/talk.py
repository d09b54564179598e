"""What kind of message this is: its language, and whether it says anything."""

import re
from typing import Literal

from cerne.speech.letters import any_of, fold, words
from cerne.speech.pasted import own_words

Language = Literal["pt", "en"]

_LONGEST_SMALL_TALK = 240
_ENOUGH_TO_TELL = 2_000
_WORD = re.compile(r"[^\W_]+")

# Words that both languages have ("a", "as", "do", "no", "me", "use", "so", "to") are in neither list.
_PORTUGUESE = words("""
    o os um uma de da dos das na nas em ao pelo pela por para pra pro com sem que e eh ou mas se nao sim eu voce
    voces vc vcs ele ela meu minha meus minhas seu sua esse essa isso este esta isto aqui agora hoje ja tambem mais
    muito como quando onde qual quais quanto quem porque sou estou ta tenho tem foi ser vou vai quero preciso pode
    posso moro trabalho nome sempre nunca oi ola obrigado obrigada bom boa dia tarde noite tudo bem gosto prefiro
    pedido chamo fiz mudei anos nada valeu beleza faca favor ainda depois antes entao plano senha cade
""")
_ENGLISH = words("""
    the an of in on at for from with without and or but if not yes i im you your he she it its we they my our his
    her this that these those is am are was were be been have has had does did don dont will would can could should
    what when where which who why how now here there always never please thanks thank hi hello hey good want need
    like live work name just about all any some up out go get make run then than order
    also back too only again actually instead today yesterday last week month year new old still every each before
    after by into over take give keep moved moving living working based switched changed upgraded downgraded joined
    started relocated allergic sorry plan phone number address
""")

_PLEASANTRY = any_of("""
    bom dia, boa (?:tarde|noite|semana), bom (?:fim|final) de semana, (?:tudo|td) (?:bem|bom|certo|joia|otimo),
    como (?:vai|esta|vao|estao)(?: voces?| vcs?)?, e (?:ai|voce|vc|com voce|com vc), ate (?:logo|mais|amanha|breve),
    (?:pela|por sua|pela sua) (?:ajuda|atencao|paciencia), pelo (?:retorno|atendimento), por (?:tudo|enquanto|hoje),
    (?:era|e) (?:so )?isso(?: mesmo)?, so isso, de nada, (?:para|pra) (?:voce|vc), tenha uma?, (?:nada mais|mais nada),
    (?:deu certo|sem problemas?|faz sentido|fico no aguardo|um momento|um minuto|um abraco|estou bem|to bem),
    good (?:morning|afternoon|evening|night|job|work), how are you(?: doing)?(?: today)?, how s it going, what s up,
    thank you, (?:so|very) much, a lot, for (?:your|the|all your|all the) (?:help|time|assistance|patience),
    for (?:everything|now|today), have a (?:good|nice|great|wonderful) (?:day|one|night|weekend), you too, and you,
    see you(?: later| soon)?, take care, got it, i see, (?:sounds|looks|all) (?:good|great|fine), makes sense,
    that (?:s|is|was|will be|ll be) (?:all|it|great|fine|perfect|right|correct|helpful), no (?:problem|worries),
    (?:that|it) (?:works|worked|helps), (?:i )?(?:really )?appreciate (?:it|that|your help),
    (?:nice|great) (?:job|work), well done, nothing else, i m (?:fine|good), never mind, one (?:moment|second|sec)
""")
_COURTEOUS = words("""
    oi oie ola opa alo eai salve tchau abraco abracos abs bjs beijos obrigado obrigada obrigadao obg brigado brigada
    grato grata agradeco valeu vlw flw ok okay okey k ta bom boa certo beleza blz entendi entendido combinado fechado
    perfeito otimo legal show top joia massa maravilha excelente sim s nao n claro isso exato exatamente uhum aham
    ah oh hm hum muito mt mto mesmo entao e bem tambem tb viu pessoal gente amigo amiga tranquilo funcionou resolvido
    desculpa desculpe imagina hi hello hey yo there bye goodbye cheers thanks thank thx ty yes yeah yep yup y no nope
    nah sure fine good great nice cool perfect awesome excellent wonderful alright right understood noted gotcha
    exactly correct wow lol again and well morning sorry lgtm indeed
""")
_GO_AHEAD = any_of("""
    pode(?: sim)?(?: ser| seguir| continuar| prosseguir| fazer| mandar| ir| confirmar)?, (?:em frente|adiante),
    (?:continu|prossig|confirm)[aeo]r?, (?:siga|segue|seguir|vai|vamos|bora)(?: la| nessa)?, (?:faca|faz) isso,
    manda(?: ver| bala)?, por (?:favor|gentileza), pfv?r?, proximo, de acordo, concordo, autorizo, aprovado, quero,
    (?:esta|ta) (?:correto|certo|otimo), tent[ae] (?:de novo|novamente), de onde parou, com certeza, confirmado,
    go (?:on|ahead|for it), (?:carry|move) on, keep (?:going|working|at it), continue, proceed, resume,
    next(?: one| step)?, (?:you (?:can|may)|let s|lets), do (?:it|that|so),
    with (?:it|that|this|the (?:task|plan|rest|work|change|changes)), (?:from )?where you left off, please(?: do)?,
    pls, plz, (?:i )?(?:confirm|agree|approve)d?, agreed, confirmed, approved, try again, retry, of course, go, then,
    now
""")
_LAUGHTER = r"k{2,}|(?:rs)+|(?:h[aeu]){2,}h?"
_SMALL_TALK = re.compile(rf"\b(?:{_PLEASANTRY}|{_LAUGHTER})\b")
_NO_WORK = re.compile(rf"\b(?:{_PLEASANTRY}|{_LAUGHTER}|{_GO_AHEAD})\b")
_TEMPLATE = re.compile(r"\s*<(?!log|output|error|html)[a-z_]+>", re.IGNORECASE)
"""A program that hands an agent its task may put all of it in tags."""


def language_of(text: str) -> Language | None:
    start = text[:_ENOUGH_TO_TELL]
    found = _WORD.findall(fold(start))
    lead = sum((word in _PORTUGUESE) - (word in _ENGLISH) for word in found) + any(c in start for c in "ãõç")
    return "pt" if lead > 0 else "en" if lead < 0 else None


def is_small_talk(text: str) -> bool:
    """Whether it holds nothing but greetings, thanks and acknowledgements."""
    return _only(_SMALL_TALK, text)


def asks_for_work(text: str) -> bool:
    """False for a mere go-ahead and for a paste with no words of the user's own. They leave the task as it was."""
    return not is_go_ahead(text) and bool(_TEMPLATE.match(text) or own_words(text))


def is_go_ahead(text: str) -> bool:
    """Whether it holds nothing but small talk and leave to continue: "ok, go on"."""
    return _only(_NO_WORK, text)


def _only(phrases: re.Pattern[str], text: str) -> bool:
    if len(text) > _LONGEST_SMALL_TALK:
        return text.isspace()
    rest = phrases.sub("", " ".join(_WORD.findall(fold(text)))).split()
    return all(word in _COURTEOUS or re.sub(r"(.)\1+", r"\1", word) in _COURTEOUS for word in rest)
