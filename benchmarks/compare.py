"""Speed of `compare` and `doctor` on one long conversation, with no model.

    python -m benchmarks.compare [--messages 1000] [--tools 12] [--budget N] [--embedder none] [FILE]

Without FILE, the conversation is a generated shop chat in which every other turn looks something up.
"""

import argparse
import json
import random
import time
from itertools import count, islice
from typing import Any

from cerne.diagnose.compare import compare
from cerne.diagnose.doctor import examine
from cerne.diagnose.readers import Transcript, read

PRODUCTS = ["cafeteira", "mochila", "teclado", "ventilador", "panela", "monitor", "luminária", "cadeira", "tapete"]
ACTIONS = ["consultar", "listar", "cancelar", "criar", "atualizar", "rastrear"]
THINGS = ["pedido", "produto", "plano", "cupom", "endereco", "fatura", "entrega", "troca", "cliente", "estoque"]


def tool(name: str) -> dict[str, Any]:
    fields = {"id": {"type": "string", "description": "O identificador no sistema da loja."}}
    description = f"{name.replace('_', ' ').capitalize()} no sistema da loja. Confirme a identidade antes."
    parameters = {"type": "object", "properties": fields, "required": ["id"]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def turn(number: int, chance: random.Random) -> list[dict[str, Any]]:
    product, order = chance.choice(PRODUCTS), f"{chance.randrange(10_000, 99_999)}-BR"
    if number % 2:
        return [
            {"role": "user", "content": f"Qual é a garantia de {product} modelo {number}?"},
            {"role": "assistant", "content": f"A garantia de {product} é de {chance.choice([6, 12, 24])} meses."},
        ]
    code = f"QX{chance.randrange(10**9)}BR"
    items = [{"sku": f"SKU-{chance.randrange(10**5)}", "nome": product, "preco": chance.randrange(900)} for _ in "abc"]
    result = {"status": 200, "data": {"pedido": order, "rastreio": code, "itens": items}, "trace_id": f"{number:032x}"}
    call = {"name": "consultar_pedido", "arguments": json.dumps({"id": order})}
    return [
        {"role": "user", "content": f"Onde está o pedido {order}, de {product}?"},
        {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": f"call_{number}", "content": json.dumps(result, ensure_ascii=False)},
        {"role": "assistant", "content": f"Já saiu para entrega. O rastreio é {code}."},
    ]


def generated(messages: int, tools: int) -> Transcript:
    chance = random.Random(7)
    history = islice((message for number in count() for message in turn(number, chance)), messages)
    names = [f"{action}_{thing}" for thing in THINGS for action in ACTIONS][:tools]
    system = {"role": "system", "content": "Você é a atendente de uma loja. Responda de forma breve."}
    body = {"model": "gpt-5.6", "messages": [system, *history], "tools": list(map(tool, names))}
    return Transcript.of_request("generated", body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--tools", type=int, default=12, help="up to 60; with many, the embedder ranks them")
    parser.add_argument("--budget", type=int)
    parser.add_argument("--embedder", default="local", choices=["local", "none"])
    options = parser.parse_args()
    transcripts = read(options.file) if options.file else [generated(options.messages, options.tools)]

    started, cpu = time.perf_counter(), time.process_time()
    comparison = compare(transcripts, settings={"search": {"embedder": options.embedder}}, budget=options.budget)
    compared, cpu = time.perf_counter(), time.process_time() - cpu
    findings = [finding for transcript in transcripts for finding in examine(transcript)]
    figures = {
        "messages": sum(len(transcript.messages) for transcript in transcripts),
        "tokens": sum(transcript.whole.tokens for transcript in transcripts),
        "compare_s": round(compared - started, 2),
        "compare_cpu_s": round(cpu, 2),
        "doctor_s": round(time.perf_counter() - compared, 2),
        "findings": len(findings),
        "billed_percent": comparison.outcomes[-1].billed_percent,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
