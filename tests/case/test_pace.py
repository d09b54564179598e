"""When a case is updated: lazily by default, also after silence when asked, or never."""

import random
import threading

import openai
import pytest

import cerne
from cerne.case import schedule
from tests.case.conftest import (
    Thread,
    eventually,
    everything_in,
    is_update,
    new_turns,
    reader,
    tell,
    update,
    updates,
    user,
    values,
)

SOON = {"quiet_seconds": 0.001}
PARTS = schedule.LARGE_TOKENS // 800 + 1


def part(number):
    """About a thousand tokens."""
    words = ["casa", "mesa", "porta", "dia", "noite", "rua", "carro", "livro"]
    return " ".join(random.Random(number).choices(words, k=1000))


def say(engine, provider, text="Moro em Recife.", key="k", **options):
    client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key=key), **options)
    client.chat.completions.create(model="large", messages=[user(text)])


def talk_at_length(thread):
    """Until there is more unread dialogue than any pace lets wait."""
    for number in range(PARTS):
        thread.say(part(number))
    return thread


def test_a_short_chat_never_pays_for_an_update(open_engine, provider):
    engine = open_engine(model=None, case=SOON)
    for _ in range(5):
        say(engine, provider, user="maria", session="s")
    engine.memory.work(once=True)
    assert not updates(provider) and engine.memory.stats().queued == 0


def test_a_long_one_is_read_by_its_own_model_with_no_option_set(open_engine, provider):
    engine = open_engine(model=None)
    say(engine, provider, user="maria", session="s")
    for number in range(PARTS):
        say(engine, provider, part(number), user="maria", session="s")
    eventually(lambda: values(engine.memory) == ["Recife"])
    assert {request.body["model"] for request in updates(provider)} == {"large"}
    assert new_turns(updates(provider)[0])[-1][1] == "assistant"


def test_no_call_waits_for_an_update(open_engine, provider):
    engine, release = open_engine(memory={"worker": True}), threading.Event()
    provider.model = lambda request: release.wait(60) and reader(request)
    thread = talk_at_length(Thread(engine).play([("Moro em Recife.", "Certo.")]))
    eventually(lambda: provider.requests)
    assert "Ainda aí?" in thread.say("Ainda aí?") and not values(engine.memory, "marta")
    release.set()
    eventually(lambda: values(engine.memory, "marta"))


@pytest.mark.parametrize(
    ("setting", "option", "model"), [(True, None, "large"), (None, True, "large"), (None, "mini", "mini")]
)
def test_when_eager_a_quiet_conversation_is_read_and_no_key_is_stored(open_engine, provider, setting, option, model):
    engine = open_engine(model=None, case=SOON | {"enabled": setting})
    say(engine, provider, key="sk-only-in-memory", session="ticket", case=option)
    eventually(lambda: engine.cases.get(session="ticket").entries)
    assert {(each.purpose, each.model) for each in engine.cases.spent()} == {("case", model)}
    assert b"sk-only-in-memory" not in everything_in(engine.store)


def test_when_eager_the_turns_after_a_batch_are_not_left_unread(open_engine, provider):
    engine = open_engine(case=SOON | {"enabled": True})
    talk_at_length(Thread(engine)).say("Moro em Recife.")
    eventually(lambda: engine.memory.work(once=True) or not engine.memory.stats().queued)
    assert values(engine.memory, "marta") == ["Recife"]


@pytest.mark.parametrize(("setting", "option"), [(False, None), (None, False), (True, False)])
def test_off_spends_nothing_even_with_a_model_configured(open_engine, provider, setting, option):
    engine = open_engine(case=SOON | {"enabled": setting})
    talk_at_length(Thread(engine, case=option).play())
    engine.flush()
    engine.memory.rebuild()
    engine.memory.work(once=True)
    briefing = engine.cases.handoff(user="marta")
    assert provider.requests == engine.cases.spent() == [] and not briefing.is_current


def test_off_holds_for_added_turns_digests_and_jobs_that_another_process_queued(open_engine, provider):
    talk_at_length(Thread(open_engine()))
    engine = open_engine(case={"enabled": False})
    tell(engine.memory, "Moro em Recife.")
    engine.digest([user("Moro em Recife.")], case=True)
    engine.memory.work(once=True)
    assert provider.requests == [] and engine._background_model() is None and engine.memory.stats().queued == 1


def test_requests_that_belong_to_no_conversation_buy_no_update(open_engine, provider):
    engine = open_engine(model=None)
    for number in range(3):
        say(engine, provider, f"Classifique: a fatura {7300 + number} veio errada.", case=True)
    engine.flush()
    assert len(provider.requests) == 3 and engine.cases.all() == []


def test_a_wrong_option_is_named(engine, provider):
    with pytest.raises(cerne.InputError, match="`case` must be"):
        say(engine, provider, case=3)


def test_a_handoff_gets_its_update_after_others_have_used_up_the_cap(open_engine, provider):
    engine = open_engine(case={"daily_tokens": 10_000})
    for number in range(12):
        Thread(engine, user=f"u{number}").say("Moro em Recife.")
    engine.flush()
    assert any("daily_tokens" in job.error for job in engine.memory.failing())
    Thread(engine, user="urgent").say("Moro em Natal.")
    briefing = engine.cases.handoff(user="urgent", timeout=60)
    assert briefing.is_current and "cidade: Natal" in briefing.text


def test_an_update_costs_no_more_as_the_case_grows(engine, provider):
    def matters(request):
        return update(*({"kind": "matter", "text": text, "turns": [n]} for n, _, text in new_turns(request)))

    provider.model = matters
    for month in range(4):
        tell(
            engine.memory,
            *(f"Pedido {1000 * month + 5000 + n}: uma cadeira de praia azul, a retirar" for n in range(150)),
        )
        tell(engine.memory, f"Mais uma mesa, lote {month}")
    *_, third, _, fourth = (request.bill.input for request in filter(is_update, provider.requests))
    assert len(engine.cases.get(user="maria").entries) == 604 and fourth < 1.1 * third
