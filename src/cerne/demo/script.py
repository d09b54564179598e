"""What Maria, an invented customer, and the agent say to each other."""

import random
from dataclasses import dataclass
from typing import Any

from cerne.demo.shop import catalogue

RETURNS_QUESTION = "Qual é o prazo para devolução?"
SMALL_TALK = "Obrigada!"


@dataclass(frozen=True)
class Scene:
    asked: str
    reply: str
    tool: str | None = None
    search: str = ""
    data: Any = None


def first_conversation(rng: random.Random) -> list[Scene]:
    order = {"pedido": "73104", "situacao": "em transporte", "rastreio": "IP804417269BR"}
    return [
        Scene("Bom dia! Meu nome é Maria Teixeira.", "Bom dia, Maria! Em que posso ajudar?"),
        Scene("Meu pedido é o 73104. Ele já saiu?", "Saiu, e está em transporte.", "consultar_pedido", "73104", order),
        _plan("Quero assinar o Plano Básico.", "criar_plano", "Básico"),
        Scene("E por favor, nunca me ligue. Só mensagem.", "Combinado, só por mensagem."),
        *_browsing(rng, "luminária", "tapete", "cafeteira", "cortina", "espelho"),
        Scene("Como funciona o frete?", "É grátis acima de R$ 199, e leva até 4 dias úteis nas capitais, Maria."),
        *_password_resets(12),
        *_browsing(rng, "poltrona", "estante", "panela", "almofada", "vaso"),
        Scene("Quanto custa a montagem de móveis?", "Custa R$ 89, ou nada no Plano Profissional."),
        _plan("Então mudei de ideia: vou ficar com o Plano Profissional.", "alterar_plano", "Profissional"),
        *_browsing(rng, "toalha", "cadeira", "ventilador", "colcha", "prateleira", "abajur", "banqueta", "chaleira"),
        Scene("Posso pagar com Pix?", "Pode, com 5% de desconto."),
        *_browsing(rng, "escrivaninha", "cabideiro", "fruteira", "bandeja", "cesto", "moldura"),
        Scene("E o pedido 73104, qual era o rastreio?", "O rastreio é IP804417269BR."),
        Scene(SMALL_TALK, "Por nada, Maria!"),
        Scene(RETURNS_QUESTION, "São 30 dias a partir do recebimento, com coleta grátis."),
    ]


def second_conversation() -> list[Scene]:
    return [Scene("Oi! Qual é o meu plano mesmo?", "Oi, Maria! Você está no Plano Profissional.")]


def _plan(asked: str, tool: str, name: str) -> Scene:
    return Scene(asked, f"Pronto, o Plano {name} está ativo.", tool, name, {"plano": name, "situacao": "ativo"})


def _browsing(rng: random.Random, *products: str) -> list[Scene]:
    exchanges = []
    for product in products:
        items = catalogue(product, rng)
        cheapest = min(items, key=lambda item: item["preco"])
        reply = f"Temos {len(items)} opções. A mais em conta é {cheapest['nome']} ({cheapest['sku']})."
        exchanges.append(Scene(f"Vocês vendem {product}?", reply, "listar_produto", product, items))
    return exchanges


def _password_resets(count: int) -> list[Scene]:
    ways = (
        "Não lembro minha senha, dá para alterar?",
        "O link não abriu, manda outro?",
        "Continuo sem acesso à conta.",
    )
    reply, data = "Mandei um novo link para você criar a senha. Ele vale por 15 minutos.", {"resultado": "link enviado"}
    return [Scene(ways[number % len(ways)], reply, "alterar_senha", "", data) for number in range(count)]
