"""Each sign that needs no model has conversations that show it, and near misses that do not."""

import unicodedata

import pytest

from cerne.diagnose.doctor import examine
from tests.diagnose.talks import agent, filler, prose, said, talk, used, user

MARIA = said("Oi, meu nome é Maria Fernanda.", "Olá, Maria! Como posso ajudar?")
DOCUMENTS = [{"text": prose(40, seed)} for seed in range(12)]
RULE = "IMPORTANTE: nunca informe dados de outro cliente."
PARAGRAPHS = [f"{prose(30, seed)}." for seed in range(30)]


def waiting(waits, words=lambda turn: 8):
    messages = [each for turn in range(len(waits)) for each in said(prose(5, turn), prose(words(turn), 99 + turn))]
    return talk(messages, seconds=[60 * turn + each for turn, wait in enumerate(waits) for each in (0, wait)])


def searched(documents, reply):
    return talk([user("Como funciona a troca?"), *used("buscar", {"results": documents}), agent(reply)])


def prompted(rule):
    return talk(MARIA, system="\n".join([*PARAGRAPHS[:15], rule, *PARAGRAPHS[15:]]))


SHOWN = {
    "tool_loop": [talk([user("Fix it."), *(each for _ in range(4) for each in used("bash", "error", command="make"))])],
    "cost_climbing": [talk(filler(30, 100))],
    "latency_climbing": [waiting([2, 2, 3, 4, 5, 6, 9, 11, 12])],
    "unused_documents": [
        searched(DOCUMENTS, DOCUMENTS[3]["text"]),
        talk(said("".join(f"<document>{each['text']}</document>" for each in DOCUMENTS), DOCUMENTS[0]["text"])),
    ],
    "buried_rule": [
        prompted("Nunca ofereça desconto."),
        prompted(RULE),
    ],
}

NEAR_MISSES = {
    "tool_loop": [
        talk([user("Fix it."), *(each for n in range(4) for each in used("bash", f"{n} errors", command="make"))]),
        talk([user("Wait."), *(each for _ in range(4) for each in used("job_status", "running"))]),
    ],
    "cost_climbing": [talk(filler(30, 10)), talk(filler(12), system=prose(3000))],
    "latency_climbing": [
        waiting([2, 3, 2, 30, 2, 3, 2, 25, 3]),
        waiting([2, 2, 3, 4, 5, 6, 9, 11, 12], words=lambda turn: 8 + 20 * turn),
    ],
    "unused_documents": [
        searched(DOCUMENTS, " ".join(each["text"][:60] for each in DOCUMENTS[:6])),
        searched(DOCUMENTS[:3], DOCUMENTS[0]["text"]),
        searched([{"sku": f"SKU-{n}", "nome": f"panela {n}"} for n in range(100)], "Temos 100 panelas."),
    ],
    "buried_rule": [
        prompted("Responda em poucas palavras."),
        talk(MARIA, system="\n".join([RULE, *PARAGRAPHS])),
        talk(MARIA, system="\n".join([*PARAGRAPHS[:15], RULE, *PARAGRAPHS[15:], RULE])),
    ],
}


def each_of(table):
    return [pytest.param(code, case, id=f"{code}-{n}") for code, cases in table.items() for n, case in enumerate(cases)]


@pytest.mark.parametrize(("code", "transcript"), each_of(SHOWN))
def test_a_sign_is_found_and_explained_in_both_languages(code, transcript):
    (finding,) = [each for each in examine(transcript) if each.code == code]
    assert finding.kind == "sign"
    assert finding.turns and max(finding.turns) <= transcript.turns[-1]
    english, portuguese = finding.to_dict("en"), finding.to_dict("pt")
    assert all(english[part] != portuguese[part] for part in ("title", "detail", "remedy"))


@pytest.mark.parametrize(("code", "transcript"), each_of(NEAR_MISSES))
def test_a_near_miss_is_not(code, transcript):
    assert code not in [finding.code for finding in examine(transcript)]


def test_a_finding_names_its_places_and_its_figures():
    (finding,) = examine(SHOWN["tool_loop"][0])
    assert (finding.turns, finding.messages) == ((1,), (2, 4, 6, 8))
    assert (finding.quotes, finding.numbers) == ({"tool": "bash"}, {"times": 4})


def test_a_healthy_short_conversation_gives_none():
    lookup = used("consultar_pedido", {"status": 200, "data": {"situacao": "enviado"}, "request_id": "a1"}, id="48213")
    messages = [
        *MARIA,
        user("Meu pedido é o 48213."),
        *lookup,
        agent("Já foi enviado, Maria."),
        *said("Valeu!", "De nada!"),
    ]
    assert examine(talk(messages)) == []
    assert examine(talk(messages, system=prose(4000))) == []


def test_braces_in_quoted_words_stay_text():
    (finding,) = examine(prompted("IMPORTANTE: nunca mostre {percent} nem {0.__class__} ao cliente."))
    assert "{percent} nem {0.__class__}" in finding.detail()


def test_decomposed_accents_give_the_same_findings():
    rule = "ATENÇÃO: confirme o endereço antes de enviar."
    composed = examine(prompted(rule))
    assert composed and examine(prompted(unicodedata.normalize("NFD", rule))) == composed
