"""A case, made from a recorded reply of a model. The checks that it passes are the real ones."""

from dataclasses import replace
from datetime import UTC, datetime

from cerne import wire
from cerne.case.note import CaseTurn, CaseVersion
from cerne.case.results import Case
from cerne.case.revise import Revision
from cerne.engine import Engine
from cerne.memory.export import FORMAT

USER = "helena"
MONDAY = datetime(2026, 3, 2, 13, tzinfo=UTC)
SAID = [
    "Oi, sou a Helena. Quero um colchão pra minha mãe, a Lúcia. Ela é alérgica a látex.",
    "O Brisa casal é de espuma e custa R$ 1.890. Fechando hoje, vai um travesseiro de brinde.",
    "Achei caro. Tem o de solteiro?",
    "Tem, por R$ 1.190, mas nesse não consigo manter o brinde.",
    "Tá, pode ser. Entrega qui 14h? O endereço dela eu mando depois.",
    "Pedido 73188 feito, com entrega na quinta. Envio a nota fiscal até amanhã.",
]
# Model-written for the messages above.
RECORDED_REPLY = """{"entries": [
{"kind": "person", "text": "Helena", "turns": [1]},
{"kind": "person", "about": "Lúcia", "text": "mãe da Helena", "turns": [1]},
{"kind": "detail", "about": "Lúcia", "text": "alérgica a látex", "turns": [1]},
{"kind": "matter", "about": "Lúcia", "turns": [2, 3, 4, 5, 6],
 "text": "Colchão Brisa solteiro, R$ 1.190 (achou o de casal caro). Pedido 73188, entrega quinta 05/03 às 14:00"},
{"kind": "promise", "text": "Travesseiro de brinde", "status": "withdrawn", "turns": [2, 4]},
{"kind": "promise", "text": "Enviar a nota fiscal", "due": "2026-03-03", "turns": [6]},
{"kind": "awaited", "text": "O endereço da Lúcia", "turns": [5]},
{"kind": "next", "text": "Pedir o endereço antes da entrega", "turns": [5, 6]}]}"""


def play_case(engine: Engine) -> Case:
    """It is imported into the engine, so that the inspector shows it too."""
    roles = ("assistant", "user")
    turns = [CaseTurn(f"t{n}", roles[n % 2], text, MONDAY, number=n) for n, text in enumerate(SAID, 1)]
    case = Revision(CaseVersion(), turns, 0).apply(wire.parse(RECORDED_REPLY), engine.settings.case.max_tokens)
    episodes = [{"id": turn.id, "role": turn.role, "text": turn.text, "at": turn.at} for turn in turns]
    export = {"format": FORMAT, "user": USER, "episodes": episodes, "case": [replace(case, maker="a recorded reply")]}
    engine.memory.restore(wire.load(wire.dump(export)))
    return engine.cases.get(user=USER)
