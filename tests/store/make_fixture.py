"""Writes the store that every later release must open: python -m tests.store.make_fixture

Run it once for a release, after the last change to any stored format. Never rewrite a published release's files.
They are named after the store's format: 0003 was written by commit 086be0e, and 0006 by e00d2d9.
"""

import gzip
import json
import tempfile
from datetime import timedelta
from pathlib import Path

import cerne
from cerne.store import backup
from cerne.store.migrate import revisions
from cerne.text import wire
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


def returned_by(engine):
    """What the public API says of a store, as plain JSON values."""
    shown = ("user", "session", "version", "maker", "updated_at", "entries", "notices")
    log, cases = engine.log, engine.cases
    returned = {
        "messages": {each.id: [message.text for _, message in log.messages(each.id)] for each in log.conversations()},
        "facts": {user: engine.memory.history(user=user) for user in engine.memory.users()},
        "versions": {
            case.key: [{name: getattr(each, name) for name in shown} for each in cases.versions(key=case.key)]
            for case in cases.all()
        },
        "promises": cases.promises(),
    }
    return wire.load(wire.dump(returned))


def as_json(value):
    return f"{json.dumps(value, ensure_ascii=False, indent=1)}\n".encode()


def main():
    format = revisions()[-1]
    with tempfile.TemporaryDirectory() as folder, FakeProvider().serving() as provider:
        with cerne.Engine(Path(folder, "live.db"), settings=settings_for(provider)) as engine:
            conversation = fill(engine, provider)
            exports = {user: engine.memory.export(user=user) for user in engine.memory.users()}
            packed = {"returned.json": as_json(returned_by(engine)), "exports.json": as_json(exports)}
        backup(Path(folder, "live.db"), file := Path(folder, "backup.db"))
        packed["db"] = file.read_bytes()
    for name, data in packed.items():
        (FIXTURES / f"{format}.{name}.gz").write_bytes(gzip.compress(data, mtime=0))
    (FIXTURES / f"{format}.json").write_bytes(as_json(conversation))
    print(f"Wrote the store of format {format} in {FIXTURES}")


if __name__ == "__main__":
    main()
