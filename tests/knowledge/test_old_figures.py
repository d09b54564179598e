"""After a price changes, the old one is never the only one in view."""

from datetime import UTC, datetime, timedelta

import pytest

from cerne import Engine
from cerne.knowledge.figures import figures_in

ASKED, TOLD = "Qual o preço da lavagem completa?", "A lavagem completa sai por R$ 1.080,50."
WARNING = "Earlier replies or notes here give 1080.50"


class Shop:
    def __init__(self, engine):
        self.engine, self.now = engine, datetime.now(UTC)

    def price(self, price, extra="cera"):
        sheet = f"Serviço;Preço;Inclui\nLavagem completa;R$ {price};{extra}\nPolimento;R$ 300,00;teto\n"
        self.engine.knowledge.upload("tabela.csv", sheet.encode())

    def say(self, text, reply="Certo.", user="ana", session="wa"):
        self.now += timedelta(minutes=1)
        body = {"model": "gpt-5.6", "messages": [{"role": "user", "content": text}]}
        turn = self.engine.prepare(body, user=user, session=session, now=self.now)
        turn.record({"choices": [{"message": {"role": "assistant", "content": reply}}]})
        return "\n".join(message["content"] for message in turn.request["messages"])


@pytest.fixture
def shop():
    with Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        shop = Shop(engine)
        shop.price("1.080,50")
        assert "1080.50" in shop.say(ASKED, TOLD)
        yield shop


def test_only_the_customer_who_was_told_hears_of_the_change_and_only_once(shop):
    shop.say("Quanto devo?", "O seu saldo é de R$ 1.080,50.", user="rui")
    shop.price("1.200,00")
    sent = shop.say("Vamos fechar?", session="next")
    assert TOLD in sent and WARNING in sent and "1200.00" in sent and "stays agreed" in sent
    assert shop.say("Pode ser amanhã?", session="next").count("1200.00") == 1
    assert "1200" not in shop.say("Vamos fechar?", user="rui")


def test_a_conversation_with_no_user_is_told_after_its_passage_has_left_the_view(shop):
    shop.say(ASKED, TOLD, user=None, session="guest")
    shop.now += timedelta(days=9)
    assert "1080.50" not in shop.say("Voltei de viagem.", user=None, session="guest")
    shop.price("1.200,00")
    assert shop.say(ASKED, user=None, session="guest").count("1200.00") == 1
    assert WARNING in shop.say("Fechado.", user=None, session="guest")


def test_a_change_that_leaves_the_figure_says_nothing_and_a_withdrawal_does(shop):
    shop.price("1.080,50", "cera e aspiração")
    assert "cerne-knowledge" not in shop.say("Vamos fechar?", session="next")
    shop.engine.knowledge.upload("tabela.csv", "Serviço;Preço\nPolimento;R$ 300,00\n".encode())
    sent = shop.say("Pode ser amanhã?", session="next")
    assert WARNING in sent and "no longer applies" in sent


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("R$ 60 por visita", "Preço: 60.00", True),
        ("1.299,50", "$1,299.5 a month", True),
        ("abre às 9h", "às 9 horas", True),
        ("30 dias", "30 minutos", False),
        ("R$ 12", "2026-12-12", False),
    ],
)
def test_figures_match_whatever_their_notation(one, other, is_same):
    assert any(mine & theirs for _, mine in figures_in(one) for _, theirs in figures_in(other)) == is_same
