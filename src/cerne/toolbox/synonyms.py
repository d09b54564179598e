"""People and tools name the same thing differently. This brings a message closer to how tools are described."""

import re

from cerne.search.analyser import fold, terms
from cerne.speech.letters import words

MAX_QUERY = 2_000

_URL = re.compile(r"https?://(?:www\.)?([^/\s]+)\S*")
_PATH = re.compile(r"(?<![\w/.~:])(?:~|\.\.?|[A-Z]:)?[/\\](?:[\w.-]++[/\\])++(?:[\w-]++(?:\.(\w{1,5}))?)?")
_WORD = re.compile(r"[^\W\d_]{3,30}")

# The few words that tool names are built on, and what people say for each.
_SAID_FOR = {
    "create": "make generate build new open abra abre abrir crie cria criar gere gera gerar novo nova cadastre",
    "write": "save saved store salve salva salvar grave gravar escreva escreve escrever",
    "read": "view leia ler veja ver",
    "search": "find look busque busca buscar procure procura procurar pesquise pesquisar encontre encontrar ache",
    "list": "show liste lista listar mostre mostra mostrar",
    "update": "edit change modify atualize atualiza atualizar altere altera alterar mude muda mudar edite editar",
    "delete": "remove erase apague apaga apagar exclua exclui excluir remova remover",
    "send": "envie envia enviar mande manda mandar",
    "run": "execute rode roda rodar executa executar",
    "date": "today tomorrow yesterday hoje amanha ontem",
    "cancel": "cancele cancela cancelar cancelamento",
}
# A small embedder is unsure of lone Portuguese words, and without one these are the only bridge.
_IN_ENGLISH = """
    devolucao=return refund, devolver=return refund, reembolso=refund, estorno=refund, troca=exchange, pedido=order,
    compra=purchase order, entrega=delivery shipment, frete=shipping, rastreio=tracking, rastrear=track,
    encomenda=parcel order, fatura=invoice bill, boleto=invoice payment, cobranca=charge billing, pagamento=payment,
    preco=price, cupom=coupon, desconto=discount, estoque=stock inventory, produto=product, carrinho=cart,
    assinatura=subscription, plano=plan, cliente=customer, usuario=user, conta=account, senha=password,
    endereco=address, saldo=balance, garantia=warranty, chamado=ticket, reclamacao=complaint, atendente=human agent,
    agendamento=appointment, agendar=schedule, agenda=calendar, reuniao=meeting, reserva=reservation booking,
    voo=flight, mensagem=message, comentario=comment, comente=comment, comenta=comment, arquivo=file,
    pasta=folder directory, planilha=spreadsheet, relatorio=report, tarefa=task
"""
_TOOL_WORDS = {said: word for word, sayings in _SAID_FOR.items() for said in sayings.split()}
_TRANSLATIONS = dict(re.findall(r"(\w+)=([a-z ]+)", _IN_ENGLISH))
_SHORT_FORMS = {
    "pr": "pull request",
    "mr": "merge request",
    "repo": "repository",
    "db": "database",
    "ppt": "presentation",
}
_SHORT_FORM = re.compile(rf"(?<![\w./-])({'|'.join(_SHORT_FORMS)})s?(?![\w/-])", re.IGNORECASE)
_COMMON_VERBS = words("""
    create write read search list update delete send run get set add remove fetch find edit manage check make generate
    cancel tool mcp buscar consultar criar listar obter atualizar enviar verificar cancelar excluir
""")


def plain(message: str) -> str:
    """Paths and addresses become what they are, since their own letters mislead. Of a long message, the two ends."""
    if len(message) > MAX_QUERY:
        message = f"{message[: MAX_QUERY // 4]} {message[-MAX_QUERY // 2 :]}"
    message = _URL.sub(r"the URL \1", message)
    message = _PATH.sub(lambda path: f"the {path[1]} file" if path[1] else "the directory", message)
    return _SHORT_FORM.sub(lambda short: _SHORT_FORMS.get(short[1].lower(), short[0]), message)


def actions(message: str) -> list[str]:
    """What tools call the actions that the message asks for."""
    return _looked_up(message, _TOOL_WORDS)


def translations(message: str) -> list[str]:
    return _looked_up(message, _TRANSLATIONS)


def _looked_up(message: str, table: dict[str, str]) -> list[str]:
    singulars = (word.replace("oes", "ao").removesuffix("s") for word in _WORD.findall(fold(message)))
    return list(dict.fromkeys(meant for word in singulars for meant in table.get(word, "").split()))


def subject_of(title: str) -> list[str]:
    """What a tool acts on: "pull request", for "create pull request"."""
    named = title.lower().split()
    return [word for word in named if word not in _COMMON_VERBS and len(word) > 1 and terms(word)] or named


def content_words(text: str, limit: int) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if terms(word)][:limit]
