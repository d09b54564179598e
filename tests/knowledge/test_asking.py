"""What retrieves nothing, and what comes along with a general rule."""

import pytest

from tests.knowledge.conftest import ids, question

CLINIC = {
    "limpeza": "Serviço: Limpeza; Preço: R$ 180",
    "clareamento": "Serviço: Clareamento; Preço: R$ 900",
    "kit": "Código: KT-2040; Kit de higiene; Preço: R$ 45",
    "horario": "Atendemos de segunda a sexta, e na quarta até as 21h.",
    "cadastro": "Para o cadastro, pedimos nome, CPF e endereço com rua e número.",
}


@pytest.fixture(params=["none", "local"])
def either(request, opened):
    return opened(search=request.getfixturevalue("local") if request.param == "local" else None)


def sent(knowledge, text, **fields):
    return [offer.label.partition(" ")[0] for offer in knowledge.gather(question(text, **fields)).offers]


def test_a_value_or_a_reaction_retrieves_nothing_unless_it_is_a_code_or_a_name(either):
    for id, text in CLINIC.items():
        either.add(text, id=id)
    for text in ("meu cpf é 529.982.247-25", "aff", "quarta", "sexta às 21h", "ana@exemplo.com", "180"):
        gathered = either.gather(question(text, answers=True))
        assert (gathered.offers, gathered.unanswered) == ([], False), text
        assert gathered.rejected[0].reason == "the message does not ask for anything"
    assert sent(either, "KT-2040", answers=True) == ["kit"]
    assert ids(either.search("clareamento"))[0] == "clareamento"
    assert sent(either, "abre na quarta?")[0] == "horario"


def test_a_situation_is_searched_for_and_chatter_is_not(opened, local):
    knowledge = opened(search=local)
    for id, text in CLINIC.items():
        knowledge.add(text, id=id)
    for text in ("Cláudia Menezes", "rua do comércio, número 9", "vou ver com a minha irmã e te aviso"):
        assert sent(knowledge, text, answers=True) == [], text
    for text in ("minha gengiva sangra toda vez que escovo", "o aparelho soltou e tá machucando"):
        gathered = knowledge.gather(question(text, answers=True))
        assert gathered.offers or any("threshold" in each.reason for each in gathered.rejected), text


def test_a_question_that_the_base_does_not_cover_brings_nothing(opened, local):
    knowledge = opened(search=local)
    knowledge.upload(
        "a.csv", "\n".join(["serviço,preço", *(f"Limpeza de {n} dentes,{n}0" for n in range(50))]).encode()
    )
    text = "vcs aceitam cheque pré-datado?"
    gathered = knowledge.gather(question(text))
    assert (gathered.offers, gathered.unanswered) == ([], True)
    assert knowledge.gather(question("quanto custa a limpeza?")).offers


@pytest.mark.parametrize("text", ["Cobra a mais?", "tem alguma taxa?", "E é cobrado à parte?"])
def test_a_follow_up_with_no_subject_is_searched_with_what_it_follows(opened, local, text):
    knowledge = opened(search=local)
    fee = ["cobra a mais pela visita?", "tem alguma taxa?", "é cobrado à parte?"]
    knowledge.add("A visita técnica sem defeito é cobrada: taxa de R$ 60.", id="visita", phrasings=fee)
    knowledge.add("O roteador com Wi-Fi 6 vem em todos os planos, sem custo.", id="wifi")
    for id, each in CLINIC.items():
        knowledge.add(each, id=id)
    assert sent(knowledge, text, earlier=("O plano vem com roteador Wi-Fi?",)) == ["wifi"]
    assert sent(knowledge, text, earlier=("Quero marcar uma visita técnica",))[0] == "visita"


@pytest.mark.parametrize("fields", [{"scope": {"plan": "premium"}}, {"priority": 1}])
def test_the_narrower_rule_comes_with_the_general_one(either, fields):
    either.add(
        "Para desmarcar sem multa, o cancelamento da consulta exige aviso com 24 horas de antecedência.", id="geral"
    )
    either.add("Clientes Premium podem cancelar a consulta até 2 horas antes.", id="premium", **fields)
    either.add("Clientes Premium têm estacionamento com manobrista.", id="vaga", **fields)
    text, scope = "tem multa pra desmarcar?", {"plan": "premium"}
    assert sent(either, text, scope=scope) == ["geral", "premium"]
    assert ids(either.search(text, scope=scope)) == ["geral", "premium"]
    if "scope" in fields:
        assert sent(either, text) == ["geral"]
