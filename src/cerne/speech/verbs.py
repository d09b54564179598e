"""Verbs in the forms that give an order, as patterns over plain words."""

from cerne.speech.letters import words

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
    avisar perguntar confirmar explicar inventar oferecer subir rodar alterar editar deixar tratar esquecer
""")
_PORTUGUESE = _SPOKEN | _IRREGULAR.keys() | words("""
    ligar telefonar contatar contactar entrar procurar incomodar utilizar modificar mudar trocar remover criar adicionar
    acrescentar instalar atualizar executar testar validar verificar checar revisar formatar documentar comentar publicar
    mergear reescrever refatorar renomear mover copiar salvar guardar gravar armazenar compartilhar passar repassar
    divulgar mostrar exibir citar mencionar informar indicar recomendar resumir detalhar listar cobrar debitar cancelar
    renovar entregar agendar marcar emitir gerar abrir fechar assumir presumir aplicar acessar consultar considerar
    priorizar terminar finalizar iniciar evitar ignorar pular forcar desativar desabilitar importar logar imprimir
    retornar tentar esperar aguardar notificar anexar encaminhar abreviar separar converter calcular interromper insistir
    reiniciar derrubar quebrar nomear tipar ordenar apresentar aprovar aceitar comprar reservar vender substituir lembrar
""") - {"esquecer"}

ENGLISH_VERBS = words("""
    use call phone ring text email message contact send reply respond answer write speak talk address refer say tell ask
    explain mention include add put give show list offer suggest recommend push commit merge rebase force-push force amend
    squash deploy release publish touch modify change edit alter delete remove drop rename move rewrite refactor reformat
    format lint run execute test install upgrade update bump create make generate introduce import export hardcode
    hard-code log print expose share store save keep leave skip ignore disable enable mock stub check verify validate
    confirm review double-check follow stick prefer avoid assume guess invent apologize apologise repeat summarize
    summarise translate cite quote link charge bill cancel book schedule ship deliver refund renew open close read start
    begin end finish sign wrap indent sort name prefix document comment annotate type return raise throw catch handle
    overwrite reset revert restart kill break build work stay be do go pick choose select set pin treat provide wait
    notify remind warn let bother spam convert round display pass access look search try fix implement reach post
    upload attach cc copy sell buy transfer forward interrupt number output present split squash tag default apply
""")


def _any(forms: set[str] | frozenset[str]) -> str:
    return f"(?:{'|'.join(sorted(forms))})"


_FORMAL = {_imperatives(verb)[0] for verb in _PORTUGUESE} - {"de", "entre"}
ORDER_PT = rf"(?:{_any(_FORMAL)}m?(?:-me)?|de (?:push|commit|merge|deploy)|entrem? em contato)"
"""Unmistakably an order."""
SPOKEN_PT = rf"(?:{_any({_imperatives(verb)[1] for verb in _SPOKEN - {'esquecer'}})}|da (?:push|commit|merge|deploy)|(?<=me )liga|liga(?= para mim))"
INFINITIVE_PT = _any(_PORTUGUESE - {"por", "ser"})
ORDER_EN = _any(ENGLISH_VERBS)

INFINITIVES = {form: verb for verb in _PORTUGUESE for form in (*_imperatives(verb), _imperatives(verb)[0] + "m") if len(form) > 2}
