import subprocess
import sys
import threading
from datetime import timedelta

import pytest
import sqlalchemy as sa

from cerne.engine import Engine
from cerne.text import tokens
from tests.knowledge.conftest import NOW, question
from tests.search.servers import serving

ASK = "qual o prazo de troca?"
MANUAL = "# Loja\n\n## Trocas\n\nO prazo de troca é de {} dias.\n\n## Frete\n\nO frete é grátis acima de R$ 199."
INTENTS = {
    "troca": {
        "examples": ["quero trocar", "prazo de troca"],
        "collections": ["Políticas"],
        "tools": ["abrir_troca"],
        "customer": False,
    },
    "estoque": {"examples": ["tem em estoque?"], "collections": [], "live": ["estoque"]},
}


def reasons(gathered):
    return [each.reason for each in gathered.rejected]


def test_an_empty_base_costs_one_query_and_no_heavy_import(opened, store):
    knowledge, statements = opened(store, search={}), []
    sa.event.listen(store.backend.engine, "before_cursor_execute", lambda *event: statements.append(event[2]))
    assert (knowledge.gather(question(ASK)).offers, knowledge.changes(question(ASK))) == ([], [])
    assert len(statements) == 1


def test_an_empty_base_imports_no_numpy():
    code = (
        "import sys; from cerne import Engine; from cerne.text.dates import moment;"
        "from cerne.log.offers import Question;"
        "Engine(':memory:').knowledge.gather(Question('troca?', moment(), 9));"
        "print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_passage_comes_once_with_its_source_and_version(knowledge):
    knowledge.add(MANUAL.format(15), id="manual")
    knowledge.add(MANUAL.format(30), id="manual", source="manual.md")
    gathered = knowledge.gather(question(ASK))
    assert [offer.text for offer in gathered.offers] == [
        '<cerne-knowledge id="manual" version="2" source="manual.md" section="Loja &gt; Trocas">\n'
        "O prazo de troca é de 30 dias.\n</cerne-knowledge>"
    ]
    assert reasons(gathered) == ["it was replaced by version 2"]
    again = knowledge.gather(question(ASK, seen=gathered.offers))
    assert not again.offers
    assert "it is already in view" in reasons(again)


def test_nothing_comes_for_small_talk_without_room_or_when_the_prompt_says_it(knowledge):
    knowledge.add("Obrigado por comprar! O prazo de troca é de 30 dias.", id="trocas")
    assert not knowledge.gather(question("obrigado!")).offers
    assert "are left" in reasons(knowledge.gather(question(ASK, room=10)))[0]
    prompt = "Seja gentil. Obrigado por comprar!\nO prazo de troca é de 30 dias."
    assert reasons(knowledge.gather(question(ASK, visible_text=prompt))) == ["the prompt already says it"]


def test_required_and_stage_documents_come_unasked(knowledge):
    knowledge.add("Nunca peça a senha do cliente.", id="regra", need="required")
    knowledge.add("Ofereça o seguro estendido.", id="oferta", when={"stage": "checkout"})
    (rule,) = knowledge.gather(question("oi")).offers
    assert rule.need == "required"
    offers = knowledge.gather(question("vou levar dois", scope={"stage": "checkout"}, seen=[rule])).offers
    assert [(each.label, each.reason) for each in offers] == [("oferta (version 1)", "it is sent at this stage")]
    assert "exceed the room" in knowledge.gather(question("oi", room=5)).notices[0]


def test_an_intent_chooses_collections_and_tools_and_a_follow_up_keeps_it(opened):
    knowledge = opened(intents=INTENTS)
    knowledge.add("O prazo de troca é de 30 dias.", id="trocas", collection="politicas")
    knowledge.add("Peça o número do pedido.", id="roteiro", when={"intent": "troca"})
    knowledge.add("Prazo de troca de óleo: 6 meses.", id="blog", collection="blog")
    gathered = knowledge.gather(question(ASK))
    assert (gathered.intent, gathered.tools, gathered.needs_customer) == ("troca", ("abrir_troca",), False)
    assert [offer.label for offer in gathered.offers] == ["roteiro (version 1)", "trocas (version 1)"]
    assert reasons(gathered) == ["its collection is not one that this intent needs"]
    assert knowledge.gather(question("e a calça?", intent="troca")).intent == "troca"
    assert knowledge.gather(question("e tem em estoque?", intent="troca")).intent == "estoque"
    assert knowledge.gather(question("quem ganhou o jogo ontem?", intent="troca")).intent is None


def test_a_replaced_passage_is_corrected_and_an_untouched_one_is_not(opened, store):
    knowledge = opened(store)
    knowledge.add(MANUAL.format(15), id="manual")
    seen = [knowledge.gather(question(text)).offers[0] for text in (ASK, "tem frete grátis?")]
    assert knowledge.changes(question(seen=seen)) == []
    knowledge.add(MANUAL.format(30), id="manual")
    (change,) = opened(store).changes(question(seen=seen))
    assert (change.key, change.reason) == (seen[0].key, "version 1 was replaced by version 2")
    assert "30 dias" in change.correction.text
    assert 'replaces="version 1' in change.correction.text
    assert not knowledge.gather(question(ASK, seen=seen)).offers  # the correction brings it
    assert knowledge.changes(question(seen=[seen[1], change.correction])) == []


def test_a_dropped_section_an_expiry_and_a_removal_are_reported(knowledge):
    knowledge.add(MANUAL.format(15), id="manual", valid_until=NOW + timedelta(hours=1))
    seen = knowledge.gather(question(ASK)).offers
    (expired,) = knowledge.changes(question(seen=seen, now=NOW + timedelta(hours=2)))
    assert "manual (version 1), quoted earlier, has expired" in expired.correction.text
    assert knowledge.changes(question(seen=[expired.correction])) == []
    knowledge.add("# Loja\n\n## Frete\n\nO frete é grátis acima de R$ 199.", id="manual")
    assert "is not in version 2" in knowledge.changes(question(seen=seen))[0].correction.text
    knowledge.remove("manual")
    assert [(each.key, each.correction) for each in knowledge.changes(question(seen=seen))] == [(seen[0].key, None)]


def test_a_passage_for_another_stage_is_called_off(knowledge):
    knowledge.add("O prazo de troca é de 7 dias.", id="teste", scope={"stage": "trial"})
    seen = knowledge.gather(question(ASK, scope={"stage": "trial"})).offers
    assert knowledge.changes(question(seen=seen)) == []
    assert (
        knowledge.changes(question(seen=seen, scope={"stage": "paid"}))[0].reason
        == "the document in view is for another stage"
    )


def test_a_passage_that_was_called_off_comes_again_when_it_applies_again(knowledge):
    knowledge.add("O prazo de troca é de 7 dias.", id="teste", scope={"stage": "trial"})
    seen = knowledge.gather(question(ASK, scope={"stage": "trial"})).offers
    seen.append(knowledge.changes(question(seen=seen, scope={"stage": "paid"}))[0].correction)
    seen += knowledge.gather(question(ASK, seen=seen, scope={"stage": "trial"})).offers
    assert len({offer.key for offer in seen}) == 3
    assert not knowledge.gather(question(ASK, seen=seen, scope={"stage": "trial"})).offers


def test_a_doubtful_intent_does_not_hide_the_answer(opened):
    knowledge = opened(intents=INTENTS)
    knowledge.add("A entrega leva 5 dias.", id="entrega", collection="envios")
    gathered = knowledge.gather(question("qual o prazo de entrega?"))
    assert (gathered.intent, len(gathered.offers)) == ("troca", 1)
    assert "every collection was searched" in gathered.notices[0]
    assert not knowledge.gather(question("prazo de troca na entrega")).offers


def test_the_engine_tells_the_model_when_a_policy_changes(location):
    with Engine(location, settings={"search": {"embedder": "none"}}) as engine:
        messages = []

        def sent(text):
            messages.append({"role": "user", "content": text})
            request = engine.prepare({"model": "gpt-5", "messages": messages}, session="s", now=NOW).request
            messages.append({"role": "assistant", "content": "Certo."})
            return str(request["messages"][-1])

        engine.knowledge.add(MANUAL.format(15), id="manual")
        assert "15 dias" in sent(ASK)
        assert "cerne-knowledge" not in sent(ASK)
        for days in (30, 15, 60):
            engine.knowledge.add(MANUAL.format(days), id="manual")
            assert sent("e a troca?").count(f"{days} dias") == 1


def test_live_data_comes_for_its_intent_and_goes_stale(opened):
    knowledge, asked = opened(intents=INTENTS), []
    knowledge.register("estoque", lambda query: asked.append(query.user) or {"camiseta": 3}, lifetime=60)
    assert not knowledge.gather(question("quero trocar")).offers
    seen = knowledge.gather(question("tem em estoque?", user="maria")).offers
    assert ('{"camiseta":3}' in seen[0].text, asked) == (True, ["maria"])
    assert not knowledge.gather(question("tem em estoque?", seen=seen)).offers
    assert knowledge.changes(question(seen=seen, now=NOW + timedelta(seconds=60))) == []
    later = question("tem em estoque?", seen=seen, now=NOW + timedelta(seconds=61))
    assert "out of date" in knowledge.changes(later)[0].correction.text
    assert knowledge.gather(later).offers[0].key != seen[0].key


def test_a_slow_failing_or_missing_source_is_reported_to_both_model_and_operator(opened):
    knowledge, release = opened(intents=INTENTS), threading.Event()
    assert knowledge.gather(question("tem em estoque?")).notices == ["The live source estoque is not registered."]
    for function, cause in (
        (lambda _: release.wait(), "did not answer within 0.2 s"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
    ):
        knowledge.register("estoque", function, timeout=0.2)
        gathered = knowledge.gather(question("tem em estoque?"))
        assert cause in gathered.notices[0]
        assert "Do not guess" in gathered.offers[0].text
    release.set()


def test_a_long_reading_from_an_async_function_is_cut_at_a_line(opened):
    async def stock(_):
        return "\n".join(f"item {number}: 12345 units" for number in range(1000))

    knowledge = opened(intents=INTENTS)
    knowledge.register("estoque", stock)
    (offer,) = knowledge.gather(question("tem em estoque?", room=200)).offers
    assert 150 < tokens.count(offer.text) <= 200
    assert "12345 units\n[the rest did not fit]" in offer.text


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_an_http_source(opened, monkeypatch, method):
    def answer(request, body):
        return 200, {"got": body["scope"] if body else request.path, "key": request.headers["authorization"], "é": 1}

    monkeypatch.setenv("STOCK_KEY", "k")
    with serving(answer) as url:
        source = {"url": f"{url}/stock?shop=1", "method": method, "key_env": "STOCK_KEY", "timeout": 10}
        knowledge = opened(intents=INTENTS, live={"estoque": source})
        (offer,) = knowledge.gather(question("tem em estoque?", scope={"product": "a&b"})).offers
    got = (
        '{"product":"a&b"}'
        if method == "POST"
        else '"/stock?shop=1&text=tem+em+estoque%3F&intent=estoque&scope.product=a%26b"'
    )
    assert f'{{"got":{got},"key":"Bearer k","é":1}}' in offer.text
