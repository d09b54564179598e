"""Every request to the provider has one report, which says what became of it."""

import threading
import time

import pytest
import sqlalchemy as sa

import cerne
from cerne.call import run
from cerne.diagnose.cost import Bill
from cerne.store.tables import calls
from cerne.text import wire
from tests.fake_provider import Reply
from tests.loop.speakers import body_for

MARIA = {"X-Cerne-User": "maria"}


def reports(proxy):
    return [report for each in proxy.conversations() for report in proxy.engine.log.reports(each.id)]


def outcomes(proxy):
    return [(report.outcome, report.status) for report in reports(proxy)]


def eventually(check):
    for _ in range(2000):
        if check():
            return True
        time.sleep(0.01)
    return False


def test_a_rate_limit_is_refused_and_costs_nothing(proxy, provider, dialect, stream):
    provider.script(Reply(status=429))
    assert [proxy.post(dialect, headers=MARIA, stream=stream).status_code for _ in range(2)] == [429, 200]
    assert outcomes(proxy) == [("refused", 429), ("sent", 200)]
    refused, sent = Bill(proxy.engine.log.calls(proxy.conversations()[0].id), {}).lines
    assert refused.cerne.cost == refused.everything.cost == 0 < sent.cerne.cost


def test_shadow_mode_is_an_outcome_also_in_reports_of_the_first_release(serve):
    proxy = serve(shadow=True)
    proxy.post(headers=MARIA)
    assert outcomes(proxy) == [("shadow", 200)]
    with proxy.engine.store.write() as connection:
        stored = wire.load(connection.scalar(sa.select(calls.c.body)))
        stored["report"] = {k: v for k, v in stored["report"].items() if k not in ("outcome", "status", "fallback")}
        connection.execute(sa.update(calls).values(body=wire.dump(stored)))
    assert outcomes(proxy) == [("shadow", None)]


@pytest.mark.parametrize("cause", ["deadline", "error"])
def test_a_fallback_is_recorded_once_with_its_reply_and_saves_nothing(serve, provider, monkeypatch, cause):
    proxy, decide, release = serve(deadline=0.5 if cause == "deadline" else 30), run.decide, threading.Event()

    def ailing(inputs):
        assert cause == "deadline" and release.wait(20)
        return decide(inputs)

    monkeypatch.setattr(run, "decide", ailing)
    history = [{"role": role, "content": f"word{n} " * 200} for n in range(9) for role in ("assistant", "user")][1:]
    response = proxy.post(text=history, headers={**MARIA, "X-Cerne-Budget": "2000"})
    assert response.headers["x-cerne-fallback"] == cause
    release.set()
    assert eventually(lambda: outcomes(proxy) == [("fallback", 200)])
    (report,) = reports(proxy)
    assert report.fallback == cause and report.before == report.after and report.tokens_after > 2000
    assert report.usage.input == provider.requests[-1].bill.input
    assert proxy.engine.log.messages(report.conversation)[-1][1].text == "ok"


@pytest.mark.parametrize("names_report", [False, True])
def test_prepare_with_record_is_one_call_whatever_came_between(proxy, provider, names_report):
    def post(route, text, **more):
        call = {"request": body_for("chat", text, tools=False), "user": "maria", "session": "s", **more}
        return proxy.http.post(f"/cerne/v1/{route}", json=call).json()

    first, second = post("prepare", "Two pizzas."), post("prepare", "And a soda.")
    answer = {"response": provider.respond("chat", first["request"])}
    answer |= {"report": first["report"]["id"]} if names_report else {}
    for _ in range(1 + names_report):
        assert post("record", "Two pizzas.", **answer)["report"] == first["report"]["id"]
    assert post("record", "And a soda.", response={"error": {}}, status=503)["report"] == second["report"]["id"]
    assert outcomes(proxy) == [("sent", 200), ("refused", 503)]
    said = [message.text for _, message in proxy.engine.log.messages(first["report"]["conversation"])]
    assert said == ["Two pizzas.", "And a soda.", "ok"]


def test_a_request_that_was_never_sent_has_failed():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        turn = engine.prepare(body_for("chat", "Hi."))
        turn.discard()
        assert engine.log.report(turn.report.id).outcome == "failed"
