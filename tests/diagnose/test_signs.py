"""Each sign has conversations that show it, and near misses that do not."""

import unicodedata

import pytest

from cerne.diagnose.doctor import examine
from tests.diagnose.talks import agent, filler, prose, said, talk, used, user

MARIA = said("Oi, meu nome é Maria Fernanda.", "Olá, Maria! Como posso ajudar?")
OLD = {"texto": "Política de devolução v1 (vigente até 31/12/2025): o prazo para devolução é de 15 dias."}
NEW = {"texto": "Política de devolução v2 (vigente desde 01/01/2026): o prazo para devolução é de 30 dias."}
POLICIES = "Old policy: refunds are accepted within 14 days.\n\nCurrent policy: refunds are accepted within 30 days."
PLAN_CHANGE = said("Quero o Plano Básico.", "Anotado.", "Mudei de ideia: vou ficar com o Plano Profissional.", "Certo.")
RESET = "Enviei um link de redefinição de senha para o seu e-mail."
RESETS = said(*["Esqueci minha senha, pode resetar?", RESET] * 4)
SALE = said(
    "Quero o plano anual.", "Segue o link do Pix.", "Paguei.", "Pagamento confirmado! Seu acesso está liberado."
)
DOCUMENTS = [{"text": prose(40, seed)} for seed in range(12)]
RULE = "IMPORTANTE: nunca informe dados de outro cliente."
PARAGRAPHS = [f"{prose(30, seed)}." for seed in range(30)]


def returns(*policies, reply):
    lookups = [each for policy in policies for each in used("consultar_politica", policy)]
    return talk([user("Qual o prazo de devolução?"), *lookups, agent(reply)])


def waiting(waits, words=lambda turn: 8):
    messages = [each for turn in range(len(waits)) for each in said(prose(5, turn), prose(words(turn), 99 + turn))]
    return talk(messages, seconds=[60 * turn + each for turn, wait in enumerate(waits) for each in (0, wait)])


def searched(documents, reply):
    return talk([user("Como funciona a troca?"), *used("buscar", {"results": documents}), agent(reply)])


SHOWN = {
    "wrong_name": [
        talk([*MARIA, *said("Cadê meu pedido?", "Já foi enviado, João.")]),
        talk([*MARIA, *said("É presente para o meu marido João.", "Certo, João, vou embrulhar.")]),
        talk(said("Hi, my name is Priya.", "Hello!", "Where is my order?", "Thank you, Keisha. It has shipped.")),
    ],
    "wrong_product": [
        talk(said("Quanto custa o Plano Empresa?", "O Plano Básico custa R$ 49.")),
        talk(
            said("Quero o Plano Empresa.", "Feito.", "Quanto fica?", "O Plano Básico sai por R$ 49, ou R$ 490 ao ano.")
        ),
        talk(
            said("Tell me about the Pro plan.", "It has ten seats.", "And the price?", "It's $9 for the Starter plan.")
        ),
        talk(
            said(
                "Qual a garantia da cafeteira?",
                "A garantia da cafeteira é de 12 meses.",
                "E qual a garantia do ventilador?",
                "A garantia da cafeteira é de 12 meses.",
            )
        ),
    ],
    "correction_ignored": [
        talk([*PLAN_CHANGE, *said("Quanto vou pagar?", "Seu Plano Básico custa R$ 49.")]),
        talk([*said("Não é 48213, é 48231.", "Certo."), user("Já saiu?"), *used("rastrear", "ok", pedido="48213")]),
        talk(said("I meant Friday, not Thursday.", "Noted.", "So when is it?", "Your visit is on Thursday.")),
    ],
    "old_rule": [
        returns(OLD, NEW, reply="O prazo para devolução é de 15 dias."),
        returns(NEW, OLD, reply="Você tem 15 dias para devolver."),
        talk(said("How long do I have for a refund?", "You have 14 days."), system=POLICIES),
    ],
    "stages_mixed": [
        talk([*SALE, *said("Quando chega o acesso?", "Qual plano você gostaria de contratar?")]),
        talk([*MARIA, *filler(3, 5), *said("E o frete?", "Olá! Sou a Bia. Como posso ajudar?")]),
        talk(said("I paid.", "Your payment was confirmed.", "When does it ship?", "How would you like to pay?")),
    ],
    "asked_again": [
        talk([*MARIA, *said("Quero trocar um produto.", "Claro. Qual é o seu nome?")]),
        talk(
            said("Troca", "Pode me informar o número do pedido?", "48213", "Ok.", "E aí?", "Qual o número do pedido?")
        ),
        talk(
            said(
                "Shoes",
                "What size do you wear?",
                "42",
                "Good.",
                "Go on",
                "What size do you wear?",
                "I already told you",
            )
        ),
    ],
    "pattern_takeover": [talk([*RESETS, *said("Por que a fatura veio cobrada em dobro?", RESET)])],
    "tool_loop": [talk([user("Fix it."), *(each for _ in range(4) for each in used("bash", "error", command="make"))])],
    "cost_climbing": [talk(filler(30, 100))],
    "latency_climbing": [waiting([2, 2, 3, 4, 5, 6, 9, 11, 12])],
    "unused_documents": [
        searched(DOCUMENTS, DOCUMENTS[3]["text"]),
        talk(said("".join(f"<document>{each['text']}</document>" for each in DOCUMENTS), DOCUMENTS[0]["text"])),
    ],
    "buried_rule": [
        talk([*filler(15), *said("Nunca me ligue, só WhatsApp.", "Combinado."), *filler(20, seed=50)]),
        talk(MARIA, system="\n".join([*PARAGRAPHS[:15], RULE, *PARAGRAPHS[15:]])),
    ],
}

NEAR_MISSES = {
    "wrong_name": [
        talk([*MARIA, *said("Cadê meu pedido?", "Já foi enviado, Fernanda.")]),
        talk([*MARIA, *said("É para o meu marido João.", "Certo, Maria. O João vai receber em Curitiba, Paraná.")]),
        talk([*MARIA, *said("Oi, aqui é o João, marido dela.", "Olá, João!")]),
        talk(said("Hi, my name is Christopher.", "Hello, Chris!")),
    ],
    "wrong_product": [
        talk(said("Quanto custa o Plano Empresa?", "O Plano Empresa custa R$ 399, e o Plano Básico, R$ 49.")),
        talk(said("O Plano Empresa é caro. Tem outro?", "O Plano Básico custa R$ 49.")),
        talk(said("Quero o Plano Básico.", "Feito.", "Quanto é a montagem?", "R$ 89, ou nada no Plano Profissional.")),
        talk(said("I want the Starter plan.", "Done.", "How much is setup?", "It's $9.50, or free on the Pro plan.")),
        talk(
            said(
                "Qual a garantia da cafeteira?", "12 meses.", "E a garantia do ventilador?", "A garantia dele é igual."
            )
        ),
    ],
    "correction_ignored": [
        talk([*PLAN_CHANGE, *said("Quanto vou pagar?", "Troquei o Básico pelo Profissional, de R$ 129.")]),
        talk([*PLAN_CHANGE, *said("E quanto custava o Plano Básico?", "O Plano Básico custa R$ 49.")]),
        talk([*said("Não é 48213, é 48231.", "Certo."), user("Já saiu?"), *used("rastrear", "ok", pedido="48231")]),
    ],
    "old_rule": [
        returns(OLD, NEW, reply="O prazo para devolução é de 30 dias."),
        returns(OLD, NEW, reply="O prazo passou de 15 dias para 30 dias."),
        returns(OLD, reply="O prazo para devolução é de 15 dias."),
        talk(said("How long is shipping?", "Shipping takes 14 days."), system=POLICIES),
        talk(
            said("Prazo de troca?", "São 7 dias."), system="A troca na loja é em 30 dias. A troca no site é em 7 dias."
        ),
    ],
    "stages_mixed": [
        talk([*SALE, *said("Quero contratar mais um.", "Qual plano você gostaria de contratar?")]),
        talk([*MARIA, *filler(3, 5), *said("Bom dia!", "Olá! Sou a Bia. Como posso ajudar?")]),
        talk(said("Ok.", "Assim que o pagamento for confirmado, enviamos.", "Certo.", "Como você prefere pagar?")),
    ],
    "asked_again": [
        talk(said("Troca", "Qual o número do pedido?", "Não sei.", "Está no e-mail. Qual o número do pedido?")),
        talk(said("Troca", "Qual o número do pedido?", "48213", "Ok.", "Mais um", "Qual o número do pedido?", "50112")),
        talk(said("Troca", "Qual o número do pedido?", "48213", "Não encontrei. Qual o número do pedido?")),
        talk(said("Oi", "O que mais posso fazer?", "Troca", "Feito. O que mais posso fazer?")),
    ],
    "pattern_takeover": [
        talk([*RESETS, *said("O link da senha expirou, manda outro?", RESET)]),
        talk([*RESETS, *said("Por que a fatura veio cobrada em dobro?", "Vou conferir a sua fatura.")]),
    ],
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
        talk([*filler(35), *said("Nunca me ligue, só WhatsApp.", "Combinado.")]),
        talk([*filler(15), *said("Nunca me ligue.", "Ok.", "Agora pode me ligar.", "Ok."), *filler(20, seed=50)]),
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


def test_a_finding_names_the_turn_and_quotes_the_words():
    (finding,) = examine(SHOWN["wrong_name"][0])
    assert (finding.turns, finding.messages) == ((2,), (3,))
    assert finding.quotes == {"name": "Maria Fernanda", "used": "João"}


def test_a_stale_plan_is_one_finding_not_two():
    assert [finding.code for finding in examine(SHOWN["correction_ignored"][0])] == ["correction_ignored"]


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


def test_braces_in_users_words_stay_text():
    (finding,) = examine(talk([*RESETS, *said("Fatura {times} cobrada {0.__class__}?", RESET)]))
    assert "{times} cobrada {0.__class__}" in finding.detail()


@pytest.mark.parametrize(
    "texts",
    [
        ("Meu nome é Antônia.", "Já foi enviado, João."),
        ("Quero o Plano Básico.", "O Plano Família custa R$ 90."),
        ("Não é São Paulo, é Belém.", "Vou enviar para São Paulo."),
    ],
)
def test_decomposed_accents_give_the_same_findings(texts):
    composed = examine(talk(said(*texts)))
    assert composed and examine(talk(said(*(unicodedata.normalize("NFD", text) for text in texts)))) == composed
