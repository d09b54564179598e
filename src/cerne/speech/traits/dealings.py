"""The user's work, and their business with the team: plan, payment and orders."""

from cerne.speech import lexicon, values
from cerne.speech.traits.trait import FROM, I_AM, I_DID, WE, Trait
from cerne.speech.values import either, one_of

_HAS_JOB = rf"(?:sou|trabalho como|i am|i work as) (?:\S+ ){{0,3}}{lexicon.JOBS}(?: de \S+| \S+)?"
_NEW_JOB = r"(?:got|started|took|landed|accepted|have) an? (?:new )?(?:job|role|position)(?: as (?:\S+ ){1,3}\S+)?"

_RESOLVI = "(?:vou|vamos|quero|queria|prefiro|decidi|resolvi|acabei de|gostaria de|pode(?: me)?)"
_I_DECIDE = "(?:(?:i|we) (?:will|want to|would like to|(?:have )?decided to|(?:am|are) going to)|let us)"
_CHOSE = rf"""
    {_RESOLVI} (?:ficar|fechar|seguir|continuar) (?:com|n[oa])|(?:fico|fiquei|fechei|fecho|continuo) (?:com|n[oa])
    {_RESOLVI} (?:assinar|contratar|pegar|querer|escolher)
    vou de|vou no(?= plano)|acabei (?:assinando|contratando|escolhendo|pegando)
    (?:^|(?<=, ))(?:fecha|ativa|ative)(?= o plano)|fechei|fechamos|ativei|adquiri|me ve(?= o plano \S+ (?:[,.!] |$))
    assinei|assino|contratei|escolhi|escolho|peguei|renovei|assinamos|contratamos|(?:optei|decidi) pel[oa]|aderi ao
    (?:mudei|troquei|migrei|passei|voltei|subi|desci|mudamos|migramos|acabei (?:mud|troc|migr|volt)ando){FROM} para
    (?:{_RESOLVI} (?:mudar|trocar|migrar|voltar|passar|ir)|(?:fiz|fazer) (?:o |um )?(?:up|down)grade){FROM} para
    (?:{_RESOLVI} (?:trocar|optar)|troquei|substitui)(?: o \S+(?: \S+)?)? pel[oa]
    (?:^|(?<=, )|me )(?:muda|mude|troca|troque|passa|migra|coloca|coloque) (?:para|no)
    {_I_DECIDE} (?:take|get|go with|go for|stick with|stay on|stay with|keep|have|sign up for|subscribe to)
    {_I_DECIDE} (?:switch|upgrade|downgrade|change|move|go back){FROM} to|{I_AM} (?:going|sticking) with
    {I_DID}(?:upgraded|downgraded|switched|changed|moved|went)(?: back| up| down| over)?{FROM} to
    {I_AM} (?:upgrading|downgrading|switching){FROM} to
    {I_DID}(?:chose|choose|picked|bought|purchased|went with|subscribed to|signed up for|decided on|opted for)
    (?:switch|upgrade|downgrade|move|change) (?:me|us) to|sign me up for|put me on|{I_AM} (?:on|subscribed to)
"""
_PAYMENT = one_of("""
    pix|boleto|dinheiro|cartao(?: de (?:credito|debito))?|credito|debito(?: automatico)?|transferencia|paypal|cash
    (?:credit|debit|gift) card|card|(?:bank|wire) transfer|(?:apple|google) pay|direct debit|visa|mastercard|amex
""")


def _numbered(name: str, labels: tuple[str, str], nouns: str) -> Trait:
    return Trait(name, labels, values.code, single=False, nouns=nouns, presupposed=True)


TRAITS = (
    Trait(
        "employer",
        ("empresa", "employer"),
        values.named_company,
        nouns="empresa, empregador, employer, company",
        said=rf"""
            {_HAS_JOB} (?:n[oa]|d[oa]|at|for|with)|fui contratad[oa] pel[oa]|sou (?:funcionari[oa]|colaboradora?) d[oa]
            (?:entrei|comecei) na|(?:consegui|arrumei|meu) (?:um )?(?:novo )?emprego (?:novo )?(?:eh )?n[oa]
            {I_DID}(?:joined|started at|(?:got|was|been) hired (?:at|by)|{_NEW_JOB} (?:at|with))|my (?:new )?job is at
            new job at|{I_DID}accepted (?:an?|the) (?:job )?offer (?:from|at|with)(?= (?:\S+ ){{1,3}}and started)
            (?:(?:emprego|trabalho) novo|novo emprego)(?: ,)? n[oa]|fui (?:chamad|efetivad|admitid)[oa] (?:n|pel)[oa]
            {I_DID}(?:moved|switched|went) to (?:a new|another|a different) (?:company|employer|firm) [,:-]
            {I_DID}(?:left|quit) (?!for )(?:\S+ ){{1,3}}to (?:join|work (?:at|for))
            (?:mudei|troquei) de (?:emprego|empresa) para|faco parte d[oa] (?:time|equipe) d[oa]
        """,
        said_if={
            values.company: rf"""
                (?:trabalho|trampo|estou trabalhando) (?:(?:ha|faz) \S+ \S+ )?(?:n[oa]|para [oa]|pela)(?: empresa)?
                (?:comecei a|passei a|voltei a|fui|vim) trabalhar (?:n[oa]|para [oa])(?: empresa)?
                (?:{WE} work|{I_AM} (?:working|employed)|{I_DID}(?:started|been) working)(?: remotely)? (?:at|for|by)
            """
        },
        ended={
            values.company: f"""
                (?:sai|pedi demissao|fui (?:demitid|desligad)[oa]|me demiti) d[oa]
                {I_DID}(?:left|quit(?: my job at)?|resigned from)
            """,
            None: """
                (?:sai do|larguei o|perdi o|perdi) (?:meu )?emprego
                (?:pedi demissao|fui demitid[oa]|fui mandad[oa] embora)(?! d)
                estou desempregad[oa]|i (?:quit|lost|left) my job(?! at)|i (?:got|was) (?:laid off|fired)
                i am unemployed|me aposentei|i(?: have)? retired(?! the)|(?:sai|me demiti) (?:de la|daquela empresa)
            """,
        },
        changed="""
            (?:mudei|troquei) de (?:emprego|trabalho)|larguei (?:la|o emprego)
            (?:emprego|trabalho) novo|novo emprego
            (?:changed|switched) (?:jobs|companies)|new job|i left there
        """,
        denied="trabalho la|i work there",
        asked="""
            (?:onde|(?:qual|que) empresa) (?:voce )?trabalha|where do you work|(?:who|company) do you work
        """,
    ),
    Trait(
        "job",
        ("profissão", "job"),
        values.words_of,
        nouns="profissao, cargo, job title, profession, occupation",
        said=rf"""
            (?:trabalho|atuo|estou trabalhando)(?: n[oa] \S+(?: \S+)?)? como
            (?:{WE} work(?: (?:at|for) \S+(?: \S+)?)?|i am working) as(?= an? )
        """,
        said_if={
            values.job: """
                sou|virei|fui promovid[oa] (?:a|para)
                i am(?= an? )|i (?:became|(?:was|got|have been) promoted to)|my (?:job|role) is
            """
        },
        asked="what do you do for (?:a living|work)|com (?:o )?que (?:voce )?trabalha",
    ),
    Trait(
        "plan",
        ("plano", "plan"),
        values.plan_name,
        nouns="plano, assinatura, plan, subscription",
        said_if={
            either(values.plan, values.tier): rf"""{_CHOSE}
                (?<=, )(?:make (?:it|that)|pode ser)|i would like
                quero|prefiro|(?:estou|sou(?: assinante| cliente)?) [nd]o|sou (?:assinante|cliente)
            """,
            values.plan: """
                (?<=, )(?:eh )?melhor(?= o plano \\S+ (?:[.!] |$))
                tenho|uso|pago|comprei|pode ser|estou com|(?:estou|sou(?: assinante| cliente)?) [nd]o(?= plano)
                (?:i|we) (?:want|have|use|pay for|would like|prefer)|give me|make (?:it|that)
            """,
        },
        ended={
            either(values.plan, values.tier): "cancelei|(?:i|we)(?: have)? cancell?ed",
            None: """
                cancelei (?:[oa] )?(?:meu |minha )?(?:plano|assinatura)(?= (?:[,.!] |$|ontem |hoje ))
                i(?: have)? cancell?ed my (?:plan|subscription)
            """,
        },
        asked="(?:qual|que) (?:dos )?planos?|(?:which|what) plan",
        chosen=True,
    ),
    Trait(
        "payment",
        ("forma de pagamento", "payment method"),
        _PAYMENT,
        nouns="(?:forma|metodo|meio) de pagamento, payment method",
        said=f"""
            (?:pago|(?:{_RESOLVI}|costumo|passei a) pagar)(?: sempre| so)? (?:com|no|em|por|via|pelo)
            (?:i (?:always |usually |only |prefer to |would rather )?|{_I_DECIDE} )pay (?:by|with|in|via|using)(?: my)?
            i prefer paying (?:by|with)
        """,
        asked="""
            como (?:voce )?(?:prefere|quer|vai|deseja) pagar|how (?:would|will|do) you (?:like to |want to )?pay
        """,
        chosen=True,
    ),
    _numbered("order", ("pedido", "order"), "pedidos?(?: em aberto)?, encomenda, compra, orders?"),
    _numbered(
        "protocol",
        ("protocolo", "ticket"),
        "protocolo(?: de atendimento)?, chamado, (?:my|support) (?:ticket|case), (?:ticket|case)(?= (?:number|id) )",
    ),
    _numbered(
        "booking",
        ("reserva", "booking"),
        "reserva, localizador, reservation, booking(?: reference)?, confirmation(?= (?:number|code) )",
    ),
    _numbered("tracking", ("rastreio", "tracking number"), "rastreio, rastreamento, tracking"),
)
