"""An invented shop, and what its agent and Maria, an invented customer, say over five months.

The replies and the entries are model-written.
"""

import json
import random
from dataclasses import dataclass, field
from typing import Any

from cerne.text.wire import Json

MODEL = "gpt-5.6"
SYSTEM = (
    "Você é a Lia, atendente da Casa Ipê, uma loja de artigos para casa, no WhatsApp. Responda em português, em "
    "poucas frases. Prazos e valores vêm dos documentos e das ferramentas: se não os tiver, diga que vai verificar."
)

DOCUMENTS: list[dict[str, Any]] = [
    {
        "id": "devolucao",
        "title": "Devolução e troca",
        "version": 1,
        "valid_from": "2022-01-01",
        "valid_until": "2024-12-31",
        "text": "O prazo para devolução ou troca é de 15 dias, contados do recebimento do produto.",
    },
    {
        "id": "devolucao",
        "title": "Devolução e troca",
        "version": 2,
        "valid_from": "2025-01-01",
        "text": "O prazo para devolução ou troca é de 30 dias, contados do recebimento do produto. A coleta é grátis.",
    },
    {
        "id": "entrega",
        "title": "Entrega e frete",
        "text": "A entrega leva até 4 dias úteis nas capitais e 9 no interior. O frete é grátis acima de R$ 199.",
    },
    {
        "id": "pagamento",
        "title": "Formas de pagamento",
        "text": "Aceitamos Pix, com 5% de desconto, boleto e cartão de crédito, que pode ser parcelado em até 6 vezes.",
    },
    {
        "id": "garantia",
        "title": "Garantia",
        "text": "Eletroportáteis têm garantia de 12 meses; móveis, de 3 anos. A assistência retira o item em casa.",
    },
    {
        "id": "montagem",
        "title": "Montagem de móveis",
        "text": "A montagem de móveis custa R$ 89 e é agendada para até 5 dias depois da entrega.",
    },
    {
        "id": "clube",
        "title": "Planos do Clube Ipê",
        "text": "O Plano Básico custa R$ 19 por mês e dá frete grátis. O Plano Profissional custa R$ 49 por mês e dá "
        "também 10% de desconto e montagem sem custo.",
    },
]

_ACTIONS = {"consultar": "Consulta", "listar": "Lista", "criar": "Cria", "alterar": "Altera"}
_SUBJECTS = ("pedido", "produto", "plano")


def tools() -> list[Json]:
    return [_tool(action, subject) for subject in _SUBJECTS for action in _ACTIONS]


def api_reply(data: Any, rng: random.Random) -> str:
    """As a real API answers: the data, inside much that no model needs."""
    meta = {"request_id": f"{rng.getrandbits(128):032x}", "trace_id": f"{rng.getrandbits(128):032x}"}
    meta |= {"api_version": "v4", "region": "sul-1", "latency_ms": str(rng.randint(40, 400))}
    headers = {"content-type": "application/json", "etag": f"{rng.getrandbits(96):024x}", "x-cache": "MISS"}
    return json.dumps({"data": data, "meta": meta, "headers": headers}, ensure_ascii=False, indent=1)


def catalogue(product: str, rng: random.Random) -> list[Json]:
    lines = ("Jatobá", "Aroeira", "Cedro", "Peroba", "Imbuia", "Jequitibá", "Araucária")
    return [
        {
            "sku": f"IPE-{rng.randint(10000, 99999)}",
            "nome": f"{product.capitalize()} {line} {size}",
            "preco": round(rng.uniform(39, 690), 2),
            "moeda": "BRL",
            "estoque": rng.randint(0, 40),
            "ativo": True,
        }
        for line in lines
        for size in ("P", "G")
    ]


def _tool(action: str, subject: str) -> Json:
    arguments = {
        "cliente": {"type": "string", "description": "Código da cliente na loja"},
        "busca": {"type": "string", "description": f"Número, nome ou termo que identifica {subject}"},
    }
    description = f"{_ACTIONS[action]} {subject} no sistema da Casa Ipê e devolve a situação atual."
    schema = {"type": "object", "properties": arguments, "required": ["cliente"]}
    return {
        "type": "function",
        "function": {"name": f"{action}_{subject}", "description": description, "parameters": schema},
    }


RETURNS_QUESTION = "Qual é o prazo para devolução?"
SMALL_TALK = "Obrigada!"


@dataclass(frozen=True)
class Scene:
    asked: str
    reply: str
    entries: dict[str, Json] = field(default_factory=dict)
    """By topic. A later one takes the place of an earlier one."""
    tool: str | None = None
    search: str = ""
    data: Any = None
    is_told: bool = False
    """Whether the demo prints it."""


COMING_BACK = Scene("Oi! Qual é o meu plano, e que e-mail vocês têm?", "Profissional, e maria@atelie.example.")


def months(rng: random.Random) -> list[list[Scene]]:
    """One visit to the same thread in each month."""
    return [
        [*_signing_up(), *_browsing(rng, "luminária", "tapete", "cafeteira", "cortina", "espelho", "relógio")],
        [*_ordering(), *_browsing(rng, "poltrona", "estante", "panela", "almofada", "vaso", "aparador", "jarra")],
        [*_moving(), *_browsing(rng, "toalha", "cadeira", "ventilador", "colcha", "prateleira", "abajur", "banqueta")],
        [*_upgrading(), *_browsing(rng, "chaleira", "escrivaninha", "cabideiro", "fruteira", "bandeja", "cesto")],
        [*_browsing(rng, "moldura"), *_last_words()],
    ]


def detail(attribute: str, text: str) -> dict[str, Json]:
    return {attribute: {"kind": "detail", "attribute": attribute, "text": text}}


def _signing_up() -> list[Scene]:
    known = detail("name", "nome: Maria Teixeira") | detail("city", "cidade: Londrina")
    known |= detail("email", "e-mail: maria@correio.example")
    rule = {"rule": {"kind": "rule", "subject": "contato", "text": "nunca me ligue. Só mensagem."}}
    hello = "Bom dia! Sou a Maria Teixeira, de Londrina. Meu e-mail é maria@correio.example"
    return [
        Scene(hello, "Bom dia, Maria! Em que posso ajudar?", known, is_told=True),
        _plan("Quero assinar o Plano Básico.", "criar_plano", "Básico"),
        Scene("E por favor, nunca me ligue. Só mensagem.", "Combinado, só por mensagem.", rule, is_told=True),
    ]


def _ordering() -> list[Scene]:
    asked = "Quero o colchão de espuma pra minha mãe, a Lúcia. Ela é alérgica a látex."
    entries: dict[str, Json] = {
        "mother": {"kind": "person", "about": "Lúcia", "text": "mãe da Maria"},
        "allergy": {"kind": "detail", "about": "Lúcia", "attribute": "allergy", "text": "alergia: látex"},
        "order": {"kind": "matter", "text": "Pedido 73104, colchão de espuma para a Lúcia, R$ 1.190"},
    }
    order = {"pedido": "73104", "total": 1190}
    return [
        Scene(asked, "Pedido 73104 feito, por R$ 1.190.", entries, "criar_pedido", "colchão", order, is_told=True),
        Scene("Como funciona o frete?", "É grátis acima de R$ 199, e leva até 4 dias úteis nas capitais, Maria."),
    ]


def _moving() -> list[Scene]:
    text = "Pedido 73104, colchão de espuma para a Lúcia, R$ 1.190: entregue com a capa rasgada"
    entries: dict[str, Json] = {
        "order": {"kind": "matter", "status": "done", "text": text},
        "coupon": {"kind": "promise", "text": "Desconto de R$ 100 na próxima compra"},
    }
    sorry = "Sinto muito. Vou dar R$ 100 de desconto na sua próxima compra."
    city = detail("city", "cidade: Joinville")
    return [
        Scene("O colchão chegou, mas com a capa rasgada.", sorry, entries, is_told=True),
        Scene("Ah, e agora é Joinville de vez.", "Anotado. Boa mudança!", city, is_told=True),
    ]


def _upgrading() -> list[Scene]:
    return [
        Scene("Quanto custa a montagem de móveis?", "Custa R$ 89, ou nada no Plano Profissional."),
        _plan("Então mudei de ideia: vou ficar com o Plano Profissional.", "alterar_plano", "Profissional"),
    ]


def _last_words() -> list[Scene]:
    email = detail("email", "e-mail: maria@atelie.example")
    return [
        Scene("Perdi aquele e-mail. Usa o maria@atelie.example", "Pronto, e-mail trocado.", email, is_told=True),
        Scene(SMALL_TALK, "Por nada, Maria!"),
        Scene(RETURNS_QUESTION, "São 30 dias a partir do recebimento, com coleta grátis."),
    ]


def _plan(asked: str, tool: str, name: str) -> Scene:
    reply, data = f"Pronto, o Plano {name} está ativo.", {"plano": name, "situacao": "ativo"}
    return Scene(asked, reply, detail("plan", f"plano: {name}"), tool, name, data, is_told=True)


def _browsing(rng: random.Random, *products: str) -> list[Scene]:
    scenes = []
    for product in products:
        items = catalogue(product, rng)
        cheapest = min(items, key=lambda item: item["preco"])
        offer = f"{cheapest['nome']} ({cheapest['sku']})"
        reply = f"Temos {len(items)} opções. A mais em conta é {offer}."
        seen = {"browsing": {"kind": "matter", "text": f"Pesquisa itens para casa, sem comprar. O último: {offer}"}}
        scenes.append(Scene(f"Vocês vendem {product}?", reply, seen, "listar_produto", product, items))
    return scenes
