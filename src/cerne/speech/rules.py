"""The ways in which people give a standing instruction. Each line is a pattern that starts where a clause does."""

from dataclasses import dataclass
from functools import cache

from cerne.speech.letters import any_of
from cerne.speech.sentence import Phrase
from cerne.speech.sieve import Sieve
from cerne.speech.verbs import ANY_VERB_EN, ANY_VERB_PT, DO_EN, DO_PT, INFINITIVE_PT, ORDER_PT

CHANNEL = any_of("""
    whatsapp, emails?, sms, telefone, ligac(?:ao|oes), telefonemas?, telegram, chat, audios?, textos?, mensage(?:m|ns),
    escrito, (?:phone )?calls?, phone, texts?, texting, slack, voice (?:notes?|messages?), voicemails?,
    (?<=pelo )(?:app|aplicativo)
""")
LANGUAGE = any_of("""
    portugues, ingles, espanhol, frances, alemao, italiano, pt-br, english, portuguese, spanish, french, german, italian
""")
LENGTH = any_of("""
    curt[ao]s?, breves?, diret[ao]s?, objetiv[ao]s?, concis[ao]s?, sucint[ao]s?, resumid[ao]s?, long[ao]s,
    detalhad[ao]s?, short(?:er)?, brief(?:ly)?, concise(?:ly)?, terse, succinct, long(?:er)?, detailed, verbose
""")
REPLIES = any_of("respostas?, explicacoes, answers?, responses?, replies, explanations?")
FROM_NOW_ON = any_of("""
    de (?:agora|hoje) em diante, daqui (?:para|em|por) (?:a )?(?:frente|diante), a partir de (?:agora|hoje),
    [dn]a proxima(?: vez)?, [dn]as proximas(?: vezes)?, por padrao, como regra, no futuro, henceforth, next time,
    from (?:now|here|today) on(?:wards?)?, from here on out, (?:going|moving) forward, in (?:the )?future, by default,
    as a rule, starting (?:now|today), at all times
""")
HERE = any_of("""
    (?:in|on|for) (?:this|our|my|all)(?: my)? (?:repos?|repository|projects?|codebase|team|company), (?:around )?here,
    (?:nes[st][ea]|no nosso|no meu|no) (?:projeto|repo|repositorio|time|codigo), aqui(?: na empresa| no time)?
""")
UNWANTED = any_of(f"""
    {CHANNEL}, emojis?, emoticons?, figurinhas?, markdown, jargao, jargon, girias?, spam, spoilers?, promoc(?:ao|oes),
    propagandas?, ofertas?, marketing, newsletters?, notificac(?:ao|oes), notifications?, ads, promotion(?:s|al \\S+),
    bullet points, bullets, preambles?, apologies, commits?, (?:force[- ])?push(?:es|ing)?, comentarios, comments,
    dependenc(?:ies|ias), mocks?, semicolons, em[- ]dashes, refactor(?:s|ing)?, breaking changes, formalidades?,
    enrolacao, libraries, bibliotecas, deploys?
""")
_EACH_TIME = any_of(r"""
    sempre que, toda(?: a)? vez que, todas as vezes que, whenever, (?:every|each|any) time, anytime,
    (?:before|after) (?:every|each|any), (?:antes|depois) de (?:cada|qualquer|todo),
    (?:when|before|after) (?:you )?(?:writ|commit|push|answer|repl|respond|edit|add|creat|open|merg|deploy|giv)\w*,
    quando (?:voce )?(?:for|me \w+r|responder|escrever|criar|mandar|enviar|fizer),
    antes de (?:commitar|comitar|subir|fazer|dar|apagar|enviar|entregar)
""")
_YOU_MUST = any_of("""
    you (?:must|should|shall|are to|need to|have to), i (?:want|need|would like|expect|would prefer) you to,
    (?:can|could|would|will) you(?: please)?, make sure (?:to|you|that you), be sure to, remember to, try to,
    we (?:must|should), i would appreciate it if you(?: would| could)?, i ask that you
""")
_VOCE_DEVE = any_of("""
    (?:eu )?(?:quero|preciso|peco|gostaria|queria) que(?: voces?)?, lembr[ae] de, (?<!por )favor, peco para, tente,
    procure, voces? (?:devem?|tem que)
""")
_DO = f"(?:{DO_PT}|{DO_EN})"
_TO_DO = f"(?:me )?{INFINITIVE_PT}"
_WORDS = r"(?:[^ ,]+ ){0,12}"
_ENDS = r"[,.!] |$|por |please "
_AS_AGREED = f"{FROM_NOW_ON}(?: [,:])?(?: please| por favor)?(?: ,)?"
_ONLY = "(?:so|somente|apenas|exclusivamente|only)"
_VIA = "(?:por|pelo|no|via|by|on|through|over)"
_SPEAK = r"(?:respond[ae]r?|fal[ae]r?|escrev[ae]r?|atend[ae]r?|answer|reply|respond|speak|talk|write)"
_TO_ME = f"(?: comigo| (?:to |with )?me| back)?(?: {_ONLY})?(?: em| in)?"
_CONTACTED = "(?:contatad|avisad|notificad|atendid)[oa]"
_WE_USE = "(?:we (?:always |never |only |do not )?use|(?:a gente |nos )?(?:sempre |nunca |so |nao )?(?:usamos|usa))"

_FOR_GOOD = {
    "never, always": rf"""
        (?:{_YOU_MUST} )?(?:never(?: ,)?(?: ever)?|always|do not ever|not ever)(?: ,)? {DO_EN}
        (?:{_YOU_MUST} )?(?:never(?: ever)?|do not ever) {ANY_VERB_EN}
        (?:never|do not ever) forget to|do not , (?:under any|ever)|i (?:always|never) want (?:you|my|the|your|all)
    """,
    "nunca, sempre": rf"""
        (?:{_VOCE_DEVE} )?(?:nunca|jamais|sempre)(?: mais)? (?:{DO_PT}|{_TO_DO}|(?:se )?esqueca de)
        (?:{_VOCE_DEVE} )?(?:nunca|jamais)(?: mais)? {ANY_VERB_PT}
        voces? (?:nunca|jamais|sempre) (?:devem?|tem que)|(?:eu )?(?:sempre quero|quero sempre)
        {DO_PT}(?: comigo)? sempre|(?:me )?{ORDER_PT} (?:\S+ ){{1,6}}sempre
        (?:eu )?quero (?:ser \w+d[oa]|receber|que)(?: \S+){{0,4}} sempre
    """,
    "on no account": rf"""
        under no circumstances?|on no account|you are (?:not allowed|forbidden|never) to
        (?!no |so )(?:\S+ ){{1,4}}(?:is|are) off[- ]limits
        em hipotese (?:alguma|nenhuma)|de (?:jeito nenhum|forma alguma)(?= (?:me )?\w+[ae] )
        (?:{HERE}(?: ,)? )?eh? proibido \w+r
    """,
    "from now on": rf"""
        {_AS_AGREED}(?: (?:{_YOU_MUST}|{_VOCE_DEVE}|pode|only|just|so|do not|nao|let us|vamos|we(?: will)?))? {_DO}
        {_AS_AGREED} (?:always|never|sempre|nunca) {_DO}
        {_AS_AGREED}(?: pode| vamos| nao| so| favor)? {_TO_DO}
        {_AS_AGREED} (?:(?:eu )?(?:so |nao )?(?:quero|prefiro)|i (?:only |do not )?(?:want|prefer|would))
        {_AS_AGREED} (?:usamos|all|every|tudo|tod[oa]s?|sem|nada de|no|{REPLIES}|(?:{_ONLY} )?{CHANNEL})
    """,
    "a command, from now on": rf"""
        (?:(?:{_YOU_MUST}|let us|we will|pode|vamos|only|so) )?(?:{_DO}|{_TO_DO}) {_WORDS}(?:, )?{FROM_NOW_ON}
        {_AS_AGREED} (?!(?:eu )?vou |i will |meu |my ){_WORDS}(?:{CHANNEL}|{LANGUAGE})
        (?!(?:eu )?vou |i will |meu |my ){_WORDS}(?:{CHANNEL}|{LANGUAGE}) (?:, )?{FROM_NOW_ON}
        (?:i (?:want|would like)|(?:eu )?quero) {_WORDS}(?:, )?{FROM_NOW_ON}
        {_DO} {_WORDS}(?:(?:, )?{_EACH_TIME}|, (?:always|sempre)(?= (?:{_ENDS})))
    """,
    "each time": rf"""
        {_EACH_TIME} {_WORDS}, (?:please |por favor )?{_DO}
        {_EACH_TIME} (?:[^ ,]+ ){{1,8}}(?:me )?{ORDER_PT}
    """,
    "our way": rf"""
        (?!aqui |here ){HERE} (?:sempre|nunca|jamais|always|never|do not) {_DO}
        {HERE}(?: ,)? (?:{_WE_USE}|we (?:always |never |do not )?(?:write|follow|prefer|commit|push)|seguimos|use)
        (?:{_WE_USE}|use|stick (?:to|with)|utilize) (?:\S+ ){{1,5}}{HERE}
        {HERE}(?: ,)? (?:o padrao eh?|a regra eh?|the (?:standard|convention|rule) is)|(?:o )?nosso padrao eh?
        we (?:always|never|only) (?:use|commit|push|deploy|merge|squash|rebase|write)
    """,
    "every one must": r"""
        (?:all|every|tod[oa]s?(?: [oa]s?)?) (?:\S+ ){1,3}(?:must|should|(?:needs?|has|have) to|devem?|precisam?|tem que)
        (?:every|each) (?:pr|pull request|commit|function|change|endpoint|release) (?:needs|requires|gets)
        (?:commit messages|commits|answers|replies|responses|prs|pull requests) (?:must|should|have to)
        (?:[oa]s )?(?:commits|respostas|mensagens de commit) (?:devem|precisam|tem que)
        (?!i |it |eu )(?:\S+ ){1,3}(?:(?:must|should) (?:always|never)|devem? sempre|(?:sempre|nunca) devem?)
    """,
    "language": rf"""
        (?:(?:can|could) you |pode (?:voltar a )?|{_ONLY} |volte a )?(?:me )?{_SPEAK}{_TO_ME} {LANGUAGE}
        (?:eu )?quero (?:ser atendid[oa]|atendimento|(?:as )?respostas) em {LANGUAGE}|{LANGUAGE} only
    """,
    "manner": rf"""
        (?:seja|be)(?: mais| more| less| bem)? (?:{LENGTH}|formal|informal)|me trat[ae] (?:por|de|como)|address me
        (?:keep|make|mantenha|quero|me de|give me|i want|i like|gosto de) (?:\S+ )?{REPLIES} (?:\S+ )?{LENGTH}
        (?:i want|i would like|give me|quero) (?:all(?: your)?|todas as|your|suas) {REPLIES} (?:as|in|with|em|com)
        (?:keep to|give me|i want|i like) {LENGTH} {REPLIES}
        (?:{REPLIES} {LENGTH}|{LENGTH} {REPLIES})(?= (?:{_ENDS}|only))
        (?:responda|answer|reply) (?:de forma {LENGTH}|briefly|concisely)
    """,
    "only this channel": rf"""
        (?:podem? )?(?:me )?(?:\w+ )?(?:comigo |me |(?:em )?contato (?:comigo )?)?{_ONLY} {_VIA} {CHANNEL}
        {_ONLY}(?: {_DO}(?: me| comigo)?)?(?: {_VIA})? {CHANNEL}(?= (?:{_ENDS}|nao |nunca |agora |now ))
        {_VOCE_DEVE} (?:me \w+|\w+ comigo|entrem? em contato) {_ONLY} {_VIA} {CHANNEL}
        (?:{_DO} me )?(?:{_VIA} )?{CHANNEL} only|so (?:atendo|respondo) {_VIA}
        (?:eu )?(?:so )?(?:quero|gosto de|gostaria de) (?:contato|ser {_CONTACTED})(?: {_ONLY})? {_VIA}
        i (?:only )?(?:want|would like) to be (?:contacted|notified|reached)|(?:eu )?so quero receber
    """,
    "this channel": f"""
        (?:me (?:cham[ae]|contat[ae]|procur[ae])m?|fal[ae]m? comigo|(?:mand|envi)[ae]m? tudo) {_VIA} {CHANNEL}
        (?:(?:contact|reach) me|send everything) {_VIA} {CHANNEL}|nao precisam? me ligar
        (?:eu )?(?:quero|gosto de|gostaria de) (?:tudo|receber (?:tudo|[oa]s \\S+|avisos|novidades)) {_VIA} {CHANNEL}
    """,
    "best channel": f"""
        (?:eh )?melhor (?:me \\w+r|falar comigo) {_VIA}|(?:the )?best way to (?:reach|contact) me
        my preferred (?:contact|way|channel|language)|my preference is
        (?:[oa] )?melhor (?:forma|jeito|canal|horario) (?:de|para) (?:contato|falar comigo|me)|minha preferencia eh?
        (?:[oa] )?(?:meu|minha) (?:canal|meio|forma)(?: de contato)? (?:preferid[oa]|favorit[oa])
    """,
    "only at these times": rf"""
        (?:so me \w+|me \w+ {_ONLY}|so (?:ligue|entregue)m?) (?:depois|antes|apos|de manha|a tarde|a noite|entre|se|em)
        only (?:call|contact|text|message|email) me|(?:call|contact|text|message|email) me only
    """,
    "no more of that": rf"""
        (?:eu )?nao (?:quero|desejo|aceito|gosto de)(?: mais)? (?:receber (?:mais )?(?:\S+ )?)?{UNWANTED}
        (?:eu )?nao (?:quero|desejo|gosto de)(?: mais)? ser (?:contatad|chamad|incomodad)[oa]
        (?:eu )?(?:odeio|detesto|nao gosto) (?:de )?(?:que|quando) (?:voces?|me)
        i (?:do not|no longer|never) (?:want|wish|like) to be (?:called|contacted|emailed|texted)
        i (?:do not|no longer|never) (?:want|wish|like) (?:to receive |to get |getting )?(?:any )?(?:\S+ )?{UNWANTED}
        i (?:hate|do not like) (?:it )?when you
    """,
}
_FOR_NOW_OR_GOOD = {
    "prefer": """
        (?:eu )?(?:sempre |tambem |agora )?(?:prefiro|preferimos|dou preferencia)|prefira|de preferencia a|prefer
        (?:i|we)(?: would)?(?: (?!hardly|rarely)\\w+ly| much| always| now| also)? (?:prefer|rather)
    """,
    "do not": rf"""
        (?:do not|{_YOU_MUST} (?:did |do )?not|(?:make sure|be sure|remember|try) not to|let us not) {DO_EN}
        do not , {_WORDS}, {DO_EN}
        i (?:do not|never) want you(?: to {DO_EN}| \w+ing)
        you (?:can|may) not (?:use|touch|modify|change|push|commit|edit|delete)
    """,
    "não": rf"""
        (?:{_VOCE_DEVE} )?nao (?:{DO_PT}|{_TO_DO})
        (?:voces? |eu )?nao (?:devem?|eh? para|quero(?: mais)? que(?: voces?)?) (?:{_TO_DO}|(?:me )?{ORDER_PT})
        (?:voces? )?nao podem? (?:me )?(?:mexer|alterar|ligar|mandar|dar push|commitar)
    """,
    "stop": rf"""
        (?:(?:can|could) you (?:please )?)?(?:stop|quit|refrain from) (?!\w*thing)\w+ing
        (?:try to )?avoid \S+|leave (?:\S+ ){{1,4}}(?:alone|untouched)|stay (?:out of|away from)
        (?:parem?|para|podem? parar|chega) de (?:{_TO_DO}|{UNWANTED})|evit(?:a|em?) \S+
    """,
    "none of that": rf"""
        (?:no(?: more| new)?|nada de|sem) {UNWANTED}(?= (?:{_ENDS}|for now |ever |in (?:your|the code)|nas respostas ))
        no(?: more| new)? {UNWANTED} (?:until|unless|without|to main|or|after|before)
        nada de {UNWANTED} (?:sem|depois|antes|na main)
    """,
    "only": rf"""
        only (?:ever )?(?:use|edit|modify|change|touch|commit|push|write|reply|answer|run|work)
        (?:use|edit|modify|change|touch|usa|utilize|altere|mexa) {_ONLY}|(?:so|somente|apenas) {ORDER_PT}
        (?:ask|check with|tell) me (?:first|before)|ask before|(?:me )?(?:pergunte|avise|consulte)(?: comigo)? antes
    """,
}
_CORRECTION = r"""
    (?:no|nope|wrong|nao|errado|de novo|again)(?: [,.!:-])+ (?:\S+ ){0,2}(?:use|usa|usamos|utilize|usar)
    (?:i (?:already )?(?:said|told you)(?: to)?|(?:eu )?ja (?:falei|disse)(?: para)?) (?:use|usar)
    (?:use|usa|utilize) (?:\S+ ){1,3}(?:instead|not|rather than|em vez|ao inves|no lugar|(?:,|e) nao)
"""

_REACHES = "(?:call|phone|ring|text|email|message|contact|bother|spam|notify|remind|interrupt|transfer|charge|cc)"
NOT_A_RULE = Phrase(rf"""
    (?:do not|never) (?:worry|mind|bother(?! me)|get me wrong|mention it|ask(?= [.!])|tell me (?:you|that|it))
    do not (?!{_REACHES} )\S+ me(?= (?:{_ENDS}|but |for |lol |if ))
    (?:do not|never) (?:give up|say never|stop|lose|quit|hesitate|look (?:good|right|like|back))
    (?:do not|never) be(?! (?:so |too )?(?:verbose|formal|wordy|chatty|sycophantic|vague|rude))
    (?:do not|never) (?:go(?! (?:into|to|over|through|near))|let (?:anything|anyone|it|that|them|fear|\S+ get))
    (?:do not|never|always) work(?= (?:{_ENDS}|for |at |anymore))|always (?:be (?:there|yourself)|look forward)
    stop (?:\S+ )?working|nao (?:me )?(?:diga(?= (?:[.!] |$|que ))|leve a mal|deixe de|seja por isso|lembre|importe)
    nao faz (?:sentido|mal|diferenca|nada|ideia|muito|tempo|parte)|nao envia (?:o|a) (?:codigo|email|link)
    nao (?:me )?(?:deixa(?! mais (?:n[oa]|em|com) )|roda|sobe|toca|confirma)
    (?:nao|nunca|sempre) (?:me )?(?:responde|chama)(?= (?:{_ENDS}|mais))
    (?:sempre|nunca) (?:faz (?:isso|sentido)|deixa (?:a desejar|na mao)|roda (?:bem|certo)|(?:me )?\w+ errad[oa])
    (?:eu )?prefiro (?:nao (?:dizer|informar|falar|responder|passar|comentar)|esperar|aguardar|assim|pensar)
    i (?:would )?(?:prefer|rather) not(?: to)?(?: (?:say|share|answer|give|tell))?(?= (?:{_ENDS}|my |that |it ))
""")


@dataclass(frozen=True)
class Rule:
    name: str
    for_good: bool = False
    """Otherwise, its subject decides whether it outlives the present task."""
    inferred: bool = False


@cache
def rules() -> Sieve[Rule]:
    return Sieve(
        [
            *((pattern, Rule(name, for_good=True)) for name, pattern in _FOR_GOOD.items()),
            *((pattern, Rule(name)) for name, pattern in _FOR_NOW_OR_GOOD.items()),
            (_CORRECTION, Rule("correction", for_good=True, inferred=True)),
        ]
    )
