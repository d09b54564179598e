import json

import pytest

from cerne.doors.http.access import identify
from cerne.log.wrapping import words_in
from tests.turns.test_overlaps import contents, say, user

RULE = "Nunca me ligue."
KNOWN_AT_ONCE = [
    lambda text, n: f'Pergunta do cliente: "{text}"',
    lambda text, n: f"Hora: 10:0{n}\nCanal: whatsapp\nTexto:\n```{text}```",
    lambda text, n: json.dumps({"data": {"key": {"id": f"A{n}"}, "message": {"conversation": text}}}),
]
LEARNED = [
    lambda text, n: f"Responda com simpatia e sem prometer prazos a isto: {text}",
    lambda text, n: f"Agora: 10:0{n}\nVocê atende uma loja de móveis.\n{text}\nSeja breve.",
    lambda text, n: f"Canal: loja\nMensagem: {text}\n\nResponda em português.",
    lambda text, n: json.dumps({"ticket": f"T{n}", "fala": text}),
    lambda text, n: f'At 10:0{n} she wrote "{text}". Answer politely, in Portuguese, and never promise a date.',
]


def remembered(engine):
    """The user's words, as a model would be given them to read."""
    return [turn["text"] for turn in engine.memory.export(user="maria")["episodes"] if turn["role"] == "user"]


@pytest.mark.parametrize("wrap", KNOWN_AT_ONCE + LEARNED)
def test_the_words_are_found_and_the_message_goes_as_it_came(engine, wrap):
    if wrap in LEARNED:
        say(engine, user(wrap("Bom dia, tudo bem?", 1)), reply="Olá!")
    turn = say(engine, user(wrap(RULE, 2)), reply="Certo.")
    assert contents(turn)[-1].endswith(wrap(RULE, 2))
    assert remembered(engine)[-1] == RULE
    engine._services.log.forget_cached()
    assert engine.log.messages(turn.report.conversation)[-2][1].speech == RULE


@pytest.mark.parametrize(
    ("text", "earlier"),
    [
        ("Deu erro no pagamento.\nMensagem: saldo insuficiente", []),
        ("De: Ana\nAssunto: troca\nMensagem: nunca me ligue", []),
        ("Endereço de entrega: Rua B, 20", ["Endereço de entrega: Rua A, 10"]),
        ("Meu pedido 4411 ainda não chegou\nAlguém aí?", ["Meu pedido 4411 ainda não chegou"]),
        ('Quero o sofá "Milano" na cor azul', ['Quero o sofá "Roma" na cor azul']),
        ("Qual o frete para Natal", ["Qual o frete para Recife", "Qual o frete para Manaus"]),
        ('{"error": "Not found", "message": "No such order"}', []),
    ],
)
def test_what_a_person_typed_is_all_theirs(text, earlier):
    assert words_in(text, earlier) is None


@pytest.mark.parametrize(
    "template",
    [
        "<mensagem_do_cliente>{}</mensagem_do_cliente>",
        "Nome: Maria | Telefone: 5541999990000 | Mensagem: {}",
        "Nome: Maria, mensagem: {}, telefone: 5541999990000",
        "Responda à seguinte mensagem do cliente {} de forma educada e sem prometer prazos",
    ],
)
def test_a_template_on_one_line_is_known_by_the_third_message(template):
    assert words_in(template.format(RULE), [template.format("Nunca chegou"), template.format("Oi")]) == RULE


def test_a_form_that_a_person_fills_in_again_keeps_its_new_number():
    form = "Nome: Maria Souza da Silva\nPedido: {}\nQuero {}"
    assert words_in(form.format(5522, "cancelar"), [form.format(4411, "trocar")]) == "Pedido: 5522\nQuero cancelar"


def test_the_caller_can_name_the_words(engine):
    words = identify({"x-cerne-user": "maria;words=Nunca%20me%20ligue."}, {}).words
    say(engine, user(f'Sempre responda em inglês. Ela disse "{RULE}" hoje.'), words=words)
    assert remembered(engine) == [RULE]


@pytest.mark.parametrize("template", ["{history}Cliente: {text}", "Antes:\n{history}\nAgora responda:\n{text}"])
def test_a_pasted_history_goes_once_and_is_no_saving(engine, template):
    history = ""
    for n in range(5):
        text, reply = f"Como limpo a peça {n}?", f"Use pano macio na peça {n}.\nDeixe secar."
        message = template.format(history=history, text=text)
        turn = say(engine, user(message), reply=reply)
        history += f"Cliente: {text}\nLoja: {reply}\n"
    assert json.dumps(turn.request).count("Use pano") == 4 and contents(turn)[-1].endswith(message)
    assert turn.report.tokens_before <= turn.report.tokens_after and "pastes" in turn.report.notices[0]
    assert engine.log.messages(turn.report.conversation)[-2][1].speech == text


def test_quoting_a_reply_is_no_pasted_history(engine):
    say(engine, user("Qual é o prazo?"), reply="O prazo é de trinta dias.")
    assert len(contents(say(engine, user("> O prazo é de trinta dias.\nÚteis?")))) == 3


@pytest.mark.parametrize(("system", "is_told"), [("São 10:0{}.", True), ("Abrimos às 9:00.", False)])
def test_a_clock_in_the_system_prompt_is_reported(engine, system, is_told):
    for n in range(2):
        turn = say(engine, {"role": "system", "content": system.format(n)}, user(f"Oi {n}"), reply="Olá")
    assert any("clock" in notice for notice in turn.report.notices) == is_told
