"""The built-in attributes, and the ways in which people state each.

Patterns are matched against a sentence's skeleton: plain words with no adverbs, no "eu" and no negation, where "é" is
"eh" (so `eh?` also takes it unaccented). Each pattern ends where the value starts.
"""

from dataclasses import dataclass, field

from cerne.speech import lexicon, values
from cerne.speech.letters import any_of
from cerne.speech.values import Reader, either, one_of


@dataclass(frozen=True)
class Trait:
    name: str
    labels: tuple[str, str]
    """In Portuguese and in English. "{}" stands for the word that the pattern captured, as in "my (dog) is called"."""
    read: Reader
    single: bool = True
    nouns: str = ""
    """What it is called. These fill the common frames: "my NOUN is", "troquei de NOUN", "what is your NOUN?"."""
    said: dict[str, Reader | None] = field(default_factory=dict)
    """Its own patterns, each with a stricter reader where the words could also lead to something else."""
    ended: dict[str, Reader | None] = field(default_factory=dict)
    """Patterns that say it no longer holds. Those with no reader end every value."""
    asked: str = ""
    """Questions about it that do not use its noun."""
    presupposed: bool = False
    """Whether its noun and value together state it even inside a question: "where is order 48213?"."""
    chosen: bool = False
    """Whether it is a choice, so that "I think I'll take" settles it."""
    denied: bool = False
    """Whether it is stated in the negative: "I don't eat pork"."""


I = r"(?:i|we|and)"  # noqa: E741
I_AM = r"(?:i am|we are|and am)"
I_DID = r"(?:(?:i|we|and)(?: have)? |^)"
EM = r"(?:aqui |la )?(?:em|n[oa]s?)"
FOR_A_WHILE = r"(?:(?:ha|faz) \S+ (?:anos?|meses) )?"
_MOVED = rf"(?:mudei|mudamos|a gente (?:se )?mudou|acabei de mudar)(?: (?:de|d[oa]) (?:\S+ ){{0,2}}\S+)?(?: ,)? para"
_MOVED_HOUSE = rf"(?:me mudei|nos mudamos|acabei de me mudar|acabamos de nos mudar)(?: \S+){{0,4}}? para|{I_DID}relocated(?: from \S+(?: \S+)?)? to"
_MOVED_EN = rf"{I_DID}moved(?: back| house| out| over| here)?(?: from \S+(?: \S+)?)? to"
_LIVES = any_of(rf"""
    (?:moro|moramos|resido|residimos|a gente mora|(?:estou|estamos) (?:morando|residindo|vivendo)) (?:sozinh[oa] )?{FOR_A_WHILE}{EM},
    (?:voltei a|passei a|vim|fui|viemos) morar {EM}, {I} (?:live|reside)(?: alone| here| out| up| down)? (?:in|at|on),
    (?:{I_AM} |^)(?:living|based|located|settled) (?:in|at|out of), i have been living in, {I} settled in
""")
_CHOSE = any_of(r"""
    (?:vou |quero |decidi |resolvi |prefiro )?(?:ficar|fechar|seguir|continuar) (?:com|n[oa]), (?:fico|fiquei|fechei|fecho) com,
    vou (?:de|querer|assinar|contratar|pegar), (?:quero|decidi|resolvi|acabei de|gostaria de) (?:assinar|contratar),
    assinei, assino, contratei, escolhi, escolho, optei pel[oa], aderi ao, renovei,
    (?:mudei|troquei|migrei|passei|voltei|subi|(?:quero|vou) (?:mudar|trocar|migrar|voltar)|fiz (?:o |um )?(?:up|down)grade)(?: d[oe] \S+(?: \S+)?)? para,
    (?:me )?(?:muda|mude|troca|troque|passa|migra) para, (?:i|we) will (?:take|go with|go for|stick with|stay on|keep|have),
    (?:(?:i|we)(?: have)? |^)(?:upgraded|downgraded|switched|changed|moved)(?: back)?(?: from \S+(?: \S+){0,2})? to,
    (?:i|we)(?: have)? (?:chose|choose|picked|bought|purchased|went with|subscribed to|signed up for|decided on),
    (?:i want to|i would like to|let us|i will) (?:go with|(?:switch|upgrade|downgrade|change) to), i am going with,
    (?:switch|upgrade|downgrade|move) me to, sign me up for, (?:i am|we are) (?:on|subscribed to)
""")
_PAYMENT = one_of(
    r"pix|boleto|dinheiro|cartao(?: de (?:credito|debito))?|credito|debito(?: automatico)?|transferencia|paypal|cash"
    r"|(?:credit|debit|gift) card|card|(?:bank|wire) transfer|(?:apple|google) pay|direct debit|invoice|visa|mastercard|amex"
)
_SIZE = one_of(r"pp|p|m|g|gg|xg|x{0,3}[sl]|small|medium|large|extra large|\d\d?(?:\.5)?(?! (?:anos|years|\S+s) )")
_DIET = one_of(r"vegetarian[oa]?s?|vegan[oa]?s?|pescetarian[oa]?|pescatarian|keto|kosher|halal")
_EDITOR = one_of(r"(?:neo|n)?vim|emacs|vs ?code|visual studio(?: code)?|intellij|pycharm|webstorm|sublime(?: text)?|zed|helix")
_SYSTEM = one_of(r"(?:arch )?linux|ubuntu(?: [\d.]+)?|debian|fedora|nixos|macos|mac|windows(?: \d+)?(?! (?:to|of|in) )|wsl2?")
_USES = rf"uso|utilizo|estou usando|(?:mudei|migrei|troquei)(?: d[oe] \S+)? para|i (?:use|run)|i am (?:using|running)|i(?: have)? (?:switched|moved)(?: from \S+(?: \S+)?)? to"
_CALLED = r"(?:se chama|chama-se|chama|chamad[oa]|de nome|is called|is named|named|called)"
_COUNT = r"(?:\d|uma?|dois|duas|tres|quatro|cinco|an?|one|two|three|four|five)"
_HAS_JOB = rf"(?:sou|trabalho como|i am|i work as) (?:\S+ ){{0,3}}{lexicon.JOBS}(?: de \S+| \S+)?"


def _relative(name: str, nouns: str, *, single: bool) -> Trait:
    mine, who = "(?:meu|minha|my|our|nosso|nossa)", f"({any_of(nouns)})"
    said: dict[str, Reader | None] = {
        rf"{mine} {who} {_CALLED}": None,
        rf"(?:tenho|temos|adotei|i have|we have|i adopted|we adopted) (?:got )?{_COUNT} {who}(?: \S+)? (?:que )?{_CALLED}": None,
        rf"nome d[oa] {mine} {who} eh?": None,
        rf"{mine} {who}'s name is": None,
        rf"{mine} {who}(?: ,| eh| is)?": values.likely_name,
    }
    return Trait(name, ("{}", "{}"), values.name, single, said=said)


def _numbered(name: str, labels: tuple[str, str], nouns: str, *, single: bool = False) -> Trait:
    return Trait(name, labels, values.code, single, nouns, presupposed=True)


TRAITS = (
    Trait(
        "name",
        ("nome", "name"),
        values.name,
        nouns="nome(?: completo)?, (?:full |first )?name",
        said={
            r"me chamo|^the name is|quem fala eh?": None,
            r"sou|aqui (?:quem fala )?eh?|i am|(?:^|(?<=, )|(?:hi|hello|hey) )this is": values.likely_name,
            r"(?:hi|hello|hey)(?: there)?(?: ,)? it is|(?:oi|ola|dia|tarde|noite)(?: ,)? eh?(?= [oa] )": values.likely_name,
            r"(?:^|(?:hi|hello|hey|oi|ola) (?:, )?)(?=(?:\S+ ){1,2}(?:here|aqui|falando|speaking) (?:[,.!] |$))": values.likely_name,
        },
        asked="com quem (?:eu )?(?:falo|estou falando|tenho o prazer), como (?:voce )?se chama, who am i (?:speaking|talking|chatting)",
    ),
    Trait(
        "nickname",
        ("como chamar", "goes by"),
        values.name,
        nouns="apelido, nickname",
        said={
            r"me (?:chame|chama|chamem|chamam|chamar) (?:so |apenas )?de|ser chamad[oa] de|me conhecem? como": None,
            r"i go by|(?:to be|being) called|(?:address|refer to) me as": values.likely_name,
            r"calls? me": values.likely_name,
        },
        asked="como (?:posso|devo|prefere que eu) (?:te |lhe )?cham(?:ar|e), what (?:should|can|may|shall) i call you",
    ),
    Trait(
        "city",
        ("cidade", "city"),
        values.place,
        nouns="cidade, city",
        said={
            f"{_LIVES}|{_MOVED_HOUSE}": None,
            rf"{_MOVED}|{_MOVED_EN}|vivo {EM}|(?:mudei de cidade|me mudei|i moved)(?: \S+){{0,2}} , (?:estou {EM}|i am in)": values.likely_place,
            r"moro (?:n[oa]|em uma?) (?:\S+ ){1,4}(?:de|em)|i live in (?:an?|the) (?:\S+ ){1,3}(?:in|of)|i live in downtown": values.likely_place,
        },
        ended={r"(?:sai|me mudei|fui embora) d[eoa]|i(?: have)? (?:left|moved (?:out of|away from))": values.likely_place},
        asked="onde (?:voce )?(?:mora|reside), (?:qual|que) cidade (?:voce )?(?:mora|esta|eh|fala), where (?:do you live|are you (?:based|located)), (?:what|which) city (?:do you live|are you in)",
    ),
    Trait("country", ("país", "country"), values.country, nouns="country", said={f"{_LIVES}|{_MOVED_HOUSE}|{_MOVED}|{_MOVED_EN}": None}),
    Trait(
        "hometown",
        ("origem", "hometown"),
        either(values.likely_place, values.country),
        nouns="cidade natal, hometown",
        said={rf"sou (?:natural )?de|nasci {EM}|i am (?:originally )?from|i (?:was born|grew up) in": None},
        asked="de onde voce eh, where are you from",
    ),
    Trait(
        "address",
        ("endereço", "address"),
        values.address,
        nouns="endereco(?: de (?:entrega|cobranca))?, morada, (?:home |shipping |delivery |mailing |billing )?address",
        said={f"{_LIVES}|{_MOVED_HOUSE}|{_MOVED}|{_MOVED_EN}": None},
        asked="onde (?:voce )?mora, where do you live",
    ),
    Trait("postal_code", ("CEP", "postal code"), values.postal_code, nouns="cep, codigo postal, zip(?: code)?, post(?:al )?code", said={"(?:^|(?<=, ))(?:o )?cep(?: eh?)?": None}),
    Trait(
        "email",
        ("e-mail", "e-mail"),
        values.email,
        nouns="(?:endereco de )?email, email address",
        said={r"(?:reach|contact|email|write to) me (?:at|on|via)|me (?:escrev|contat|mand|envi)\w+ (?:\S+ ){0,2}(?:em|no|para)(?: o)?(?: email)?": None},
    ),
    Trait(
        "phone",
        ("telefone", "phone"),
        values.phone,
        nouns="(?:numero d[eo] )?(?:telefone|celular|whatsapp|telemovel), fone, contato, numero(?! d[eoa] ), (?:phone|cell|mobile|telephone|contact)(?: phone)?(?: number)?, number(?! of )",
        said={r"(?:reach|call|text|contact) me (?:at|on)|me (?:lig|cham)\w+ no(?: numero)?": None},
    ),
    Trait("cpf", ("CPF", "CPF"), values.document, nouns="cpf", said={"(?:^|(?<=, ))(?:o )?cpf(?: eh?)?": None}),
    Trait("cnpj", ("CNPJ", "CNPJ"), values.document, nouns="cnpj", said={"cnpj da (?:minha|nossa) empresa eh?": None}),
    Trait("rg", ("RG", "RG"), values.document, nouns="rg, identidade"),
    Trait("passport", ("passaporte", "passport"), values.document, nouns="passaporte, passport(?: number)?"),
    Trait("tax_id", ("NIF", "tax id"), values.document, nouns="nif, (?:tax|vat) (?:id|number)"),
    Trait(
        "customer_id",
        ("código de cliente", "customer id"),
        values.code,
        nouns="(?:codigo|numero|id) de (?:cliente|usuario), matricula, (?:user|customer|member|account|membership) (?:id|number)",
    ),
    Trait(
        "employer",
        ("empresa", "employer"),
        values.named_company,
        nouns="empresa, employer, company",
        said={
            rf"(?:trabalho|trampo|estou trabalhando|(?:comecei a|passei a|voltei a|fui) trabalhar) {FOR_A_WHILE}(?:n[oa]|para [oa])(?: empresa)?": values.company,
            rf"(?:{I} work|{I_AM} (?:working|employed)|{I_DID}(?:started|been) working) (?:at|for|by)": values.company,
            rf"{_HAS_JOB} (?:n[oa]|d[oa]|at|for|with)|fui contratad[oa] pel[oa]|(?:entrei|comecei) na|sou funcionari[oa] d[oa]": None,
            rf"(?:mudei|troquei) de (?:emprego|empresa|trabalho) (?:, |e )?(?:estou n[oa]|fui para)|emprego (?:novo )?n[oa]": None,
            rf"{I_DID}(?:joined|started at|got hired (?:at|by)|(?:got|started|took|landed) an? (?:new )?(?:job|role|position)(?: as (?:\S+ ){{1,3}}\S+)? (?:at|with))": None,
            r"(?:changed|switched) (?:jobs|companies) (?:, |and |- )?i am (?:at|with)": None,
        },
        ended={
            rf"(?:sai|pedi demissao|fui demitid[oa]|me demiti) d[oa]|{I_DID}(?:left|quit(?: my job at)?|resigned from)": values.company,
            r"(?:sai d[oa]|larguei o|perdi o|perdi) (?:meu )?emprego|pedi demissao(?! d)|fui demitid[oa](?! d)|estou desempregad[oa]|i (?:quit|lost|left) my job(?! at)|i (?:got|was) (?:laid off|fired)|i am unemployed": None,
        },
        asked="onde (?:voce )?trabalha, (?:qual|que) empresa (?:voce )?trabalha, where do you work, (?:who|company) do you work",
    ),
    Trait(
        "job",
        ("profissão", "job"),
        values.words_of,
        nouns="profissao, cargo, job title, profession, occupation",
        said={
            rf"(?:trabalho|atuo|estou trabalhando)(?: n[oa] \S+(?: \S+)?)? como|{I} work(?: (?:at|for) \S+(?: \S+)?)? as(?= an? )|i am working as(?= an? )": None,
            r"sou|virei|fui promovid[oa] (?:a|para)|i am(?= an? )|i (?:became|(?:was|got) promoted to)|my (?:job|role) is": values.job,
        },
        asked="what do you do for (?:a living|work), (?:com o que|com que) (?:voce )?trabalha",
    ),
    Trait(
        "birthday",
        ("aniversário", "birthday"),
        values.date,
        nouns="aniversario, (?:data de )?nascimento, birthday, date of birth, birth date, dob",
        said={r"(?:nasci|faco aniversario|faco anos)(?: em| no)?(?: dia)?|i was born(?: on)?": None},
        asked="quando (?:voce )?nasceu, when were you born",
    ),
    Trait(
        "age",
        ("idade", "age"),
        one_of(r"\d\d(?= (?:anos (?!de (?!idade)|n[oa] |com |como |que )|years old |yo |and |e |now |today |last |[,.!] |$))"),
        nouns="idade, age",
        said={r"(?:tenho|estou com|fiz|completei|acabei de fazer)(?= \d+ anos)|i am|i(?: have)? turned": None},
        asked="quantos anos voce tem, how old are you",
    ),
    Trait(
        "plan",
        ("plano", "plan"),
        values.plan_name,
        nouns="plano, assinatura, plan, subscription",
        said={
            _CHOSE: either(values.plan, values.tier),
            r"quero|tenho|uso|pago|comprei|pode ser|(?:estou|sou(?: assinante| cliente)?) [nd]o(?= plano)|(?:estou|sou) com|(?:i|we) (?:want|have|use|pay for|would like)": values.plan,
            r"(?:estou|sou(?: assinante| cliente)?) [nd]o|sou (?:assinante|cliente)": values.tier,
        },
        ended={r"cancelei|(?:i|we)(?: have)? cancell?ed": either(values.plan, values.tier), r"cancelei (?:[oa] )?(?:meu |minha )?(?:plano|assinatura)|i(?: have)? cancell?ed my (?:plan|subscription)": None},
        asked="(?:qual|que) (?:dos )?planos?, (?:which|what) plan",
        chosen=True,
    ),
    Trait(
        "payment",
        ("forma de pagamento", "payment method"),
        _PAYMENT,
        nouns="(?:forma|metodo|meio) de pagamento, payment method",
        said={
            r"(?:(?:so |sempre )?pago|(?:vou|quero|prefiro|costumo|passei a) pagar)(?: sempre| so)? (?:com|no|em|por|via|pelo)": None,
            r"i (?:always |usually |only |will |want to |prefer to |would like to |would rather )?pay (?:by|with|in|via|using)(?: my)?|i prefer paying (?:by|with)": None,
        },
        asked="como (?:voce )?(?:prefere|quer|vai|deseja) pagar, how (?:would|will|do) you (?:like to |want to )?pay",
        chosen=True,
    ),
    Trait("shoe_size", ("calçado", "shoe size"), _SIZE, nouns="(?:numero|tamanho) de (?:calcado|sapato|tenis), shoe size", said={r"calco(?: numero)?|i (?:wear|am|take)(?: a)? size(?= \S+ (?:in )?(?:shoes?|boots?|sneakers))": None}, asked="(?:quanto|numero) (?:voce )?calca"),
    Trait(
        "size",
        ("tamanho", "size"),
        _SIZE,
        nouns="tamanho(?: de (?:camis\\w+|roupa|calca))?, manequim, (?:t-shirt |shirt |dress |clothing )?size",
        said={r"visto(?: tamanho)?|(?:uso|sou)(?: o)? tamanho|i (?:usually )?(?:wear|am|take)(?: a)? size(?! \S+ (?:in )?(?:shoes?|boots?|sneakers))|i (?:usually )?wear": None},
        asked="(?:qual|que) (?:o )?tamanho (?:voce )?(?:usa|veste), (?:what|which) size (?:do you wear|are you)",
    ),
    Trait(
        "diet",
        ("dieta", "diet"),
        _DIET,
        nouns="dieta, diet",
        said={rf"sou|somos|virei|me tornei|{I_AM}|i(?: have)? (?:went|gone|became|been|eat|keep)": None},
        ended={"deixei de ser|i (?:stopped being|gave up being)": _DIET, "voltei a comer carne|i (?:eat|am eating|started eating) meat again": None},
    ),
    Trait("avoids", ("não come", "does not eat"), values.thing, False, said={r"(?:posso (?:comer|beber)|como|bebo)|i (?:can )?(?:eat|drink)": None}, denied=True),
    Trait(
        "allergy",
        ("alergia", "allergy"),
        either(values.thing, values.words_of),
        False,
        nouns="alergias?, allerg(?:y|ies)",
        said={
            r"(?:tenho(?: uma)? alergia(?: forte| grave| severa)?|(?:sou|fiquei) alergic[oa]) (?:a|ao|aos|as|de|com)": None,
            rf"(?:{I_AM} |^)allergic to|i have(?: got)? (?:an? )?(?:\S+ )?allerg(?:y|ies) to": None,
            r"i have(?: got)? an?(?: severe| mild| serious| bad)?(?= (?:\S+ ){1,2}allergy)": one_of(r"(?!severe|mild|serious|bad|food)\S+(?: \S+)?(?= allergy)"),
        },
        asked="(?:tem|possui) (?:alguma )?alergia, (?:any|have) (?:food )?allergies, allergic to anything",
    ),
    Trait(
        "intolerance",
        ("intolerância", "intolerance"),
        values.thing,
        False,
        said={"(?:tenho intolerancia|sou intolerante) (?:a|ao)|i am intolerant to": None, "i am": one_of(r"\S+(?= intolerant)|\S+-intolerant|gluten[- ]free")},
    ),
    Trait(
        "condition",
        ("saúde", "health"),
        one_of(r"diabetic[oa]?|diabetes|celiac[oa]?|hipertens(?:[oa]|ao)|asma|asthma|cadeirante|surd[oa]|deaf|daltonic[oa]|colou?r-?blind"),
        False,
        said={"sou|tenho|i am|i have": None},
    ),
    _numbered("order", ("pedido", "order"), "pedidos?, encomenda, compra, orders?(?! by)"),
    _numbered("protocol", ("protocolo", "ticket"), "protocolo(?: de atendimento)?, chamado, (?:my|support) (?:ticket|case), (?:ticket|case)(?= (?:number|id) )"),
    _numbered("booking", ("reserva", "booking"), "reserva, localizador, reservation, booking(?: reference)?, confirmation(?= (?:number|code) )"),
    _numbered("tracking", ("rastreio", "tracking number"), "rastreio, rastreamento, tracking"),
    _relative("partner", "marido, esposa, esposo, mulher, namorad[oa], noiv[oa], companheir[oa], husband, wife, partner, (?:boy|girl)friend, fiancee?", single=True),
    _relative("child", "filh[oa], son, daughter", single=False),
    _relative("relative", "mae, pai, irmao?, net[oa], mother, mom, mum, father, dad, brother, sister", single=False),
    _relative("pet", lexicon.PETS, single=False),
    Trait("animal", ("animal de estimação", "pet"), one_of(rf"(?:{_COUNT} )?{lexicon.PETS}(?= (?:[,.!] |$|e |and |em |at |que |who ))"), False, said={"tenho|temos|adotei|(?:i|we) (?:have|own|adopted)(?: got)?": None}),
    Trait("children", ("filhos", "children"), one_of(rf"(?:{_COUNT} )?(?:filh[oa]s?|kids?|child|children|sons?|daughters?)"), said={"tenho|temos|(?:i|we) have(?: got)?": None}),
    Trait("marital_status", ("estado civil", "marital status"), one_of("casad[oa]|solteir[oa]|divorciad[oa]|viuv[oa]|married|single|divorced|widowed"), nouns="estado civil", said={"sou|estou|i am|i got": None}),
    Trait("car", ("carro", "car"), values.named_company, nouns="carro, car", said={"dirijo(?= um)|i drive(?= an? )": None}),
    Trait("team", ("time", "supports"), values.words_of, said={"torco (?:para|pel[oa])|sou torcedora? d[oa]|meu time (?:do coracao |de futebol )eh?": None}),
    Trait("favorite", ("favorito ({})", "favorite {}"), values.words_of, said={r"(?:meu|minha) (\S+) (?:favorit|preferid)[oa] eh?": None, r"my favorite ((?!part|thing)\S+(?: \S+)?) is": None}),
    Trait("like", ("gosta de", "likes"), values.thing, False, said={r"(?:gosto|sou fa) de|adoro|amo|curto|i (?:love|like|enjoy)|i am (?:into|a (?:big |huge )?fan of)|(?:my hobby is|meu hobby eh?)": None}),
    Trait("dislike", ("não gosta de", "dislikes"), values.thing, False, said={r"odeio|detesto|i (?:hate|dislike)": None}),
    Trait("editor", ("editor", "editor"), _EDITOR, nouns="editor, ide", said={_USES: None}),
    Trait("system", ("sistema operacional", "operating system"), _SYSTEM, nouns="sistema(?: operacional)?, os, operating system", said={rf"{_USES}|estou no|i (?:am|work|develop) on": None}),
    Trait("shell", ("shell", "shell"), one_of("bash|zsh|fish|powershell|nushell"), nouns="shell", said={"uso|i use": None}),
    Trait("stack", ("programa em", "codes in"), one_of(r"python|java|(?:java|type)script|rust|go(?:lang)?|kotlin|swift|ruby|php|elixir|scala"), False, said={r"(?:programo|desenvolvo) em|i (?:mostly |mainly )?(?:code|program|develop|write) in": None}),
    Trait("username", ("usuário", "username"), one_of(r"(?:@ )?(?!not |the |wrong |errado |nao )[\w.-]{3,}(?= (?:[,.!] |$|e |and |now ))"), nouns="(?:usuario|user) (?:d|n)o github, nome de usuario, github(?: username| handle)?, username"),
    Trait("time_zone", ("fuso horário", "time zone"), one_of(r"[a-z]+/[a-z_]+|(?:utc|gmt)\S*|[ecmp][sd]?t|cest?|brt|ist|jst|pacific|eastern|central"), nouns="fuso(?: horario)?, time ?zone"),
)
