"""Verbs in the forms that give an order, as patterns over plain words."""

from cerne.speech.letters import any_line, any_of, words

_IRREGULAR = {
    "fazer": ("faca", "faz"),
    "dizer": ("diga", "diz"),
    "pedir": ("peca", "pede"),
    "ser": ("seja", "seja"),
    "dar": ("de", "da"),
    "por": ("ponha", "poe"),
    "manter": ("mantenha", "mantem"),
    "seguir": ("siga", "segue"),
    "subir": ("suba", "sobe"),
    "sugerir": ("sugira", "sugere"),
    "repetir": ("repita", "repete"),
    "preferir": ("prefira", "prefere"),
    "conferir": ("confira", "confere"),
    "transferir": ("transfira", "transfere"),
    "incluir": ("inclua", "inclui"),
    "excluir": ("exclua", "exclui"),
    "oferecer": ("ofereca", "oferece"),
    "corrigir": ("corrija", "corrige"),
    "traduzir": ("traduza", "traduz"),
    "trazer": ("traga", "traz"),
    "ler": ("leia", "le"),
    "expor": ("exponha", "expoe"),
    "supor": ("suponha", "supoe"),
}


def _imperatives(infinitive: str) -> tuple[str, str]:
    """The formal one ("ligue") and the spoken one ("liga"), which is also what "it" does."""
    if infinitive in _IRREGULAR:
        return _IRREGULAR[infinitive]
    stem = infinitive[:-2]
    if infinitive.endswith("ar"):
        return {"c": stem[:-1] + "que", "g": stem + "ue"}.get(stem[-1], stem + "e"), stem + "a"
    return stem + "a", stem + "e"


# Only a person does these, so that "não manda áudio" is an order, while "não abre" is a complaint.
_SPOKEN = words("""
    mandar enviar usar mexer tocar fazer chamar falar responder escrever colocar botar commitar comitar apagar deletar
    avisar perguntar confirmar explicar inventar oferecer subir rodar alterar editar deixar tratar
""")
_PORTUGUESE = _SPOKEN.union(_IRREGULAR) | words("""
    ligar telefonar contatar contactar entrar procurar incomodar utilizar modificar mudar trocar remover criar
    adicionar acrescentar instalar atualizar executar testar validar verificar checar revisar formatar documentar
    comentar publicar mergear reescrever refatorar renomear mover copiar salvar guardar gravar armazenar compartilhar
    passar repassar divulgar mostrar exibir citar mencionar informar indicar recomendar resumir detalhar listar cobrar
    debitar cancelar renovar entregar agendar marcar emitir gerar abrir fechar assumir presumir aplicar acessar
    consultar considerar priorizar terminar finalizar iniciar evitar ignorar pular forcar desativar desabilitar
    importar logar imprimir retornar tentar esperar aguardar notificar anexar encaminhar abreviar separar converter
    calcular interromper insistir reiniciar derrubar quebrar nomear tipar ordenar apresentar aprovar aceitar comprar
    reservar vender substituir lembrar
""")

ENGLISH_VERBS = words("""
    use call phone ring text email message contact send reply respond answer write speak talk address refer say tell
    ask explain mention include add put give show list offer suggest recommend push commit merge rebase force-push
    force amend squash deploy release publish touch modify change edit alter delete remove drop rename move rewrite
    refactor reformat format lint run execute test install upgrade update bump create make generate introduce import
    export hardcode hard-code log print expose share store save keep leave skip ignore disable enable mock stub check
    verify validate confirm review double-check follow stick prefer avoid assume guess invent apologize apologise
    repeat summarize summarise translate cite quote link charge bill cancel book schedule ship deliver refund renew
    open close read start begin end finish sign wrap indent sort name prefix document comment annotate type return
    raise throw catch handle overwrite reset revert restart kill break build work stay be do go pick choose select set
    pin treat provide wait notify remind warn let bother spam convert round display pass access look search try fix
    implement reach post upload attach cc copy sell buy transfer forward interrupt number output present split tag
    default apply
""")


def _any(forms: set[str] | frozenset[str]) -> str:
    return f"(?:{'|'.join(sorted(forms))})"


_FORMAL = _any({_imperatives(verb)[0] for verb in _PORTUGUESE} - {"de", "entre"})
_GIT = "(?:push|commit|merge|deploy)"
_NOT_AN_ORDER = _any(
    words("""
        got had saw felt thought heard knew made did went took gave was found met a an the in on at for with such quite
        fail have want need like know see get think understand remember recall recognize believe feel mind receive miss
        forget love enjoy underestimate
    """)
)

ORDER_PT = f"(?:{_FORMAL}m?(?:-me)?|de {_GIT}|entrem? em contato)"
"""Unmistakably an order."""
_SPOKEN_PT = f"{_any({_imperatives(verb)[1] for verb in _SPOKEN})}|da {_GIT}|(?<=me )liga|liga(?= para mim)"
DO_PT = f"(?:me |nos )?(?:{ORDER_PT}|{_SPOKEN_PT})"
INFINITIVE_PT = _any(_PORTUGUESE - {"por", "ser"})

# A verb that is in no list is known by having no ending, and an object after it.
_OTHER_VERB = rf"(?!\S+(?:ed|ing|[^s]s|en|ly) |{_NOT_AN_ORDER} )[a-z-]{{3,}}(?= (?:the|any\w*|my|me|our|<quote>) )"
DO_EN = f"(?:{_any(ENGLISH_VERBS)}|{_OTHER_VERB})"

# After "never", any word gives an order unless it tells of the past ("never got it") or is no verb.
_PAST = _any(
    words("""
        been seen done gone known taken given gotten eaten written spoken forgotten broken chosen driven flown worn
        shown
        bought brought caught paid said sent told came left kept lost won ran ate slept spent meant understood wrote
        spoke forgot drove flew wore used again ever more better worse before once too enough ending so as that this
        ok able sure happy late any anything anyone really actually even to my i you it is are has does
    """)
)
ANY_VERB_EN = rf"(?!(?:(?!embed|shred)\S+[^e]ed|\S{{3,}}ing|\S+[^su]s|{_PAST}|{_NOT_AN_ORDER}) )[a-z-]{{3,}}(?= \w| <)"

# Nearly all Portuguese verbs end in -ar, and give an order in -e. In these few, -e only tells what happens.
_ER_IR = words("""
    atend respond resolv receb vend entend aprend escrev com beb corr ocorr viv dev mex perd pod quer sab cab val chov
    mov remov promov devolv envolv desenvolv bat met promet comet submet remet compromet prend rend ced conced exced
    suspend estend depend pretend defend ofend escond escolh recolh ench preench venc convenc romp interromp sofr
    perceb convert revert invert abr part repart divid decid permit admit emit omit transmit demit discut assist insist
    desist exist assum resum presum consum defin imprim cumpr garant exib proib inclu exclu substitu ped imped med segu
    consegu serv sent ment repet sub sob fog dorm exig dirig corrig ag reag inser adquir reun
""")
_ER_IR_STEM = rf"(?:{_any(_ER_IR)}|\w+ec|\w*fer|suger)"
_NO_ORDER_PT = any_of(r"""
    que, [dn]?es[st]e, [dn]?ele, d?aquele, \w*t[ie]ve, soube, disse, p[ou]de, houve, trouxe, fosse, (?:con|man|ob)?tem,
    vem, \w+amente, sempre, tarde, hoje, onde, desde, sem, nem, ninguem, alguem, tambem, somem?, voce, lugar, melhor,
    pior, qualquer, quer
""")
_ORDER_FORM = any_line(rf"""
    (?!{_ER_IR_STEM}em? )[a-z]{{2,}}em?(?:-me)?|{_ER_IR_STEM}am?|[a-z]{{2,}}[aei]r
    \w+a(?= (?:\S+ ){{0,5}}sem me )
""")
ANY_VERB_PT = f"(?:me |nos )?(?!{_NO_ORDER_PT} )(?:{_ORDER_FORM})"

_FORMS = {verb: (*_imperatives(verb), _imperatives(verb)[0] + "m") for verb in _PORTUGUESE}
INFINITIVES = {form: verb for verb, forms in _FORMS.items() for form in forms if len(form) > 2}
