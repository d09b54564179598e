"""Writes the store that every later release must open: python -m tests.store.make_fixture

Run it once for a release, after the last change to any stored format. Never rewrite a published release's files.
"""

import gzip
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import cerne
from cerne.store import backup
from tests.fake_provider import FakeProvider, ToolCall
from tests.store.chats import START, Chat, answer_to

FIXTURES = Path(__file__).with_name("fixtures")
OPENING = ["Meu nome é Maria e moro em Curitiba.", "Nunca me ligue.", "O código do cupom é VERAO-4471."]
QUESTIONS = [f"Onde está o pedido {48100 + number}?" for number in range(12)]
MOVED, RECALLED, LAST = "Agora moro em Recife.", "Qual era mesmo o cupom?", "Qual é o prazo para devoluções?"
ERASED = "Meu nome é Joaquim e o meu cofre fica atrás do quadro."
POLICIES = {"2025-01-01": "O prazo para devoluções é de 7 dias.", "2026-01-01": "O prazo para devoluções é de 30 dias."}


def settings_for(provider):
    """Retention follows the real clock, and a fixture must outlast it."""
    return {
        "search": {"embedder": "openai", "url": provider.openai_url, "model": "hashed-words", "dimensions": 32},
        "tools": {"add_to_toolless": True},
        "context": {"retention_days": 36_500, "report_days": 36_500},
        "memory": {"worker": False, "episode_days": 36_500, "audit_days": 36_500},
    }


def fill(engine, provider):
    """Returns what a test needs to go on with Maria's conversation."""
    for day, text in POLICIES.items():
        engine.knowledge.add(text, id="devolucoes", valid_from=day)
    chat = Chat()
    for text in (*OPENING, *QUESTIONS, MOVED):
        chat.say(engine, text, serve_tools=True)
        engine.flush()
    engine.compact(user="maria", session="wa-1")

    now = START + timedelta(seconds=len(chat.history))
    turn = engine.prepare(chat.request(RECALLED), user="maria", session="wa-1", now=now, serve_tools=True)
    provider.script(ToolCall("cerne_recall", {"query": "código do cupom"}), answer_to(RECALLED))
    turn = turn.follow(provider.respond("chat", turn.request))
    turn.record(provider.respond("chat", turn.request))
    chat.keep(RECALLED)
    sent = chat.say(engine, LAST, serve_tools=True)

    Chat().say(engine, ERASED, user="joaquim")
    engine.forget(user="joaquim")
    engine.flush()
    engine.memory.add([{"role": "user", "content": "Meu nome é Ana."}], user="ana", at=START)
    return {"history": chat.history, "sent": sent["messages"]}


def main():
    with tempfile.TemporaryDirectory() as folder, FakeProvider().serving() as provider:
        with cerne.Engine(Path(folder, "live.db"), settings=settings_for(provider)) as engine:
            conversation = fill(engine, provider)
        backup(Path(folder, "live.db"), file := Path(folder, "backup.db"))
        (FIXTURES / f"{cerne.__version__}.db.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    text = json.dumps(conversation, ensure_ascii=False, indent=1)
    (FIXTURES / f"{cerne.__version__}.json").write_text(f"{text}\n", encoding="utf-8")
    print(f"Wrote the store of {cerne.__version__} in {FIXTURES}")


if __name__ == "__main__":
    main()
