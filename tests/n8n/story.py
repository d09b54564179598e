"""What is said in the workflows, and what must hold afterwards: in real n8n, and when its requests are replayed."""

from dataclasses import dataclass, replace

from tests.fake_provider import ToolCall

BUDGET = 1200
"""Small enough that the long conversation is digested several times."""
OPENING = "Oi, sou a Maria Souza e meu pedido é o 48213. Nunca me ligue."
MARIA, JOAO = "5541999990001", "5511999990002"


@dataclass(frozen=True)
class Turn:
    user: str
    text: str
    answer: str
    call: ToolCall | None = None

    @property
    def replies(self):
        return [self.call, self.answer] if self.call else [self.answer]


def _turn(number):
    if number % 7 == 0:
        call = ToolCall("Calculator", {"input": f"{number}*13"}, id=f"call_{number}")
        return Turn(MARIA, f"Quanto custam {number} caixas de 13 reais?", f"Custam {number * 13} reais.", call)
    if number % 10 in (2, 3):  # the same words again and again must still be logged once each
        return Turn(MARIA, "ok", "Certo.")
    answer = f"A luminária L-{number} vem em branco, preto e cobre, com lâmpada incluída e garantia de um ano."
    return Turn(MARIA, f"E a luminária L-{number}, vem em quais cores?", answer)


_FIRST, _LAST = Turn(MARIA, OPENING, "Olá! Como posso ajudar?"), Turn(MARIA, "Voltando ao começo: e agora?", "Vou ver.")
LONG = [_FIRST, *map(_turn, range(2, 47)), _LAST]
SHORT = [_FIRST, Turn(JOAO, "Oi, aqui é o João.", "Olá, João!"), _turn(7), _LAST]
QUESTION = "Qual é o número do pedido?"


def long_for(run):
    """Each run has a customer of its own, so that no run's memory helps the next."""
    return [replace(turn, user=f"{run};ç") for turn in LONG]


def script(provider, turns):
    """The case's updates come in between, whenever the worker gets to them. They note nothing."""
    replies = (reply for turn in turns for reply in turn.replies)
    provider.requests.clear()
    provider.model = lambda request: '{"entries": []}' if is_update(request) else next(replies)


def is_update(request):
    return b"<cerne-new>" in request.raw


def calls(provider):
    """Those of the conversation itself."""
    return [request for request in provider.requests if not is_update(request)]


def history():
    """The long conversation, as n8n's chat memory holds it."""
    return [{"type": kind, "content": text} for t in LONG for kind, text in (("human", t.text), ("ai", t.answer))]


def assert_knows_the_opening(text):
    assert all(part in text for part in ("Maria Souza", "48213", "Nunca me ligue.")), text
    assert "João" not in text


def assert_logged_once(http, turns):
    conversations = http.get("/cerne/v1/conversations").json()["conversations"]
    for user in {turn.user for turn in turns}:
        (id,) = [each["id"] for each in conversations if each["user"] == user]
        messages = http.get(f"/cerne/v1/conversations/{id}/messages").json()["messages"]
        own = [turn for turn in turns if turn.user == user]
        assert [each["text"] for each in messages if each["role"] == "user"] == [turn.text for turn in own]
        assert len(messages) == sum(2 * len(turn.replies) for turn in own)
