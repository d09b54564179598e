"""Phrasings by a model and by the team, synonyms, and the explanation of a search."""

import json
import threading

import openai
import pytest

from cerne import ConfigError, Engine, InputError, NotFoundError, UpstreamError
from cerne.knowledge import Phrasing, phrasings
from tests.fake_provider import Reply
from tests.knowledge.conftest import ids, question

URGENT = "Atendemos urgências odontológicas sem agendamento."
PARKING = "Há estacionamento conveniado ao lado."
MANUAL = f"# Urgência\n{URGENT}\n# Estacionamento\n{PARKING}"
PAIN, CAR = "to morrendo de dor", "onde deixo o carro?"


def phrase(request):
    passages = json.loads(request.last_text)
    return json.dumps({number: [PAIN if "urgências" in text else CAR] for number, text in passages.items()})


def texts(knowledge, id):
    return [[each.text for each in passage.phrasings] for passage in knowledge.phrasings(id)]


def asked(provider):
    return [list(json.loads(request.last_text).values()) for request in provider.requests]


@pytest.fixture
def modelled(provider):
    provider.model, engines = phrase, []

    def open_one(location=":memory:", **knowledge):
        model = {"name": "writer", "url": provider.openai_url}
        engines.append(
            Engine(location, settings={"search": {"embedder": "none"}, "model": model, "knowledge": knowledge})
        )
        return engines[-1]

    yield open_one
    for engine in engines:
        engine.close()


def test_a_model_s_phrasings_are_searched_never_sent_and_redone_for_what_changed(modelled, location, provider):
    engine = modelled(location)
    knowledge = engine.knowledge
    knowledge.add(MANUAL, id="manual")
    engine.flush()
    assert [each.phrasings for each in knowledge.phrasings("manual")] == [
        (Phrasing(PAIN, "model"),),
        (Phrasing(CAR, "model"),),
    ]
    (offer,) = modelled(location).knowledge.gather(question("estou morrendo de dor")).offers
    assert URGENT in offer.text
    assert "morrendo" not in offer.text

    knowledge.set_phrasings("manual", [CAR, "tem vaga?"], passage=1)
    knowledge.add(f"# Estacionamento\nNão temos mais convênio.\n# Urgência\n{URGENT}", id="manual")
    assert texts(knowledge, "manual") == [["tem vaga?"], [PAIN]]
    engine.flush()
    assert asked(provider)[1:] == [["Estacionamento\nNão temos mais convênio."]]
    knowledge.set_phrasings("manual", [], passage=1)
    engine.flush()
    assert (len(provider.requests), knowledge.search(PAIN)) == (2, [])
    assert knowledge.remove("manual") == 2


def test_they_are_written_unasked_and_once_among_replicas(modelled, location, provider, monkeypatch):
    monkeypatch.setattr(phrasings, "QUIET_SECONDS", 0)
    reached, release = threading.Event(), threading.Event()

    def slowly(request):
        reached.set()
        release.wait(30)
        return phrase(request)

    one, other = modelled(location), modelled(location)
    provider.model = slowly
    one.knowledge.add(URGENT, id="urgencia")
    assert reached.wait(30)
    threading.Timer(0.3, release.set).start()
    assert other.knowledge.phrase() == 0
    one.flush()
    assert (len(provider.requests), ids(other.knowledge.search(PAIN))) == (1, ["urgencia"])


def test_many_passages_share_a_call_up_to_the_limit_and_catalogues_come_last(modelled, provider):
    knowledge = modelled(phrased_passages=30).knowledge
    knowledge.upload("a.csv", "\n".join(["sku,preco", *(f"AB-{n}00,{n}" for n in range(40))]).encode())
    knowledge.add(URGENT, id="z")
    knowledge.add("Promoção de Natal.", id="natal", valid_until="2020-12-25")
    assert knowledge.phrase() == 30
    assert [len(each) for each in asked(provider)] == [25, 5]
    assert asked(provider)[0][0] == URGENT
    assert "Natal" not in str(asked(provider))


@pytest.mark.parametrize("reply", [Reply(status=500), "Desculpe.", '{"1": "dor", "2": [7]}'])
def test_a_failure_is_told_and_tried_again(modelled, provider, reply, caplog):
    engine = modelled()
    engine.knowledge.add(MANUAL, id="manual")
    provider.script(reply, reply)
    with pytest.raises(UpstreamError):
        engine.knowledge.phrase()
    engine.flush()
    assert "(phrasings) failed" in caplog.text
    assert (len(engine.memory.failing()), engine.memory.retry()) == (1, 1)
    engine.flush()
    assert (texts(engine.knowledge, "manual"), engine.memory.failing()) == ([[PAIN], [CAR]], [])


@pytest.mark.parametrize(("case", "written"), [(None, [PAIN]), (False, [])])
def test_a_lent_model_writes_them_by_default(provider, case, written):
    with Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        engine.knowledge.add(URGENT, id="urgencia")
        with pytest.raises(ConfigError, match="Phrasings need a"):
            engine.knowledge.phrase()
        provider.model = lambda request: phrase(request) if "knowledge base" in request.text else "{}"
        client = openai.OpenAI(base_url=provider.openai_url, api_key="k")
        wrapped = engine.wrap(client, case=case)
        wrapped.chat.completions.create(model="large", messages=[{"role": "user", "content": "oi"}])
        engine.flush()
        assert texts(engine.knowledge, "urgencia") == [written]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", f"---\nid: u\nphrasings:\n  - {PAIN}\n  - quebrei um molar\n---\n{URGENT}"),
        ("a.csv", f"id,pergunta,resposta,Sinônimos\nu,Urgência,{URGENT},{PAIN} | quebrei um molar"),
        ("a.json", json.dumps([{"id": "u", "text": URGENT, "phrasings": [PAIN, "quebrei um molar"]}])),
    ],
)
def test_a_file_states_its_own(knowledge, name, content):
    knowledge.upload(name, content.encode())
    assert [hit.text for hit in knowledge.search("quebrei o molar, e agora?")] == [URGENT]
    knowledge.set_phrasings("u", [])
    assert knowledge.phrasings("u")[0].phrasings == (
        Phrasing(PAIN, "document"),
        Phrasing("quebrei um molar", "document"),
    )
    assert knowledge.upload(name, content.encode()).unchanged == ["u"]


def test_the_team_s_go_to_the_closest_passage_and_to_a_version_that_waits(opened, local):
    knowledge = opened(search=local)
    knowledge.add(MANUAL, id="manual", phrasings=[PAIN])
    knowledge.add(f"# Estacionamento\n{PARKING} É grátis.", id="manual", valid_from="2999-01-01")
    knowledge.add_phrasing("manual", "dá pra ir de moto?")
    knowledge.add_phrasing("manual", "dá pra ir de moto?")
    assert texts(knowledge, "manual") == [[PAIN], ["dá pra ir de moto?"]]
    assert "É grátis" in knowledge.search("da pra ir de moto", as_of="2999-06-01")[0].text
    assert knowledge.search("da pra ir de moto")[0].text == PARKING


def test_bad_edits_are_refused(knowledge):
    knowledge.add(URGENT, id="u")
    with pytest.raises(NotFoundError, match="no passage 1"):
        knowledge.set_phrasings("u", ["a"], passage=1)
    with pytest.raises(NotFoundError, match="no document 'x'"):
        knowledge.add_phrasing("x", "a")
    with pytest.raises(InputError, match="longer than the limit"):
        knowledge.add_phrasing("u", "a" * 301)
    with pytest.raises(InputError, match="2 to 20 synonyms"):
        knowledge.set_synonyms([["canal"]])
    with pytest.raises(InputError, match="list of groups"):
        knowledge.set_synonyms("canal, endodontia")


def test_synonyms_hold_for_the_whole_base_and_every_replica(opened, store):
    knowledge, replica = opened(store), opened(store)
    knowledge.add("A endodontia custa R$ 900.", id="endo")
    knowledge.add(PARKING, id="parking")
    assert replica.search("fazem tratamentos de canal?") == []
    knowledge.set_synonyms(["tratamento de canal, endodontia", ["garagem", "estacionamento"]])
    assert replica.synonyms() == [["tratamento de canal", "endodontia"], ["garagem", "estacionamento"]]
    assert ids(replica.search("fazem tratamentos de canal?")) == ["endo"]
    assert replica.explain("Tem garagem?").variants == ["Tem estacionamento?"]
    assert opened(store, tenant="other").synonyms() == []


def test_a_search_is_explained(opened, local):
    knowledge = opened(search=local)
    knowledge.add(URGENT, id="urgencia", phrasings=[PAIN])
    knowledge.add(PARKING, id="parking")
    knowledge.add("Quem está morrendo de dor é atendido em casa.", id="vip", scope={"plan": "vip"})
    report = knowledge.explain("estou morrendo de dor")
    first, *others = report.passages
    assert (first.hit.id, first.retrieved, first.phrasing, first.words) == ("urgencia", True, PAIN, ("morrendo", "dor"))
    assert [(each.hit.id, each.retrieved) for each in others] == [("vip", False), ("parking", False)]
    assert others[0].reason == "it is for another plan"
    assert "under the threshold" in others[1].reason
    assert (report.asks, knowledge.explain("obrigada!").asks) == (True, False)
