"""Who the user is, and how to reach them."""

from cerne.speech import values
from cerne.speech.traits.trait import Trait
from cerne.speech.values import one_of

_GREETING = "(?:hi|hello|hey|morning|afternoon|evening|oi|oie|ola|opa|alo|e ai|eai|eae|salve|dia|tarde|noite)"
_HELLO = f"{_GREETING}(?: there)?(?: [,!])?"
_FROM_NOW = "(?:from on|going forward|instead|daqui para frente|de em diante|a partir de)"  # less "now" and "agora"
_BECAME = "(?:mudou para|passou a ser|(?:has )?changed to)"
_YEARS = r"anos (?!de (?!idade)|n[oa] |com |como |que )|years old |yo |and |e |now |today |last |[,.!] |$"

TRAITS = (
    Trait(
        "name",
        ("nome", "name"),
        values.name,
        nouns="nome(?: completo)?, (?:full |first )?name",
        said="""
            me chamo|my name is (?:spelled|spelt)|meu nome se escreve
            ^the name is|^name is|eh?(?= \\S+ (?:o )?meu nome (?:[,.!] |$))
            quem (?:fala|esta falando|escreve)(?: aqui)? eh?
        """,
        said_if={
            values.likely_name: rf"""
                sou|aqui eh?|i am|(?:^|(?<=, )|{_HELLO} )(?:this is|prazer ,)
                {_HELLO} (?:it is|eh?(?= [oa] ))|(?:voce )?(?:fala|esta falando) com(?= [oa] )
                (?:^|{_HELLO} )(?=(?:\S+ ){{1,2}}(?:here|aqui|falando|speaking) (?:[,.!] |$))
                eh?(?= [oa] \S+ (?:aqui|falando|de novo) )|(?:se escreve|it is spelled)(?= \S+ (?:[,.!] |$|com ))
                (?:verdade|errado|corrigindo)(?: [,:])? eh?(?= \S+ (?:, )?(?:com|sem) (?:dois |um )?[a-z] )
            """
        },
        asked="""
            com quem (?:eu )?(?:falo|converso|estou falando|tenho o prazer)
            como (?:voce )?se chama|quem (?:fala|esta falando)
            who(?:m)? (?:am i|do i have the pleasure of) (?:speaking|talking|chatting)|who is (?:this|calling)
            who do i have (?:here|on the line)|who is speaking|what name (?:is|should)|(?:em|no) nome de quem|sua graca
            (?:falo|estou falando) com quem
        """,
    ),
    Trait(
        "nickname",
        ("como chamar", "goes by"),
        values.name,
        nouns="apelido, nickname",
        said="me (?:chame|chama|chamem|chamam|chamar) (?:so |apenas )?de|ser chamad[oa] de|me conhecem? como",
        said_if={values.likely_name: "i go by|(?:to be|being) called|(?:address|refer to) me as|calls? me"},
        asked="""
            como (?:posso|devo|prefere que eu) (?:te |lhe )?cham(?:ar|e)|prefere ser chamad[oa]
            what (?:should|can|may|shall) i call you|how (?:should|may) i address you
        """,
    ),
    Trait(
        "email",
        ("e-mail", "e-mail"),
        values.email,
        nouns="(?:endereco de )?email, email address",
        said=rf"""
            (?:reach|contact|email|write to|write) me (?:at|on|via)
            (?:my|new|meu|novo) (?:address|endereco|contato)(?: novo)? (?:is|eh?|:)|^(?:o|the) email {_BECAME}
            me (?:escrev|contat|mand|envi)\w+ (?:\S+ ){{0,2}}(?:em|no|para)(?: o)?(?: email)?
            (?:use|usa|(?:mand|envi)[ae]r?(?: tudo)? para(?: o)?|send (?:everything|it all) to)(?= \S+ {_FROM_NOW})
            {_FROM_NOW}(?: ,)?(?: please)? (?:use|usa|(?:mand|envi)[ae](?: tudo)? para(?: o)?)
        """,
        changed="""
            perdi (?:o )?acesso a(?:o| ess[ea])?(?: meu)? email|lost access to (?:my|that)(?: old)? email
            (?:switched|changed) emails
        """,
    ),
    Trait(
        "phone",
        ("telefone", "phone"),
        values.phone,
        nouns="""
            (?:numero d[eo] )?(?:telefone|celular|whatsapp|telemovel), fone, contato, numero(?! d[eoa] ),
            (?:phone|cell|mobile|telephone|contact)(?: phone)?(?: number)?, number(?! of )
        """,
        said=rf"""
            (?:reach|call|text|contact) me (?:at|on)|me (?:lig|cham)\w+ n(?:o|esse|este)(?: numero)?(?: aqui)?(?: :)?
            ^(?:o|the) (?:numero|telefone|celular|(?:phone )?number) {_BECAME}(?= (?:[\d().+-]+ )+$)
        """,
        changed="""
            (?:troquei|mudei) (?:de|o) (?:chip|operadora|linha)|chip novo|new sim
            (?:changed|switched) (?:carrier|number)s?
        """,
    ),
    Trait("cpf", ("CPF", "CPF"), values.document, nouns="cpf", said="(?:^|(?<=, )|e )(?:o )?cpf(?: eh?)?"),
    Trait("cnpj", ("CNPJ", "CNPJ"), values.document, nouns="cnpj", said="cnpj da (?:minha|nossa) empresa eh?"),
    Trait("rg", ("RG", "RG"), values.document, nouns="rg, identidade"),
    Trait("passport", ("passaporte", "passport"), values.document, nouns="passaporte, passport(?: number)?"),
    Trait("tax_id", ("NIF", "tax id"), values.document, nouns="nif, (?:tax|vat) (?:id|number)"),
    Trait(
        "customer_id",
        ("código de cliente", "customer id"),
        values.code,
        nouns="""
            (?:codigo|numero|id) de (?:cliente|usuario), matricula,
            (?:user|customer|member|account|membership) (?:id|number)
        """,
    ),
    Trait(
        "username",
        ("usuário", "username"),
        one_of(r"(?:@ )?(?!(?:the|wrong|errado|invalid|taken|missing) )[\w.-]{3,}(?= (?:[,.!] |$|e |and |now ))"),
        nouns="(?:usuario|user) [dn]o github, nome de usuario, github (?:username|handle), username",
    ),
    Trait(
        "birthday",
        ("aniversário", "birthday"),
        values.date,
        nouns="aniversario, (?:data de )?nascimento, birthday, date of birth, birth date, dob",
        said="(?:nasci|faco aniversario|faco anos)(?: em| no)?(?: dia)?|i was born(?: on)?",
        asked="quando (?:voce )?nasceu|when were you born",
    ),
    Trait(
        "age",
        ("idade", "age"),
        one_of(rf"\d\d(?= (?:{_YEARS}))"),
        nouns="idade, age",
        said=r"(?:tenho|estou com|fiz|completei|acabei de fazer)(?= \d+ anos)|i am|i(?: have)? turned",
        asked="quantos anos voce tem|how old are you",
    ),
)
