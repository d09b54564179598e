import pytest

from tests.memory.conftest import APRIL, assistant, everything_in, tell


@pytest.mark.parametrize("together", [True, False], ids=["one call", "two calls"])
def test_a_bare_answer_to_a_request_for_a_password_is_not_kept(store, memory, together):
    question = assistant("Qual a senha?")
    if not together:
        tell(memory, question)
    tell(memory, *[question] * together, "Xk29!mmq", at=APRIL)
    held = everything_in(store)
    assert b"qual a senha" in held
    assert b"xk29" not in held


def test_a_bare_answer_to_another_question_or_in_another_session_is_kept(sqlite, light):
    tell(light, assistant("Qual a senha?"), session="login")
    tell(light, "BR-48213", assistant("Qual o cupom?"), "Natal25", session="order")
    held = everything_in(sqlite)
    assert b"br-48213" in held
    assert b"natal25" in held
