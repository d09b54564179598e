"""One customer's day on each gateway's workflow. Alone: `python -m n8n.run --only chatwoot --only evolution`."""

import time

from tests.fake_provider import ToolCall
from tests.n8n import story
from tests.n8n.gateways import Chatwoot, Cloud, Evolution

HOOKS = {"chatwoot": "cerne-chatwoot", "evolution": "cerne-evolution", "cloud": "cerne-cloud"}
PATIENCE = 120
LONG = [" ".join(f"A luminária L-{n} vem em cobre." for n in range(start, start + 100)) for start in (100, 200)]
PROMISE, AGREED = "O frete fica por nossa conta.", "Combinado, obrigada!"


def mocks():
    return {
        "chatwoot": Chatwoot("5541999990003"),
        "evolution": Evolution("5541999990004"),
        "cloud": Cloud("5541999990005"),
    }


class Day:
    def __init__(self, name, gateway, n8n, cerne, provider):
        self.gateway, self.cerne, self.provider = gateway, cerne, provider
        self.replies, self.expected_calls = [], 0
        gateway.deliver = lambda body: n8n.post(HOOKS[name], json=body).raise_for_status()
        provider.requests.clear()
        provider.model = lambda request: '{"entries": []}' if story.is_update(request) else self.replies.pop(0)

    def answered(self, write, *replies, parts=None):
        """Returns the model's last request. The webhook is acknowledged before there is a reply."""
        self.replies += replies
        self.expected_calls += len(replies)
        write()
        assert self.gateway.outbox.empty()
        parts = parts or replies[-1:]
        assert [self.gateway.outbox.get(timeout=PATIENCE) for _ in parts] == list(parts)
        assert len(story.calls(self.provider)) == self.expected_calls
        return story.calls(self.provider)[-1]

    def is_taken_over(self):
        return self.cerne.get("/cerne/v1/case/takeover", params={"user": self.gateway.user}).json()["taken_over"]

    def log(self):
        conversations = self.cerne.get("/cerne/v1/conversations").json()["conversations"]
        (id,) = [each["id"] for each in conversations if each["user"] == self.gateway.user]
        messages = self.cerne.get(f"/cerne/v1/conversations/{id}/messages").json()["messages"]
        return [(each["role"], each["text"]) for each in messages]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.5)


def run_gateway(name, gateway, n8n, cerne, provider):
    day = Day(name, gateway, n8n, cerne, provider)

    def burst():
        gateway.write(story.OPENING)
        gateway.repeat()
        gateway.tap("Trocar um produto")
        gateway.caption("Chegou assim")

    def quote():
        gateway.repeat()
        gateway.quote(gateway.sent["Troca ou reembolso?"], "Troca ou reembolso?", "A primeira")

    asked = day.answered(burst, "Troca ou reembolso?")
    assert asked.last_text == f"{story.OPENING}\nTrocar um produto\nChegou assim"
    time.sleep(5)  # a customer reads before quoting, and meanwhile Cerne learns the reply's id
    assert day.answered(quote, "Certo.").last_text.endswith("<quoted>Troca ou reembolso?</quoted>\nA primeira")

    gateway.person_writes(PROMISE)
    until(lambda: ("assistant", PROMISE) in day.log())
    if name == "chatwoot":
        assert "48213" in gateway.notes.get(timeout=PATIENCE) and gateway.status == "open"
    gateway.write(AGREED)
    until(lambda: ("user", AGREED) in day.log())
    gateway.give_back()
    until(lambda: not day.is_taken_over())
    asked = day.answered(lambda: gateway.speak("E o frete?"), "É por nossa conta.")
    assert PROMISE in asked.text and AGREED in asked.text

    if name == "chatwoot":
        call = ToolCall("hand_off", {"input": "She asked for a person."}, id="call_hand_off")
        day.answered(lambda: gateway.write("Quero falar com alguém"), call, "Vou chamar a equipe.")
        assert "Quero falar com alguém" in gateway.notes.get(timeout=PATIENCE)
        assert gateway.status == "open" and day.is_taken_over()
        gateway.set_status("resolved")
        until(lambda: not day.is_taken_over())
    day.answered(lambda: gateway.write("Quais luminárias há?"), "\n\n".join(LONG), parts=LONG)
    time.sleep(10)  # twice the waiting time, for any second reply or an echo taken for a person
    assert gateway.outbox.empty() and not day.is_taken_over() and len(set(day.log())) == len(day.log())
    assert name != "chatwoot" or gateway.notes.empty()
