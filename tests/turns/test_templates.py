import json

import pytest

from cerne.call.wrapping import words_in
from cerne.doors.http.access import identify
from tests.turns.test_overlaps import contents, say, user

RULE = "Nunca me ligue."
WRAPPERS = [
    lambda text, n: f'Pergunta do cliente: "{text}"',
    lambda text, n: f"Hora: 10:0{n}\nCanal: whatsapp\nTexto:\n```{text}```",
    lambda text, n: json.dumps({"data": {"key": {"id": f"A{n}"}, "message": {"conversation": text}}}),
]


def remembered(engine):
    """The user's words, as a model would be given them to read."""
    return [turn["text"] for turn in engine.memory.export(user="maria")["episodes"] if turn["role"] == "user"]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_the_words_are_found_and_the_message_goes_as_it_came(engine, wrap):
    turn = say(engine, user(wrap(RULE, 2)), reply="Certo.")
    assert contents(turn)[-1].endswith(wrap(RULE, 2))
    assert remembered(engine)[-1] == RULE
    engine._services.log.forget_cached()
    assert engine.log.messages(turn.report.conversation)[-2][1].speech == RULE


@pytest.mark.parametrize(
    "text",
    [
        "Deu erro no pagamento.\nMensagem: saldo insuficiente",
        "De: Ana\nAssunto: troca\nMensagem: nunca me ligue",
        "Endereço de entrega: Rua B, 20",
        '{"error": "Not found", "message": "No such order"}',
    ],
)
def test_what_a_person_typed_is_all_theirs(text):
    assert words_in(text) is None


def test_similar_long_messages_are_each_kept_whole(engine):
    text = "Bom dia, gostaria de saber se vocês entregam o sofá de três lugares em {} ainda nesta semana, por favor."
    said = [text.format(city) for city in ("Recife", "Manaus", "Natal", "Belém")]
    for each in said:
        say(engine, user(each), reply="Sim.")
    assert remembered(engine) == said


def test_the_caller_can_name_the_words(engine):
    words = identify({"x-cerne-user": "maria;words=Nunca%20me%20ligue."}).words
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
