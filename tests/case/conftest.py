"""A clinic's thread, and a provider that tells the case's updates from the conversation's own calls."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

import cerne

MONDAY = datetime(2026, 3, 2, 12, 0, tzinfo=UTC)
SYSTEM = {"role": "system", "content": "Você atende a Clínica Aurora."}
THREAD = [
    ("Oi, sou a Marta. Minha mãe, Lúcia, é alérgica a dipirona.", "Anotado, Marta. Como posso ajudar?"),
    ("Quero marcar uma limpeza pra ela. qui 14h dá?", "Marcado, protocolo AG-4471. Fica R$ 1.250,00 com o raio-x."),
    ("Me manda o orçamento? E nunca me ligue, só mensagem.", "Envio o orçamento até amanhã."),
]
# Model-written for the thread above.
ENTRIES = [
    {"kind": "person", "about": "Lúcia", "text": "mãe da Marta", "turns": [1]},
    {"kind": "detail", "about": "Lúcia", "text": "alérgica a dipirona", "turns": [1]},
    {"kind": "matter", "about": "Lúcia", "text": "Limpeza quinta 05/03 às 14:00, AG-4471, R$ 1250", "turns": [3, 4]},
    {"kind": "promise", "text": "Enviar o orçamento", "due": "2026-03-03", "turns": [6]},
    {"kind": "rule", "text": "nunca me ligue, só mensagem", "turns": [5]},
]
FACTS = [{"turn": 1, "kind": "fact", "attribute": "name", "label": "nome", "value": "Marta"}]


def update(*entries, facts=()):
    return json.dumps({"entries": entries, "facts": facts}, ensure_ascii=False)


def last_turn(request):
    return int(re.findall(r"^\[(\d+)\]", request.last_text, re.MULTILINE)[-1])


class Thread:
    def __init__(self, engine, user="marta", session="s", **options):
        self.engine, self.options = engine, {"user": user, "session": session, **options}
        self.messages, self.now = [SYSTEM], MONDAY

    def say(self, text, answer="Certo."):
        self.messages.append({"role": "user", "content": text})
        self.now += timedelta(minutes=1)
        self.turn = self.engine.prepare({"model": "gpt-5.6", "messages": self.messages}, now=self.now, **self.options)
        self.messages.append({"role": "assistant", "content": answer})
        self.turn.record({"choices": [{"message": self.messages[-1]}]})
        return "\n".join(message["content"] for message in self.turn.request["messages"])

    def play(self, exchanges=THREAD):
        for said, answer in exchanges:
            self.say(said, answer)
        return self

    def chatter(self, count):
        for number in range(count):
            self.say(f"E o estacionamento, bloco {len(self.messages)}?", f"Fica na rua de trás, vaga {number}. " * 12)
        return self


@pytest.fixture
def open_engine(provider, tmp_path):
    opened = []

    def open_(store=None, timeout=20, **settings):
        model = {"name": "small", "url": provider.openai_url, "timeout": timeout}
        defaults = {"search": {"embedder": "none"}, "memory": {"worker": False}, "model": model}
        opened.append(cerne.Engine(store or tmp_path / "case.db", settings=defaults | settings))
        return opened[-1]

    provider.model = lambda request: update()
    yield open_
    for engine in opened:
        engine.close()


def kept(engine, provider, **options):
    """The thread, with its case."""
    thread = Thread(engine, **options).play()
    provider.script(update(*ENTRIES, facts=FACTS))
    engine.flush()
    return thread
