"""What Maria, an invented customer, and the agent say over five months, and the entries that a model makes of it.

The replies and the entries are model-written.
"""

import random
from dataclasses import dataclass, field
from typing import Any

from cerne.demo.shop import catalogue
from cerne.wire import Json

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
