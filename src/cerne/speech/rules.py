"""The ways in which people give a standing instruction. Each pattern starts where a clause does."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from cerne.speech.letters import any_of
from cerne.speech.sentence import Phrase
from cerne.speech.sieve import Sieve
from cerne.speech.verbs import INFINITIVE_PT, ORDER_EN, ORDER_PT, SPOKEN_PT

Reach = Literal["always", "depends", "correction"]
"""How far a rule reaches: every later conversation; that or the present task, by its subject; or one correction."""

DO_PT = rf"(?:me |nos )?(?:{ORDER_PT}|{SPOKEN_PT})"
# A verb that is in no list is known by having no ending, and an object after it.
_OTHER_VERB = r"(?!\S+(?:ed|ing|[^s]s|en|ly) )(?!(?:got|had|saw|felt|thought|heard|knew|made|did|went|took|gave|was|found|met|a|an|the|in|on|at|for|with|such|quite|fail|have|want|need|like|know|see|get|think|understand|remember|recall|recognize|believe|feel|mind|receive|miss|forget|love|enjoy|underestimate) )[a-z-]{3,}(?= (?:the|any|anything|my|me|our|<quote>) )"
DO_EN = rf"(?:{ORDER_EN}|{_OTHER_VERB})"
_DO = rf"(?:{DO_PT}|{DO_EN})"

CHANNEL = any_of("""
    whatsapp, emails?, sms, telefone, ligac(?:ao|oes), telefonemas?, telegram, chat, audios?, textos?, mensage(?:m|ns),
    escrito, (?:phone )?calls?, phone, texts?, texting, slack, voice (?:notes?|messages?), voicemails?
""")
LANGUAGE = any_of("portugues, ingles, espanhol, frances, alemao, italiano, english, portuguese, spanish, french, german, italian, pt-br")
LENGTH = any_of("""
    curt[ao]s?, breves?, diret[ao]s?, objetiv[ao]s?, concis[ao]s?, sucint[ao]s?, resumid[ao]s?, long[ao]s, detalhad[ao]s?,
    short(?:er)?, brief(?:ly)?, concise(?:ly)?, terse, succinct, long(?:er)?, detailed, verbose, thorough
""")
REPLIES = any_of("respostas?, explicacoes, answers?, responses?, replies, explanations?")
_UNWANTED = any_of(f"""
    {CHANNEL}, emojis?, emoticons?, markdown, jargao, jargon, girias?, spam, spoilers?, promoc(?:ao|oes), propagandas?, ofertas?,
    marketing, newsletters?, notificac(?:ao|oes), notifications?, ads, bullet points, bullets, preambles?, apologies, commits?,
    push(?:es|ing)?, force[- ]push(?:es|ing)?, comentarios, comments, dependenc(?:ies|ias), mocks?, semicolons, em dashes,
    refactor(?:s|ing)?, breaking changes, formalidades?, enrolacao, libraries, bibliotecas, deploys?
""")
FROM_NOW_ON = any_of("""
    de (?:agora|hoje) em diante, daqui (?:para|em|por) (?:a )?(?:frente|diante), a partir de (?:agora|hoje), d?[an]a proxima(?: vez)?,
    nas proximas(?: vezes)?, por padrao, como regra, from (?:now|here|today) on(?:wards?)?, from here on out, (?:going|moving) forward,
    in (?:the )?future, henceforth, next time, by default, as a rule, starting (?:now|today), at all times
""")
_EACH_TIME = any_of("""
    sempre que, toda(?: a)? vez que, todas as vezes que, whenever, (?:every|each|any) time, anytime,
    (?:before|after) (?:every|each|any), (?:antes|depois) de (?:cada|qualquer|todo),
    (?:when|before|after) (?:you )?(?:writ|commit|push|answer|repl|respond|edit|add|creat|open|merg|delet|deploy|send|giv)\\w*,
    quando (?:voce )?(?:for|me \\w+r|responder|escrever|criar|mandar|enviar|fizer), antes de (?:commitar|comitar|subir|fazer|dar|apagar|enviar)
""")
HERE = any_of("""
    in (?:this|our|my|the|all) (?:repo|repos|repository|project|projects|codebase|team|company), (?:around )?here,
    (?:n[ea]ss[ea]|nest[ea]|no nosso|no meu|no) (?:projeto|repo|repositorio|time|codigo), aqui(?: na empresa| no time)?
""")
_YOU_MUST = any_of("""
    you (?:must|should|shall|are to|need to|have to), i (?:want|need|would like|expect) you to, (?:can|could|would|will) you(?: please)?,
    make sure (?:to|you|that you), be sure to, remember to, remember(?: that)? you (?:must|should), try to, we (?:must|should)
""")
_VOCE_DEVE = any_of("""
    (?:eu )?(?:quero|preciso|peco|gostaria|queria) que(?: voces?)?, lembr[ae] de, favor, peco para, tente, procure, voces? devem?
""")

_RULES: dict[str, tuple[Reach, str]] = {
    "never, always": ("always", rf"(?:{_YOU_MUST} )?(?:never(?: ,)?(?: ever)?|always|do not ever|not ever)(?: ,)? {DO_EN}|never forget to"),
    "nunca, sempre": ("always", rf"(?:{_VOCE_DEVE} )?(?:nunca|jamais|sempre)(?: mais)? (?:{DO_PT}|(?:me )?{INFINITIVE_PT}|(?:se )?esqueca de)"),
    "nunca deve": ("always", r"voces? (?:nunca|jamais|sempre) (?:devem?|podem?|tem que|precisa)"),
    "verb, then sempre": ("always", rf"{DO_PT}(?: comigo)? sempre|(?:me )?{ORDER_PT} (?:\S+ ){{1,6}}sempre"),
    "on no account": ("always", r"under no circumstances?|on no account|em hipotese (?:alguma|nenhuma)|de (?:jeito nenhum|forma alguma)(?= (?:, )?(?:me )?\w+[ae] )|eh? proibido \w+r|you are (?:not allowed|forbidden|never) to|(?!no|so )(?:\S+ ){1,4}(?:is|are) off[- ]limits"),
    "from now on": ("always", rf"{FROM_NOW_ON}(?: [,:])?(?: please| por favor)?(?: ,)?(?: (?:{_YOU_MUST}|{_VOCE_DEVE}|pode|only|just|so|do not|nao|let us|vamos|we(?: will)?))? (?:{_DO}|(?:me )?{INFINITIVE_PT}|(?:eu )?(?:so )?(?:quero|prefiro)|i (?:only )?(?:want|prefer|would like)|usamos|all|every|tudo|tod[oa]s?|sem|nada de|no|{CHANNEL})"),
    "verb, then from now on": ("always", rf"(?:(?:{_YOU_MUST}|let us|we will|pode|vamos|quero|only|so) )?(?:{_DO}|(?:me )?{INFINITIVE_PT}) (?:[^ ,]+ ){{0,12}}(?:, )?(?:{FROM_NOW_ON}|{_EACH_TIME}|, (?:always|sempre|never|nunca))"),
    "each time": ("always", rf"{_EACH_TIME} (?:(?:[^ ,]+ ){{0,12}}, (?:please |por favor )?{_DO}|(?:[^ ,]+ ){{1,8}}(?:me )?{ORDER_PT})"),
    "our way": ("always", rf"{HERE}(?: ,)? (?:we (?:always |never |only |do not )?(?:use|write|follow|prefer|commit|push)|(?:a gente |nos )?(?:sempre |nunca |so |nao )?(?:usamos|(?<=gente )usa|seguimos)|use)|(?:we (?:always |never |only |do not )?use|(?:sempre |nunca |so |nao )?usamos|a gente (?:sempre |so |nao )?usa|use) (?:\S+ ){{1,5}}{HERE}|we (?:always|never|only) (?:use|commit|push|deploy|merge|squash|rebase|write)"),
    "every one must": ("always", r"(?:all|every|tod[oa]s?(?: [oa]s?)?) (?:\S+ ){1,3}(?:must|should|devem?|precisam?|tem que)|(?:\S+ ){1,3}(?:must|should) (?:always|never)|(?:\S+ ){1,3}(?:devem? sempre|(?:sempre|nunca) devem?)"),
    "language": ("always", rf"(?:(?:can|could) you |pode |so |only )?(?:me )?(?:respond[ae]r?|fal[ae]r?|escrev[ae]r?|atend[ae]r?|answer|reply|respond|speak|talk|write)(?: comigo| to me| me| with me| back)?(?: so| apenas| somente| only)?(?: em| in)? {LANGUAGE}"),
    "length": ("always", rf"(?:seja|be)(?: mais| more| less| bem)? {LENGTH}|(?:keep|make|mantenha|quero|de|me de|give me|i want|i like|gosto de) (?:your |the |as |suas |all )?(?:{REPLIES} (?:mais |bem )?{LENGTH}|{LENGTH} {REPLIES})|{REPLIES} {LENGTH}(?= (?:, |por |please ))|(?:responda|answer|reply) (?:de forma {LENGTH}|briefly|concisely)"),
    "only this channel": ("always", rf"(?:(?:pode |podem )?(?:me )?(?:\w+ )?(?:comigo |me |em contato |contato )?)(?:so|somente|apenas|only)(?: (?:me )?{_DO}(?: me| comigo)?)?(?: (?:por|pelo|no|via|by|on|through|over))? {CHANNEL}(?= (?:[,.!] |$|por |please |nao |nunca ))|(?:{_DO} me )?(?:by |via |on )?{CHANNEL} only|so (?:atendo|respondo|quero (?:contato|receber \S+)) (?:por|pelo|no)"),
    "best channel": ("always", rf"the best way to (?:reach|contact) me|my preferred (?:contact|way|channel|language)|(?:[oa] )?melhor (?:forma|jeito|canal|horario) (?:de|para) (?:contato|falar comigo|me)|minha preferencia eh?|my preference is"),
    "only at these times": ("always", r"(?:so me \w+|me \w+ (?:so|somente|apenas)|only (?:call|contact|text|message|email) me|(?:call|contact|text|message|email) me only) (?:depois|antes|apos|de manha|a tarde|a noite|entre|se|em|after|before|in|on|between|during|if|when)"),
    "no more of that": ("always", rf"(?:eu )?nao (?:quero|desejo|aceito|gosto de)(?: mais)? (?:receber (?:mais )?(?:\S+ )?{_UNWANTED}|ser (?:contatad|chamad|incomodad)[oa]|{_UNWANTED})|i (?:do not|no longer|never) (?:want|wish|like) (?:to be (?:called|contacted|emailed)|(?:to (?:receive|get) |getting )?(?:any )?(?:more )?(?:\S+ )?{_UNWANTED})|(?:eu )?(?:odeio|detesto|nao gosto) (?:de )?(?:que|quando) (?:voces? |me )|i (?:hate|do not like) (?:it )?when you"),
    "prefer": ("depends", r"(?:eu )?(?:sempre |tambem |agora )?(?:prefiro|preferimos|dou preferencia)|(?:i|we)(?: would)?(?: really| much| generally| usually| always| strongly| now| also| actually)? (?:prefer|rather)|prefer|prefira|de preferencia a"),
    "do not": ("depends", rf"(?:do not|(?:{_YOU_MUST}) not|(?:make sure|be sure|remember|try) not to|(?:make sure|be sure) (?:that )?you do not|i (?:do not|never) want you to|you (?:can|may) not(?= (?:use|touch|modify|change|push|commit|edit|delete) )|let us not) {DO_EN}"),
    "não": ("depends", rf"(?:{_VOCE_DEVE} )?nao (?:{DO_PT}|(?:me )?{INFINITIVE_PT})|(?:voces? )?nao (?:devem?|eh? para|quero(?: mais)? que(?: voces?)?) (?:me )?(?:{INFINITIVE_PT}|{ORDER_PT})|(?:voces? )?nao podem? (?:me )?(?:mexer|alterar|ligar|mandar|dar push|commitar)"),
    "stop": ("depends", rf"(?:(?:can|could) you (?:please )?)?(?:stop|quit|refrain from) (?!\w*thing)\w+ing|avoid \S+|(?:parem?|para|podem? parar|chega) de (?:me )?(?:{INFINITIVE_PT}|{_UNWANTED})|evitem? \S+|leave (?:\S+ ){{1,4}}(?:alone|untouched)|stay (?:out of|away from)"),
    "none of that": ("depends", rf"(?:no(?: more| new)?|nada de|sem) {_UNWANTED}(?= (?:[,.!] |$|please |por |for now |ever |in (?:your|the code)|nas respostas |until |unless |without |to main |or |on (?:friday|weekend)))"),
    "only": ("depends", rf"only (?:ever )?(?:use|edit|modify|change|touch|commit|push|write|reply|answer|run|work)|(?:use|edit|modify|change|touch|usa|utilize|altere|mexa) (?:only|so|somente|apenas)|(?:so|somente|apenas) {ORDER_PT}|(?:ask|check with|tell) me (?:first|before)|ask before|(?:me )?(?:pergunte|avise|consulte|confirme)(?: comigo)? antes"),
    "no, this way": ("correction", r"(?:no|nope|wrong|nao|errado|de novo|again)(?: [,.!:-])+ (?:(?:i said|i told you to|eu disse|ja falei|please|we|aqui|a gente) )?(?:use|usa|usamos|utilize|eh? para usar)|(?:i (?:already )?(?:said|told you)(?: to)?|(?:eu )?ja (?:falei|disse)(?: para)?) (?:use|usar)|(?:use|usa|utilize) (?:\S+ ){1,3}(?:instead|, not|not|rather than|em vez|ao inves|no lugar|, nao|e nao)"),
}

NOT_A_RULE = Phrase(any_of(r"""
    (?:do not|never) (?:worry|mind|bother(?! me)|be(?! (?:so |too )?(?:verbose|formal|wordy|chatty|sycophantic|vague))|get me wrong|mention it|ask(?= [.!])|tell me (?:you|that|it)),
    (?:do not|never) (?:give up|go(?! (?:into|to|over|through|near))|let (?:anything|anyone|it|that|them|the|fear|\S+ get)|say never|work(?= (?:[.!\,] |$|for |at |anymore))|stop|lose|quit|hesitate|look (?:good|right|like|back)),
    always (?:be (?:there|yourself)|look forward|work(?= (?:[.!\,] |$|for ))), stop (?:\S+ )?working, nao (?:me )?diga(?= (?:[.!] |$|que )),
    nao (?:me )?(?:leve a mal|deixe de|seja por isso|lembre|importe|faz (?:sentido|mal|diferenca|nada|ideia|muito|tempo|parte|isso nao)|deixa|responde(?= (?:[.!\,] |$|mais|ninguem))|roda|sobe|toca|chama(?! me)(?= (?:[.!\,] |$))|confirma|envia (?:o|a) (?:codigo|email|link)),
    (?:sempre|nunca) (?:faz (?:isso|sentido)|deixa (?:a desejar|na mao)|responde(?= (?:[.!\,] |$))|roda (?:bem|certo)|(?:me )?\w+ errad[oa]),
    (?:eu )?prefiro (?:nao (?:dizer|informar|falar|responder|passar|comentar)|esperar|aguardar|assim|pensar), i (?:would )?(?:prefer|rather) not(?: to)?(?: (?:say|share|answer|give|tell))?(?= (?:[.!\,] |$|my |that |it ))
"""))


@dataclass(frozen=True)
class Rule:
    name: str
    reach: Reach


@cache
def rules() -> Sieve[Rule]:
    return Sieve((pattern, Rule(name, reach)) for name, (reach, pattern) in _RULES.items())
