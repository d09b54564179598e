"""What is said in the workflows, and what must hold afterwards: in real n8n, and when its requests are replayed."""

import json
import re
from dataclasses import dataclass, replace

from tests.fake_provider import Reply, ToolCall

BUDGET = 1200
"""Small enough that the long conversation is digested several times."""
OPENING = "Oi, sou a Maria Souza e meu pedido é o 48213. Nunca me ligue."
MARIA, JOAO = "5541999990001", "5511999990002"


@dataclass(frozen=True)
class Turn:
    user: str
    text: str
    answer: str
    call: ToolCall | Reply | None = None

    @property
    def replies(self):
        return [self.call, self.answer] if self.call else [self.answer]

    @property
    def messages(self):
        results = len(self.call.calls) if isinstance(self.call, Reply) else bool(self.call)
        return 1 + len(self.replies) + results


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


def on_gemini(run):
    """The long conversation, with two calls at once in one turn, and another customer in the middle of it."""
    turns = long_for(run)
    both = Reply("Um momento.", [ToolCall("Calculator", {"input": f"{n}*13"}, f"call_{n}_boxes") for n in (2, 5)])
    turns[17] = replace(turns[17], text="E 2 caixas, ou 5?", answer="Custam 26 e 65 reais.", call=both)
    turns.insert(20, replace(SHORT[1], user=f"{run}/João"))
    return turns


def assert_signed(provider):
    """Every step went back with the signature that the model gave it, and none was refused."""
    given = {each for request in provider.requests for each in _signatures(request.response)}
    sent = {each for request in provider.requests for each in _signatures(request.body)}
    assert sent and sent <= given
    assert {(request.dialect, request.status) for request in provider.requests} == {("gemini", 200)}


def _signatures(body):
    return re.findall(r'"thoughtSignature": "([^"]+)"', json.dumps(body))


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
        assert len(messages) == sum(turn.messages for turn in own)
