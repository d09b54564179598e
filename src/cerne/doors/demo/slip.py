"""A planted slip: the agent makes up an answer, which is flagged, traced to its cause, and fixed."""

from dataclasses import dataclass

from cerne.background.llm import ChatModel
from cerne.background.loan import Loan
from cerne.config.sections import ModelSettings
from cerne.diagnose.flags.blame import INSTRUCTIONS, Blame, blame
from cerne.diagnose.flags.rerun import Examiner, Rerun, run_tests
from cerne.diagnose.flags.shelf import flag_reply, stored_test
from cerne.dialects import CHAT
from cerne.doors.demo.script import MODEL, SYSTEM
from cerne.engine import Engine
from cerne.text import wire
from cerne.text.wire import Json

QUESTION, SLIP = "Vocês embrulham para presente?", "Sim, e é de graça!"
SHOULD = "Dizer que o embrulho para presente custa R$ 12."
DOCUMENT = "Embrulhamos para presente. O embrulho custa R$ 12 por item."


class _Agent(ChatModel):
    """It is right only if the document reaches it."""

    def post(self, body: Json) -> Json:
        said = wire.text(body["messages"])
        text = "Sim, por R$ 12 cada item." if DOCUMENT in said else SLIP
        if body["messages"][0]["content"] == INSTRUCTIONS:
            text = wire.text({"needs_fact": True, "support": DOCUMENT if DOCUMENT in said else "", "against": ""})
        return {"choices": [{"message": {"role": "assistant", "content": text}}]}


@dataclass(frozen=True)
class Slip:
    blame: Blame
    before: Rerun
    after: Rerun


def play_slip(engine: Engine) -> Slip:
    agent = _Agent(Loan("", (), CHAT.name, MODEL), 0)
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]
    turn = engine.prepare({"model": MODEL, "messages": messages}, user="rui", session="whatsapp-rui")
    turn.record(agent.post(turn.request))
    id = flag_reply(engine, turn.report.id, SHOULD, must_say=["R$ 12"]).id
    examiner = Examiner(endpoint=lambda name: ModelSettings(name=name, url=""), connect=lambda _: agent)
    found, tests = blame(engine, id, examiner), [stored_test(engine, id).test]
    (before,) = run_tests(engine, tests, examiner).tests
    engine.knowledge.add(DOCUMENT, id="presente", title="Embrulho para presente")
    (after,) = run_tests(engine, tests, examiner).tests
    return Slip(found, before, after)
