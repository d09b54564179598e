"""The invented shop: its agent's prompt, its tools and its documents."""

import json
import random
from typing import Any

from cerne.wire import Json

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
