import tomllib
from pathlib import Path

import pytest

from cerne.knowledge import relevance
from tests.knowledge.conftest import ids, question

FAQS = tomllib.loads(Path(__file__).with_name("faqs.toml").read_text(encoding="utf-8"))
OFF_TOPIC = FAQS.pop("off_topic")


def measure(opened, search, faq, size):
    """The shares of reworded questions answered and of unrelated ones met with silence, in bases of `size` entries."""
    entries, answered, silent = list(faq["entries"].items()), [], []
    for start in range(0, len(entries), size):
        knowledge = opened(search=search)
        for id, (text, *_) in entries[start : start + size]:
            knowledge.add(text, id=id)
        answered += [
            id in ids(knowledge.search(text)) for id, entry in entries[start : start + size] for text in entry[1:]
        ]
        silent += [
            not knowledge.search(text) for text in OFF_TOPIC[faq["language"]][start // size % 2 :: 1 if size > 3 else 2]
        ]
    return sum(answered) / len(answered), sum(silent) / len(silent)


@pytest.mark.parametrize("size", [3, 100])
@pytest.mark.parametrize("name", FAQS)
def test_the_default_threshold_suits_faqs_asked_in_other_words(opened, local, name, size):
    answered, silent = measure(opened, local, FAQS[name], size)
    print(name, size, answered, silent)
    assert answered >= 0.6
    assert silent >= 0.75


@pytest.mark.parametrize("embedder", ["none", "local"])
@pytest.mark.parametrize("others", [0, 1])
def test_one_or_two_documents_are_enough(opened, request, embedder, others):
    knowledge = opened(search=request.getfixturevalue("local") if embedder == "local" else None)
    knowledge.add("O prazo de troca é de 30 dias após o recebimento.", id="trocas")
    if others:
        knowledge.add("O frete é grátis acima de R$ 199.", id="frete")
    for text in (
        "qto tempo tenho pra trocar?",
        "Oi! Ganhei uma blusa da minha tia e ficou enorme. Qual o prazo de troca?",
    ):
        assert ids(knowledge.search(text))[0] == "trocas"
    for text in ("obrigado", "bom dia, tudo bem?", "me passa uma receita de bolo", "", "?"):
        assert knowledge.search(text) == []


def test_a_question_finds_a_document_in_another_language(opened, local):
    knowledge = opened(search=local)
    for id, (text, *_) in FAQS["saas"]["entries"].items():
        knowledge.add(text, id=id)
    assert ids(knowledge.search("esqueci minha senha"))[0] == "password"


@pytest.mark.parametrize("embedder", ["none", "local"])
def test_a_code_matches_exactly_or_not_at_all(opened, request, embedder):
    knowledge = opened(search=request.getfixturevalue("local") if embedder == "local" else None)
    for number in range(1230, 1236):
        knowledge.add(f"Camiseta CM-{number}, algodão", id=str(number))
    knowledge.add("O prazo de troca é de 30 dias.", id="trocas")
    assert ids(knowledge.search("tem a camiseta cm1234?")) == ids(knowledge.search("CM-1234")) == ["1234"]
    assert knowledge.search("tem a camiseta CM-1299?") == []
    assert ids(knowledge.search("posso trocar o pedido 884213?"))[0] == "trocas"


@pytest.mark.parametrize("embedder", ["none", "local"])
def test_follow_ups_lean_on_the_conversation(opened, request, embedder):
    knowledge = opened(search=request.getfixturevalue("local") if embedder == "local" else None)
    for plan, price, hours in (("Básico", 49, 48), ("Profissional", 99, 8), ("Empresarial", 299, 1)):
        knowledge.add(f"O plano {plan} custa R$ {price} por mês.", id=f"preço {plan}")
        knowledge.add(f"O suporte do plano {plan} responde em {hours} horas.", id=f"suporte {plan}")

    def first(text, **state):
        return knowledge.gather(question(text, **state)).offers[0].label.removesuffix(" (version 1)")

    assert first("e o Profissional?", earlier=("como é o suporte do plano Básico?", "ok")) == "suporte Profissional"
    assert first("e o Profissional?", earlier=("quanto custa o plano Básico?",)) == "preço Profissional"
    assert first("quanto custa?", topics=("plano Empresarial",)) == "preço Empresarial"
    assert first("quanto custa?", earlier=("tem suporte no Básico?", "e no Profissional?")) == "preço Profissional"
    assert first("quanto custa o plano Básico?", topics=("plano Empresarial",)) == "preço Básico"


def test_intents_are_recognised_in_other_words(opened, local):
    examples = {
        "troca": ["quero trocar um produto", "como faço uma devolução?", "veio com defeito"],
        "entrega": ["onde está meu pedido?", "qual o prazo de entrega?", "quanto custa o frete?"],
        "cobrança": ["fui cobrado duas vezes", "preciso da segunda via do boleto", "dúvida sobre a fatura"],
    }
    knowledge = opened(search=local, intents={name: {"examples": each} for name, each in examples.items()})
    wanted = {
        "posso devolver a blusa?": "troca",
        "o produto chegou quebrado": "troca",
        "kd minha encomenda": "entrega",
        "demora qto pra entregar?": "entrega",
        "I was charged twice": "cobrança",
        "minha fatura veio errada": "cobrança",
    }
    assert sum(knowledge.gather(question(text)).intent == name for text, name in wanted.items()) >= 5
    assert sum(bool(knowledge.gather(question(text)).intent) for text in OFF_TOPIC["pt"]) <= 2


def test_the_shortcut_for_huge_bases_finds_the_same_passages(opened, local, monkeypatch):
    knowledge = opened(search=local)
    entries = {f"{name}/{id}": entry for name, faq in FAQS.items() for id, entry in faq["entries"].items()}
    for id, entry in entries.items():
        knowledge.add(entry[0], id=id)

    def firsts():
        return [
            [(hit.id, round(hit.score, 2)) for hit in knowledge.search(each[1], limit=1)] for each in entries.values()
        ]

    exact = firsts()
    monkeypatch.setattr(relevance, "HUGE_BASE", 0)
    monkeypatch.setattr(relevance, "SHORTLIST", 10)
    assert firsts() == exact


def test_a_word_that_the_base_lacks_neither_hides_the_answer_nor_passes_for_a_follow_up(opened, local):
    knowledge = opened(search=local)
    for id, (text, *_) in FAQS["loja"]["entries"].items():
        knowledge.add(text, id=id)
    for thing in ("mochila", "travesseiro", "garrafa"):
        assert "garantia" in ids(knowledge.search(f"Qual a garantia de {thing}?", limit=2))
    gathered = knowledge.gather(question("Vocês têm mochila?", earlier=("Esqueci minha senha",)))
    assert gathered.unanswered
    assert not [offer for offer in gathered.offers if "senha" in offer.text or offer.score >= 0.6]
