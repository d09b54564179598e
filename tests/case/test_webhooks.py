"""Webhooks, as a workflow on loopback gets them."""

import hashlib
import hmac
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cerne.store.tables import jobs
from tests.case.conftest import ENTRIES, Thread, eventually, update

SECRET = "only the two of them know"


class Receiver(ThreadingHTTPServer):
    """`got` has the path and the body of each delivery whose signature is right."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.statuses = [], []

    def hook(self, path="/hook", **more):
        return {"crm": {"url": f"http://127.0.0.1:{self.server_port}{path}", "secret_env": "HOOK_SECRET", **more}}

    def take(self):
        events, self.got = [event for _, event in self.got], []
        return events


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, sent_at = self.rfile.read(int(self.headers["content-length"])), self.headers["x-cerne-timestamp"]
        signature = hmac.new(SECRET.encode(), f"{sent_at}.".encode() + body, hashlib.sha256).hexdigest()
        if self.headers["x-cerne-signature"] == f"sha256={signature}":
            self.server.got.append((self.path, json.loads(body)))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_event_comes_once_and_signed(location, open_engine, provider, receiver):
    engine = open_engine(location, webhooks=receiver.hook(), case={"fields": {"name": {"of": "user"}}})
    Thread(engine).play()
    provider.script(update(*ENTRIES[:2], ENTRIES[2] | {"fields": ["stage: quoted"]}, *ENTRIES[3:]))
    engine.flush()
    by_entry = {event["entry"]: event for event in receiver.take()}
    assert by_entry.keys() == {"e3", "e4", "e6"} and len({event["id"] for event in by_entry.values()}) == 3
    assert by_entry["e3"]["changes"] == {"stage": {"from": None, "to": "quoted"}}
    assert by_entry["e6"]["changes"] == {"name": {"from": None, "to": "Marta"}}
    assert [by_entry["e4"][key] for key in ("event", "user", "due")] == ["promise.due", "marta", "2026-03-03"]

    engine.cases.edit("e3", text="Limpeza na quinta", user="marta")  # neither of these changes a field or a day
    engine.cases.edit("e4", text="Mandar o orçamento", user="marta")
    engine.cases.set_fields("e3", fields={"stage": "agreed"}, user="marta")
    engine.cases.remove("e3", user="marta")
    for _ in range(2):
        engine.cases.take_over(user="marta", speaker="Carla")
    engine.flush()
    agreed, removed, began = receiver.take()
    assert agreed["changes"] == {"stage": {"from": "quoted", "to": "agreed"}} and agreed["version"] < removed["version"]
    assert removed["changes"] == {"stage": {"from": "agreed", "to": None}}
    assert [began[key] for key in ("event", "user", "session", "by")] == ["takeover.began", "marta", "s", "Carla"]


@pytest.mark.parametrize("status", [500, 307])
def test_a_failed_delivery_outlives_the_process_and_keeps_its_id(open_engine, receiver, status):
    engine, receiver.statuses = open_engine(webhooks=receiver.hook()), [status]
    engine.cases.take_over(user="jef")
    engine.flush()
    assert [job.error for job in engine.memory.failing()] == [f"The webhook crm failed: {status}."]
    engine.close()
    later = open_engine(webhooks=receiver.hook(), memory={"worker": True})
    later.memory.retry()
    eventually(lambda: len(receiver.got) == 2)
    assert receiver.got[0] == receiver.got[1]


def test_a_promise_waits_for_its_day_even_if_it_is_older_than_the_webhook(open_engine, receiver):
    day, earlier = datetime.now(UTC).date() + timedelta(3), open_engine()
    for who in ("owed", "kept", "moved", "erased"):
        earlier.cases.add("promise", "Ligar", due=day, user=who)
    engine = open_engine(webhooks=receiver.hook(), memory={"timezone": "America/Sao_Paulo"})
    engine.start()
    engine.cases.edit("e1", status="done", user="kept")
    engine.cases.edit("e1", due=day + timedelta(5), user="moved")
    engine.forget(user="erased")
    engine.flush()
    assert not receiver.got
    midnight = datetime(day.year, day.month, day.day, 3, tzinfo=UTC).timestamp()
    with engine.store.write() as connection:  # that day comes
        those = jobs.update().where(jobs.c.due_at.between(midnight - 60, midnight + 60))
        connection.execute(those.values(due_at=time.time()))
    engine.flush()
    assert [event["user"] for event in receiver.take()] == ["owed"]


def test_only_a_tenants_own_address_is_told_and_never_unsigned(open_engine, receiver, monkeypatch):
    tenants = {"school": {"webhooks": receiver.hook("/school")}}
    tenants["shop"] = {"webhooks": receiver.hook("/shop", events=["promise.due"])}
    engine = open_engine(webhooks=receiver.hook("/top"), tenants=tenants)
    for name in ("default", "school", "shop", "unlisted"):
        engine.for_tenant(name).cases.take_over(user=f"of {name}")
        engine.for_tenant(name).flush()
    assert [(path, event["user"]) for path, event in receiver.got] == [("/top", "of default"), ("/school", "of school")]
    monkeypatch.delenv("HOOK_SECRET")
    engine.cases.take_over(user="another")
    engine.flush()
    assert "set HOOK_SECRET" in engine.memory.failing()[0].error
