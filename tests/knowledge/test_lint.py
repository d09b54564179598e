import json

import pytest

from cerne import Engine, Usage
from cerne.background.llm import Answer, ChatModel
from cerne.errors import UpstreamError


def found(knowledge, **options):
    return [(each.kind, *each.documents) for each in knowledge.lint(**options)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("O prazo de troca é de 15 dias.", "Você pode trocar em até 30 dias."),
        ("Prazo de troca de quinze dias.", "# Trocas\n\nO prazo é de 30 (trinta) dias corridos."),
        ("Frete grátis acima de R$ 1.990,00.", "O frete é grátis para compras acima de R$ 150."),
        ("Returns are accepted within 14 days.", "We have a 30-day return policy."),
        ("Aceitamos cheque.", "Não aceitamos cheques."),
        ("Always offer a discount.", "Never offer a discount."),
        ("# FAQ\nO prazo para troca é de 7 dias.", "# Política de trocas\nVocê pode trocar em até 30 dias."),
        (
            "# FAQ\nO prazo para troca é de 7 dias.",
            "Trocas em 30 dias, com etiqueta, nota fiscal e embalagem original.",
        ),
        (
            "Cancele com 12h de antecedência.",
            "Cancelamentos devem ser avisados com pelo menos 24 horas de antecedência.",
        ),
        (
            "Para desmarcar ou cancelar a consulta, avise 12 horas antes.",
            "O cancelamento sem multa exige 24h de antecedência.",
        ),
        ("Please give 12 hours' notice to cancel.", "Cancellations require 24 hours' notice."),
        ("O limite diário é de R$ 5 mil.", "O limite diário é de R$ 5."),
    ],
)
def test_contradictions(knowledge, one, other):
    knowledge.add(one, id="a")
    knowledge.add(other, id="b")
    assert found(knowledge) == [("contradiction", "a", "b")]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("O prazo de troca é de 30 dias.", "O prazo de entrega é de 5 dias."),
        ("O plano Básico custa R$ 49.", "O plano Profissional custa R$ 99."),
        ("O plano A custa R$ 49.", "O plano B custa R$ 99."),
        ("Respondemos em 48 horas.", "Respondemos em 2 dias."),
        ("Aceitamos trocas com etiqueta.", "Não aceitamos trocas sem etiqueta."),
        ("# Plano Básico\nO suporte responde em 48 horas.", "# Plano Premium\nO suporte responde em 2 horas."),
        ("# Básico\nO suporte responde em 48 horas.\n# Premium\nO suporte responde em 2 horas.", "Outro."),
        ("A garantia é de 1 ano.", "Garantia de 12 meses."),
        ("O limite diário é de R$ 5 mil.", "O limite diário é de R$ 5.000."),
        ("Para sofás, a entrega leva 9 dias; de mesa, cerca de 4 dias; e de mesa, cerca de 6 dias.", "Outro."),
        ("Carência:\n- consulta: 30 dias\n- consulta: 60 dias", "Outro."),
        ("No cartão virtual:\n- saque de R$ 100", "Na conta corrente:\n- saque de R$ 900"),
        ("São cobertos pelo plano:\n- exames", "Não são cobertos pelo plano:\n- implantes"),
        ("Exames.\nhttps://example.com/itens-cobertos", "Lentes.\nhttps://example.com/itens-nao-cobertos"),
        ("Serviço: faxina leve; Preço: R$ 90 por visita técnica", "Serviço: jardim; Preço: R$ 60 por visita técnica"),
        ("A loja abre às 9h no centro.", "A loja fecha às 18h no centro."),
        ("Chegue com 15 minutos de antecedência.", "Cancele com 24 horas de antecedência."),
        ("A multa é de ~~20%~~ 10%.", "A multa é de 10%. ~~A multa é de 30%.~~"),
    ],
)
def test_what_is_no_contradiction(knowledge, one, other):
    knowledge.add(one, id="a")
    knowledge.add(other, id="b")
    assert found(knowledge) == []


def test_what_versions_priority_or_scope_settle_is_not_reported(knowledge):
    for days, fields in enumerate(
        ({}, {}, {"priority": 1}, {"scope": {"channel": "a"}}, {"scope": {"channel": "b"}}), 10
    ):
        knowledge.add(f"O prazo de troca é de {days} dias.", id=str(fields), **fields)
    assert found(knowledge) == []


def test_duplicates_expiry_ties_and_unknown_collections(opened):
    knowledge = opened(intents={"troca": {"examples": ["trocar"], "collections": ["politicas"]}})
    knowledge.add("O frete é grátis para capitais.", id="a")
    knowledge.add("Para capitais, FRETE GRATIS", id="b")
    knowledge.add("Promoção de Natal.", id="c", valid_until="2020-12-25")
    knowledge.add("Pague com Pix.", id="d", conflict_group="pagar")
    knowledge.add("Só boleto.", id="e", conflict_group="pagar")
    assert found(knowledge) == [("expired", "c"), ("setting",), ("duplicate", "a", "b"), ("contradiction", "d", "e")]


def test_a_system_prompt_against_itself_and_the_base(knowledge):
    prompt = "Responda sempre em português claro.\nPrazo de troca de 15 dias.\nResponda sempre em português claro."
    assert found(knowledge, prompt=f"{prompt}\nTrocas em até 30 dias.") == [
        ("duplicate", "system prompt"),
        ("contradiction", "system prompt"),
    ]
    knowledge.add("O prazo de troca é de 30 dias.", id="trocas", priority=3)
    assert ("contradiction", "system prompt", "trocas") in found(knowledge, prompt=prompt)


@pytest.fixture
def judged():
    """A base with one pair that the rules wrongly flag, and one that they miss."""
    settings = {"search": {"embedder": "none"}, "model": {"name": "judge", "url": "http://127.0.0.1:1"}}
    with Engine(":memory:", settings=settings) as engine:
        engine.knowledge.add("A montagem custa R$ 50.", id="a")
        engine.knowledge.add("A montagem expressa custa R$ 90.", id="b")
        engine.knowledge.add("O estorno cai na fatura em 5 dias.", id="c")
        engine.knowledge.add("Devolvemos o dinheiro por estorno bancário em 20 dias.", id="d")
        yield engine.knowledge


def test_a_model_judges_the_likely_pairs(judged, monkeypatch):
    def ask(self, system, prompt):
        pairs = json.loads(prompt)
        verdicts = [{"pair": each["pair"], "contradicts": "estorno" in each["a"]["sentence"]} for each in pairs]
        return Answer(json.dumps({"verdicts": verdicts}), Usage())

    monkeypatch.setattr(ChatModel, "ask", ask)
    assert found(judged) == [("contradiction", "c", "d")]
    assert "The model judge judged the 2 likeliest pairs" in judged.lint_report().checked
    assert found(judged, use_model=False) == [("contradiction", "a", "b")]
    assert (
        "4 sentences in 4 documents for contradictions, without a model" in judged.lint_report(use_model=False).checked
    )


@pytest.mark.parametrize(
    "reply", [None, "Claro!", '{"verdicts": [{"pair": 99, "contradicts": true}]}', '{"verdicts": []}']
)
def test_when_the_model_fails_the_rules_decide_and_the_report_says_so(judged, monkeypatch, reply):
    def ask(self, system, prompt):
        if reply is None:
            raise UpstreamError("The model judge answered with status 500.")
        return Answer(reply, Usage())

    monkeypatch.setattr(ChatModel, "ask", ask)
    report = judged.lint_report()
    assert [each.documents for each in report.findings] == [("a", "b")]
    assert "left to rules" in report.checked
