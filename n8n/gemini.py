"""The agent on n8n's own Gemini node, whose credential names the customer in its host."""

from tests.n8n import story

HOOK = "cerne-gemini/chat"


def run_gemini(name, n8n, cerne, provider, _):
    turns = story.on_gemini(name)
    story.script(provider, turns)
    for turn in turns:
        message = {"sessionId": "42", "chatInput": turn.text, "metadata": {"customerId": turn.user}}
        reply = n8n.post(HOOK, json={"action": "sendMessage", **message})
        assert reply.json().get("output") == turn.answer, reply.text
    story.assert_signed(provider)
    story.assert_logged_once(cerne, turns)
