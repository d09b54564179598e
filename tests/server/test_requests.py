"""Both requests of every call can be read back as they were."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

import cerne
from cerne.call import run
from cerne.dialects import DIALECTS
from cerne.store.tables import calls
from tests.erasure.planting import by_table
from tests.fake_provider import Reply
from tests.loop.speakers import LOOK_UP, MODELS, SEARCH, body_for
from tests.server.test_outcomes import MARIA, eventually, reports

LEXICAL = {"search": {"embedder": "none"}}


def turns(count):
    said = ({"role": role, "content": f"{role} {n} " * 40} for n in range(count) for role in ("user", "assistant"))
    return list(said)[:-1]


def both(engine, report):
    return [engine.log.request(report.id, side=side) for side in ("client", "provider")]


def test_each_round_is_given_back_as_the_provider_got_it(proxy, provider, dialect, stream):
    speaker, sent = proxy.speaker(dialect, MARIA, stream=stream), []
    proxy.http.event_hooks["request"].append(lambda request: sent.append(json.loads(request.content)))
    provider.script("Hello.", SEARCH, LOOK_UP, Reply("It has shipped.", thinking="Let me see."))
    speaker.say("Hi.")
    speaker.answer(speaker.say("Where is order 7?"), '{"status": "shipped", "note": null}')
    speaker.say("Thanks.")
    log, made = proxy.engine.log, reports(proxy)
    in_url = {"model": MODELS[dialect], "stream": stream} if dialect == "gemini" else {}  # kept with the body
    sent = [body | in_url for body in sent]
    assert [log.request(each.id) for each in made] == [each.body | in_url for each in provider.requests]
    assert [log.request(each.id, side="client") for each in made if not each.hidden_round] == sent
    proxy.http.event_hooks["request"].clear()
    assert proxy.http.get(f"/cerne/v1/calls/{made[0].id}/request?side=client").json() == {"request": sent[0]}


def test_a_fallback_that_had_to_fit_is_kept_as_it_went(serve, provider, monkeypatch):
    proxy = serve(profiles={"gpt-4o": {"window": 3000, "output_reserve": 100}})
    monkeypatch.setattr(run, "decide", lambda inputs: 1 / 0)
    proxy.post(text=turns(30), headers=MARIA)
    assert len(provider.requests[0].body["messages"]) < 59
    expected = [[body_for("chat", turns(30), tools=False), provider.requests[0].body]]
    assert eventually(lambda: [both(proxy.engine, each) for each in reports(proxy)] == expected)


def test_a_row_grows_with_the_new_message_whichever_process_writes_it(location):
    with cerne.Engine(location, settings=LEXICAL) as one, cerne.Engine(location, settings=LEXICAL) as other:
        for count in range(1, 41):
            engine, body = one if count % 5 else other, body_for("chat", turns(count))
            turn = engine.prepare(body, session="s")
            one._forget_cached() if count == 30 else None
            assert both(one, turn.report) == [body, turn.request]
        with one.store.read() as connection:
            sizes = list(connection.scalars(sa.select(sa.func.length(calls.c.requests)).order_by(calls.c.number)))
    assert sorted(sizes)[20] < 1200 and max(sizes[1:]) < 5 * 1200


def test_a_call_outlives_the_expired_ones_that_it_copied_from(location):
    with cerne.Engine(location, settings=LEXICAL) as engine:
        bodies = [body_for("chat", turns(count)) | {"metadata": {"n": f"call-{count}"}} for count in range(1, 6)]
        made = [engine.prepare(body, session="s").report for body in bodies[:4]]
        for expired in (2, 4):
            with engine.store.write() as connection:
                old = calls.c.id.in_([each.id for each in made[:expired]])
                connection.execute(calls.update().where(old).values(touched_at=time.time() - 80 * 86_400))
            engine.log.expire(datetime.now(UTC) + timedelta(seconds=1))
            assert [both(engine, each)[0] for each in made[expired:]] == bodies[expired:4]
            assert "call-2" not in str(by_table(engine))
        assert both(engine, engine.prepare(bodies[4], session="s").report)[0] == bodies[4]


@pytest.mark.parametrize("shadow", [False, True])
def test_credentials_and_erased_text_are_not_kept(serve, shadow):
    proxy = serve(shadow=shadow)
    remote = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.example/k3y", "authorization": "k3y"}
    said = [{"role": "user", "content": "Moro em Xapuri."}, {"role": "assistant", "content": "ok"}]
    proxy.post("responses", said[:1], MARIA, tools=[remote], metadata={"city": "Xapuri"}, api_key="k3y")
    proxy.engine.memory.forget_text("Xapuri", user="maria")
    proxy.post("responses", [*said, {"role": "user", "content": "E o frete?"}], MARIA)
    assert "Xapuri" not in str(by_table(proxy.engine)) and "k3y" not in str(by_table(proxy.engine))
    assert [both(proxy.engine, each)[0]["input"][0]["content"] for each in reports(proxy)] == ["Moro em [erased]."] * 2


def test_shadow_mode_sends_no_erased_text_and_changes_nothing_else(serve, provider, dialect):
    proxy = serve(shadow=True)
    said = [{"role": "user", "content": "Moro em Xapuri."}, {"role": "assistant", "content": "ok"}]
    later = [*said, {"role": "user", "content": "E o frete?"}]
    proxy.post(dialect, said[:1], MARIA)
    proxy.engine.memory.forget_text("Xapuri", user="maria")
    assert proxy.post(dialect, later, MARIA).status_code == 200
    sent, key = provider.requests[-1].body, DIALECTS[dialect].history_key
    assert json.dumps(sent[key]) == json.dumps(body_for(dialect, later)[key]).replace("Xapuri", "[erased]")
    assert both(proxy.engine, reports(proxy)[-1])[1][key][::2] == sent[key][::2]
