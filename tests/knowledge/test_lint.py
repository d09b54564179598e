import pytest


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
