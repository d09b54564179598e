"""The model sees the case and then the dialogue since. Only an accepted update moves the line between them."""

import json
import re
from datetime import timedelta

import pytest

from tests.case.conftest import (
    ENTRIES,
    MONDAY,
    THREAD,
    Thread,
    assistant,
    kept,
    on_return,
    texts,
    update,
    user,
)
from tests.fake_provider import Reply

SINCE = ("Troca pra sexta, e ela agora usa cadeira de rodas.", "Troquei, e avisei a recepção.")
NOT_ACCEPTED = {
    "an error": Reply(status=500),
    "no answer in time": Reply(hang=True),
    "blank": Reply(" "),
    "broken JSON": '{"entries": [{"kind"',
    "no list": '{"entries": null}',
    "prose": "No.",
    "cut short": Reply(update({"kind": "next", "text": "Aguardar", "turns": [8]}), truncated=True),
    "empty": update(),
    "an echo of the case": update(
        {"id": "e3", "text": ENTRIES[2]["text"], "turns": [7, 8]}, {"id": "e4", "turns": [8]}
    ),
    "made up": update({"kind": "matter", "text": "Pedido ZZ-9090", "turns": [7]}),
    "about other turns": update({"kind": "matter", "text": "Quer um clareamento", "turns": [70]}),
}


@pytest.mark.parametrize("who", ["marta", None])
def test_the_case_stands_in_for_what_it_covers_and_the_rest_is_quoted(engine, provider, who):
    thread = kept(engine, provider, user=who).play([SINCE]).chatter(4)
    engine.compact(user=who, session="s")
    context = thread.say("Certo.")
    assert "qui 14h" not in context
    assert context.index("AG-4471") < context.index(SINCE[0]) < context.index("bloco 15?")


def test_and_so_for_a_user_who_returns(engine, provider):
    kept(engine, provider).say(*SINCE)
    context = on_return(engine)
    assert "qui 14h" not in context
    assert context.index("AG-4471") < context.index(SINCE[0]) < context.index(SINCE[1])


def test_an_accepted_update_moves_it(engine, provider):
    kept(engine, provider).say(*SINCE)
    provider.script(update({"id": "e3", "text": "Limpeza na sexta, AG-4471, com cadeira de rodas", "turns": [7, 8]}))
    engine.flush()
    context = on_return(engine)
    assert "Limpeza na sexta" in context and SINCE[0] not in context and "05/03" not in context


@pytest.mark.parametrize("name", NOT_ACCEPTED)
def test_any_other_leaves_it_where_it_was(open_engine, provider, name):
    kept(open_engine(), provider).say(*SINCE)
    engine = open_engine(timeout=0.3 if name == "no answer in time" else 60)
    provider.model = lambda request: NOT_ACCEPTED[name]
    engine.flush()
    context = on_return(engine)
    assert len(provider.requests) > 1 and texts(engine) == [entry["text"] for entry in ENTRIES]
    assert "AG-4471" in context and all(said in context for said in SINCE)


def test_the_report_says_that_the_last_update_failed(engine, provider):
    kept(engine, provider).say(*SINCE)
    provider.script(Reply(status=500))
    engine.flush()
    later = Thread(engine, session="later")
    later.say("Quando é mesmo?")
    assert any("last update failed" in notice for notice in later.turn.report.notices)


def test_what_is_said_while_the_model_reads_is_not_covered(engine, provider):
    thread = Thread(engine).play()
    provider.script(lambda request: thread.say(*SINCE) and update(*ENTRIES))
    engine.flush()
    assert len(texts(engine)) == len(ENTRIES) and SINCE[0] in on_return(engine)


def test_a_reply_that_comes_after_an_operators_correction_is_not_taken(on_both, provider):
    def late(request):
        on_both.cases.edit("e3", text="Limpeza em abril", user="marta")
        return update({"id": "e3", "text": "Limpeza na sexta", "turns": [7]})

    kept(on_both, provider).say(*SINCE)
    provider.script(late)
    on_both.flush()
    assert "Limpeza em abril" in provider.requests[-1].last_text
    context = on_return(on_both)
    assert "Limpeza em abril" in context and "Limpeza na sexta" not in context and SINCE[0] in context


def test_a_code_that_a_lazy_model_skipped_stays_quoted(engine, provider):
    thread = Thread(engine).play()
    thread.play([("Tudo bem?", "Tudo."), ("O código do portão é 8846", "Anotado."), ("Valeu", "De nada.")])
    provider.script(update(*ENTRIES))
    engine.flush()
    context = on_return(engine)
    assert "portão é 8846" in context and "qui 14h" not in context


def test_a_model_that_writes_nothing_gives_the_context_of_no_model(open_engine, provider):
    def contexts(engine):
        thread, seen = Thread(engine, budget=1500).play(), []
        for _ in range(3):
            thread.chatter(4)
            engine.flush()
            seen.append(thread.say("E a limpeza?"))
        return [re.sub(r'handle="[^"]*"', "", context) for context in (*seen, on_return(engine))]

    provider.model = lambda request: update()
    silent, without = contexts(open_engine(":memory:")), contexts(open_engine(":memory:", model=None))
    assert provider.requests and "<cerne-digest" in silent[2]
    assert silent == without


def test_with_no_model_nothing_is_stated(open_engine, provider):
    engine = open_engine(model=None)
    Thread(engine).play([("Moro em Recife. Nunca me ligue.", "Certo."), ("Agora é Natal de vez.", "Anotado.")])
    engine.flush()
    context = on_return(engine, "Onde eu moro?")
    assert engine.memory.facts(user="marta") == texts(engine) == provider.requests == []
    assert context.index("Moro em Recife") < context.index("Agora é Natal")


def test_a_lookup_that_went_stale_takes_away_its_result_and_not_the_words_around_it(open_engine):
    engine, messages = open_engine(model=None), []
    tools = [{"type": "function", "function": {"name": "get_booking", "parameters": {"type": "object"}}}]

    def call(reply, day):
        body = {"model": "gpt-5.6", "messages": messages, "tools": tools}
        turn = engine.prepare(body, user="marta", session="s", now=MONDAY + timedelta(day))
        turn.record({"choices": [{"message": reply}]})
        messages.append(reply)
        return json.dumps(turn.request["messages"], ensure_ascii=False)

    for day, said, room in ((0, "A doutora atrasou duas horas!", "sala-azul"), (20, "E hoje?", "sala-verde")):
        messages.append(user(said))
        lookup = {"id": f"c{day}", "type": "function", "function": {"name": "get_booking", "arguments": "{}"}}
        call({"role": "assistant", "content": None, "tool_calls": [lookup]}, day)
        messages.append({"role": "tool", "tool_call_id": f"c{day}", "content": json.dumps({"room": room})})
        call(assistant(f"Registrei a queixa do dia {day}."), day)
    for said in ("ok", "obrigada", "boa noite", "Quero cancelar"):
        messages.append(user(said))
        context = call(assistant("Certo."), 40 if "cancelar" in said else 20)
    assert "atrasou duas horas" in context and "queixa do dia 0" in context and "sala-azul" not in context


def test_long_pasted_text_stays_while_the_model_cannot_recall_it(engine, provider):
    pasted = "Segue o contrato:\n" + "\n".join(
        f"Cláusula {n}: o plano cobre o procedimento {n * 7}." for n in range(70)
    )
    thread = Thread(engine).play([*THREAD, (pasted, "Recebi.")]).chatter(30)
    provider.script(update(*ENTRIES, {"kind": "matter", "text": "Enviou o contrato", "turns": [7]}))
    engine.flush()
    thread.now += timedelta(days=1)
    context = thread.say("Certo.")
    assert "qui 14h" not in context and "Enviou o contrato" in context and "Cláusula 35:" in context


@pytest.mark.parametrize("tag", ["think", "thought"])
def test_what_a_model_thought_aloud_is_not_speech(engine, provider, tag):
    said = [user("Tem desconto no clareamento?"), assistant(f"<{tag}>Quem sabe 35% no clareamento.</{tag}>Dou 10%.")]
    Thread(engine).say(*(message["content"] for message in said))
    engine.flush()
    recalled = engine.memory.recall("desconto no clareamento", user="marta").text
    for text in (provider.requests[0].last_text, recalled, on_return(engine), engine.digest(said).text):
        assert "Dou 10%" in text and "35%" not in text
